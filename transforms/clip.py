"""`Clip`: the element that a user's step sees."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np
from apache_beam.coders.typecoders import registry
from numpy.typing import NDArray

from clipshard.media.pictures import Pictures
from clipshard.options import Options
from clipshard.planning.shards import Place
from clipshard.records.record import EncodedFrames, Footage, Record
from clipshard.records.schema import Schema

from .coder import BulkyCoder

Frames = NDArray[np.uint8]


@dataclass(frozen=True, kw_only=True)
class Timing:
    """A `Footage` that still lacks its frames."""

    data_path: str
    start_us: int
    end_us: int
    frame_rate: float
    timestamps_us: list[int]


@dataclass(frozen=True, kw_only=True)
class Draft:
    """All of a record but its frames, and where it goes. `remarks` are counted in the summary."""

    record: Record
    schema: Schema
    place: Place
    timing: Timing | None = None
    is_last: bool = True
    remarks: tuple[str, ...] = ()


class Clip:
    """Consecutive frames of one clip, which become one record.

    A clip longer than `part_size` comes as several, numbered by `part`; all must end up with
    frames of one size. In a dataset without video, `frames` and `timestamps` are empty.
    """

    def __init__(self, draft: Draft, frames: Frames | Pictures | EncodedFrames | None) -> None:
        self._draft, self._frames = draft, frames

    @property
    def id(self) -> str:
        return self._draft.record.id

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the clip's classes."""
        return self._draft.record.label_names

    @property
    def fields(self) -> Mapping[str, Any]:
        """The text, features, tensors and so on that will be stored, by name."""
        return MappingProxyType(self._draft.record.values)

    @property
    def part(self) -> int:
        return self._draft.record.part

    @property
    def is_last(self) -> bool:
        return self._draft.is_last

    @property
    def timestamps(self) -> NDArray[np.int64]:
        """int64 `[T]`: microseconds from the video's first frame."""
        timing = self._draft.timing
        return np.array(timing.timestamps_us if timing else [], np.int64)

    @property
    def frames(self) -> Frames:
        """uint8 `[T, H, W, C]`, RGB or gray. They are converted when first asked for."""
        if isinstance(self._frames, Pictures):
            self._frames = self._frames.to_array()
        if self._frames is None:
            return np.zeros((0, 0, 0, 0), np.uint8)
        assert isinstance(self._frames, np.ndarray), "frames are encoded early only with no step"
        return self._frames

    def replace(self, *, frames: Frames) -> "Clip":
        """This clip with other pixels: as many frames, of any size. `[T, H, W]` means gray."""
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
        return Clip(self._draft, array)

    def __sizeof__(self) -> int:
        frames = self._frames
        if isinstance(frames, EncodedFrames):
            return sum(map(len, frames.data))
        if isinstance(frames, Pictures):
            return len(frames) * frames.height * frames.width * frames.channels
        return 0 if frames is None else frames.nbytes

    def __repr__(self) -> str:
        return f"Clip(id={self.id!r}, part={self.part}, {len(self.timestamps)} frames)"


registry.register_coder(Clip, BulkyCoder)


def finish(clip: Clip, options: Options) -> tuple[Record, Draft]:
    """The clip's whole record, with its frames encoded."""
    draft, frames = clip._draft, clip._frames
    if draft.timing is None or frames is None:
        return draft.record, draft
    if not isinstance(frames, EncodedFrames):
        from clipshard.media.encoding import (
            encode_frames,
        )  # loads OpenCV, which only a user's step needs

        frames = encode_frames(
            frames if isinstance(frames, Pictures) else Pictures.from_array(frames),
            encoding=options.encoding,
            quality=options.quality,
            frame_rate=draft.timing.frame_rate,
        )
    return replace(draft.record, footage=Footage(**vars(draft.timing), frames=frames)), draft
