"""What all videos made of stills share: frames that can be read in any order."""

import bisect
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from clipshard.errors import FaultError
from clipshard.media.limits import check_frame_size
from clipshard.media.sources import Demand, TimedFrame
from clipshard.media.timing import FOREVER, FrameTable
from clipshard.pictures.convert.display import Display
from clipshard.pictures.ycbcr import Pixels
from clipshard.records.spans import to_microseconds

DEFAULT_RATE = Fraction(25)


class Stills(ABC):
    """A `VideoSource` of `count` frames, evenly spaced unless `set_times` says otherwise.

    `length` counts the frames that are lost too.
    """

    has_audio = has_others = False
    can_seek = True
    choice: object = None
    tick_us = zero_us = 0
    remarks: frozenset[str] = frozenset()
    fallback: str | None = "is images, and has no packets"

    def __init__(self, count: int, rate: Fraction | None, height: int, width: int) -> None:
        check_frame_size(height, width)
        self._count = self.length = count
        self.display = Display(height=height, width=width)
        self.frame_rate = rate or DEFAULT_RATE
        self.has_own_rate = rate is not None
        self._times_us: Sequence[int] = [0]

    def set_times(self, rate: Fraction, times_us: Sequence[int] = (0,)) -> None:
        """The first frames get those times, and the rest follow at that rate."""
        self.frame_rate, self._times_us = rate, times_us

    @abstractmethod
    def _load(self, index: int) -> Pixels: ...

    def timed_frames(self, demand: Demand) -> Iterator[TimedFrame]:
        index = -1
        while index < self._count - 1:
            index = min(self._first_needed(demand, index + 1), self._count - 1)
            before, time, end = (self._time_us(index + step) for step in (-1, 0, 1))
            timed = TimedFrame(time, end, is_local=True, is_last=index == self._count - 1)
            try:
                if demand.wants(
                    before if index else -FOREVER, time, FOREVER if timed.is_last else end
                ):
                    timed.image = self._load(index)
            except FaultError as error:
                timed.fault = error.fault
            yield timed

    def stop_decoding(self) -> bool:
        return True

    def table(self) -> FrameTable:
        return FrameTable(
            np.fromiter(map(self._time_us, range(self._count)), np.int64), self._count
        )

    def end_us(self) -> int:
        return self._time_us(self._count)

    def ending(self) -> tuple[int, None]:
        return self.end_us(), None

    def estimate_end_us(self) -> int:
        return self.end_us()

    def soundtrack(self, sample_rate: int) -> None:
        return None

    def _first_needed(self, demand: Demand, least: int) -> int:
        """From `least` on, the frame before the one that is on screen when next needed."""
        if (needed_us := demand.next_needed_us()) <= self._time_us(least):
            return least
        return max(least, bisect.bisect(range(self._count), needed_us, key=self._time_us) - 2)

    def _time_us(self, index: int) -> int:
        listed = min(max(index, 0), len(self._times_us) - 1)
        return self._times_us[listed] + to_microseconds((index - listed) / self.frame_rate)
