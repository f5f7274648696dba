"""The job's graph, and running it."""

import contextlib
import traceback

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineResult, PipelineState

from clipshard.beam_internals import LocalRunner
from clipshard.errors import BuildError, ClipshardError, OptionError
from clipshard.media.worker import pool
from clipshard.planning.plan import DatasetPlan, Stored, pack
from clipshard.records.rejections import save_rejections
from clipshard.records.writing.publish import too_many_rejected
from clipshard.storage import remote
from clipshard.transforms.build import follow_plan
from clipshard.transforms.steps import Job

from .progress import Tracker
from .runners.failures import explain_failure
from .runners.flags import parse_flags
from .runners.local.pool import WorkerPool
from .runners.request import BuildRequest


def run_locally(
    request: BuildRequest,
    tracker: Tracker,
    workers: int,
    in_processes: bool,
    plan: Stored[DatasetPlan],
) -> bool:
    def watch() -> None:
        tracker.report()
        if tracker.is_hopeless:
            rejections = list(tracker.rejections)
            save_rejections(request.folder, rejections)
            raise too_many_rejected(
                request.folder, rejections, tracker.rejection_limit, tracker.extent
            )

    # The engine's own workers stay idle: the pool does the work.
    options = PipelineOptions(
        list(request.beam_args), direct_num_workers=1, direct_running_mode="in_memory"
    )
    if in_processes:
        pool.close_idle()  # each worker starts a decoder of its own
    with WorkerPool(workers, in_processes=in_processes, observer=tracker.add, watch=watch) as ours:
        pipeline = beam.Pipeline(LocalRunner(ours), options)
        _apply(pipeline, request, plan)
        pipeline.run()
    tracker.report()
    return True


def run_on_cluster(request: BuildRequest, plan: Stored[DatasetPlan]) -> bool:
    from .runners.cluster import (
        cluster_options,
    )  # loads every runner, which a local job does without

    is_submit_only = parse_flags(request.beam_args).keys() & {"template_location", "dry_run"}
    with cluster_options(request.beam_args) as options:
        try:
            pipeline = beam.Pipeline(options=options)
        except ValueError as error:
            raise OptionError(remote.without_secrets(str(error))) from None
        _apply(pipeline, request, plan)
        try:
            result = pipeline.run()
            if is_submit_only:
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


def _apply(pipeline: beam.Pipeline, request: BuildRequest, plan: Stored[DatasetPlan]) -> None:
    job = Job(
        options=request.options,
        storage_options=remote.configured_options(),
        is_resumable=True,
        inputs=request.inputs,
    )
    packed = pack(plan)
    stored = pipeline | beam.Impulse() | "NamePlan" >> beam.Map(lambda _: packed)
    stored.element_type = bytes
    follow_plan(stored, job, request.folder, request.transform)
