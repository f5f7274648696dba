"""A video stream's packets, in decoding order, with times that can be used and losses marked."""

import bisect
import collections
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import av

from .bitstream import Bitstream
from .container import Container, Packet
from .sources import FOREVER
from .structure import is_cut_short

NANOSECONDS = 10**9
REORDER_REACH = 32  # no frame is decoded further than this from where it is shown

_LOOK_AHEAD_BYTES = 32 << 20
_DEFAULT_RATE = Fraction(25)

Trouble = Literal["damaged", "truncated"]


@dataclass(slots=True, eq=False)
class Slot:
    """The place of one frame. Times are nanoseconds on the file's own clock.

    Without a `packet` it stands for frames that are lost. The frames shown before and after it
    are no further off than `previous` and `next`.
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


class Track:
    """The main video stream of a container, which this owns."""

    def __init__(
        self, container: Container, stream: av.VideoStream, beat: Callable[[], None]
    ) -> None:
        self.container, self.stream, self._beat = container, stream, beat
        container.keep_only(stream)
        self.bitstream = Bitstream(stream.codec_context)
        self.time_base = Fraction(stream.time_base or 1)
        self._scale = (self.time_base * NANOSECONDS).as_integer_ratio()
        self.is_timed = container.has_times
        # An AVI numbers its packets, and so has no times for frames that are reordered.
        self.has_display_times = self.is_timed and container.kind != "avi"
        rates = [stream.guessed_rate, stream.average_rate]
        if self.has_display_times and not container.clock_may_restart:
            rates.reverse()
        self.rate = Fraction(next((r for r in rates if r and 0 < r <= 100_000), _DEFAULT_RATE))
        self.period = round(NANOSECONDS / self.rate)
        self.is_seen_reordered = False

    def nanoseconds(self, ticks: int) -> int:
        return ticks * self._scale[0] // self._scale[1]

    def seek(self, time: int) -> bool:
        return self.container.seek(self.stream, time * self._scale[1] // self._scale[0])

    def key_frame_before(self, time: int) -> int | None:
        """About when the last key frame before `time` is, if the file has an index that says."""
        entries, ticks = self.stream.index_entries, time * self._scale[1] // self._scale[0]
        if self.container.kind not in ("mov", "avi") or not 0 <= ticks < FOREVER:
            return None
        place = entries.search_timestamp(ticks)
        return self.nanoseconds(entries[place].timestamp) if place >= 0 else None

    def slots(self) -> Iterator[Slot]:
        """From the next key frame to the end of the file."""
        slots = self._with_losses(self._read())
        if self.container.clock_may_restart:
            slots = self._on_one_clock(slots)
        return self._with_neighbours(slots)

    def declared_end(self) -> int | None:
        """When the header says that the video ends. Only a hint."""
        stream, kind = self.stream, self.container.kind
        if kind == "avi":
            return self.nanoseconds(stream.frames) or None
        if stream.duration and kind != "matroska":
            return self.nanoseconds((stream.start_time or 0) + stream.duration)
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            return int((3600 * int(tag[1]) + 60 * int(tag[2]) + Fraction(tag[3])) * NANOSECONDS)
        return 1000 * self.container.duration_us if self.container.duration_us else None

    def _read(self) -> Iterator[Slot | None]:
        has_key = False
        for number, packet in enumerate(self.container.packets(self.stream)):
            if packet is None:
                yield None
            elif has_key := has_key or packet.is_keyframe:
                yield self._to_slot(packet, number)

    def _to_slot(self, packet: Packet, number: int) -> Slot:
        pts, dts = packet.pts, packet.dts
        if not self.has_display_times or (pts is None and not self.container.clock_may_restart):
            pts = dts
        time = None if pts is None else self.nanoseconds(pts)
        duration = self.nanoseconds(max(packet.duration or 0, 0))
        return Slot(
            packet,
            time if self.is_timed else number * self.period,
            duration if self.has_display_times else self.period,
            None if dts is None or not self.is_timed else self.nanoseconds(dts),
            packet.is_keyframe,
            not packet.is_discard and self.bitstream.shows_picture(memoryview(packet)),
            "damaged" if packet.is_corrupt else None,
        )

    def _with_losses(self, slots: Iterator[Slot | None]) -> Iterator[Slot]:
        """Puts a slot at every place where frames may be missing."""
        recent: collections.deque[Slot] = collections.deque(maxlen=REORDER_REACH)
        held: Slot | None = None
        has_lost = False
        for slot in slots:
            if slot is None:
                has_lost = True
                continue
            if held is not None:
                recent.append(held)
                yield held
            if has_lost:
                yield from self._holes(recent, "damaged")
            held, has_lost = slot, False
        if held is None:
            return
        if held.trouble is None:
            recent.append(held)
            yield held
        if held.trouble or self._ends_early(recent, has_lost):
            yield from self._holes(recent, "truncated")

    def _holes(self, recent: collections.deque[Slot], trouble: Trouble) -> list[Slot]:
        """The gaps that later packets might have filled, and the place after the last frame."""
        shown = sorted(
            (slot.time, slot.duration or self.period)
            for slot in recent
            if slot.time is not None and slot.is_shown
        )
        if not shown:
            return [Slot(None, 0, trouble=trouble)]
        settled = recent[-1].decode_time if recent[-1].decode_time is not None else -FOREVER
        starts = [
            time + duration
            for (time, duration), (later, _) in itertools.pairwise([*shown, (FOREVER, 0)])
            if later - time > 1.5 * duration and (later > settled or later == FOREVER)
        ]
        return [Slot(None, start, trouble=trouble) for start in starts]

    def _ends_early(self, recent: collections.deque[Slot], has_lost: bool) -> bool:
        file, kind, entries = self.container.file, self.container.kind, self.stream.index_entries
        if kind == "mov" and len(entries) and entries[-1].pos + entries[-1].size > file.size:
            return True
        if not has_lost and not is_cut_short(file, kind):
            return False
        # What is missing may be only an index or some sound. But the end of these kinds of file
        # is worked out from what is there, and so proves nothing.
        is_fragmented = kind == "mov" and self.stream.frames < len(entries)
        end = None if is_fragmented or kind in ("mpegts", "mpeg", "gif") else self.declared_end()
        return (
            end is None or (self._holes(recent, "truncated")[0].time or 0) < end - self.period / 2
        )

    def _on_one_clock(self, slots: Iterator[Slot]) -> Iterator[Slot]:
        """Carries the time on where recordings were joined and the clock starts again."""
        offset, decoded, end = 0, -FOREVER, 0
        for slot in slots:
            if slot.time is not None and slot.decode_time is not None:
                if slot.is_key and slot.decode_time < decoded - self.period:
                    offset = end - slot.time
                decoded = slot.decode_time
                slot.decode_time += offset
            if slot.time is not None:
                slot.time += offset
                end = max(end, slot.time + (slot.duration or self.period))
            yield slot

    def _with_neighbours(self, slots: Iterator[Slot]) -> Iterator[Slot]:
        """Reads ahead, to learn which frames are shown before and after each."""
        ahead: collections.deque[Slot] = collections.deque()
        times: list[int] = []
        size, latest = 0, -FOREVER
        for slot in slots:
            ahead.append(slot)
            if slot.packet is not None:
                size += slot.packet.size
                if slot.is_shown and slot.time is not None:
                    self.is_seen_reordered |= slot.time < latest
                    latest = slot.time
                    bisect.insort(times, slot.time)
                    del times[: -4 * REORDER_REACH]
            while len(ahead) > REORDER_REACH + 8 or (size > _LOOK_AHEAD_BYTES and len(ahead) > 3):
                first = self._take(ahead, times)
                size -= first.packet.size if first.packet is not None else 0
                yield first
        while ahead:
            yield self._take(ahead, times)

    def _take(self, ahead: collections.deque[Slot], times: list[int]) -> Slot:
        self._beat()
        slot = ahead.popleft()
        if slot.trouble and slot.packet is not None and self._is_harmless_join(slot, ahead):
            slot.trouble = None
        if slot.time is None or not slot.is_shown:
            return slot
        far = ahead[-1] if len(ahead) > REORDER_REACH else slot
        if far.is_shown and far.packet is not None and slot.time > (far.time or slot.time):
            slot.time, slot.trouble = None, "damaged"  # a wild time would end every clip early
            return slot
        before, after = bisect.bisect_left(times, slot.time), bisect.bisect_right(times, slot.time)
        slot.previous = times[before - 1] if before else -FOREVER
        slot.next = times[after] if after < len(times) else FOREVER
        return slot

    def _is_harmless_join(self, slot: Slot, ahead: collections.deque[Slot]) -> bool:
        """Joined transport streams are flagged just before a key frame, but lose no time."""
        if self.container.kind != "mpegts":
            return False
        near = [slot, *itertools.islice(ahead, 2)]
        times = [each.decode_time for each in near if each.decode_time is not None]
        is_even = all(b - a < 1.5 * self.period for a, b in itertools.pairwise(times))
        return is_even and any(each.is_key for each in near[1:])
