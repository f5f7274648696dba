"""A video's packets with their times, in decoding order, before anything is decoded."""

import bisect
import collections
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from clipshard.media.packets import KeptFrame
from clipshard.media.timing import FOREVER
from .container import Packet

NANOSECONDS = 10**9
REORDER_REACH = 32  # no frame is decoded further than this from where it is shown

_LOOK_AHEAD = REORDER_REACH + 8
_LOOK_AHEAD_BYTES = 32 << 20
_BATCH = 24  # packets read in a row, which keeps the demuxer's code in the CPU cache

# After frames that are "uncounted" the video goes on, but nothing says how many they were.
Trouble = Literal["damaged", "truncated", "uncounted"]


@dataclass(slots=True, eq=False)
class Slot:
    """One frame's packet and timing. Times are nanoseconds on the file's own clock.

    A slot without a `packet` marks lost frames. `previous` and `next` bound the times of the
    frames shown just before and after it. `has_true_time` is set once timestamps have been seen
    out of order, which proves that they are display times and not decoding times. A slot that
    `is_overlapped` lies where two recordings overlap, and may get another frame's time. Where the
    clock has restarted, `time` has had `shift` added to it, and `decode_time` has not.
    """

    packet: "Packet | None"
    time: int | None
    duration: int = 0
    decode_time: int | None = None
    is_key: bool = False
    is_shown: bool = True
    trouble: Trouble | None = None
    previous: int = -FOREVER
    next: int = FOREVER
    has_true_time: bool = False
    is_overlapped: bool = False
    shift: int = 0
    kept: KeptFrame | None = None

    @property
    def size(self) -> int:
        return 0 if self.packet is None else self.packet.size


def on_one_clock(slots: Iterator[Slot | None], period: int) -> Iterator[Slot | None]:
    """Offsets timestamps so that they keep rising where a joined recording restarts the clock."""
    offset, decoded, end = 0, -FOREVER, 0
    for slot in slots:
        if slot is not None and slot.time is not None:
            if slot.decode_time is not None:
                if slot.is_key and slot.decode_time < decoded - period:
                    offset = end - slot.time
                decoded = slot.decode_time
            slot.time, slot.shift = slot.time + offset, offset
            end = max(end, slot.time + (slot.duration or period))
        yield slot


def with_neighbours(slots: Iterator[Slot]) -> Iterator[Slot]:
    """Reads ahead, to learn which frames are shown before and after each."""
    ahead: collections.deque[Slot] = collections.deque()
    times: list[int] = []
    size, latest, overlap_end, is_reordered = 0, -FOREVER, -FOREVER, False
    for slot in slots:
        ahead.append(slot)
        size += slot.size
        if slot.packet is not None and slot.is_shown and slot.time is not None:
            is_reordered, latest = is_reordered or slot.time < latest, slot.time
            if slot.is_key and times and slot.time <= times[-1]:
                overlap_end = times[-1]
                for each in ahead:
                    each.is_overlapped = True
            elif slot.time <= overlap_end:
                slot.is_overlapped = True
            bisect.insort(times, slot.time)
            del times[: -4 * REORDER_REACH]
        if len(ahead) < _LOOK_AHEAD + _BATCH and size <= _LOOK_AHEAD_BYTES:
            continue
        batch = []
        while len(ahead) > _LOOK_AHEAD or (size > _LOOK_AHEAD_BYTES and len(ahead) > 3):
            size -= ahead[0].size
            batch.append(_take_first(ahead, times, is_reordered))
        yield from batch
    while ahead:
        yield _take_first(ahead, times, is_reordered)


def _take_first(ahead: collections.deque[Slot], times: list[int], is_reordered: bool) -> Slot:
    slot = ahead.popleft()
    if slot.time is None or not slot.is_shown:
        return slot
    far = ahead[REORDER_REACH] if len(ahead) > REORDER_REACH else slot
    if far.is_shown and far.packet is not None and slot.time > (far.time or slot.time):
        slot.time, slot.trouble = None, "damaged"  # an outlier would end every clip early
        return slot
    before, after = bisect.bisect_left(times, slot.time), bisect.bisect_right(times, slot.time)
    slot.previous = times[before - 1] if before else -FOREVER
    slot.next = times[after] if after < len(times) else FOREVER
    slot.has_true_time = is_reordered
    return slot
