"""Divides a shard's long runs into legs. It decodes no picture, and may decline any clip."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Fault
from clipshard.media.messages import DecodeRequest, TimingRequest
from clipshard.media.worker import pool
from clipshard.media.worker.decoder import Decoder
from clipshard.planning.job import Job
from clipshard.planning.long_runs import Workload, is_worth_a_leg
from clipshard.planning.plan import Begun, Shard, Stored
from clipshard.planning.shards import ShardPlan
from clipshard.records.bookmarks import Bookmark, without_pixels
from clipshard.records.parts import DecodedPart
from clipshard.records.spans import MICROSECONDS
from .assembling import decodable, decode_request
from .drafts import RecordAssembler
from .events import tick
from .legs import BookmarkedClip, BookmarkedRun, Leg
from .receipts import Receipt

# Where clips overlap, a leg decodes up to one hop of what the next leg decodes too.
_HOPS_IN_OVERLAP = 3


class _Hop(NamedTuple):
    """The least that a leg can take of a clip: some consecutive `parts`, or `None` for all."""

    start_us: int
    end_us: int
    position: int
    parts: range | None


def begun_clips(receipts: Iterable[Receipt], done: Collection[int]) -> Begun:
    """What legs have written of the clips that are not `done`."""
    begun = defaultdict(set)
    for receipt in receipts:
        for info in receipt.records:
            if info.seams and info.position not in done:
                begun[info.position].add(tuple(map(without_pixels, info.seams)))
    return dict(begun)


def divide_shard(shard: Shard, job: Job) -> Iterator[Shard | Leg]:
    """The legs that are still to be decoded, and then the shard, with what they leave of it."""
    if not (shard.long_seconds and job.folder):
        yield shard
        return
    plan, begun = shard.plan.load(), shard.begun.load() if shard.begun else {}
    done = shard.done.load() if shard.done else frozenset[int]()
    workload, divided, legs = Workload(plan.job_seconds, job.workers), set[int](), 0
    for run, seconds in plan.long_runs.items():
        waiting = {at for at in plan.positions_of(run) if at not in done}
        if not (waiting if seconds > workload.long_run_seconds else waiting & begun.keys()):
            continue
        clips = decodable({at: plan.clips[at] for at in plan.positions_of(run)}, plan, job)
        with pool.lease() as decoder:
            found = _bookmark(clips, done, plan, decoder, job)
        if found is None:
            continue
        bookmarked, hops = found
        divided.update(hop.position for hop in hops)
        missing = [hop for hop in hops if not _is_written(hop, bookmarked, begun)]
        dealt = _deal(missing, workload, overlaps=len(bookmarked.clips) > 1)
        last_legs = {at: number for number, parts in enumerate(dealt) for at in parts}
        stored = Stored.of(bookmarked, job.folder, shard.name)
        for number, parts in enumerate(dealt):
            legs += 1
            completes = frozenset(at for at in parts if last_legs[at] == number)
            yield Leg(shard=shard, number=legs, run=stored, parts=parts, completes=completes)
    if not divided:
        yield shard
    elif len(done) + len(divided) < shard.size:
        yield replace(shard, done=Stored.of(done | divided, job.folder, shard.name))


def _bookmark(
    run: Mapping[int, RecordAssembler],
    done: Collection[int],
    plan: ShardPlan,
    decoder: Decoder,
    job: Job,
) -> tuple[BookmarkedRun, list[_Hop]] | None:
    """The clips of the run that are not `done`, and all their hops; unless none has several."""
    clips = {at: each for at, each in run.items() if at not in done}
    if not any(each.can_begin_late for each in clips.values()):
        return None
    others = (each for at, each in run.items() if at in done)
    request = replace(decode_request(clips, plan, job, others), finds_bookmarks=True)
    positions, bookmarked, hops = list(clips), {}, []
    for span, found in _outlines(request, decoder, job.folder):
        position = positions[span]
        own = _hops_of(position, found.parts) if found else [_Hop(0, 0, position, None)]
        if found and len(own) > 1 and clips[position].can_begin_late:
            outlines = Stored.of(found.parts, job.folder, plan.name)
            endings = list(map(_ending, found.parts))
            bookmarked[position] = BookmarkedClip(endings, found.sounds, outlines)
            hops += own
        else:
            hops.append(_Hop(own[0].start_us, own[-1].end_us, position, None))
    if not bookmarked:
        return None
    table = None
    if request.uses_table or request.streams:  # images with no rate take their times from it
        timing = decoder.ask(TimingRequest(request.video, job.options), tick)
        table = None if isinstance(timing, Fault) else timing.table
    return BookmarkedRun(bookmarked, request.number_frames, request.uses_table, table), hops


class _Outlined(NamedTuple):
    parts: list[DecodedPart]
    sounds: list[Stored[NDArray[np.float32]]]


def _outlines(
    request: DecodeRequest, decoder: Decoder, folder: str
) -> Iterator[tuple[int, _Outlined | None]]:
    """Each span's parts, with their sound saved in the work folder; `None` after a fault."""
    found: dict[int, _Outlined] = defaultdict(lambda: _Outlined([], []))
    for span, part in decoder.decode(request, tick):
        if isinstance(part, Fault):
            yield span, None
            continue
        if part.audio is not None and (part.number or not part.is_last):
            sound = Stored.holding(part.audio, level=0)
            found[span].sounds.append(sound.saved(folder, "sound"))
        times = array("q", part.timestamps_us)
        found[span].parts.append(replace(part, timestamps_us=times, audio=None, video=None))
        if part.is_last:
            yield span, found.pop(span)


def _ending(part: DecodedPart) -> Bookmark:
    assert part.seams
    return part.seams.ending


def _hops_of(position: int, parts: Sequence[DecodedPart]) -> list[_Hop]:
    firsts = [0]
    for before, part in pairwise(parts):
        after_us = part.start_us - parts[firsts[-1]].start_us
        if _ending(before).is_entry and is_worth_a_leg(part.run_up_us, after_us):
            firsts.append(part.number)
    return [
        _Hop(parts[first].start_us, parts[stop - 1].end_us, position, range(first, stop))
        for first, stop in pairwise([*firsts, len(parts)])
    ]


def _is_written(hop: _Hop, run: BookmarkedRun, begun: Begun) -> bool:
    if hop.parts is None or hop.position not in begun:
        return False
    endings = run.clips[hop.position].endings

    def seam(before: int) -> str:
        return endings[before - 1].seam() if 0 < before < len(endings) else ""

    return all((seam(part), seam(part + 1)) in begun[hop.position] for part in hop.parts)


def _deal(
    hops: Sequence[_Hop], workload: Workload, *, overlaps: bool
) -> list[dict[int, range | None]]:
    """Each leg takes the hops that start within one stretch of time."""
    hops = sorted(hops, key=lambda hop: (hop.start_us, hop.position))
    legs: list[dict[int, range | None]] = []
    until_us = 0.0
    for place, hop in enumerate(hops):
        held, parts = legs[-1].get(hop.position) if legs else None, hop.parts
        if not legs or hop.start_us >= until_us or (held and parts and held.stop != parts.start):
            length_us = workload.leg_seconds(1 - place / len(hops)) * MICROSECONDS
            least_us = _HOPS_IN_OVERLAP * (hop.end_us - hop.start_us) if overlaps else 0
            until_us, held = hop.start_us + max(length_us, least_us), None
            legs.append({})
        legs[-1][hop.position] = range(held.start, parts.stop) if held and parts else parts
    return legs
