"""Finds missing packets, which a decoder never sees and so cannot report.

A gap in the timestamps proves nothing, since many videos have a variable frame rate. Nor does an
end before the header's duration. Each counts only together with a flaw in the file's structure.
"""

import collections
import itertools
from collections.abc import Iterator

import av

from clipshard.media.timing import FOREVER
from .chains import is_transport_broken
from .container import Container
from .slots import REORDER_REACH, Slot, Trouble
from .structure import is_cut_short

_FLAG_LEAD = 2  # MPEG-TS flags a packet as corrupt up to this many packets before the loss


class Losses:
    """One pass over a stream. Times are nanoseconds; `declared_end` is the header's."""

    def __init__(
        self, container: Container, stream: av.VideoStream, period: int, declared_end: int | None
    ) -> None:
        self._container, self._stream = container, stream
        self._period, self._declared_end = period, declared_end
        self._recent: collections.deque[Slot] = collections.deque(maxlen=REORDER_REACH)
        self._held: collections.deque[Slot] = collections.deque()

    def mark(self, slots: Iterator[Slot | None]) -> Iterator[Slot]:
        """Adds a slot wherever frames may be missing. `None` in `slots` is a demuxer error."""
        held, has_error = self._held, False
        for slot in slots:
            if slot is None:
                has_error = True
                continue
            if slot.trouble == "uncounted":
                yield from self._up_to_loss("uncounted", is_inside=self._container.counts_chunks)
                return
            if self._is_loss_before(slot, has_error):
                yield from self._up_to_loss("damaged", is_inside=True)
            elif slot.is_key and self._container.kind == "mpegts":
                for each in held:  # flagged, but nothing is lost: segments were joined here
                    each.trouble = None
            held.append(slot)
            has_error = False
            if len(held) > _FLAG_LEAD:
                yield self._release_first()
        if held:
            yield from self._end(has_error)

    def _up_to_loss(self, trouble: Trouble, *, is_inside: bool) -> list[Slot]:
        """The held slots and the holes after them. A loss `is_inside` if it began in the last."""
        if self._held and is_inside:
            self._held[-1].trouble = "damaged"
        return [*self._release_all(), *self._holes(trouble)]

    def _release_first(self) -> Slot:
        self._recent.append(slot := self._held.popleft())
        return slot

    def _release_all(self) -> Iterator[Slot]:
        while self._held:
            yield self._release_first()

    def _end(self, has_error: bool) -> Iterator[Slot]:
        slots = list(self._release_all())
        if slots[-1].trouble is None and not self._ends_early(has_error):
            yield from slots
            return
        # These demuxers return a partial last packet without flagging it.
        if slots[-1].trouble or self._container.kind in ("mpegts", "mpeg", "gif"):
            slots.pop()
            self._recent.pop()
        yield from slots
        yield from self._holes("truncated")

    def _is_loss_before(self, slot: Slot, has_error: bool) -> bool:
        kind = self._container.kind
        if kind not in ("mpegts", "flv", "asf"):
            return has_error
        # These demuxers log harmless errors too, or none, so a gap in the times is also required.
        last = self._held[-1] if self._held else slot
        if last.decode_time is None or slot.decode_time is None:
            return False
        step = slot.decode_time - last.decode_time
        if (0 <= step < 1.75 * (last.duration or self._period)) or (step < 0 and slot.is_key):
            return False
        return self._is_transport_broken(slot) if kind == "mpegts" else has_error

    def _is_transport_broken(self, slot: Slot) -> bool:
        packets = (each.packet for each in (*self._held, slot))
        places = [each.pos for each in packets if each is not None and each.pos is not None]
        file, stream_id = self._container.file, self._stream.id
        return len(places) > 1 and is_transport_broken(file, places[-2], places[-1], stream_id)

    def _holes(self, trouble: Trouble) -> list[Slot]:
        """The gaps that later packets might have filled, and the place after the last frame."""
        shown = sorted(
            (slot.time, slot.duration or self._period)
            for slot in self._recent
            if slot.time is not None and slot.is_shown
        )
        if not shown:
            return [Slot(None, 0, trouble=trouble)]
        last = self._recent[-1]
        decoded = -FOREVER if last.decode_time is None else last.decode_time + last.shift
        starts = [
            time + duration
            for (time, duration), (later, _) in itertools.pairwise([*shown, (FOREVER, 0)])
            if later - time > 1.5 * duration and later > decoded
        ]
        return [Slot(None, start, trouble=trouble) for start in starts or [sum(shown[-1])]]

    def _ends_early(self, has_error: bool) -> bool:
        file, kind, entries = self._container.file, self._container.kind, self._stream.index_entries
        if kind == "mov" and len(entries) and entries[-1].pos + entries[-1].size > file.size:
            return True
        if kind in ("mpjpeg", "gif"):  # whose demuxers may fail at the end of a whole file
            return is_cut_short(file, kind)
        if not has_error and not is_cut_short(file, kind):
            return False
        # Only an index or some audio may be missing, so compare with the declared end. For these
        # formats FFmpeg derives that end from the data that remains, so it proves nothing.
        is_fragmented = kind == "mov" and self._stream.frames < len(entries)
        if is_fragmented or kind in ("mpegts", "mpeg", "ogg") or self._declared_end is None:
            return True
        return (self._holes("truncated")[0].time or 0) < self._declared_end - self._period / 2
