"""`DecodeClips`: shards to clips."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection, TaggedOutput

from clipshard.planning.job import Job
from clipshard.planning.plan import Shard, pack, stash, unpack
from clipshard.records.writing.assembling import assemble_shard
from clipshard.records.writing.dividing import divide_shard
from clipshard.records.writing.drafts import DraftRecord
from clipshard.records.writing.events import report
from clipshard.records.writing.ledger import Ledger
from clipshard.records.writing.legs import Leg, assemble_leg
from clipshard.records.writing.receipts import Place
from .clip import Clip
from .steps import BY_SHARD, DecodingStep, JobTransform, count_rejections, find_bypass


class DecodeClips(beam.PTransform[PCollection[Shard], PCollection[Clip]]):
    """Decodes each shard's clips, and yields them as `Clip`s. Workers share a long clip's parts.

    Videos are opened in a child process, so one that crashes or hangs the decoder costs only its
    own clips. Rejections go round the steps that follow, to `WriteShards`.
    """

    def expand(self, shards: PCollection[Shard]) -> PCollection[Clip]:
        bypass = find_bypass(shards, step="DecodeClips", after="PlanShards")
        clips, _, faults = shards | Decode(bypass.job)
        return replace(bypass, step="DecodeClips", sides=(*bypass.sides, faults)).leave_on(clips)


class Decode(JobTransform):
    """From shards: their clips; those to go round a user's step; and the faults of the others.

    The second are copies of what that step has made. A shard's faults are stashed, by position,
    as is each `LegReport`. A job that is known to have no long run needs no shuffle for its legs.
    """

    def __init__(self, job: Job, *, has_long_runs: bool = True) -> None:
        super().__init__(job)
        self._has_long_runs = has_long_runs

    def expand(self, work: Any) -> Any:
        if self._has_long_runs:
            work = (
                work
                | "Divide" >> beam.ParDo(_Divide(self.job)).with_output_types(BY_SHARD)
                | "Distribute" >> beam.GroupByKey()
                | "Unpack" >> beam.FlatMap(_unpacked)
            )
        decoded = work | "Runs" >> beam.ParDo(_Decode(self.job)).with_outputs(
            "copies", "faults", "spent", main="clips"
        )
        decoded.clips.element_type = decoded.copies.element_type = Clip
        decoded.faults.element_type = BY_SHARD
        return decoded.clips, decoded.copies, decoded.faults


class _Divide(DecodingStep):
    def process(self, shard: Shard) -> Iterator[tuple[str, bytes]]:
        for work in divide_shard(shard, self.job):
            yield f"{shard.name}/{work.number if isinstance(work, Leg) else 0}", pack(work)


def _unpacked(group: tuple[str, Iterable[bytes]]) -> Iterator[Any]:
    return map(unpack, group[1])


class _Decode(DecodingStep):
    def process(self, work: Shard | Leg) -> Iterator[Any]:
        shard, leg = (work.shard, work) if isinstance(work, Leg) else (work, None)
        plan = shard.plan.load()
        if leg:
            results = assemble_leg(leg, plan, self.job)
        else:
            results = assemble_shard(plan, shard.done.load() if shard.done else (), self.job)
        ledger = Ledger(plan, leg)
        for position, result in results:
            event = ledger.enter(position, result)
            count_rejections(event.rejections)
            if isinstance(result, DraftRecord):
                place = Place(shard.name, shard.digest, position, leg.number if leg else 0)
                yield from self._outputs(result, place)
            del result  # its frames must not wait in memory beside the next ones
            report(event)
        if ledger.faults:
            yield TaggedOutput("faults", (shard.name, stash(ledger.faults, self.job.folder)))
        if ledger.leg_report.first_parts:
            report(ledger.close())
            yield TaggedOutput("faults", (shard.name, stash(ledger.leg_report, self.job.folder)))

    def _outputs(self, draft: DraftRecord, place: Place) -> Iterator[Any]:
        clip = Clip(draft, place)
        skips_step = draft.way != "decoded" and self.job.options.step is not None
        yield TaggedOutput("copies", clip) if skips_step else clip
        # Beam holds the latest output until the next, so two parts would be in memory.
        yield TaggedOutput("spent", None)
