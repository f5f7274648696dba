"""A mask as an array of values: its way to the stored picture, its objects and its PNG."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clipshard.lazy import cv2
from clipshard.pictures.geometry import Geometry, Size
from clipshard.records.parts import DecodedPart

Mask = NDArray[np.uint8]  # `[H, W]`

VOID = 255  # of pixels that nobody labelled, and of padding
_TIE = 1e-6  # a centre on the edge between two pixels takes the second, whatever the rounding


class PixelGrid(NamedTuple):
    """How a picture of `size`, which shows the whole frame, becomes the stored one.

    `rows` and `columns` have its pixel under the centre of each stored one. Those of padding lie
    outside it.
    """

    size: Size
    geometry: Geometry
    rows: NDArray[np.int64]
    columns: NDArray[np.int64]

    @classmethod
    def of(cls, size: Size, part: DecodedPart) -> Self:
        assert part.video
        geometry = Geometry.resize(size, part.video.size).then(part.geometry)
        rows, columns = (
            np.floor((np.arange(count) + 0.5 - shift) / scale + _TIE).astype(np.int64)
            for count, scale, shift in zip(part.size, geometry[:2], geometry[2:], strict=True)
        )
        return cls(size, geometry, rows, columns)

    @property
    def stored_size(self) -> Size:
        return len(self.rows), len(self.columns)

    def window(self, size: Size, corner: tuple[int, int] = (0, 0)) -> tuple[slice, slice]:
        """The stored pixels that show a patch of that size."""
        return (
            slice(*self.rows.searchsorted([corner[0], corner[0] + size[0]])),
            slice(*self.columns.searchsorted([corner[1], corner[1] + size[1]])),
        )

    def pick(self, patch: NDArray[np.generic], corner: tuple[int, int] = (0, 0)) -> Mask:
        """A patch's values at the stored pixels of its `window`."""
        rows, columns = self.window((patch.shape[0], patch.shape[1]), corner)
        ys, xs = self.rows[rows] - corner[0], self.columns[columns] - corner[1]
        if patch.flags.f_contiguous:  # whole lines of memory first, which is far quicker
            return patch.T.take(xs, 0).take(ys, 1).T.view(np.uint8)
        return patch.take(ys, 0).take(xs, 1).view(np.uint8)

    def resample(self, mask: Mask) -> Mask:
        stored = np.full(self.stored_size, VOID, np.uint8)
        stored[self.window(self.size)] = self.pick(mask)
        return stored

    def boxes_in(self, mask: Mask) -> dict[int, NDArray[np.float64]]:
        """The box around what the stored picture shows of each object, as `Regions` has it."""
        scale, shift = np.array(self.geometry[:2]), np.array(self.geometry[2:])
        near = np.floor(-shift / scale + _TIE).clip(0).astype(int)
        far = np.ceil((self.stored_size - shift) / scale - _TIE).astype(int)
        shown, boxes = mask[near[0] : far[0], near[1] : far[1]], {}
        for value in (np.flatnonzero(count_values(shown)[1:VOID]) + 1).tolist():
            left, top, width, height = cv2.boundingRect((shown == value).view(np.uint8))
            corners = near + np.array([(top, left), (top + height, left + width)])
            boxes[value] = ((corners * scale + shift) / self.stored_size).clip(0, 1).ravel()
        return boxes


def count_values(mask: Mask) -> NDArray[np.int64]:
    """`[256]`: how many pixels have each. A mask has few runs, so it counts those."""
    flat = mask.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    return np.bincount(flat[starts], np.diff(starts, append=flat.size), 256).astype(np.int64)


def to_png(mask: Mask) -> bytes:
    return cv2.imencode(".png", mask)[1].tobytes()


def void_png(size: Size) -> bytes:
    """What a frame with no mask stores."""
    return to_png(np.full(size, VOID, np.uint8))
