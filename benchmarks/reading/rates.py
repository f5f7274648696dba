"""Times endless readers, taking turns, so that a machine's drift touches them all alike."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks.timing import ratio

# The training sample that most comparisons read, and the options of the view that gives it.
SAMPLE = {"num_frames": 16, "stride": 2, "crop": 224}
TRAINING = {**SAMPLE, "random": True, "shuffle": True, "repeat": True, "keys": ("video", "label")}

# The headings of what `side_by_side` gives after the two rates.
RATIOS = ("Ratio", "By CPU time")


class Rate(NamedTuple):
    """Items a second of wall-clock time, and a second of this process's CPU time."""

    wall: float
    cpu: float
    bytes_an_item: float


@dataclass(frozen=True)
class Turns:
    """How many turns each reader gets, and how long each is."""

    count: int
    seconds: float

    def take(self, *readers: Iterable[object]) -> list[list[Rate]]:
        """Each reader's rate in each turn. Every turn starts with another reader."""
        rates: list[list[Rate]] = [[] for _ in readers]
        for turn in range(self.count):
            for step in range(len(readers)):
                side = (turn + step) % len(readers)
                rates[side].append(measure(readers[side], self.seconds))
        return rates


@dataclass(frozen=True)
class Prepared:
    """A reader whose every turn starts with a call."""

    prepare: Callable[[], object]
    items: Iterable[object]

    def __iter__(self) -> Iterator[object]:
        self.prepare()
        return iter(self.items)


def keep_to_one_core() -> None:
    """Call it before importing PyTorch, which starts a thread for each core that it may use."""
    process = psutil.Process()
    process.cpu_affinity(process.cpu_affinity()[:1])


def measure(items: Iterable[object], seconds: float) -> Rate:
    """The rate of an endless reader, once its buffers are full."""
    iterator = iter(items)
    next(iterator)
    _drain(iterator, seconds / 3)
    wall, cpu, read = time.perf_counter(), time.process_time(), bytes_read()
    count = _drain(iterator, seconds)
    return Rate(
        count / (time.perf_counter() - wall),
        count / (time.process_time() - cpu),
        (bytes_read() - read) / count,
    )


def bytes_read() -> int:
    """All that this process has read from files, whether or not the system had it cached."""
    return psutil.Process().io_counters().read_chars


def side_by_side(ours: Sequence[Rate], other: Sequence[Rate], batch_size: int = 1) -> list[str]:
    """Table cells: each side's median samples a second, and then `RATIOS`."""
    walls = [[rate.wall for rate in rates] for rates in (ours, other)]
    cpus = [[rate.cpu for rate in rates] for rates in (ours, other)]
    return [*(f"{batch_size * median(each):,.1f}" for each in walls), ratio(*walls), ratio(*cpus)]


def megabytes_an_item(rates: Sequence[Rate]) -> str:
    return f"{median(rate.bytes_an_item for rate in rates) / 1e6:.2f}"


def _drain(iterator: Iterator[object], seconds: float) -> int:
    count, deadline = 0, time.perf_counter() + seconds
    while not count or time.perf_counter() < deadline:
        next(iterator)
        count += 1
    return count
