"""`WriteShards`: records to a dataset."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import PCollection, TaggedOutput
from apache_beam.transforms.window import GlobalWindows

from clipshard import storage
from clipshard.errors import BuildError
from clipshard.planning.plan import DatasetPlan, Shard, Stored, stash, unstash
from clipshard.records.layout import INFO_FILE
from clipshard.records.rejections import Rejection, load_rejections
from clipshard.records.writing.commit import Committed, commit_shard
from clipshard.records.writing.events import ProgressEvent, report
from clipshard.records.writing.folder import clear_folder, refuse_if_unusable, remove_work
from clipshard.records.writing.pieces import PieceWriter
from clipshard.records.writing.publish import is_published, publish_dataset
from clipshard.records.writing.settling import LegReport, settle_legs
from clipshard.records.writing.step_fields import Agreement, StepFields
from .serialize import SerializedClip
from .steps import BY_SHARD, Gather, JobStep, JobTransform, count, count_rejections, find_bypass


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
        written = (records, *bypass.sides) | Write(replace(bypass.job, folder=self._folder))
        bypass.route.end_in(self._folder)
        return written.output


class DatasetOutputs(NamedTuple):
    """Once the dataset is finished: its folder, and a `Rejection` for each row that it lacks."""

    output: PCollection[str]
    rejections: PCollection[Rejection]


class Append(JobTransform):
    """From records: by shard, the stashed receipts of the pieces that hold them."""

    def expand(self, records: Any) -> Any:
        return records | "Pieces" >> beam.ParDo(_Append(self.job)).with_output_types(BY_SHARD)


class Write(JobTransform):
    """From the records and the side outputs of `ListShards` and `Decode`, in that order."""

    def expand(self, inputs: Any) -> Any:
        records, plan, *facts = inputs
        facts.append(records | Append(self.job))
        if not self.job.is_resumable:
            self.job.connect()
            refuse_if_unusable(self.job.folder, self.job.options)
            # It yields nothing, but the commits have to wait for it.
            facts.append(plan | "Clear" >> beam.ParDo(_Clear(self.job)).with_output_types(BY_SHARD))
        committed = (
            facts
            | "JoinReceipts" >> beam.Flatten()
            | "GroupByShard" >> beam.GroupByKey()
            | "Commit" >> beam.ParDo(_Commit(self.job)).with_output_types(bytes)
        )
        published = (
            (committed, plan)
            | "JoinShards" >> beam.Flatten()
            | Gather()
            | "Publish" >> beam.ParDo(_Publish(self.job)).with_outputs("rejections", main="output")
        )
        published.output.element_type, published.rejections.element_type = str, Rejection
        return DatasetOutputs(published.output, published.rejections)


class _Clear(JobStep):
    def process(self, _: bytes) -> None:
        if self.job.options.overwrite:
            clear_folder(self.job.folder, keep_work=True)
        elif storage.stat(storage.join(self.job.folder, INFO_FILE)):  # made since the graph was
            refuse_if_unusable(self.job.folder, self.job.options)


class _Append(JobStep):
    """Keeps one piece open. Fused with the decoder, it gets one shard or leg after another."""

    _piece: PieceWriter | None = None

    def process(self, record: SerializedClip) -> Iterator[tuple[str, bytes]]:
        place = record.place
        if self._piece and (self._piece.shard, self._piece.leg) != (place.shard, place.leg):
            yield self._close(self._piece)
        if not self._piece:
            self._piece, self._agreement = PieceWriter(self.job.folder, place), Agreement()
        # The commit would find it too, but only once every clip has been decoded.
        self._agreement.add(StepFields(record.clip, record.info.step_fields))
        self._piece.append(record.chunks, record.info)
        count("clips", int(record.info.is_last and not record.info.seams))  # else at the commit
        count("frames", record.info.frames)
        count("bytes", record.info.bytes)

    def finish_bundle(self) -> Iterator[Any]:
        if self._piece:
            yield GlobalWindows.windowed_value(self._close(self._piece))

    def teardown(self) -> None:
        if self._piece:
            self._piece.abandon()

    def _close(self, piece: PieceWriter) -> tuple[str, bytes]:
        # In any other job, `_Clear` may still be removing the old shards.
        receipt = piece.finish(may_be_shard=self.job.is_resumable and not piece.leg)
        self._piece = None
        return receipt.shard, stash([receipt], self.job.folder)


class _Commit(JobStep):
    def process(self, group: tuple[str, Iterable[bytes]]) -> Iterator[bytes]:
        facts = list(unstash(group[1], self.job.folder))
        plan = next(fact for fact in facts if isinstance(fact, Shard)).plan.load()
        receipts = [each for fact in facts if isinstance(fact, list) for each in fact]
        faults = dict(each for fact in facts if isinstance(fact, dict) for each in fact.items())
        reports = [fact for fact in facts if isinstance(fact, LegReport)]
        legs = settle_legs(plan, receipts, reports, faults, self.job)
        committed = commit_shard(self.job.folder, plan, legs.receipts, faults | legs.faults)
        if legs.clips:
            count("clips", legs.clips)
        late = [each for at, fault in legs.faults.items() for each in plan.clips[at].reject(fault)]
        count_rejections(late)
        report(ProgressEvent(rejections=late))
        count_rejections([each for each in committed.rejections.load() if each.kind == "filtered"])
        yield stash(committed, self.job.folder)


class _Publish(JobStep):
    def process(self, group: Iterable[bytes]) -> Iterator[Any]:
        rejections = self._publish(group)
        yield self.job.folder
        yield from (TaggedOutput("rejections", each) for each in rejections)

    def _publish(self, group: Iterable[bytes]) -> Iterable[Rejection]:
        try:
            facts = list(unstash(group, self.job.folder))
            plan: DatasetPlan = next(fact for fact in facts if isinstance(fact, Stored)).load()
        except BuildError:  # a repeat finds that the work files have gone
            if not is_published(self.job):
                raise
            remove_work(self.job.folder)
            return load_rejections(self.job.folder)
        shards = {fact.info.name: fact for fact in facts if isinstance(fact, Committed)}.values()
        return publish_dataset(self.job, plan, shards)
