"""Frames between shrinking and encoding. Importing this loads neither OpenCV nor FFmpeg."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

# One frame: gray `([H, W],)`, RGB `([H, W, 3],)`, or JPEG's own full-range BT.601 `(Y, Cb, Cr)`,
# whose last two planes have half the height and width, rounded up.
Picture = tuple[Pixels, ...]


@dataclass(frozen=True, eq=False)
class Pictures:
    """One or more frames of one size, each kept in the form that was cheapest to make."""

    frames: Sequence[Picture]

    @classmethod
    def from_array(cls, array: Pixels) -> Self:
        """Wraps uint8 `[T, H, W, C]`, with 1 or 3 channels, without copying where it can."""
        if array.dtype != np.uint8 or array.ndim != 4 or array.shape[3] not in (1, 3):
            raise ValueError(
                f"the frames are {array.dtype} {list(array.shape)}; "
                "give uint8 [T, H, W, C] with 1 or 3 channels"
            )
        if array.size == 0:
            raise ValueError(f"the frames are {list(array.shape)}; give at least one pixel")
        frames = array[..., 0] if array.shape[3] == 1 else array
        return cls([(np.ascontiguousarray(frame),) for frame in frames])

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def height(self) -> int:
        return shape_of(self.frames[0])[0]

    @property
    def width(self) -> int:
        return shape_of(self.frames[0])[1]

    @property
    def channels(self) -> int:
        return shape_of(self.frames[0])[2]

    def to_array(self) -> Pixels:
        """A fresh, writable uint8 `[T, H, W, C]`, RGB or gray."""
        from .convert.colour import (
            to_pixels,
        )  # loads OpenCV, which a job without a user's step never needs

        array = np.empty((len(self), *shape_of(self.frames[0])), np.uint8)
        for index, picture in enumerate(self.frames):
            array[index] = to_pixels(picture)
        return array


def shape_of(picture: Picture) -> tuple[int, int, int]:
    """The height, width and channels of a picture as it is stored."""
    first = picture[0]
    return first.shape[0], first.shape[1], 3 if len(picture) == 3 or first.ndim == 3 else 1
