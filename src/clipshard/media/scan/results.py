"""What a scan finds. It needs no FFmpeg."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Fault

THUMBNAIL_SIDE = 64


@dataclass(frozen=True, kw_only=True)
class VideoScan:
    """Times are microseconds from the first frame. What was not asked for is `None`.

    Attributes:
        end_us: When the last frame that is there ends.
        loss: Why the frames after that are missing, if the video should have more.
        cuts_us: The times of the frames on either side of each cut. A damaged stretch is a shot.
        frame_steps: From `pack_times`: the times of the frames whose numbers are certain, and then
            the end of the last of them.
        numbering_loss: Why the numbers of any later frames are not known.
        fingerprint: From a `Fingerprinter`. `checksum` comes with it, and tells identical files.
    """

    end_us: int
    frame_rate: Fraction
    loss: Fault | None = None
    cuts_us: tuple[tuple[int, int], ...] | None = None
    frame_steps: bytes | None = None
    numbering_loss: Fault | None = None
    fingerprint: bytes | None = None
    checksum: bytes | None = None

    def frame_times_us(self) -> NDArray[np.int64]:
        assert self.frame_steps is not None
        return np.frombuffer(zlib.decompress(self.frame_steps), "<i8").cumsum()

    def to_json(self) -> dict[str, Any]:
        values = asdict(self) | {"frame_rate": str(self.frame_rate)}
        return {
            name: base64.b64encode(value).decode() if isinstance(value, bytes) else value
            for name, value in values.items()
            if value is not None
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{name: read(stored[name]) for name, read in _READERS if name in stored})


_READERS: list[tuple[str, Any]] = [
    ("end_us", int),
    ("frame_rate", Fraction),
    ("loss", lambda fault: Fault(**fault)),
    ("cuts_us", lambda cuts: tuple(map(tuple, cuts))),
    ("frame_steps", base64.b64decode),
    ("fingerprint", base64.b64decode),
    ("checksum", base64.b64decode),
    ("numbering_loss", lambda fault: Fault(**fault)),
]


def pack_times(times_us: NDArray[np.int64]) -> bytes:
    """An hour at an even rate takes a few kilobytes."""
    return zlib.compress(np.diff(times_us, prepend=0).astype("<i8").tobytes())
