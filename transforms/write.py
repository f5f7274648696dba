"""`WriteShards`: records to a dataset."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection
from apache_beam.transforms.window import GlobalWindows

from clipshard import storage
from clipshard.planning.shards import Shard
from clipshard.records.writing.events import count, is_observed
from clipshard.records.writing.folder import (
    clear_folder,
    names_in,
    refuse_if_extended,
    refuse_unless_empty,
)
from clipshard.records.writing.pieces import PieceWriter
from clipshard.records.writing.receipts import Receipt

from .bypass import BY_SHARD, Bypass, find_bypass, pack, unpack
from .commit import Committed, commit_shard, publish_piece
from .job import Job
from .plan import DatasetPlan, Gather
from .publish import publish_dataset
from .runs import Rejected
from .serialize import SerializedClip
from .steps import JobStep


class WriteShards(beam.PTransform[PCollection[SerializedClip], PCollection[str]]):
    """Writes the dataset to the folder `output`, and yields that folder once it is finished.

    A folder that is not empty is refused when the transform is applied; with `overwrite=True` on
    `ReadManifest`, clipshard's own files in it are removed then instead.
    """

    def __init__(self, output: str | os.PathLike[str]) -> None:
        super().__init__()
        self._folder = storage.absolute(output)

    def expand(self, records: PCollection[SerializedClip]) -> Any:
        bypass = find_bypass(records, step="WriteShards", after="SerializeClips")
        job, folder = bypass.job, self._folder
        if job.resume_from is None:
            _prepare(folder, bypass)
        append = beam.ParDo(_Append(folder, job)).with_output_types(BY_SHARD)
        committed = (
            (records | "Append" >> append, bypass.sides["plans"], bypass.sides["rejected"])
            | "JoinReceipts" >> beam.Flatten()
            | "GroupByShard" >> beam.GroupByKey()
            | "Commit" >> beam.ParDo(_Commit(folder, job)).with_output_types(bytes)
        )
        return (
            (committed, bypass.sides["outline"])
            | "JoinShards" >> beam.Flatten()
            | "Gather" >> Gather()
            | "Publish" >> beam.ParDo(_Publish(folder, job)).with_output_types(str)
        )


def _prepare(folder: str, bypass: Bypass) -> None:
    """What `build` has done already, in a pipeline that is not `build`'s."""
    bypass.job.connect()
    refuse_if_extended(folder, bypass.job.options.like)
    if not bypass.job.options.overwrite:
        refuse_unless_empty(folder)
    elif names_in(folder):
        bypass.load()  # an unusable manifest must not cost the old dataset
        clear_folder(folder)


class _FolderStep(JobStep):
    def __init__(self, folder: str, job: Job) -> None:
        super().__init__(job)
        self._folder = folder


class _Append(_FolderStep):
    """Keeps one piece open. Fused with the decoder, it gets a shard at a time, in order."""

    _piece: PieceWriter | None = None

    def process(self, record: SerializedClip) -> Iterator[tuple[str, bytes]]:
        if self._piece and self._piece.shard != record.place.shard:
            yield self._close(self._piece)
        self._piece = self._piece or PieceWriter(self._folder, record.place)
        self._piece.append(record.chunks, record.stub)
        count("clips", int(record.stub.is_last))
        count("frames", record.stub.frames)
        count("bytes", record.stub.bytes)

    def finish_bundle(self) -> Iterator[Any]:
        if self._piece:
            yield GlobalWindows.windowed_value(self._close(self._piece))

    def teardown(self) -> None:
        if self._piece:
            self._piece.abandon()

    def _close(self, piece: PieceWriter) -> tuple[str, bytes]:
        receipt = piece.finish()
        self._piece = None
        # Elsewhere two attempts may be running, and only the shuffle can say which one counts.
        if piece.is_whole_shard and is_observed():
            publish_piece(self._folder, receipt)
        return receipt.shard, pack(receipt)


class _Commit(_FolderStep):
    def process(self, group: tuple[str, Iterable[bytes]]) -> Iterator[bytes]:
        facts = list(map(unpack, group[1]))
        committed = commit_shard(
            self._folder,
            shard=next(fact for fact in facts if isinstance(fact, Shard)),
            receipts=[fact for fact in facts if isinstance(fact, Receipt)],
            rejected=[fact for fact in facts if isinstance(fact, Rejected)],
        )
        yield pack(committed)


class _Publish(_FolderStep):
    def process(self, group: Iterable[bytes]) -> Iterator[str]:
        facts = list(map(unpack, group))
        outline = next(fact for fact in facts if isinstance(fact, DatasetPlan))
        shards = {fact.info.name: fact for fact in facts if isinstance(fact, Committed)}
        publish_dataset(self._folder, outline, list(shards.values()), self.job)
        yield self._folder
