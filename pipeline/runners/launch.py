"""Chooses the runner. Beam is imported only here, and late: that takes a second."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from clipshard.collector import collector_paused
from clipshard.media.worker import pool
from clipshard.options import Options
from clipshard.pipeline.progress import Tracker
from clipshard.planning.plan import DatasetPlan, Stored

from .request import BuildRequest

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_TENSORS_A_PROCESS = 2000  # fewer clips without video are written before a process could start


@contextlib.contextmanager
def start_runner(
    request: BuildRequest, tracker: Tracker, *, has_video: bool
) -> Iterator[Callable[[Stored[DatasetPlan]], bool]]:
    """Gives a function that runs a plan to its end; it returns false if it only submitted it."""
    workers = request.options.workers
    if request.beam_args:
        from clipshard.pipeline.graph import run_on_cluster

        from .cluster import is_local
        from .flags import parse_flags

        if not is_local(request.beam_args):
            yield partial(run_on_cluster, request)
            return
        asked = parse_flags(request.beam_args).get("direct_num_workers")
        workers = workers or Options.parse({"workers": asked or None}).workers
    most = tracker.total if has_video else math.ceil(tracker.total / _TENSORS_A_PROCESS)
    workers = min(most, workers or usable_cores())
    # Threads are enough to drive decoders, whose processes do all the heavy work. A user's step,
    # or tensors alone, would share one core; and a step's crash must not be the caller's.
    in_processes = request.transform is not None or (workers > 1 and not has_video)
    # Decoders that start now are ready by the time that Beam has loaded. The plan needs one.
    with pool.held(start=0 if not has_video else 1 if in_processes else workers):
        with collector_paused():  # or it would go through Beam's modules again and again
            from clipshard.pipeline.graph import run_locally
        yield partial(run_locally, request, tracker, workers, in_processes)


def usable_cores() -> int:
    """The cores that this process may use, which in a container can be far from all."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):  # no such file, or no quota
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores
