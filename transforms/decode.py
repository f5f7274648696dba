"""`DecodeClips`: shards to clips."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import PCollection, TaggedOutput

from clipshard.planning.shards import Shard
from clipshard.records.writing.events import ProgressEvent, report

from .bypass import BY_SHARD, find_bypass, pack
from .clip import Clip
from .runs import decode_run
from .steps import DecodingStep


class DecodeClips(beam.PTransform[PCollection[Shard], PCollection[Clip]]):
    """Decodes each shard's clips, and yields them as `Clip`s.

    Videos are opened in a child process, so one that crashes or hangs the decoder costs only its
    own clips. Rejections go round the steps that follow, to `WriteShards`.
    """

    def expand(self, shards: PCollection[Shard]) -> PCollection[Clip]:
        bypass = find_bypass(shards, step="DecodeClips", after="PlanShards")
        decode = beam.ParDo(_Decode(bypass.job)).with_outputs("rejected", main="clips")
        decoded = shards | "Decode" >> decode
        decoded.clips.element_type, decoded.rejected.element_type = Clip, BY_SHARD
        return bypass.onward("DecodeClips", rejected=decoded.rejected).leave_on(decoded.clips)


class _Decode(DecodingStep):
    def process(self, shard: Shard) -> Iterator[Any]:
        for run in shard.pending_runs():
            for result in decode_run(run, shard, self.job):
                if isinstance(result, Clip):
                    news = ProgressEvent(clips=int(result.is_last), frames=len(result.timestamps))
                    yield result
                else:
                    news = ProgressEvent(clips=1, rejections=result.rejections)
                    yield TaggedOutput("rejected", (shard.name, pack(result)))
                del result  # its frames must not wait in memory beside the next ones
                report(news)
