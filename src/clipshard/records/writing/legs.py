"""A leg: some consecutive parts of the clips of one long run, which one worker decodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Fault, FaultError
from clipshard.media.timing import FrameTable
from clipshard.media.worker import pool
from clipshard.options import Options
from clipshard.planning.clips import PlannedClip
from clipshard.planning.job import Job
from clipshard.planning.plan import Shard, Stored
from clipshard.planning.shards import ShardPlan
from clipshard.records.bookmarks import Bookmark, ClipLeg
from clipshard.records.parts import DecodedPart
from .assembling import assemble_answers, decode_request
from .drafts import DraftRecord, RecordAssembler
from .events import tick


@dataclass(frozen=True)
class BookmarkedClip:
    """The bookmark at which each part ends, and each one's sound, if the video has any.

    `outlines` are the parts with only their frames' times and numbers.
    """

    endings: Sequence[Bookmark]
    sounds: Sequence[Stored[NDArray[np.float32]]]
    outlines: Stored[list[DecodedPart]]

    def leg(self, parts: range) -> ClipLeg:
        start = self.endings[parts.start - 1] if parts.start else None
        return ClipLeg(start, tuple(self.endings[parts.start : parts.stop]))


@dataclass(frozen=True)
class BookmarkedRun:
    """The `clips` that are divided, by position. The rest is what the whole run's request had."""

    clips: Mapping[int, BookmarkedClip]
    number_frames: bool
    uses_table: bool
    table: FrameTable | None


@dataclass(frozen=True, kw_only=True)
class Leg:
    """A shard's leg `number`, from 1. By position it has the `parts` of clips, or `None` for all.

    No later leg has any of the clips that it `completes`.
    """

    shard: Shard
    number: int
    run: Stored[BookmarkedRun]
    parts: Mapping[int, range | None]
    completes: frozenset[int]


def assemble_leg(leg: Leg, plan: ShardPlan, job: Job) -> Iterator[tuple[int, DraftRecord | Fault]]:
    """As `assemble_run`. A clip that misses a bookmark goes on to its end."""
    run, waiting, legs = leg.run.load(), dict[int, RecordAssembler](), list[ClipLeg | None]()
    for position, parts in leg.parts.items():
        clip = plan.clips[position]
        try:
            waiting[position] = (
                _LegAssembler(clip, plan, job.options, run.clips[position], parts.start)
                if parts
                else RecordAssembler(clip, plan, job.options)
            )
        except FaultError as error:
            yield position, error.fault
        else:
            legs.append(run.clips[position].leg(parts) if parts else None)
    if not waiting:
        return
    request = replace(
        decode_request(waiting, plan, job),
        number_frames=run.number_frames,
        is_of_tabled_run=run.uses_table,
        table=run.table,
        legs=tuple(legs),
    )
    with pool.lease() as decoder:
        yield from assemble_answers(waiting, decoder.decode(request, tick))


class _LegAssembler(RecordAssembler):
    """Begins at the part `first`. Each record has the remarks so far, for the commit to unite."""

    def __init__(
        self,
        clip: PlannedClip,
        plan: ShardPlan,
        options: Options,
        bookmarked: BookmarkedClip,
        first: int,
    ) -> None:
        super().__init__(clip, plan, options)
        self._bookmarked, self._first = bookmarked, first
        if first:
            self._parts, self._frames = first, bookmarked.endings[first - 1].frames

    def assemble(self, part: DecodedPart, kept: Mapping[str, Any] | None = None) -> DraftRecord:
        assert part.seams
        if part.seams.is_foreseen and (sounds := self._bookmarked.sounds):
            part = replace(part, audio=sounds[part.number].load())
        if not part.is_last:
            draft = super().assemble(part, kept)
            return replace(draft, remarks=sorted(self._remarks_so_far(part)))
        for earlier in self._bookmarked.outlines.load()[: self._first]:
            for each, loaded in self._loaded:
                each.recall(loaded, earlier)
        return super().assemble(part, kept)
