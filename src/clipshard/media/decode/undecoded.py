"""Puts a track's packets in display order without decoding them, where each is one frame."""

import heapq
from collections.abc import Iterable, Iterator

from clipshard.media.demux.slots import NANOSECONDS, REORDER_REACH, Slot, Trouble
from clipshard.media.timing import FOREVER
from .frames import Frame, FrameGroup

_NO_GROUP = FrameGroup(None)


def undecoded_frames(slots: Iterable[Slot], zero: int | None, *, reorders: bool) -> Iterator[Frame]:
    """What `FrameDecoder` gives, with no images, and with only the damage that the demuxer sees.

    `zero` is the time of the video's first frame, or `None` after a seek. Unless the codec
    `reorders` frames, they come in the order of their packets, whatever their times.
    """
    held: list[tuple[int, int, Frame]] = []
    reach, earliest = (REORDER_REACH, zero) if reorders else (0, -FOREVER)
    key_time = latest = -FOREVER
    trouble: Trouble | None = None  # which lasts until the next key frame
    earlier_trouble: Trouble | None = None
    for number, slot in enumerate(slots):
        time = latest if slot.time is None else slot.time
        if slot.is_key:
            yield from _in_order(held, time + NANOSECONDS if slot.is_shown else FOREVER)
            key_time, earlier_trouble, trouble = time, trouble, None
        if earliest is None:  # frames that are shown before this one need some from before it
            earliest = time
        trouble, latest = slot.trouble or trouble, max(latest, time)
        # Matroska gives no time to a frame that would come before the first.
        is_early = time < earliest or (slot.time is None and time == earliest == zero)
        if slot.is_shown and (not is_early or slot.packet is None):
            frame = Frame(slot, number, _NO_GROUP, None, False, slot.time)
            frame.trouble = trouble or (earlier_trouble if time < key_time else None)
            if len(held) < reach:
                heapq.heappush(held, (time, number, frame))
            else:
                yield heapq.heappushpop(held, (time, number, frame))[2]
    yield from _in_order(held, FOREVER)


def _in_order(held: list[tuple[int, int, Frame]], latest: int) -> list[Frame]:
    """Empties `held`. A time after the `latest` is damage, and would end every clip early."""
    frames = [frame for _, _, frame in sorted(held)]
    held.clear()
    for frame in frames:
        if frame.time is not None and frame.time > latest:
            frame.time, frame.trouble = None, "damaged"
    return frames
