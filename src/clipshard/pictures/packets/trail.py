"""Lets a read go on with the decoder of the read before it, in place of decoding a GOP again.

A process remembers where its latest reads ended. One that begins at such a place, between the same
key frames, is taken to be one of a series, and leaves its decoder paused. Other reads keep none.
"""

import os
import threading
from collections.abc import Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field

from .playing import PacketPlayer
from .table import FramePlace

_MOST_STOPS = 64
# A paused decoder holds several frames. So many may be paused, by the pixels of one frame of each:
_LEAST_PAUSED, _MOST_PAUSED, _PAUSED_PIXELS = 2, 8, 10_000_000


@dataclass(eq=False)
class ReadStop:
    """A read of the MP4 with that `identity` ends at a frame. It must then set its `player`."""

    identity: Hashable
    last: FramePlace
    player: Future[PacketPlayer | None] = field(default_factory=Future)

    def leads_to(self, identity: Hashable, first: FramePlace) -> bool:
        is_on_the_way = self.last.number <= first.number and first.start <= self.last.packet
        return is_on_the_way and identity == self.identity


class Trail:
    """Threads may share it. A read that follows one which is still under way waits for it."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._stops: list[ReadStop] = []

    def nearest(self, identity: Hashable, place: FramePlace) -> ReadStop | None:
        """Of the reads that lead to a frame, the one that ends last."""
        before = (each for each in self._stops[:] if each.leads_to(identity, place))
        return max(before, key=lambda each: each.last.number, default=None)

    def follow(self, first: FramePlace, stop: ReadStop, pixels: int) -> ReadStop | None:
        """Notes a read from `first` to `stop`, and takes over the nearest that it follows."""
        with self._lock:
            if nearest := self.nearest(stop.identity, first):
                self._stops.remove(nearest)
            most = min(max(_LEAST_PAUSED, _PAUSED_PIXELS // pixels), _MOST_PAUSED)
            paused = [each for each in self._stops if each.player.done() and each.player.result()]
            for each in paused[:-most]:
                self._stops.remove(each)
            self._stops = [*self._stops[1 - _MOST_STOPS :], stop]
        return nearest


TRAIL = Trail()
if hasattr(os, "register_at_fork"):  # a child has none of the threads that it might wait for
    os.register_at_fork(after_in_child=TRAIL.clear)
