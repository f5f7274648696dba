"""HDR to SDR. The curve is fixed, so a frame's pixels never depend on other frames."""

import functools

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard.pictures.ycbcr import Pixels, Plane
from .colour import Coding

PQ, HLG = 16, 18  # as AVColorTransferCharacteristics

_WHITE_NITS = 203  # of a white page in HDR
_PEAK = 1000 / _WHITE_NITS
_KNEE = 0.5  # light below this share of white is left as it is
_LEVELS = 65535
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


def tone_map(planes: list[Plane], coding: Coding, transfer: int, *, is_wide_gamut: bool) -> Pixels:
    """SDR RGB `[H, W, 3]` from three uint16 planes of one size."""
    signal: Plane = cv2.transform(cv2.merge(planes), coding.rgb_matrix * [1, 1, 1, 256] * 257 / 256)
    light: Plane = _light_table(transfer).take(signal)
    if is_wide_gamut:
        light = cv2.transform(light, _BT2020_TO_BT709)
    # One gain for all three channels keeps the hue of highlights.
    brightest = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]).clip(_KNEE)
    light *= (_roll_off(brightest) / brightest)[..., None]
    return np.asarray(_gamma_table().take((light.clip(0, 1) * _LEVELS).astype(np.uint16)))


def _roll_off(light: NDArray[np.float32]) -> NDArray[np.float32]:
    """Bends from a slope of 1 at the knee to reach 1 at the peak."""
    above, room, reach = light - _KNEE, 1 - _KNEE, _PEAK - _KNEE
    return np.asarray(_KNEE + above / (1 + above * (1 / room - 1 / reach)), np.float32).clip(0, 1)


@functools.cache
def _light_table(transfer: int) -> NDArray[np.float32]:
    """The light of each signal level, with white at 1, by the formulas of BT.2100."""
    signal = np.linspace(0, 1, _LEVELS + 1)
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    return np.asarray(nits / _WHITE_NITS, np.float32)


@functools.cache
def _gamma_table() -> Pixels:
    return np.asarray(np.rint(255 * np.linspace(0, 1, _LEVELS + 1) ** (1 / 2.4)), np.uint8)
