"""Scans videos in parallel, for what planning must know about them."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from clipshard.media.messages import ScanRequest
from clipshard.media.worker import pool
from clipshard.planning.plan import pack, unpack
from clipshard.planning.scans import in_batches, save_scans
from clipshard.records.writing.events import ProgressEvent, report, tick
from .steps import BY_SHARD, DecodingStep, JobTransform, count


class ScanVideos(JobTransform):
    """From one packed list of `ScanRequest`s: packed `Scans`, which `build`'s job also saves."""

    def expand(self, requests: Any) -> Any:
        return (
            requests
            | "Batch" >> beam.FlatMap(_keyed_batches).with_output_types(BY_SHARD)
            | "Distribute" >> beam.GroupByKey()
            | "Scan" >> beam.ParDo(_Scan(self.job)).with_output_types(bytes)
        )


def _keyed_batches(packed: bytes) -> Iterator[tuple[str, bytes]]:
    for number, batch in enumerate(in_batches(unpack(packed))):
        yield str(number), pack(batch)


class _Scan(DecodingStep):
    def process(self, group: tuple[str, Iterable[bytes]]) -> Iterator[bytes]:
        batch: list[ScanRequest] = unpack(next(iter(group[1])))
        scans = {}
        with pool.lease() as decoder:
            for request in batch:
                scans[request.video] = decoder.ask(request, tick)
                report(ProgressEvent(scanned=1))
        if self.job.is_resumable:
            save_scans(self.job.folder, scans)
        count("scanned_videos", len(scans))
        yield pack(scans)
