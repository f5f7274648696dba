"""Adds up the workers' events into progress."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from clipshard.records.rejections import Rejection
from clipshard.records.writing.events import ProgressEvent
from clipshard.units import plural


@dataclass(frozen=True, kw_only=True)
class Progress:
    """`done` of `total` clips are written or rejected, `resumed` of them by an earlier run.

    `frames` counts those of this run, and `rejected` counts rows.
    """

    total: int
    done: int = 0
    resumed: int = 0
    frames: int = 0
    rejected: int = 0


class Tracker:
    """Takes events in any thread, and reports them in the thread that calls `report`."""

    def __init__(
        self, total: int, rejection_limit: int, callback: Callable[[Progress], object] | None
    ) -> None:
        self.total, self.rejection_limit = total, rejection_limit
        self.rejections: list[Rejection] = []
        self._callback = callback
        self._progress = Progress(total=total)
        self._lock = threading.Lock()

    @property
    def resumed(self) -> int:
        return self._progress.resumed

    @property
    def extent(self) -> str:
        return f" in the first {self._progress.done:,} of {plural(self.total, 'clip')}"

    @property
    def is_hopeless(self) -> bool:
        return len(self.rejections) > self.rejection_limit

    def add(self, event: ProgressEvent) -> None:
        with self._lock:
            self.rejections += event.rejections
            self._progress = replace(
                self._progress,
                done=self._progress.done + event.clips + event.resumed,
                resumed=self._progress.resumed + event.resumed,
                frames=self._progress.frames + event.frames,
                rejected=len(self.rejections),
            )

    def report(self) -> None:
        if self._callback:
            self._callback(self._progress)
