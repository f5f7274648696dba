"""The job's graph, and running it."""

import contextlib
import traceback

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineResult, PipelineState

from clipshard.errors import BuildError, ClipshardError, OptionError
from clipshard.records.rejections import save_rejections
from clipshard.storage import remote
from clipshard.transforms import DecodeClips, PlanShards, SerializeClips, WriteShards
from clipshard.transforms.job import Job
from clipshard.transforms.publish import too_many_rejected
from clipshard.transforms.read import ReadStagedManifest

from .progress import Tracker
from .runners.failures import explain_failure
from .runners.flags import parse_flags
from .runners.launch import BuildRequest
from .runners.local.pool import WorkerPool
from .runners.local.runner import LocalRunner


def run_locally(order: BuildRequest, tracker: Tracker, workers: int, *, in_processes: bool) -> None:
    def watch() -> None:
        tracker.report()
        if tracker.is_hopeless:
            rejections = list(tracker.rejections)
            save_rejections(order.folder, rejections)
            raise too_many_rejected(
                order.folder, rejections, tracker.rejection_limit, tracker.extent
            )

    # The engine's own workers stay idle: the crew does the work.
    options = PipelineOptions(
        list(order.beam_args), direct_num_workers=1, direct_running_mode="in_memory"
    )
    crew = WorkerPool(
        workers,
        in_processes=in_processes,
        observer=tracker.hear,
        watch=watch,
    )
    with crew:
        pipeline = beam.Pipeline(LocalRunner(crew), options)
        _apply(pipeline, order)
        pipeline.run()
    tracker.report()


def run_on_cluster(order: BuildRequest) -> bool:
    from .runners.cluster import (
        cluster_options,
    )  # loads every runner, which a local job does without

    is_submit_only = parse_flags(order.beam_args).keys() & {"template_location", "dry_run"}
    with cluster_options(order.beam_args) as options:
        try:
            pipeline = beam.Pipeline(options=options)
        except ValueError as error:
            raise OptionError(remote.without_secrets(str(error))) from None
        _apply(pipeline, order)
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


def _apply(pipeline: beam.Pipeline, order: BuildRequest) -> None:
    job = Job(
        options=order.options,
        storage_options=remote.configured_options(),
        resume_from=order.folder,
        encode_early=order.transform is None,
        inputs=order.inputs,
    )
    clips = pipeline | ReadStagedManifest(order.rows.load, job) | PlanShards() | DecodeClips()
    if order.transform is not None:
        clips = clips | "Transform" >> order.transform
    _ = clips | SerializeClips() | WriteShards(order.folder)
