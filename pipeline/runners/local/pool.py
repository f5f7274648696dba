"""Workers that take bundles from one queue, and stop together."""

import queue
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Self

from clipshard.beam_internals.engine import Bundle, Outcome, ReadState
from clipshard.pipeline.progress import Watcher
from clipshard.pipeline.runners.failures import explain_failure
from clipshard.records.writing.events import ProgressEvent
from .workers import Failure, ProcessWorker, ThreadWorker

_WATCH_SECONDS = 0.1
_STOP_SECONDS = 5


class _StoppedError(Exception):
    """Raised in a worker's steps once the job has ended."""


class WorkerPool:
    """`size` workers. The thread that waits for them has the `tracker` watch the job."""

    def __init__(self, size: int, in_threads: bool, tracker: Watcher) -> None:
        self.size, self._tracker = size, tracker
        self._has_ended = threading.Event()
        self._waiting: queue.SimpleQueue[tuple[int, Bundle, ReadState] | None] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[tuple[int, Outcome] | BaseException] = queue.SimpleQueue()
        self._workers = [ThreadWorker() if in_threads else ProcessWorker() for _ in range(size)]
        self._threads = [
            threading.Thread(target=self._work, args=[worker], name="clipshard", daemon=True)
            for worker in self._workers
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._has_ended.set()
        for _worker in self._workers:
            self._waiting.put(None)
        try:
            for thread in () if failure else self._threads:
                thread.join()  # a step's teardown takes as long as it takes
        finally:
            for worker in self._workers:
                worker.interrupt()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def run(self, bundles: Sequence[Bundle], read_state: ReadState) -> Iterator[Outcome]:
        """Starts and yields the bundles in order, and raises the first failure at once.

        So the next stage gets its work in the same order, which is the largest first.
        """
        for number, bundle in enumerate(bundles):
            self._waiting.put((number, bundle, read_state))
        ended: dict[int, Outcome] = {}
        for number in range(len(bundles)):
            while number not in ended:
                result = self._next_result()
                if isinstance(result, BaseException):
                    raise result
                ended[result[0]] = result[1]
            yield ended.pop(number)

    def _next_result(self) -> tuple[int, Outcome] | BaseException:
        while True:
            self._tracker.watch()
            try:
                return self._finished.get(timeout=_WATCH_SECONDS)
            except queue.Empty:
                continue

    def _work(self, worker: ProcessWorker | ThreadWorker) -> None:
        try:
            while (task := self._waiting.get()) and not self._has_ended.is_set():
                number, bundle, read_state = task
                result = worker.run(bundle, read_state, self._observe)
                if isinstance(result, Failure):
                    raise explain_failure(result)
                self._finished.put((number, result))
        except BaseException as error:
            self._finished.put(error)
        finally:
            worker.close()

    def _observe(self, event: ProgressEvent) -> None:
        if self._has_ended.is_set():
            raise _StoppedError("the job was stopped")
        self._tracker.add(event)
