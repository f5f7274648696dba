"""Runs a graph on this machine: with our workers if this Beam allows, or else with its own."""

import functools
import traceback
import warnings
from collections.abc import Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from clipshard.errors import ClipshardWarning
from clipshard.pipeline.progress import ScanTracker, Tracker, Watcher
from clipshard.pipeline.runners.failures import explain_failure
from clipshard.pipeline.runners.running import Graph
from clipshard.records.writing.events import ProgressEvent, report

_LOSSES = (
    "clipshard's local workers do not fit Beam {version} ({reason}), so the job runs on Beam's "
    "stock engine. It writes the same dataset, but shows no progress, does not stop early when too "
    "many rows are rejected, may leave cores idle, and runs a transform in this process's threads. "
    "To get these back, upgrade clipshard or install an older apache-beam"
)


def run_locally(
    graph: Graph,
    beam_args: Sequence[str],
    size: int,
    in_threads: bool,
    tracker: Tracker | ScanTracker,
) -> None:
    if reason := _misfit():
        message = _LOSSES.format(version=beam.__version__, reason=reason)
        warnings.warn(message, ClipshardWarning, stacklevel=1)
        _run_on_stock_engine(graph, beam_args, size)
    else:
        _run_on_pool(graph, beam_args, size, in_threads, tracker)
        tracker.report()


def _run_on_pool(
    graph: Graph, beam_args: Sequence[str], size: int, in_threads: bool, tracker: Watcher
) -> None:
    from clipshard.beam_internals.engine import LocalRunner
    from .pool import WorkerPool

    with WorkerPool(size, in_threads, tracker) as workers:
        # The engine's own worker stays idle: the pool does the work.
        graph(pipeline := beam.Pipeline(LocalRunner(workers), _options(beam_args, 1)))
        pipeline.run()


def _run_on_stock_engine(graph: Graph, beam_args: Sequence[str], size: int) -> None:
    graph(pipeline := beam.Pipeline("FnApiRunner", _options(beam_args, size)))
    try:
        pipeline.run()
    except Exception:
        raise explain_failure(traceback.format_exc()) from None


def _options(beam_args: Sequence[str], workers: int) -> PipelineOptions:
    """In memory, the engine opens no port."""
    return PipelineOptions(
        list(beam_args), direct_num_workers=workers, direct_running_mode="in_memory"
    )


@functools.cache
def _misfit() -> str | None:
    """Why our workers cannot run on this Beam, found by giving them a tiny job."""
    try:
        _run_on_pool(_trial, (), 1, True, tally := _Tally())
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None if tally.clips == 3 else "it passes them no work"


def _trial(pipeline: beam.Pipeline) -> None:
    pair: Any = pipeline | beam.Impulse() | "Pair" >> beam.Map(lambda _: ("key", 3))
    tell = beam.MapTuple(lambda _, values: report(ProgressEvent(clips=sum(values))))
    _ = pair | beam.GroupByKey() | "Report" >> tell


class _Tally:
    clips = 0

    def add(self, event: ProgressEvent) -> None:
        self.clips += event.clips

    def watch(self) -> None:
        """There is nothing to show."""
