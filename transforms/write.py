"""`WriteShards`: records to a dataset."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import PCollection, TaggedOutput
from apache_beam.transforms.window import GlobalWindows

from clipshard import storage
from clipshard.planning.plan import DatasetPlan, Shard, pack, unpack
from clipshard.records.rejections import Rejection
from clipshard.records.writing.commit import Committed, commit_shard
from clipshard.records.writing.folder import clear_folder, refuse_if_unusable, refuse_unless_empty
from clipshard.records.writing.pieces import PieceWriter
from clipshard.records.writing.publish import publish_dataset
from clipshard.records.writing.receipts import Receipt

from .bypass import find_bypass
from .serialize import SerializedClip
from .steps import BY_SHARD, Gather, Job, JobStep, count, count_rejections


class WriteShards(beam.PTransform[PCollection[SerializedClip], PCollection[str]]):
    """Writes the dataset to the folder `output`, and yields that folder once it is finished.

    A folder that is not empty is refused when the transform is applied. With `overwrite=True` on
    `ReadManifest`, clipshard's own files in it are removed instead, once the job has its plan.
    """

    def __init__(self, output: str | os.PathLike[str]) -> None:
        super().__init__()
        self._folder = storage.absolute(output)

    def expand(self, records: PCollection[SerializedClip]) -> Any:
        bypass = find_bypass(records, step="WriteShards", after="SerializeClips")
        return ((records, *bypass.sides) | Write(bypass.job, self._folder)).output


class DatasetOutputs(NamedTuple):
    """Once the dataset is finished: its folder, and a `Rejection` for each row that it lacks."""

    output: PCollection[str]
    rejections: PCollection[Rejection]


class Write(beam.PTransform[Any, Any]):
    """From the records and the side outputs of `ListShards` and `Decode`, in that order."""

    def __init__(self, job: Job, folder: str) -> None:
        super().__init__()
        self._job, self._folder = job, folder

    def expand(self, inputs: Any) -> Any:
        def step(kind: type[JobStep]) -> Any:
            return beam.ParDo(kind(self._job, self._folder))

        records, plan, *facts = inputs
        facts.append(records | "Append" >> step(_Append).with_output_types(BY_SHARD))
        if not self._job.is_resumable:
            self._job.connect()
            refuse_if_unusable(self._folder, self._job.options)
            # It yields nothing, but the grouping below has to wait for it.
            facts.append(plan | "Clear" >> step(_Clear).with_output_types(BY_SHARD))
        committed = (
            facts
            | "JoinReceipts" >> beam.Flatten()
            | "GroupByShard" >> beam.GroupByKey()
            | "Commit" >> step(_Commit).with_output_types(bytes)
        )
        published = (
            (committed, plan)
            | "JoinShards" >> beam.Flatten()
            | Gather()
            | "Publish" >> step(_Publish).with_outputs("rejections", main="output")
        )
        published.output.element_type, published.rejections.element_type = str, Rejection
        return DatasetOutputs(published.output, published.rejections)


class _Clear(JobStep):
    def process(self, _: bytes) -> None:
        if self.job.options.overwrite:
            clear_folder(self.folder, keep_work=True)
        else:
            refuse_unless_empty(self.folder, ignore_work=True)


class _Append(JobStep):
    """Keeps one piece open. Fused with the decoder, it gets a shard at a time, in order."""

    _piece: PieceWriter | None = None

    def process(self, record: SerializedClip) -> Iterator[tuple[str, bytes]]:
        if self._piece and self._piece.shard != record.place.shard:
            yield self._close(self._piece)
        self._piece = self._piece or PieceWriter(self.folder, record.place)
        self._piece.append(record.chunks, record.info)
        count("clips", int(record.info.is_last))
        count("frames", record.info.frames)
        count("bytes", record.info.bytes)

    def finish_bundle(self) -> Iterator[Any]:
        if self._piece:
            yield GlobalWindows.windowed_value(self._close(self._piece))

    def teardown(self) -> None:
        if self._piece:
            self._piece.abandon()

    def _close(self, piece: PieceWriter) -> tuple[str, bytes]:
        receipt = piece.finish()
        self._piece = None
        return receipt.shard, pack(receipt)


class _Commit(JobStep):
    def process(self, group: tuple[str, Iterable[bytes]]) -> Iterator[bytes]:
        facts = list(map(unpack, group[1]))
        committed = commit_shard(
            self.folder,
            plan=next(fact for fact in facts if isinstance(fact, Shard)).plan.load(),
            receipts=[fact for fact in facts if isinstance(fact, Receipt)],
            faults=dict(fact for fact in facts if isinstance(fact, tuple)),
        )
        count_rejections([each for each in committed.rejections if each.kind == "filtered"])
        yield pack(committed)


class _Publish(JobStep):
    def process(self, group: Iterable[bytes]) -> Iterator[Any]:
        facts = list(map(unpack, group))
        plan = next(fact for fact in facts if isinstance(fact, DatasetPlan))
        shards = {fact.info.name: fact for fact in facts if isinstance(fact, Committed)}.values()
        rejections = publish_dataset(self.folder, plan, shards, self.job.options, self.job.inputs)
        yield self.folder
        yield from (TaggedOutput("rejections", each) for each in rejections)
