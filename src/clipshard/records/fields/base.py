"""What a kind of field is. The build, both readers, `verify`, `info` and `preview` follow from it.

The `graph_` methods run while the tf.data reader is traced.

A field that gives a sample one key needs only `to_array` and `graph_value`, and `move` if it is
spatial. One that gives several lists its `sample_keys`, and has these instead:

    arrays:  fetch_arrays -> select       -> follow -> finish
    tensors: graph_load   -> graph_select -> follow -> finish
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.graphs import Take, Tensors
from clipshard.numeric import Values, pad_frames
from clipshard.pictures.cropping import Crop
from clipshard.pictures.geometry import Geometry
from clipshard.pictures.reframing import Reframing, geometry_of
from clipshard.records.example import SequenceExample
from clipshard.records.index import Census
from clipshard.records.names import Names
from clipshard.records.parts import DecodedPart
from clipshard.records.stored import StoredRecord
from .samples import Reading, SampleKey

# The keys that readers give; a user's feature or tensor may not take one of these names.
READER_KEYS = frozenset({
    "audio", "audio_length", "frame_labels", "id", "label", "length", "mask", "target", "text",
    "timestamps", "token_length", "tokens", "video", "view",
})  # fmt: skip
KINDS: dict[str, type["Field"]] = {}
_SHOWN_VALUES = 8


class ManifestColumn(NamedTuple):
    """A column that `option`, such as `tensor`, names. `values` are those of its filled cells."""

    name: str
    option: str
    values: list[Any]


@dataclass(frozen=True, kw_only=True)
class Field(ABC):
    """A value that every record of a dataset has. `name` is its key in the readers.

    A subclass's dataclass fields are what `dataset.json` keeps of it.

    Attributes:
        is_per_frame: Whether it is cut with the frames. Otherwise each record repeats it.
        is_unbroken: Whether a sample has it from its first frame to its last, whatever the stride.
        is_spatial: Whether it holds places in the first stream's pictures, and so must `follow`.
        is_placed: Whether `cut` fits it to the stored picture, which takes the part's `video`.
        is_motion: Whether it is measured between each frame's pixels and the next one's. A copied
            part has it as it is stored.
        is_general: Whether it takes any column of its option that no other kind does.
        padding: What fills it up in a sample and in a batch, if not zeros.
        bytes_a_pixel: What it adds to each pixel of a decoded frame.
        id_lists: If it has a `census`, the feature lists with each frame's number of ids, and with
            those ids. A sample has a slot for each distinct one.
        format_version: The first that has it.
    """

    kind: ClassVar[str]
    is_per_frame: ClassVar[bool] = False
    is_unbroken: ClassVar[bool] = False
    is_spatial: ClassVar[bool] = False
    is_placed: ClassVar[bool] = False
    is_motion: ClassVar[bool] = False
    is_general: ClassVar[bool] = False
    padding: ClassVar[int | None] = None
    bytes_a_pixel: ClassVar[int] = 0
    id_lists: ClassVar[tuple[str, str] | None] = None
    format_version: ClassVar[int] = 1
    name: str

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}

    # Building

    @classmethod
    def from_column(cls, column: ManifestColumn, notes: list[str]) -> "Field | None":
        """The field that stores the column, if this kind takes it. It may add to the `notes`."""
        return None

    @property
    def bytes_a_second(self) -> int:
        """Its weight in a shard, beyond that of the side file that it comes from."""
        return 0

    @property
    def likely_bytes_a_frame(self) -> int:
        """As `bytes_a_second`, for a weight that goes with the number of frames."""
        return 0

    @property
    def bytes_a_frame(self) -> int:
        """What it adds to each frame of a part, towards `part_size`."""
        return 0

    def load(self, given: Any) -> Any:
        """Checks what the manifest gives for one clip. It and `cut` may raise `FaultError`."""
        return given

    def needs_frame_numbers(self, loaded: Any) -> bool:
        """Whether `cut` needs the part's `source_frames`, which cost a pass over the video."""
        return False

    def needs_row_frames(self, loaded: Any, length: int | None) -> bool:
        """Whether `cut` needs the part's `row_frames`, in a video of `length` frames."""
        return False

    def cut(self, loaded: Any, part: DecodedPart) -> Any:
        """The value of the record that holds `part`."""
        return loaded

    def move(self, value: Any, geometry: Geometry) -> Any:
        """The value, an array or a tensor, for the picture that `geometry` leads to."""
        return value

    def crop(self, value: Any, crop: Crop) -> Any:
        """A record's value for the pictures that a step's `crop` leaves. May raise `ValueError`."""
        if not self.is_spatial:
            return value
        moves = [Geometry.crop(*corner) for corner in crop.corners.tolist()]
        if crop.is_fixed:
            return self.move(value, moves[0])
        if not self.is_per_frame:
            raise ValueError(f"{self.name} has one place for all the frames; give one top and left")
        return self.join([self.move(value[n : n + 1], each) for n, each in enumerate(moves)])

    def remarks(self, loaded: Any, last: DecodedPart) -> Iterable[str]:
        """What the summary should say of a clip, with `{clips}` for the count of such clips."""
        return ()

    def remarks_so_far(self, loaded: Any) -> Iterable[str]:
        """As `remarks`, for those that `cut` has met with. They may be asked for at any part."""
        return ()

    def can_begin_late(self, loaded: Any) -> bool:
        """Whether `cut` can begin at any part of a clip, so that legs may share its parts."""
        return True

    def recall(self, loaded: Any, earlier: DecodedPart) -> None:  # noqa: B027 (most need not)
        """Before the last part is cut, takes note of each part that another leg has cut.

        That has its frames' times and numbers, and no pictures or sound.
        """

    def for_step(self, value: Any) -> dict[str, Callable[[], Any]]:
        """What a user's step finds in `clip.fields`. Each is made if asked for, and is its own."""
        return {self.name: lambda: copy(value)}

    def shape_of(self, value: Any) -> tuple[int, ...] | None:
        """A record's shape, if the schema is to learn it through `narrowed`."""
        return None

    def census(self, value: Any) -> Census | None:
        """What the index is to say of a record's objects. One field of a schema may have it."""
        return None

    def narrowed(self, shape: tuple[int | None, ...]) -> Self:
        """The field with the dimensions on which all the records agree."""
        return self

    def widened(self) -> Self:
        """The field without what `narrowed` added, in which datasets may differ."""
        return self

    def merged(self, other: Self) -> Self | None:
        """The field that reads two datasets' records, if the two may differ as they do."""
        return self.widened() if self.widened() == other.widened() else None

    # Records

    @abstractmethod
    def write(self, value: Any, example: SequenceExample) -> None: ...

    @abstractmethod
    def read(self, example: SequenceExample) -> Any: ...

    def fetch(self, record: StoredRecord, numbers: Sequence[int]) -> Any:
        """What `read` would give if the record had only those frames.

        They are consecutive if it `is_unbroken`, and do not matter unless it `is_per_frame`.
        """
        return self.read(record.example(numbers))

    def join(self, parts: Sequence[Any]) -> Any:
        """A whole clip's value from its parts' values."""
        return np.concatenate(parts) if self.is_per_frame else parts[0]

    def check(self, value: Any, frames: int) -> str | None:
        """For `verify`: what is wrong with the value of a record of so many frames."""
        if self.is_per_frame and len(value) != frames:
            return f"has {len(value)} steps of {self.name} for {frames} frames"
        return None

    @property
    def meaning(self) -> str:
        """For `info`: what it holds, in a user's words."""
        return f"{self.kind.replace('_', ' ')}, for each {'frame' if self.is_per_frame else 'clip'}"

    def describe(self, value: Any) -> str:
        """For `preview`: a clip's value in a few words."""
        array = np.asarray(value)
        return f"{array.dtype} {list(array.shape)}{first_values(array)}"

    # Readers

    @property
    def sample_keys(self) -> dict[str, SampleKey]:
        return {self.name: SampleKey(self.padding, self.is_per_frame and not self.is_unbroken)}

    @property
    def length_key(self) -> str | None:
        """The key for its first dimension, if a batch pads that."""
        return None

    def to_array(self, value: Any, names: Names) -> Any:
        """A clip's value as `graph_value` gives it, in NumPy. A string is `bytes`."""
        return value

    def fetch_arrays(
        self, record: StoredRecord, numbers: Sequence[int], reading: Reading
    ) -> Values:
        """What `select` needs of those frames. Several records' arrays are laid end to end."""
        return {self.name: self.to_array(self.fetch(record, numbers), reading.names)}

    def select(self, arrays: Values, frames: Any, size: int | None, reading: Reading) -> Values:
        """Its keys in the sample of some of the fetched `frames`, padded to `size`."""
        return {self.name: pad_frames(arrays[self.name][frames], size, self.padding or 0)}

    def follow(self, sample: Values, steps: Sequence[Reframing]) -> Values:
        """Its keys, arrays or tensors, for the picture that one or more `steps` lead to."""
        value = sample[self.name]
        moved = self.move(value, geometry_of(steps))
        return {self.name: moved.astype(value.dtype) if isinstance(value, np.ndarray) else moved}

    def finish(self, sample: Values, size: tuple[Any, Any], reading: Reading) -> Values:
        """A spatial field's keys as the user asked for them, once the picture has its last size."""
        return sample

    @abstractmethod
    def graph_features(self) -> dict[str, Any]:
        """What to parse: features of the context, or feature lists if it `is_per_frame`."""

    def graph_load(self, parsed: Tensors) -> Any:
        """A form that can be buffered. Per frame, each tensor in it has an item a frame."""
        (key,) = self.graph_features()
        return parsed[key]

    def graph_value(self, loaded: Any, take: Take, names: Names) -> Any:
        """Its value in the sample of the frames that `take` picks."""
        return take.fit(take.pick(loaded), self.padding or 0) if self.is_per_frame else loaded

    def graph_select(self, loaded: Any, take: Take, reading: Reading) -> Tensors:
        """What `select` gives, as tensors."""
        return {self.name: self.graph_value(loaded, take, reading.names)}


def take_frames(array: Any, part: DecodedPart, subject: str, unit: str) -> NDArray[Any]:
    """The part's items of an array or `ArrayFile` with one a frame of the video, or of its row."""
    count, length, frames = array.shape[0], part.source_length, part.row_frames
    if count == length:
        return np.asarray(array[part.source_frames])
    if frames and count == len(frames):
        assert part.source_frames is not None
        # A window of `--cut` may take a frame that lies a rounding error outside its row's span.
        return np.asarray(array[(part.source_frames - frames.start).clip(0, count - 1)])
    wanted = f"the video has {length} frames; give one for each frame of the whole video"
    if frames and len(frames) != length:
        wanted = (
            f"the video has {length} frames, of which the row's span has {len(frames)} (frames "
            f"{frames[0]} to {frames[-1]}); give one for each frame of either"
        )
    raise FaultError("mismatch", f"{subject} {count} {unit}, and {wanted}")


def first_values(array: NDArray[Any]) -> str:
    first = array.flat[:_SHOWN_VALUES].tolist()
    shown = [str(value) if isinstance(value, int) else f"{value:.4g}" for value in first]
    return ": " + ", ".join(shown + ["..."] * (array.size > _SHOWN_VALUES)) if shown else ""
