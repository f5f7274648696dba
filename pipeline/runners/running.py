"""The job's graph, and running it on a cluster."""

import contextlib
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.runners.runner import PipelineResult, PipelineState

from clipshard.errors import BuildError, ClipshardError, OptionError
from clipshard.media.messages import ScanRequest
from clipshard.pipeline.progress import ScanTracker, Tracker
from clipshard.planning.job import Job
from clipshard.planning.plan import DatasetPlan, Stored, pack
from clipshard.storage import remote
from clipshard.transforms.build import follow_plan
from clipshard.transforms.scan import ScanVideos
from .failures import explain_failure
from .flags import submit_only_flag

Graph = Callable[[beam.Pipeline], object]


def graph_of(plan: DatasetPlan, job: Job, transform: Any) -> Graph:
    stored, is_long = plan.stored(job.folder), any(shard.long_seconds for shard in plan.shards)
    return lambda pipeline: follow_plan(
        _named(pipeline, "NamePlan", stored), job, transform, has_long_runs=is_long
    )


def scan_graph(requests: Stored[Sequence[ScanRequest]], job: Job) -> Graph:
    return lambda pipeline: _named(pipeline, "NameVideos", requests) | ScanVideos(job)


def _named(pipeline: beam.Pipeline, label: str, stored: Stored[Any]) -> Any:
    packed = pack(stored)
    return pipeline | beam.Impulse() | label >> beam.Map(lambda _: packed).with_output_types(bytes)


def run_on_cluster(
    graph: Graph, beam_args: Sequence[str], folder: str, tracker: Tracker | ScanTracker
) -> bool:
    """Returns false if the job was only prepared."""
    from .cluster import cluster_options, is_dataflow  # loads every runner

    with cluster_options(beam_args, folder) as options:
        try:
            pipeline = beam.Pipeline(options=options)
        except ValueError as error:
            raise OptionError(remote.without_secrets(str(error))) from None
        graph(pipeline)
        if is_dataflow(beam_args) and not submit_only_flag(beam_args):
            from .dataflow.jobs import run_job  # needs the gcp extra

            run_job(pipeline, folder, tracker.progress, tracker.relay)
            return True
        try:
            result = pipeline.run()
            if submit_only_flag(beam_args):
                return False
            state = _wait(result)
        except ClipshardError:
            raise
        except Exception:
            raise explain_failure(traceback.format_exc()) from None
    if state != PipelineState.DONE:
        raise BuildError(f"the job ended as {state}; run the same command to carry on")
    return True


def _wait(result: PipelineResult) -> str:
    try:
        state: str = result.wait_until_finish()
    except KeyboardInterrupt:
        with contextlib.suppress(Exception):  # the interruption is what the caller must see
            result.cancel()
        raise
    return state
