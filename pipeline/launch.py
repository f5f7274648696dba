"""Chooses the runner. Beam is imported only here, and late: that takes a second."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..media import pool
from ..records.options import Options
from .progress import Tracker
from .staging import StagedManifest


@dataclass(frozen=True, kw_only=True)
class Order:
    """One job, checked and ready to run."""

    rows: StagedManifest
    folder: str
    options: Options
    inputs: Mapping[str, Any]
    transform: Any
    beam_args: Sequence[str]


def launch(order: Order, tracker: Tracker) -> bool:
    """Runs the job to its end. Returns false if Beam's options asked only to submit it."""
    workers = order.options.workers
    if order.beam_args:
        from .cluster import is_local
        from .cluster_flags import parse_flags
        from .graph import run_on_cluster

        if not is_local(order.beam_args):
            return run_on_cluster(order)
        workers = workers or parse_flags(order.beam_args).get("direct_num_workers")
    workers = min(tracker.total, workers or usable_cores())
    # Decoders that start now are ready by the time that Beam has loaded.
    with pool.held(start=workers if order.transform is None else 0):
        from .graph import run_locally

        run_locally(order, tracker, workers)
    return True


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
