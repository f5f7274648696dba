"""`PlanShards`: rows to shards."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
from apache_beam.coders.typecoders import registry
from apache_beam.pvalue import PCollection, TaggedOutput

from clipshard.columnar import Column
from clipshard.manifests.rows import Manifest, Row
from clipshard.planning.job import Job
from clipshard.planning.plan import (
    Begun,
    DatasetPlan,
    Shard,
    Stored,
    pack,
    stash,
    store_plan,
    unpack,
    unstash,
)
from clipshard.planning.scan_files import Scans
from clipshard.planning.scanned import scanned_catalog
from clipshard.planning.scans import needs_scan, scan_requests
from clipshard.records.writing.dividing import begun_clips
from clipshard.records.writing.events import ProgressEvent, report
from clipshard.records.writing.receipts import Receipt, load_receipts, whole_clips
from clipshard.text import plural
from .read import Remainder
from .scan import ScanVideos
from .steps import (
    BY_SHARD,
    BulkyCoder,
    Gather,
    JobStep,
    JobTransform,
    count,
    count_rejections,
    find_bypass,
)

_ROWS_A_BATCH = 2000

registry.register_coder(Manifest, BulkyCoder)


class PlanShards(beam.PTransform[PCollection[Row], PCollection[Shard]]):
    """Fixes the classes, the splits and each clip's shard and place, and yields the `Shard`s.

    All the rows meet on one worker. The plan follows from the inputs and options alone.
    """

    def expand(self, rows: PCollection[Row]) -> PCollection[Shard]:
        bypass = find_bypass(rows, step="PlanShards", after="ReadManifest")
        batches = rows | "Batch" >> beam.BatchElements(_ROWS_A_BATCH, _ROWS_A_BATCH)
        shards, *sides = (
            (
                batches | "Stash" >> beam.ParDo(_Stash(bypass.job)).with_output_types(bytes),
                *bypass.sides,
            )
            | "Join" >> beam.Flatten()
            | Gather()
            | "Reassemble" >> beam.ParDo(_Reassemble(bypass.job)).with_output_types(Manifest)
            | Plan(bypass.job, refuses_if_hopeless=False)
            | ListShards(bypass.job)
        )
        return replace(bypass, step="PlanShards", sides=tuple(sides)).leave_on(shards)


class Plan(JobTransform):
    """From one `Manifest`, through any scans that it needs, to one packed `Stored[DatasetPlan]`."""

    def __init__(self, job: Job, *, refuses_if_hopeless: bool) -> None:
        super().__init__(job)
        self._refuses_if_hopeless = refuses_if_hopeless

    def expand(self, manifest: Any) -> Any:
        if not needs_scan(self.job.options):
            step = _Plan(self.job, self._refuses_if_hopeless)
            return manifest | "Store" >> beam.ParDo(step).with_output_types(bytes)
        ask = beam.ParDo(_AskForScans(self.job)).with_outputs("manifest", main="requests")
        asked = manifest | "Ask" >> ask
        asked.requests.element_type = asked.manifest.element_type = bytes
        step = _PlanScanned(self.job, self._refuses_if_hopeless)
        return (
            (asked.requests | ScanVideos(self.job), asked.manifest)
            | "Join" >> beam.Flatten()
            | Gather()
            | "Store" >> beam.ParDo(step).with_output_types(bytes)
        )


class ListShards(JobTransform):
    """From one packed `Stored[DatasetPlan]`: the shards to decode, and two inputs of `Write`.

    Those are the plan, and by shard the facts that its commit needs. Both are stashed.
    """

    def expand(self, stored: Any) -> Any:
        listed = stored | "List" >> beam.ParDo(_List(self.job)).with_outputs(
            "plan", "facts", main="work"
        )
        listed.work.element_type = listed.facts.element_type = BY_SHARD
        listed.plan.element_type = bytes
        shards = (
            listed.work
            | "Distribute" >> beam.GroupByKey()
            | "Unpack" >> beam.MapTuple(lambda _, same: unpack(next(iter(same))))
        )
        shards.element_type = Shard
        return shards, listed.plan, listed.facts


class _List(JobStep):
    def process(self, packed: bytes) -> Iterator[Any]:
        stored: Stored[DatasetPlan] = unpack(packed)
        plan = stored.load()
        count_rejections(plan.catalog.rejections)
        report(ProgressEvent(rejections=plan.catalog.rejections))
        yield TaggedOutput("plan", stash(stored, ""))
        earlier = self._earlier_work(plan) if self.job.is_resumable else {}
        for shard in plan.shards:
            yield TaggedOutput("facts", (shard.name, stash(shard, "")))
            if shard.name not in earlier:
                yield shard.name, pack(shard)
                continue
            clips, done, begun, receipts = earlier[shard.name]
            report(ProgressEvent(resumed=clips))
            count("resumed_clips", clips)
            yield TaggedOutput("facts", (shard.name, receipts))
            if done:
                yield shard.name, pack(replace(shard, done=done, begun=begun))

    def _earlier_work(self, plan: DatasetPlan) -> dict[str, "_EarlierWork"]:
        folder, sizes = self.job.folder, {shard.digest: shard.size for shard in plan.shards}

        def keep(receipts: list[Receipt]) -> _EarlierWork:
            done, first = frozenset(whole_clips(receipts)), receipts[0]
            stored = Stored.of(done, folder, first.shard) if len(done) < sizes[first.plan] else None
            parts = begun_clips(receipts, done)
            begun = Stored.of(parts, folder, first.shard) if parts else None
            return _EarlierWork(len(done), stored, begun, stash(receipts, folder))

        return load_receipts(folder, sizes, keep)


class _EarlierWork(NamedTuple):
    """A shard's whole `clips`; their positions, unless that is all; and what legs have `begun`.

    Its `receipts` are stashed.
    """

    clips: int
    done: Stored[frozenset[int]] | None
    begun: Stored[Begun] | None
    receipts: bytes


class _Plan(JobStep):
    def __init__(self, job: Job, refuses_if_hopeless: bool) -> None:
        super().__init__(job)
        self._refuses_if_hopeless = refuses_if_hopeless

    def process(self, element: Any) -> Iterator[bytes]:
        catalog = scanned_catalog(*self.inputs(element), self.job.options)
        if self._refuses_if_hopeless:
            catalog.refuse_if_hopeless(self.job.options)
        yield pack(store_plan(catalog, self.job))

    def inputs(self, element: Any) -> tuple[Manifest, Scans]:
        return element, {}


class _PlanScanned(_Plan):
    def inputs(self, element: Iterable[bytes]) -> tuple[Manifest, Scans]:
        parts = list(unstash(element, self.job.folder))
        scans = dict(each for part in parts if isinstance(part, dict) for each in part.items())
        return next(part for part in parts if isinstance(part, Manifest)), scans


class _AskForScans(JobStep):
    def process(self, manifest: Manifest) -> Iterator[Any]:
        yield pack(Stored.of(scan_requests(manifest, self.job.options), self.job.folder, "scan"))
        yield TaggedOutput("manifest", stash(manifest, self.job.folder))


class _Stash(JobStep):
    def process(self, rows: list[Row]) -> Iterator[bytes]:
        yield stash(rows, self.job.folder)


class _Reassemble(JobStep):
    """Puts the rows in the manifest's order, after any step that dropped or divided some."""

    def process(self, group: Iterable[bytes]) -> Iterator[Manifest]:
        rows = Column[Row]()
        for part in unstash(group, self.job.folder):
            if isinstance(part, Remainder):
                manifest, read = part
            else:
                rows.extend(part)
        positions = np.fromiter(rows.each("position"), np.int64, len(rows))
        dropped = read - len(np.unique(positions))
        note = f"A step before PlanShards dropped {plural(dropped, 'row')}"
        notes = (*manifest.notes, note) if dropped > 0 else manifest.notes
        rows = Column(_with_copies_sorted(rows.take(np.argsort(positions))))
        yield replace(manifest, rows=rows, notes=notes)


def _with_copies_sorted(rows: Iterable[Row]) -> Iterator[Row]:
    for _, same in groupby(rows, lambda row: row.position):
        copies = list(same)
        yield from sorted(copies, key=repr) if len(copies) > 1 else copies
