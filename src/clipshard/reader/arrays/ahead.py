"""Reading from a bucket with many requests under way, so that their waits overlap."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from clipshard.reader.core.loading import Loaded, Loader
from clipshard.reader.core.order import Pick
from clipshard.reader.core.shards import REQUESTS


class ReadAhead:
    """Loads steps in threads. When they are asked for at a steady stride, it begins the next ones.

    That is how a loop asks, and each worker of a PyTorch `DataLoader`.
    """

    def __init__(self, loader: Loader) -> None:
        view = loader.view
        self.process = os.getpid()
        self._loader, self._group = loader, view.group_size(view.sample_bytes)
        fitting = view.options.buffer_bytes // view.sample_bytes
        self._samples = min(REQUESTS * min(self._group, view.options.batch_size or 1), fitting)
        self._pool, self._lock = ThreadPoolExecutor(REQUESTS), threading.Lock()
        self._begun: dict[int, list[Future[list[Loaded]]]] = {}
        self._last = self._stride = 0

    def load(
        self, steps: Sequence[int], picks: Callable[[int], list[Pick]], end: int | None
    ) -> list[list[Loaded]]:
        """`picks` gives a step's samples, and `end` is the step at which the run ends."""
        asked = len(steps) * (self._loader.view.options.batch_size or 1)
        turns = range(1, max(1, self._samples // asked) + 1)
        with self._lock:
            stride, self._last = steps[0] - self._last, steps[0]
            is_steady, self._stride = stride == self._stride > 0, stride
            coming = [step + turn * stride for turn in turns for step in steps if is_steady]
            for step in (*steps, *coming):
                if step not in self._begun and (end is None or step < end):
                    self._begun[step] = self._begin(picks(step))
            mine = {step: self._begun.pop(step) for step in set(steps)}
            for stale in list(self._begun)[: -2 * len(steps) * len(turns)]:
                for future in self._begun.pop(stale):
                    future.cancel()
        return [[each for future in mine[step] for each in future.result()] for step in steps]

    def _begin(self, picks: list[Pick]) -> list[Future[list[Loaded]]]:
        groups = (picks[at : at + self._group] for at in range(0, len(picks), self._group))
        return [self._pool.submit(self._loader.load, group) for group in groups]
