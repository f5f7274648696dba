"""Finds the hard cuts between shots."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from clipshard.pictures.ycbcr import Picture, Pixels

_REACH = 6  # frames on each side that a decision rests on
_LEAST_CHANGE = 8
_LEAST_RATIO = 3


class _Seen(NamedTuple):
    time_us: int
    values: Pixels
    change: float


class CutFinder:
    """A `FrameWatcher` that holds only the frames around the one that it is judging."""

    def __init__(self) -> None:
        self._cuts_us: list[int] = []
        self._before: deque[_Seen] = deque(maxlen=_REACH)
        self._after: deque[_Seen] = deque()
        self._is_damaged = False

    def add(self, time_us: int, thumbnail: Picture | None) -> None:
        if self._is_damaged != (thumbnail is None):
            self._is_damaged = thumbnail is None
            self.finish()
            self._cuts_us.append(time_us)
        if thumbnail is not None:
            values = np.concatenate([plane.ravel() for plane in thumbnail])
            last = self._after[-1].values if self._after else values
            self._after.append(_Seen(time_us, values, _distance(last, values)))
            if len(self._after) > _REACH:
                self._judge()

    def finish(self) -> tuple[int, ...]:
        while self._after:
            self._judge()
        self._before.clear()
        return tuple(self._cuts_us)

    def _judge(self) -> None:
        frame = self._after.popleft()
        usual = max((each.change for each in (*self._before, *self._after)), default=0)
        if frame.change > max(_LEAST_CHANGE, _LEAST_RATIO * usual):
            self._cuts_us.append(frame.time_us)
        self._before.append(frame)


def _distance(first: Pixels, second: Pixels) -> float:
    return cv2.norm(first, second, cv2.NORM_L1) / first.size
