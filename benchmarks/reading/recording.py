"""One epoch of shuffled windows over a long recording: the wait for it, and the bytes it reads.

The windows lie end to end and have every key, so an epoch uses the whole dataset once.
"""

import time

import tensorflow  # noqa: F401 (loading it is no part of any reader's start)

import clipshard
from benchmarks.timing import print_table
from .datasets import RECORDING_RATE, Datasets
from .rates import Turns, bytes_read

_SIZE = 2 * RECORDING_RATE


def compare(datasets: Datasets, turns: Turns) -> None:
    """Each reader runs once whatever `turns` says, since a second start would be a warm one."""
    folder = datasets.recording()
    used = sum(shard.stat().st_size for shard in folder.glob("*.tfrecord"))
    readers = {
        "tf.data": lambda: clipshard.open(folder),
        "`data.arrays`": lambda: clipshard.open(folder).arrays,
        "Pure graph": lambda: clipshard.open(folder, pure_graph=True),
    }

    def row(name: str) -> list[str]:
        started, before = time.perf_counter(), bytes_read()
        batches = readers[name]().windows(size=_SIZE, shift=_SIZE, shuffle=True, batch_size=8)
        arrivals = [time.perf_counter() - started for _ in batches]
        read = bytes_read() - before
        seconds = [f"{arrivals[0]:.1f}", f"{arrivals[-1]:.1f}"]
        return [name, *seconds, f"{read / 1e6:,.0f}", f"{used / 1e6:,.0f}", f"{read / used:.2f}"]

    times = ["Seconds to the first batch", "To the last"]
    print_table(["A long recording", *times, "MB read", "MB used", "Ratio"], map(row, readers))
