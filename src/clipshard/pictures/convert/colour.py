"""Conversions between a stream's Y'CbCr, JPEG's Y'CbCr and RGB."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard.pictures.ycbcr import Plane, double

Matrix = NDArray[np.float64]

# The shares of red and blue in luma, by FFmpeg's AVColorSpace. Any other value means BT.601.
_BT601 = (0.299, 0.114)
_LUMA_SHARES = {
    1: (0.2126, 0.0722),
    4: (0.30, 0.11),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
    10: (0.2627, 0.0593),
}
_YCGCO = 8


@dataclass(frozen=True)
class Coding:
    """How a stream's Y'CbCr stands for RGB. `colorspace` is FFmpeg's number for its matrix."""

    colorspace: int
    is_full_range: bool

    @property
    def has_plain_luma(self) -> bool:
        """Whether its luma is close enough to JPEG's for `to_jpeg_planes`."""
        return self.colorspace != _YCGCO

    @functools.cached_property
    def rgb_matrix(self) -> Matrix:
        """The affine `[3, 4]` from this coding to RGB, both on a scale of 0 to 255."""
        if self.colorspace == _YCGCO:
            linear = np.array([[1.0, -1, 1], [1, 1, 0], [1, -1, -1]])
        else:
            linear = np.linalg.inv(_from_rgb(*_LUMA_SHARES.get(self.colorspace, _BT601)))
        if not self.is_full_range:
            linear = linear * [255 / 219, 255 / 224, 255 / 224]
        black = [0 if self.is_full_range else 16, 128, 128]
        return np.column_stack([linear, -linear @ black])

    @functools.cached_property
    def _jpeg_rows(self) -> list[list[float]]:
        matrix = _from_rgb(*_BT601) @ self.rgb_matrix
        matrix[1:, 3] += 128
        rows: list[list[float]] = matrix.round(6).tolist()
        return rows

    @functools.cached_property
    def _jpeg_levels(self) -> list[Matrix] | None:
        """Each plane's `[[gain, offset]]`, if nothing but the range differs from JPEG's."""
        if _LUMA_SHARES.get(self.colorspace, _BT601) != _BT601:
            return None
        return [np.array([[row[plane], row[3]]]) for plane, row in enumerate(self._jpeg_rows)]

    def to_rgb(self, luma: Plane, blue: Plane, red: Plane) -> Plane:
        """`[H, W, 3]` from three planes of one size."""
        return cv2.transform(cv2.merge([luma, blue, red]), self.rgb_matrix)

    def to_jpeg_planes(self, luma: Plane, blue: Plane, red: Plane) -> tuple[Plane, ...]:
        """Fresh 4:2:0 planes in full-range BT.601."""
        if self._jpeg_levels:
            return tuple(map(cv2.transform, (luma, blue, red), self._jpeg_levels))
        # Gray stays gray in every coding, so the new chroma owes nothing to the old luma.
        (gain, from_blue, from_red, offset), *chroma_rows = self._jpeg_rows
        new_blue, new_red = (cv2.addWeighted(blue, b, red, r, c) for _, b, r, c in chroma_rows)
        neutral = 128 * (from_blue + from_red)
        shift = cv2.addWeighted(blue, from_blue, red, from_red, 128 - neutral)
        shift = double(shift, luma.shape, smooth=False)
        return cv2.addWeighted(luma, gain, shift, 1, offset + neutral - 128), new_blue, new_red


def _from_rgb(red: float, blue: float) -> Matrix:
    luma = np.array([red, 1 - red - blue, blue])
    unit = np.eye(3)
    return np.array([luma, (unit[2] - luma) / (2 - 2 * blue), (unit[0] - luma) / (2 - 2 * red)])
