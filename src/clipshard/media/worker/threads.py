"""Shares videos out to threads of this process, each with a decoder of its own."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from typing import TypeVar

from clipshard.records.codecs.base import Tick
from .decoder import Decoder

T = TypeVar("T")


def work_through(
    items: Iterable[T], work: Callable[[T, Decoder, Tick], object], threads: int
) -> None:
    """Calls `work` once for each item. After an error or an interruption, every `Tick` raises."""
    stop, waiting = threading.Event(), iter(list(items))

    def tick() -> None:
        if stop.is_set():
            raise CancelledError

    def drive() -> None:
        with Decoder() as decoder:
            for item in waiting:  # each goes to one of the threads
                tick()
                work(item, decoder, tick)

    with ThreadPoolExecutor(threads) as pool:
        try:
            for future in as_completed([pool.submit(drive) for _ in range(threads)]):
                future.result()
        finally:
            stop.set()
