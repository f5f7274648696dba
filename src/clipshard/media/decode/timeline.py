"""From a file's own clock to microseconds since the first displayed frame."""

import array
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from clipshard.errors import Fault
from clipshard.media.demux.slots import Slot, Trouble
from clipshard.media.demux.track import Track
from clipshard.media.sources import TimedFrame
from clipshard.media.timing import FOREVER, FrameTable
from clipshard.records.spans import MICROSECONDS
from .frames import Frame

_LATEST_US = FOREVER // 2
_MOST_OVERLAP_FRAMES = 500  # or a second; a time further back than that is damage


class Timeline:
    """The times of one video, given its first frames. `zero` is in the file's nanoseconds."""

    def __init__(self, track: Track, head: Sequence[Frame]) -> None:
        self._is_timed, self._rate = track.is_timed, track.rate
        self._period_us = max(1, round(MICROSECONDS / track.rate))
        self._most_overlap_us = min(MICROSECONDS, _MOST_OVERLAP_FRAMES * self._period_us)
        self.zero = next((frame.time for frame in head if frame.time is not None), 0)
        if not track.has_display_times and track.stream.codec_context.has_b_frames and head[1:]:
            # B-frame delay leaves empty packets at the start, which must not count as a pause.
            self.zero = max(self.zero, (head[1].time or 0) - track.period)

    def to_us(self, time: int) -> int:
        time_us = (time - self.zero + 500) // 1000
        return 0 if time_us < 0 else time_us if time_us < _LATEST_US else _LATEST_US

    def to_file_time(self, time_us: int) -> int:
        return self.zero + 1000 * time_us

    def timed_frames(self, frames: Iterable[Frame]) -> Iterator[TimedFrame]:
        """Frames with strictly rising times, each of which ends where the next starts."""
        timed: TimedFrame | None = None
        final: Trouble | None = None  # costs the rest of the video
        slot, gap_us = Slot(None, None), 0  # of `timed`, whose own end is seldom needed
        key_us = 0
        for count, frame in enumerate(frames):
            trouble, time_us = frame.trouble, self._time_us(frame, count)
            if time_us is None:
                time_us = 0 if timed is None else self._end_us(slot, timed.time_us, gap_us)
            if timed is not None:
                if time_us < timed.time_us - self._most_overlap_us:
                    trouble = "damaged"
                gap_us = max(0, time_us - timed.time_us)
                time_us = timed.end_us = timed.time_us + max(1, gap_us)
                yield timed
            final = trouble if trouble in ("truncated", "uncounted") else final
            slot, fault = frame.slot, _fault(trouble, time_us) if trouble else None
            image, is_gap = frame.image, slot.packet is None
            key_us = time_us if slot.is_key else key_us
            timed = TimedFrame(
                time_us, FOREVER, image, fault, frame.is_local, is_gap, slot.kept, time_us - key_us
            )
        if timed is not None:
            timed.end_us, timed.is_last = self._end_us(slot, timed.time_us, gap_us), True
            if final:
                timed.end_us, timed.fault = FOREVER, _fault(final, timed.time_us)
            yield timed

    def from_packets(self, slots: Iterable[Slot]) -> Iterator[TimedFrame]:
        """Frames from the packets alone: in decoding order, with no images and their own ends."""
        for slot in slots:
            if not slot.is_shown or slot.time is None or slot.time < self.zero:
                continue
            time_us = self.to_us(slot.time)
            if slot.packet is None:
                yield TimedFrame(time_us, time_us, fault=_fault(slot.trouble, time_us), is_gap=True)
            else:
                gap_us = time_us - self.to_us(slot.previous) if slot.previous >= self.zero else 0
                yield TimedFrame(time_us, self._end_us(slot, time_us, gap_us))

    def _time_us(self, frame: Frame, count: int) -> int | None:
        if not self._is_timed:
            return round(count * MICROSECONDS / self._rate)
        return None if frame.time is None else self.to_us(frame.time)

    def _end_us(self, slot: Slot, time_us: int, gap_us: int) -> int:
        """A last frame's end: by its stated duration, or else by the previous frame's."""
        if not slot.duration:
            return time_us + (gap_us or self._period_us)
        if slot.time is not None and self.to_us(slot.time) == time_us:
            return max(time_us + 1, self.to_us(slot.time + slot.duration))
        return time_us + max(1, (slot.duration + 500) // 1000)


def make_table(timed_frames: Iterable[TimedFrame], listed_frames: Callable[[], int]) -> FrameTable:
    """The table of frames in any order. `listed_frames` is asked only if some are lost."""
    times, first_gap = array.array("q"), None
    for timed in timed_frames:
        if not timed.is_gap:
            times.append(timed.time_us)
        elif first_gap is None or timed.time_us < first_gap.time_us:
            first_gap = timed
    steps = np.arange(len(times))  # frames that share a time are a microsecond apart
    times_us = np.maximum.accumulate(np.sort(np.array(times, np.int64)) - steps) + steps
    if first_gap is None:
        return FrameTable(times_us, len(times))
    length = max(len(times), listed_frames())
    return FrameTable(times_us, length, first_gap.time_us, first_gap.fault)


def ending_of(timed_frames: Iterable[TimedFrame]) -> tuple[int, Fault | None]:
    """When the last frame that is there ends, or 0; and why later ones are lost, if any are."""
    last, lost_us, loss = (0, 0), 0, None
    for timed in timed_frames:
        if not timed.is_gap and timed.end_us < FOREVER:
            last = max(last, (timed.time_us, timed.end_us))
        elif timed.time_us >= lost_us:
            lost_us, loss = timed.time_us, timed.fault
    return last[1], loss if lost_us >= last[0] else None


def _fault(trouble: Trouble | None, time_us: int) -> Fault:
    seconds = f"{time_us / MICROSECONDS:.2f} s"
    if trouble == "truncated":
        return Fault("truncated", f"it is truncated: its frames stop at {seconds}")
    if trouble == "uncounted":
        return Fault("damaged", f"it is damaged at {seconds}, and has no times to place the rest")
    return Fault("damaged", f"it is damaged: the frame at {seconds} is lost or corrupt")
