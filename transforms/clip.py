"""`Clip`: the element that a user's step sees."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from apache_beam.coders.typecoders import registry
from numpy.typing import ArrayLike, NDArray

from clipshard.errors import FaultError
from clipshard.media.limits import check_frame_size
from clipshard.pictures.cropping import Crop
from clipshard.pictures.geometry import Size
from clipshard.pictures.ycbcr import Pixels
from clipshard.records.fields.base import Field
from clipshard.records.schema import FIRST_STREAM
from clipshard.records.writing.drafts import DraftRecord
from clipshard.records.writing.receipts import Place
from clipshard.records.writing.step_fields import as_field
from .steps import BulkyCoder


class _LazyValues(Mapping[str, Any]):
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

        Objects are lists with an array for each frame, and `masks` is uint8 `[T, H, W]`. They are
        copies: only `replace` and `crop` change what is stored.
        """
        values, fields = self._draft.record.values, self._draft.schema.fields
        return _LazyValues({k: it for f in fields for k, it in f.for_step(values[f.name]).items()})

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
        """`[T, H, W, C]`: uint8 RGB or gray, or uint16. They are converted when first asked for."""
        if not self._draft.streams:
            return np.zeros((0, 0, 0, 0), np.uint8)
        return self._pixels(FIRST_STREAM)

    @property
    def streams(self) -> Mapping[str, Pixels]:
        """The other streams by name, as `frames`. Depth is uint16 `[T, H, W, 1]`."""
        others = (name for name in self._draft.streams if name != FIRST_STREAM)
        return _LazyValues({name: partial(self._pixels, name) for name in others})

    def replace(
        self,
        *,
        frames: ArrayLike | None = None,
        tensors: Mapping[str, ArrayLike] | None = None,
        frame_tensors: Mapping[str, ArrayLike] | None = None,
    ) -> "Clip":
        """This clip with other pixels, and with fields added or replaced. It takes copies.

        Every clip must get the same fields, of the same types and shapes.

        Args:
            frames: As many, of the same type and any size; `[T, H, W]` means gray. With objects,
                masks or flow the size must stay, since those follow only a `crop`.
            tensors: By name, an array or a number for the whole clip, and so the same for all
                its parts. Its first dimension may differ between clips.
            frame_tensors: By name, an array `[T, ...]`.
        """
        with self._naming_errors():
            given: dict[Field, Any] = {}
            for values, count in ((tensors, None), (frame_tensors, len(self.timestamps))):
                if not isinstance(values, Mapping | None):
                    raise ValueError("give tensors and frame_tensors as dicts of arrays by name")
                given |= (as_field(name, it, count) for name, it in (values or {}).items())
            if twice := {*(tensors or ())} & {*(frame_tensors or ())}:
                raise ValueError(f"{min(twice)!r} is in tensors and in frame_tensors; keep one")
            streams = {} if frames is None else {FIRST_STREAM: self._as_frames(frames)}
            draft = replace(self._draft.with_fields(given), streams=self._draft.streams | streams)
        return Clip(draft, self._place)

    def crop(
        self,
        top: ArrayLike,
        left: ArrayLike,
        height: float,
        width: float,
        *,
        streams: Iterable[str] = (),
    ) -> "Clip":
        """This clip with only that box of its frames, and of its objects, masks and flow.

        The numbers are pixels, and are rounded. `top` and `left` may have one for each frame.
        Beyond the picture the frames are black. Of the other `streams`, only those that are named
        are cropped, and they must have the size of `frames`.
        """
        with self._naming_errors():
            if not self._draft.streams:
                raise ValueError("there is no video to crop")
            size = self._size(FIRST_STREAM)
            crop = Crop.of(size, len(self.timestamps), top, left, height, width)
            check_frame_size(*crop.new_size, subject="the crop is")
            names = [streams] if isinstance(streams, str) else list(streams)
            for name in names:
                if name not in self.streams:
                    raise ValueError(f"{name!r} is not one of its streams, {list(self.streams)}")
                if (own := self._size(name)) != size:
                    raise ValueError(f"{name} is {own} and the frames {size}; no box fits both")
            pixels = {name: self._draft.pixels(name) for name in (FIRST_STREAM, *names)}
            return Clip(self._draft.cropped(crop, pixels), self._place)

    def _pixels(self, stream: str) -> Pixels:
        with self._naming_errors():
            return self._draft.pixels(stream)

    def _size(self, stream: str) -> Size:
        height, width, _ = self._draft.streams[stream].shape[-3:]
        return height, width

    def _as_frames(self, frames: ArrayLike) -> Pixels:
        schema, given, count = self._draft.planned, np.asarray(frames), len(self.timestamps)
        if not schema.streams:
            raise ValueError("there is no video, so there are no frames to replace")
        dtype, channels = schema.streams[0].dtype, (1,) if schema.streams[0].is_depth else (1, 3)
        array = given[..., None] if given.ndim == 3 else given
        fits = array.ndim == 4 and len(array) == count and array.shape[3] in channels
        if array.dtype != dtype or not fits or array.size == 0:
            raise ValueError(
                f"the frames are {given.dtype} {list(given.shape)}; give {dtype} [{count}, H, W, "
                f"{' or '.join(map(str, channels))}]. A step may change pixels and size, but not "
                "the number of frames"
            )
        spatial = ", ".join(each.name for each in schema.fields if each.is_spatial)
        if spatial and array.shape[1:3] != (size := self._size(FIRST_STREAM)):
            raise ValueError(
                f"the frames are {list(given.shape)}, and its {spatial} lie on frames of "
                f"{list(size)}; keep the height and width, and choose them with --size, "
                "--short-side or clip.crop"
            )
        return array.copy()

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, FaultError) as error:
            reason = error.fault.reason if isinstance(error, FaultError) else error
            raise ValueError(f"in clip {self.id!r}, {reason}") from None

    def __sizeof__(self) -> int:
        return sum(frames.nbytes for frames in self._draft.streams.values())

    def __repr__(self) -> str:
        return f"Clip(id={self.id!r}, part={self.part}, {len(self.timestamps)} frames)"


registry.register_coder(Clip, BulkyCoder)
