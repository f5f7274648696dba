"""Finds the hard cuts between shots.

A cut is a change that lasts, unlike a flash; that stands out from the changes around it, unlike
fast motion; and that moving the picture's parts does not explain, unlike a jolt of the camera.
Pixels are compared in whole numbers, so every machine finds the same cuts.
"""

import math
from collections import deque
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clipshard.pictures.ycbcr import Picture, Pixels, halve

_FLASH_FRAMES = 3  # the picture may be gone for so long, and return with no cut
_NEIGHBOURS = 6  # frames on each side, whose changes say what is usual
_BLOCK, _MOST_SHIFT = 8, 4  # pixels, of 32 a side

# Changes are mean absolute differences, in levels of 255.
_LEAST_CHANGE = 2
_NOISE, _FLAT_CONTRAST = 0.5, 2
_LEAST_RATIO = 1.5  # of a change to the usual one
_LEAST_NOVELTY = 0.3
_LEAST_PRODUCT = 1.4  # of those two: either may be low if the other is high


@dataclass(slots=True)
class _Sketch:
    """A frame. `pair` is the most alike of a frame just before it, and it or one just after."""

    time_us: int
    pixels: Pixels  # `[32, 32, 3]` of Y, Cb and Cr
    pair: tuple[Pixels, Pixels]
    change: float  # between those two


class CutFinder:
    """A `FrameWatcher` that holds only the frames around the one that it is to judge next."""

    def __init__(self) -> None:
        self._cuts_us: list[tuple[int, int]] = []
        self._judged: deque[_Sketch] = deque(maxlen=_NEIGHBOURS)
        self._waiting: deque[_Sketch] = deque()
        self._is_damaged, self._latest_us = False, -1

    def add(self, time_us: int, thumbnail: Picture | None) -> None:
        before_us, self._latest_us = self._latest_us, time_us
        if self._is_damaged != (thumbnail is None):
            self._is_damaged = thumbnail is None
            self.finish()
            self._cuts_us.append((before_us, time_us))
        if thumbnail is None:
            return
        pixels = np.asarray(cv2.merge([halve(thumbnail[0]), *thumbnail[1:]]), np.uint8)
        newest = _Sketch(time_us, pixels, (pixels, pixels), math.inf if self._waiting else 0)
        between = [newest]
        for earlier in islice(reversed(self._waiting), _FLASH_FRAMES + 1):
            change = cv2.norm(earlier.pixels, pixels, cv2.NORM_L1) / pixels.size
            for each in between:
                if change < each.change:
                    each.pair, each.change = (earlier.pixels, pixels), change
            between.append(earlier)
        self._waiting.append(newest)
        if len(self._waiting) > _NEIGHBOURS + _FLASH_FRAMES:
            self._judge()

    def finish(self) -> tuple[tuple[int, int], ...]:
        """The cuts so far. A later frame is compared with none of the earlier ones."""
        while self._waiting:
            self._judge()
        self._judged.clear()
        return tuple(self._cuts_us)

    def _judge(self) -> None:
        frame = self._waiting.popleft()
        if frame.change >= _LEAST_CHANGE and self._is_cut(frame):
            self._cuts_us.append((self._judged[-1].time_us, frame.time_us))
        self._judged.append(frame)

    def _is_cut(self, frame: _Sketch) -> bool:
        around = [each.change for each in (*self._judged, *islice(self._waiting, _NEIGHBOURS))]
        usual = sorted([0, 0, *around])[-2]  # the largest may be another cut
        if (ratio := frame.change / (usual + _NOISE)) < _LEAST_RATIO:
            return False
        novelty = _novelty(*frame.pair)
        return novelty >= _LEAST_NOVELTY and ratio * novelty >= _LEAST_PRODUCT


def _novelty(before: Pixels, after: Pixels) -> float:
    """What moving blocks leaves of the difference, as a share of the pictures' contrast."""
    left = max(_unexplained(before, after), _unexplained(after, before))
    return left / ((_contrast(before) + _contrast(after)) / 2 + _FLAT_CONTRAST)


def _unexplained(source: Pixels, target: Pixels) -> float:
    """The mean difference between each block of `target` and its best match nearby in `source`."""
    padded = np.pad(source, [(_MOST_SHIFT,) * 2] * 2 + [(0, 0)], mode="edge").astype(np.int16)
    differences = np.abs(sliding_window_view(padded, target.shape) - target)
    blocks = len(target) // _BLOCK
    by_block = differences.reshape(-1, blocks, _BLOCK, blocks, _BLOCK * 3).sum(axis=(2, 4))
    return int(by_block.min(axis=0).sum()) / target.size


def _contrast(pixels: Pixels) -> float:
    means = pixels.sum(axis=(0, 1), dtype=np.int64) // (pixels.size // 3)
    return int(np.abs(pixels - means).sum()) / pixels.size
