"""Planned clips to records: frames from a video or a reused dataset, fields from the manifest."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from clipshard.errors import BuildError, Fault, FaultError
from clipshard.media.messages import Answer, DecodeRequest, TimingRequest, is_final
from clipshard.media.worker import pool
from clipshard.media.worker.decoder import Decoder
from clipshard.planning.catalog import Catalog
from clipshard.planning.clips import PlannedClip
from clipshard.planning.job import Job
from clipshard.planning.shards import ShardPlan
from clipshard.records.parts import DecodedPart
from clipshard.storage import File
from .copying import Copier, UncopiableError, why_not_decode
from .drafts import DraftRecord, RecordAssembler
from .events import tick


def assemble_shard(
    plan: ShardPlan, done: Collection[int], job: Job
) -> Iterator[tuple[int, DraftRecord | Fault]]:
    """`assemble_run` for each of the shard's runs. The keys are positions."""
    first = 0
    with pool.lease() as decoder:
        for run in plan.runs:
            yield from assemble_run(dict(enumerate(run, first)), plan, decoder, job, done)
            first += len(run)


def assemble_run(
    clips: Mapping[int, PlannedClip],
    plan: Catalog | ShardPlan,
    decoder: Decoder,
    job: Job,
    done: Collection[int] = (),
) -> Iterator[tuple[int, DraftRecord | Fault]]:
    """Copies clips of one video, or else decodes them in one pass. Each result has its clip's key.

    Every clip whose key is not in `done` ends with its last record or with a fault, which voids its
    earlier records.
    """

    @functools.cache
    def ask_timing(video: File) -> Any:
        return decoder.ask(TimingRequest(video, job.options), tick)

    waiting = {}
    for key, clip in clips.items():
        if key in done:
            continue
        try:
            assembler = RecordAssembler(clip, plan, job.options)
            if clip.copy is None:
                waiting[key] = assembler
                continue
            for draft in Copier(clip, clip.copy, plan, job.options, ask_timing).drafts(assembler):
                yield key, draft
                del draft
        except FaultError as error:
            yield key, error.fault
        except UncopiableError as error:
            if fault := why_not_decode(clip, job.options, error):
                yield key, fault
            else:
                waiting[key] = assembler
    answers: Iterable[Answer] = [(span, DecodedPart()) for span in range(len(waiting))]
    if any(each.clip.file for each in waiting.values()):
        others = decodable({key: it for key, it in clips.items() if key in done}, plan, job)
        answers = decoder.decode(decode_request(waiting, plan, job, others.values()), tick)
    yield from assemble_answers(waiting, answers)


def decodable(
    clips: Mapping[int, PlannedClip], plan: Catalog | ShardPlan, job: Job
) -> dict[int, RecordAssembler]:
    """Without the clips that are to be copied, or whose fields have a fault."""
    found = {}
    for key, clip in clips.items():
        with suppress(FaultError):
            if clip.copy is None:
                found[key] = RecordAssembler(clip, plan, job.options)
    return found


def decode_request(
    waiting: Mapping[int, RecordAssembler],
    plan: Catalog | ShardPlan,
    job: Job,
    others: Iterable[RecordAssembler] = (),
) -> DecodeRequest:
    """For the `waiting` clips of a run.

    Its `others` still have a say in whether frames are numbered, which the provenance shows.
    """
    run = [*waiting.values(), *others]
    first = run[0].clip
    assert first.file
    return DecodeRequest(
        first.file,
        tuple(each.clip.span for each in run),
        job.options,
        encode=job.encodes_early,
        number_frames=any(each.needs_frame_numbers for each in run),
        field_bytes=plan.schema.bytes_a_frame,
        streams=first.streams,
        in_step=first.episode is not None,
    ).only(range(len(waiting)))


def assemble_answers(
    waiting: dict[int, RecordAssembler], answers: Iterable[Answer]
) -> Iterator[tuple[int, DraftRecord | Fault]]:
    """Takes the answers to the `decode_request` of `waiting`, which it empties."""
    keys = list(waiting)
    for span, part in answers:
        assembler = waiting.get(keys[span])
        if assembler and (isinstance(part, Fault) or not assembler.has_had(part)):
            result = _assemble(assembler, part)
            if isinstance(result, Fault) or is_final(part):
                del waiting[keys[span]]
            yield keys[span], result
            del result
        del part  # its frames must not wait in memory beside the next ones
    if unfinished := [each.clip.id for each in waiting.values()]:
        raise BuildError(f"a bug in clipshard: the decoder never finished the clips {unfinished}")


def _assemble(assembler: RecordAssembler, part: DecodedPart | Fault) -> DraftRecord | Fault:
    try:
        return part if isinstance(part, Fault) else assembler.assemble(part)
    except FaultError as error:
        return error.fault
