"""Planned clips to records: frames from the decoder, and fields from the manifest."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from clipshard.errors import BuildError, Fault, FaultError
from clipshard.media.messages import Answer, DecodeRequest
from clipshard.media.worker import pool
from clipshard.media.worker.decoder import Decoder
from clipshard.options import Options
from clipshard.pictures import Pictures
from clipshard.pictures.ycbcr import Pixels
from clipshard.planning.catalog import Catalog
from clipshard.planning.clips import PlannedClip
from clipshard.planning.inputs import load_fields
from clipshard.planning.job import Job
from clipshard.planning.shards import ShardPlan
from clipshard.records.codecs.base import EncodedFrames
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.framing import OVERHEAD_BYTES
from clipshard.records.parts import CLAMPED, DecodedPart
from clipshard.records.provenance import SourceFacts
from clipshard.records.record import Record
from clipshard.records.schema import Schema, Stream
from .events import tick
from .receipts import RecordInfo


@dataclass(frozen=True)
class DraftRecord:
    """A `record` whose `streams` are held apart, as they may not be encoded yet.

    A clip's last one has the `remarks` that the summary counts.
    """

    record: Record
    schema: Schema
    streams: dict[str, EncodedFrames | Pictures | Pixels]
    is_last: bool
    remarks: list[str]
    source: SourceFacts | None

    def serialize(self, position: int, quality: int) -> tuple[list[bytes], RecordInfo]:
        """The record's bytes, and their description as those of the clip at `position`."""
        streams = {each.name: self._encoded(each, quality) for each in self.schema.streams}
        record = replace(self.record, streams=streams)
        chunks = record.to_chunks(self.schema)
        shapes = {each.name: each.shape_of(record.values[each.name]) for each in self.schema.fields}
        shapes |= {name: frames.shape for name, frames in streams.items()}
        known = {name: shape for name, shape in shapes.items() if shape is not None}
        size, part = sum(map(len, chunks)) + OVERHEAD_BYTES, record.part
        info = RecordInfo(
            position, part.number, self.is_last, size, len(part.timestamps_us), known, self.remarks
        )
        steps = record.values[FrameLabels.name] if self.schema.has_frame_labels else ()
        labels = Counter(label for step in steps for label in step)
        return chunks, info._replace(frame_labels=sorted(labels.items()), source=self.source)

    def _encoded(self, stream: Stream, quality: int) -> EncodedFrames:
        frames = self.streams[stream.name]
        if isinstance(frames, EncodedFrames):
            return frames
        pictures = frames if isinstance(frames, Pictures) else Pictures.from_array(frames)
        return stream.codec.encode(
            pictures, quality=quality, frame_rate=self.record.part.frame_rate
        )


class RecordAssembler:
    """Makes the records of one clip. Both making it and `assemble` may raise `FaultError`."""

    def __init__(self, clip: PlannedClip, plan: Catalog | ShardPlan, options: Options) -> None:
        self._clip, self._schema = clip, plan.schema
        self._loaded = load_fields(clip, plan.schema, plan.frame_classes, options).items()
        self.needs_frame_numbers = any(each.needs_frame_numbers(it) for each, it in self._loaded)

    def assemble(self, part: DecodedPart) -> DraftRecord:
        record = Record(
            id=self._clip.id,
            labels=self._clip.labels,
            label_names=self._clip.label_names,
            data_path=self._clip.video or "",
            part=replace(part, streams={}),
            values={f.name: f.move(f.cut(it, part), part.geometry) for f, it in self._loaded},
        )
        remarks = self._remarks(part) if part.is_last else []
        source = SourceFacts.of(part) if part.streams else None
        return DraftRecord(record, self._schema, dict(part.streams), part.is_last, remarks, source)

    def _remarks(self, last: DecodedPart) -> list[str]:
        remarks = {each.remark(it, last) for each, it in self._loaded} | last.remarks
        return sorted(filter(None, remarks | {CLAMPED if last.is_clamped else None}))


def assemble_shard(
    plan: ShardPlan, done: Collection[int], job: Job
) -> Iterator[tuple[int, DraftRecord | Fault]]:
    """`assemble_run` for all the shard's clips whose positions are not in `done`."""
    first = 0
    with pool.lease() as decoder:
        for run in plan.runs:
            clips = {at: clip for at, clip in enumerate(run, first) if at not in done}
            yield from assemble_run(clips, plan, decoder, job)
            first += len(run)


def assemble_run(
    clips: Mapping[int, PlannedClip], plan: Catalog | ShardPlan, decoder: Decoder, job: Job
) -> Iterator[tuple[int, DraftRecord | Fault]]:
    """Decodes clips of one video in one pass, and yields each result with its clip's key.

    Every clip ends with its last record or with a fault, which voids its earlier records.
    """
    waiting = {}
    for key, clip in clips.items():
        try:
            waiting[key] = RecordAssembler(clip, plan, job.options)
        except FaultError as error:
            yield key, error.fault
    keys = list(waiting)
    answers: Iterable[Answer] = [(span, DecodedPart()) for span in range(len(keys))]
    if keys and (video := clips[keys[0]].file):
        spans = tuple(clips[key].span for key in keys)
        is_numbered = any(each.needs_frame_numbers for each in waiting.values())
        field_bytes = sum(each.bytes_a_frame for each in plan.schema.fields)
        request = DecodeRequest(
            video, spans, job.options, job.encodes_early, is_numbered, field_bytes
        )
        answers = decoder.decode(request, tick)
    for span, part in answers:
        if assembler := waiting.get(keys[span]):
            result = _assemble(assembler, part)
            if isinstance(result, Fault) or result.is_last:
                del waiting[keys[span]]
            yield keys[span], result
            del result
        del part  # its frames must not wait in memory beside the next ones
    if unfinished := [clips[key].id for key in waiting]:
        raise BuildError(f"a bug in clipshard: the decoder never finished the clips {unfinished}")


def _assemble(assembler: RecordAssembler, part: DecodedPart | Fault) -> DraftRecord | Fault:
    try:
        return part if isinstance(part, Fault) else assembler.assemble(part)
    except FaultError as error:
        return error.fault
