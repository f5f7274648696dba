"""Where a clip is cut into parts if it keeps a video's own packets: at key frames."""

from collections.abc import Sequence
from dataclasses import dataclass

from clipshard.errors import FaultError
from clipshard.media.limits import MAX_PART_BYTES
from clipshard.media.packets import GroupKey, KeptFrame, PacketGroup
from clipshard.records.spans import MICROSECONDS
from clipshard.text import format_bytes
from .parts import SAMPLE_BYTES, PartCutter, Share, TakenFrame

Dealt = list[tuple[TakenFrame, list[Share]]]


@dataclass(slots=True)
class _PacketTally:
    """The bytes of one stream's packets that a part holds: of whole groups, and of the latest."""

    group: PacketGroup | None = None
    whole: int = 0
    latest: int = 0

    def reach(self, group: PacketGroup) -> None:
        if self.group is not None and self.group.key != group.key:
            self.whole, self.latest = self.whole + self.group.ends[-1], 0
        self.group = group

    def add(self, frame: KeptFrame) -> int:
        if frame.group is not self.group:
            if self.group is None or self.group.key != frame.group.key:
                self.reach(frame.start)
            self.reach(frame.group)
        self.latest = max(self.latest, frame.group.ends[frame.index])
        return self.whole + self.latest


class GroupCutter:
    """Deals one clip's frames to parts of at most `limit` bytes, though one GOP always fits.

    A GOP's frames wait until it is known whether they fit in the part in hand. A GOP is divided
    only if it is too heavy even without its packets. `keepers` are the places of the streams whose
    prepared frames are `KeptFrame`s, and the first of them has the key frames that count.
    """

    def __init__(self, limit: int, frame_bytes: int, keepers: Sequence[int]) -> None:
        self._limit, self._frame_bytes, self._keepers = limit, frame_bytes, keepers
        self._start: GroupKey | None = None
        self._waiting: list[tuple[TakenFrame, int]] = []
        self._waiting_bytes = 0  # without packets
        self._may_wait = False
        self._cutter = PartCutter(limit, frame_bytes)
        self._tallies = [_PacketTally() for _ in keepers]

    def deal(self, frame: TakenFrame, samples: int) -> Dealt:
        """The frames that are now settled, with their shares. See `PartCutter.deal`."""
        dealt: Dealt = []
        if (start := frame.prepared[self._keepers[0]].start).key != self._start:
            if self._waiting:
                self._tallies[0].reach(start)
                dealt = self._settle(sum(each.whole + each.latest for each in self._tallies))
            self._start, self._may_wait = start.key, self._start is not None
        if not self._may_wait:
            dealt.append(self._place(frame, samples))
            return dealt
        self._waiting.append((frame, samples))
        self._waiting_bytes += frame.copies * self._frame_bytes + SAMPLE_BYTES * samples
        if self._is_over(packet_bytes := self._weigh(frame)):
            dealt += self._settle(packet_bytes)
        return dealt

    def finish(self) -> Dealt:
        return self._settle(0)

    def _is_over(self, packet_bytes: int) -> bool:
        return self._cutter.held + self._waiting_bytes + packet_bytes > self._limit

    def _settle(self, packet_bytes: int) -> Dealt:
        """Deals the waiting frames to the part in hand, or to a new one."""
        waiting, is_over = self._waiting, self._is_over(packet_bytes)
        self._waiting, self._waiting_bytes, self._may_wait = [], 0, False
        if not (is_over and waiting):
            return [(frame, self._cutter.deal(frame, samples)) for frame, samples in waiting]
        self._cutter = PartCutter(self._limit, self._frame_bytes)
        self._tallies = [_PacketTally() for _ in self._keepers]
        dealt = [self._place(frame, samples) for frame, samples in waiting]
        shares = dealt[0][1]
        shares[0] = shares[0]._replace(starts_part=True)
        return dealt

    def _place(self, frame: TakenFrame, samples: int) -> tuple[TakenFrame, list[Share]]:
        shares = self._cutter.deal(frame, samples)
        if shares[-1].starts_part:
            self._tallies = [_PacketTally() for _ in self._keepers]
        if self._weigh(frame) > MAX_PART_BYTES:
            raise too_far_apart(frame.time_us)
        return frame, shares

    def _weigh(self, frame: TakenFrame) -> int:
        """The bytes of the part's packets, with those of this frame."""
        total = 0
        for tally, place in zip(self._tallies, self._keepers, strict=True):
            total += tally.add(frame.prepared[place])
        return total


def too_far_apart(time_us: int) -> FaultError:
    return FaultError(
        "too_large",
        f"its frame at {time_us / MICROSECONDS:.2f} s does not decode from under "
        f"{format_bytes(MAX_PART_BYTES)} of its own packets; store it with --encoding video",
    )
