"""Readies this process for a job, and starts it. Beam is imported late: that takes a second."""

import contextlib
import logging
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from clipshard.collector import loading_modules
from clipshard.errors import OptionError
from clipshard.media.messages import ScanRequest
from clipshard.media.worker import pool
from clipshard.options import Options, parse_option
from clipshard.pipeline.progress import ScanTracker, Tracker
from clipshard.planning.catalog import Catalog
from clipshard.planning.job import MANY_WORKERS, Job
from clipshard.planning.plan import Stored, make_plan

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_TENSORS_A_PROCESS = 2000  # fewer clips without video are written before a process could start
_SECONDS_A_WORKER = 10  # of a long run, at least


@contextlib.contextmanager
def connected(beam_args: Sequence[str]) -> Iterator[None]:
    """Reaches storage as `beam_args` say, and keeps Beam from setting up the caller's logging."""
    if isinstance(beam_args, str):
        raise OptionError("beam_args is one string; give a list of flags")
    # Beam calls `logging.basicConfig()`, which does nothing while the root has a handler.
    placeholder = logging.NullHandler()
    logging.getLogger().addHandler(placeholder)
    try:
        if beam_args:
            from .cluster import connect_storage  # imports Beam

            connect_storage(beam_args)
        yield
    finally:
        logging.getLogger().removeHandler(placeholder)


def check_step(transform: object) -> None:
    if transform is not None:
        from clipshard.transforms.build import check_transform  # imports Beam

        check_transform(transform)


def launch(
    job: Job, catalog: Catalog, transform: Any, beam_args: Sequence[str], tracker: Tracker
) -> bool:
    """Moves the catalog's clips into a plan and runs it. Returns false if it was only submitted."""
    has_video = bool(catalog.schema.streams)
    most = tracker.total if has_video else math.ceil(tracker.total / _TENSORS_A_PROCESS)
    allowed = _local_workers(job.options, beam_args)
    workers, job = min(most, allowed), replace(job, workers=allowed or MANY_WORKERS)
    # Threads are enough to drive decoders, whose processes do all the heavy work. A user's step,
    # or tensors alone, would share one core; and a step's crash must not be the caller's.
    in_threads = transform is None and (workers == 1 or (workers > 1 and has_video))
    # Decoders that start now are ready by the time that Beam has loaded. The plan needs one.
    decodes = has_video and not all(catalog.clips.copies())
    with pool.held(start=(workers if in_threads else 1) if decodes else 0):
        with loading_modules():
            from . import running
            from .local.engines import run_locally
        plan = make_plan(catalog, job)
        graph = running.graph_of(plan, job, transform)
        for_legs = int(sum(shard.long_seconds for shard in plan.shards) / _SECONDS_A_WORKER)
        del plan
        catalog.clips.clear()  # a million rows need not stay in memory all night
        if not in_threads:
            pool.close_idle()
        if not workers:  # the job is for a cluster
            return running.run_on_cluster(graph, beam_args, job.folder, tracker)
        workers = min(most + for_legs, allowed)
        with pool.held(start=workers if in_threads and for_legs else 0):
            run_locally(graph, beam_args, workers, in_threads, tracker)
    return True


def check_scan(beam_args: Sequence[str]) -> None:
    """Raises `OptionError` unless the launcher can wait for a first job."""
    if not beam_args:
        return
    from .flags import submit_only_flag  # imports Beam

    if flag := submit_only_flag(beam_args):
        raise OptionError(
            f"{flag} prepares one job, and this build runs two: the first scans the videos. Leave "
            "it out, or apply clipshard.transforms.BuildDataset, which scans in the same job"
        )


def launch_scan(
    job: Job, requests: Sequence[ScanRequest], beam_args: Sequence[str], tracker: ScanTracker
) -> None:
    """Runs a job that saves the scans in the work folder."""
    workers = min(len(requests), _local_workers(job.options, beam_args))
    with pool.held(start=workers):
        with loading_modules():
            from . import running
            from .local.engines import run_locally
        graph = running.scan_graph(Stored.of(requests, job.folder, "scan"), job)
        if workers:
            run_locally(graph, beam_args, workers, True, tracker)
        else:
            running.run_on_cluster(graph, beam_args, job.folder, tracker)


def _local_workers(options: Options, beam_args: Sequence[str]) -> int:
    """How many workers to run on this machine: none if the job is for a cluster."""
    asked = None
    if beam_args:
        from .cluster import is_local
        from .flags import parse_flags

        if not is_local(beam_args):
            return 0
        asked = parse_flags(beam_args).get("direct_num_workers") or None
    return options.workers or parse_option("workers", asked) or usable_cores()


def usable_cores() -> int:
    """The cores that this process may use, which in a container can be far from all."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):  # no such file, or no quota
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores
