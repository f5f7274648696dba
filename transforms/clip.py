"""`Clip`: the element that a user's step sees."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from apache_beam.coders.typecoders import registry
from numpy.typing import NDArray

from clipshard.pictures import Pictures
from clipshard.pictures.ycbcr import Pixels
from clipshard.records.schema import FIRST_STREAM
from clipshard.records.writing.drafts import DraftRecord
from clipshard.records.writing.receipts import Place
from .steps import BulkyCoder


class _FieldValues(Mapping[str, Any]):
    """Makes each value when it is first asked for, as masks take a while to decode."""

    def __init__(self, makers: Mapping[str, Callable[[], Any]]) -> None:
        self._makers, self._made = makers, dict[str, Any]()

    def __getitem__(self, key: str) -> Any:
        if key not in self._made:
            self._made[key] = self._makers[key]()
        return self._made[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __repr__(self) -> str:
        return repr(dict(self))


class Clip:
    """Consecutive frames of one clip, which become one record.

    A clip longer than `part_size` comes as several, numbered by `part`; all must end up with
    frames of one size. In a dataset without video, `frames` and `timestamps` are empty.
    """

    def __init__(self, draft: DraftRecord, place: Place) -> None:
        self._draft, self._place = draft, place

    @property
    def id(self) -> str:
        return self._draft.record.id

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the clip's classes."""
        return self._draft.record.label_names

    @property
    def fields(self) -> Mapping[str, Any]:
        """The text, features, tensors and so on that will be stored, by name.

        Objects are lists with an array for each frame, and `masks` is uint8 `[T, H, W]`.
        """
        values, fields = self._draft.record.values, self._draft.schema.fields
        return _FieldValues({k: it for f in fields for k, it in f.for_step(values[f.name]).items()})

    @property
    def part(self) -> int:
        return self._draft.record.part.number

    @property
    def is_last(self) -> bool:
        return self._draft.is_last

    @property
    def timestamps(self) -> NDArray[np.int64]:
        """int64 `[T]`: microseconds from the video's first frame."""
        return np.array(self._draft.record.part.timestamps_us, np.int64)

    @property
    def frames(self) -> Pixels:
        """uint8 `[T, H, W, C]`, RGB or gray. They are converted when first asked for."""
        frames = self._draft.streams.get(FIRST_STREAM, np.zeros((0, 0, 0, 0), np.uint8))
        if isinstance(frames, Pictures):
            frames = self._draft.streams[FIRST_STREAM] = frames.to_array()
        assert isinstance(frames, np.ndarray), "frames are encoded early only with no step"
        return frames

    def replace(self, *, frames: Pixels) -> "Clip":
        """This clip with other pixels: as many frames, of any size. `[T, H, W]` means gray.

        In a dataset with objects or masks the size must stay, since those would not follow.
        """
        given = np.asarray(frames)
        array = given[..., None] if given.ndim == 3 else given
        count = len(self.timestamps)
        fits = array.ndim == 4 and len(array) == count and array.shape[3] in (1, 3)
        if array.dtype != np.uint8 or not fits or array.size == 0:
            raise ValueError(
                f"the frames for clip {self.id!r} are {given.dtype} {list(given.shape)}; give "
                f"uint8 [{count}, H, W, 1 or 3]. A step may change pixels and size, but not the "
                "number of frames"
            )
        if self._draft.schema.has_placed_fields and array.shape[1:3] != self.frames.shape[1:3]:
            raise ValueError(
                f"the frames for clip {self.id!r} are {list(given.shape)}, and its objects and "
                f"masks lie on frames of {list(self.frames.shape)}; keep the height and width, "
                "and choose them with --size or --short-side"
            )
        streams = self._draft.streams | {FIRST_STREAM: array}
        return Clip(replace(self._draft, streams=streams), self._place)

    def __sizeof__(self) -> int:
        return sum(frames.nbytes for frames in self._draft.streams.values())

    def __repr__(self) -> str:
        return f"Clip(id={self.id!r}, part={self.part}, {len(self.timestamps)} frames)"


registry.register_coder(Clip, BulkyCoder)
