"""`PlanShards`: rows to shards."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection, TaggedOutput
from apache_beam.transforms.window import GlobalWindows

from clipshard.manifests.rows import Manifest, Row
from clipshard.planning.catalog import make_catalog
from clipshard.planning.shards import Shard, plan_shards
from clipshard.planning.sizes import guess_sizes
from clipshard.records.rejections import Rejection
from clipshard.records.schema import Names, Schema
from clipshard.records.writing.events import ProgressEvent, report
from clipshard.records.writing.receipts import Receipt, load_receipts, whole_clips
from clipshard.units import plural

from .bypass import BY_SHARD, find_bypass, pack, unpack
from .job import Job
from .read import Remainder
from .steps import DecodingStep

_ROWS_A_BATCH = 2000


@dataclass(frozen=True, kw_only=True)
class DatasetPlan:
    """What is known of a dataset before any decoding. `rows` counts rejected ones too."""

    schema: Schema
    names: Names
    splits: tuple[str, ...]
    rows: int
    rejections: list[Rejection]
    notes: tuple[str, ...]


class PlanShards(beam.PTransform[PCollection[Row], PCollection[Shard]]):
    """Fixes the classes, the splits and each clip's shard and place, and yields the `Shard`s.

    All the rows meet on one worker. The plan follows from the inputs and options alone.
    """

    def expand(self, rows: PCollection[Row]) -> PCollection[Shard]:
        bypass = find_bypass(rows, step="PlanShards", after="ReadManifest")
        batches = rows | "Batch" >> beam.ParDo(_Batch()).with_output_types(bytes)
        planned = (
            (batches, bypass.sides["remainder"])
            | "Join" >> beam.Flatten()
            | "Gather" >> Gather()
            | "Plan" >> beam.ParDo(_Plan(bypass.job)).with_outputs("outline", "facts", main="work")
        )
        planned.work.element_type = planned.facts.element_type = BY_SHARD
        planned.outline.element_type = bytes
        shards = (
            planned.work
            | "Distribute" >> beam.GroupByKey()
            | "Unpack" >> beam.FlatMapTuple(_unpack_one).with_output_types(Shard)
        )
        onward = bypass.onward("PlanShards", outline=planned.outline, plans=planned.facts)
        return onward.leave_on(shards)


class Gather(beam.PTransform[PCollection[bytes], PCollection[Iterable[bytes]]]):
    """Brings all the elements to one worker, as one element."""

    def expand(self, elements: PCollection[bytes]) -> Any:
        return (
            elements
            | "Key" >> beam.Map(lambda data: ("all", data)).with_output_types(tuple[str, bytes])
            | "Group" >> beam.GroupByKey()
            | "Values" >> beam.Values()
        )


def _unpack_one(_: str, copies: Iterable[bytes]) -> Iterator[Shard]:
    yield unpack(next(iter(copies)))


class _Batch(beam.DoFn):
    def __init__(self) -> None:
        self._rows: list[Row] = []

    def process(self, row: Row) -> Iterator[bytes]:
        self._rows.append(row)
        if len(self._rows) == _ROWS_A_BATCH:
            yield self._take()

    def finish_bundle(self) -> Iterator[Any]:
        if self._rows:
            yield GlobalWindows.windowed_value(self._take())

    def _take(self) -> bytes:
        rows, self._rows = self._rows, []
        return pack(rows)


class _Plan(DecodingStep):
    def process(self, batches: Iterable[bytes]) -> Iterator[Any]:
        outline, shards = _plan(_reassemble(batches), self.job)
        report(ProgressEvent(rejections=outline.rejections))
        yield TaggedOutput("outline", pack(outline))
        kept: dict[str, list[Receipt]] = {}
        if self.job.resume_from:
            kept = load_receipts(self.job.resume_from, {shard.digest for shard in shards})
        for shard in shards:
            receipts = kept.get(shard.name, [])
            done = frozenset(whole_clips(receipts))
            report(ProgressEvent(resumed=len(done)))
            packed = pack(replace(shard, done=done))
            if len(done) < len(shard.entries):
                yield shard.name, packed
            for fact in (packed, *map(pack, receipts)):
                yield TaggedOutput("facts", (shard.name, fact))


def _reassemble(batches: Iterable[bytes]) -> Manifest:
    """The rows in the manifest's order, after any step that dropped or divided some."""
    parts = list(map(unpack, batches))
    manifest, read = next(part for part in parts if isinstance(part, Remainder))
    rows = [row for part in parts if isinstance(part, list) for row in part]
    copies = Counter(row.position for row in rows)
    rows.sort(key=lambda row: (row.position, repr(row) if copies[row.position] > 1 else ""))
    dropped = read - len(copies)
    notes = [f"A step before PlanShards dropped {plural(dropped, 'row')}"] if dropped > 0 else []
    return replace(manifest, rows=rows, notes=(*manifest.notes, *notes))


def _plan(manifest: Manifest, job: Job) -> tuple[DatasetPlan, list[Shard]]:
    catalog = make_catalog(manifest.rows, job.options, manifest.rejections)
    rejections = manifest.rejections + catalog.rejections
    outline = DatasetPlan(
        schema=catalog.schema,
        names=catalog.names,
        splits=tuple(dict.fromkeys(entry.split for entry in catalog.entries)),
        rows=catalog.count_rows(manifest),
        rejections=rejections,
        notes=manifest.notes + catalog.notes,
    )
    shards = plan_shards(
        catalog.entries,
        sizes=guess_sizes(catalog.entries, job.options, job.resume_from),
        schema=catalog.schema,
        frame_classes=catalog.names.frame_classes,
        options=job.options,
    )
    return outline, shards
