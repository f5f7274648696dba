"""Chooses the runner. Beam is imported only here, and late: that takes a second."""

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clipshard.collector import collector_paused, collector_spared
from clipshard.media.worker import pool
from clipshard.options import Options
from clipshard.pipeline.progress import Tracker
from clipshard.pipeline.staging import StagedManifest

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_TENSORS_A_PROCESS = 2000  # fewer clips without video are written before a process could start


@dataclass(frozen=True, kw_only=True)
class BuildRequest:
    """One job, checked and ready to run."""

    rows: StagedManifest
    folder: str
    options: Options
    inputs: Mapping[str, Any]
    transform: Any
    beam_args: Sequence[str]
    has_video: bool


def launch(order: BuildRequest, tracker: Tracker) -> bool:
    """Runs the job to its end. Returns false if Beam's options asked only to submit it."""
    workers = order.options.workers
    if order.beam_args:
        from clipshard.pipeline.graph import run_on_cluster

        from .cluster import is_local
        from .flags import parse_flags

        if not is_local(order.beam_args):
            return run_on_cluster(order)
        asked = parse_flags(order.beam_args).get("direct_num_workers")
        workers = workers or Options.parse({"workers": asked or None}).workers
    most = tracker.total if order.has_video else math.ceil(tracker.total / _TENSORS_A_PROCESS)
    workers = min(most, workers or usable_cores())
    # Threads are enough to drive decoders, whose processes do all the heavy work. A user's step,
    # or tensors alone, would share one core; and a step's crash must not be the caller's.
    in_processes = order.transform is not None or (workers > 1 and not order.has_video)
    with contextlib.ExitStack() as stack:
        # Decoders that start now are ready by the time that Beam has loaded.
        stack.enter_context(pool.held(start=workers if order.has_video and not in_processes else 0))
        with collector_paused():  # or it would go through Beam's modules again and again
            from clipshard.pipeline.graph import run_locally

            stack.enter_context(collector_spared())
        run_locally(order, tracker, workers, in_processes=in_processes)
    return True


def usable_cores() -> int:
    """The cores that this process may use, which in a container can be far from all."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):  # no such file, or no quota
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores
