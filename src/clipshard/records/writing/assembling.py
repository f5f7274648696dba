"""Planned clips to records: frames from a video or a reused dataset, fields from the manifest."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

from clipshard.errors import BuildError, Fault, FaultError
from clipshard.media.messages import Answer, DecodeRequest, TimingRequest
from clipshard.media.worker import pool
from clipshard.media.worker.decoder import Decoder
from clipshard.options import Options
from clipshard.pictures import Pictures
from clipshard.pictures.ycbcr import Pixels
from clipshard.planning.catalog import Catalog
from clipshard.planning.clips import PlannedClip
from clipshard.planning.inputs import classes_of, load_fields
from clipshard.planning.job import Job
from clipshard.planning.reuse.datasets import ClipCopy
from clipshard.planning.shards import ShardPlan
from clipshard.records.codecs.base import EncodedFrames
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.text import Text
from clipshard.records.framing import OVERHEAD_BYTES
from clipshard.records.names import Names
from clipshard.records.parts import CLAMPED, DecodedPart, Part
from clipshard.records.provenance import SourceFacts
from clipshard.records.record import Record
from clipshard.records.schema import Schema, Stream
from clipshard.storage import GoneFile
from .copying import Copier, UncopiableError
from .events import tick
from .receipts import RecordInfo, Way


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
    way: Way = "decoded"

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
        return chunks, info._replace(
            frame_labels=sorted(labels.items()), source=self.source, way=self.way
        )

    def _encoded(self, stream: Stream, quality: int) -> EncodedFrames:
        frames = self.streams[stream.name]
        if isinstance(frames, EncodedFrames):
            return frames
        pictures = frames if isinstance(frames, Pictures) else Pictures.from_array(frames)
        return stream.codec.encode(
            pictures, quality=quality, frame_rate=self.record.part.frame_rate
        )


class RecordAssembler:
    """Makes the records of one clip, in order. Making it or a record may raise `FaultError`."""

    def __init__(self, clip: PlannedClip, plan: Catalog | ShardPlan, options: Options) -> None:
        self._clip, self._schema, self._frame_classes = clip, plan.schema, plan.frame_classes
        self._loaded = load_fields(clip, plan.schema, plan.frame_classes, options).items()
        self.needs_frame_numbers = any(each.needs_frame_numbers(it) for each, it in self._loaded)
        self.copied = Part()  # the next part's `number` and `first_frame`, after those copied
        self._way: Way = "copied"

    def assemble(self, part: DecodedPart, kept: Mapping[str, Any] | None = None) -> DraftRecord:
        """`kept` has the values of the clip's `kept_fields`."""
        values = {f.name: f.move(f.cut(it, part), part.geometry) for f, it in self._loaded}
        record = Record(
            id=self._clip.id,
            labels=self._clip.labels,
            label_names=self._clip.label_names,
            data_path=self._clip.video or "",
            part=replace(part, streams={}),
            values={**values, **(kept or {})},
        )
        remarks = self._remarks(part) if part.is_last else []
        source = SourceFacts.of(part) if part.streams else None
        return DraftRecord(record, self._schema, dict(part.streams), part.is_last, remarks, source)

    def reassemble(self, part: DecodedPart, old: Record, old_names: Names) -> DraftRecord:
        """For a part that is copied from the record `old`."""
        kept = {name: old.values[name] for name in self._clip.kept_fields}
        if steps := kept.get(FrameLabels.name):
            index = classes_of(self._frame_classes).index
            kept[FrameLabels.name] = [
                tuple(sorted(index(old_names.frame_classes[n]) if n >= 0 else n for n in step))
                for step in steps
            ]
        draft = self.assemble(part, kept)
        if _labels(draft.record, self._frame_classes) != _labels(old, old_names.frame_classes):
            self._way = "relabelled"
        self.copied = Part(part.number + 1, part.first_frame + len(part.timestamps_us))
        return replace(draft, way=self._way)

    def _remarks(self, last: DecodedPart) -> list[str]:
        remarks = {each.remark(it, last) for each, it in self._loaded} | last.remarks
        return sorted(filter(None, remarks | {CLAMPED if last.is_clamped else None}))


def _labels(record: Record, frame_classes: Sequence[str]) -> object:
    """A record's labels and text, by name: indices may differ between datasets."""
    steps = enumerate(record.values.get(FrameLabels.name, ()))
    in_frames = {(frame, frame_classes[n]) for frame, step in steps for n in step if n >= 0}
    return set(record.label_names), record.values.get(Text.name, ""), in_frames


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
    """Copies clips of one video, or else decodes them in one pass. Each result has its clip's key.

    Every clip ends with its last record or with a fault, which voids its earlier records.
    """
    waiting = {}
    for key, clip in clips.items():
        try:
            assembler = RecordAssembler(clip, plan, job.options)
            if clip.copy:
                yield from zip(repeat(key), _copy(clip, clip.copy, assembler, plan, decoder, job))
            else:
                waiting[key] = assembler
        except FaultError as error:
            yield key, error.fault
        except UncopiableError as error:
            if isinstance(clip.file, GoneFile):
                yield key, Fault("missing", f"there is no video at {clip.file.path}, and {error}")
            elif clip.kept_fields or job.options.step != (
                clip.copy and clip.copy.dataset.history.step
            ):
                yield key, Fault("damaged", f"its video alone cannot make it again, and {error}")
            else:
                waiting[key] = assembler
    yield from _decode(clips, waiting, plan, decoder, job)


def _copy(
    clip: PlannedClip,
    copy: ClipCopy,
    assembler: RecordAssembler,
    plan: Catalog | ShardPlan,
    decoder: Decoder,
    job: Job,
) -> Iterator[DraftRecord]:
    def ask_timing() -> Any:
        return clip.file and decoder.ask(TimingRequest(clip.file, job.options), tick)

    copier = Copier(clip, copy, plan.schema, job.options, ask_timing)
    for part, old in copier.parts(is_numbered=assembler.needs_frame_numbers):
        yield assembler.reassemble(part, old, copy.dataset.names)
        del part, old


def _decode(
    clips: Mapping[int, PlannedClip],
    waiting: dict[int, RecordAssembler],
    plan: Catalog | ShardPlan,
    decoder: Decoder,
    job: Job,
) -> Iterator[tuple[int, DraftRecord | Fault]]:
    keys = list(waiting)
    answers: Iterable[Answer] = [(span, DecodedPart()) for span in range(len(keys))]
    if keys and (video := clips[keys[0]].file):
        spans = tuple(clips[key].span for key in keys)
        is_numbered = any(each.needs_frame_numbers for each in waiting.values())
        request = DecodeRequest(
            video, spans, job.options, job.encodes_early, is_numbered, plan.schema.bytes_a_frame
        )
        answers = decoder.decode(request, tick)
    for span, part in answers:
        if (assembler := waiting.get(keys[span])) and not _is_copied(part, assembler):
            result = _assemble(assembler, part)
            if isinstance(result, Fault) or result.is_last:
                del waiting[keys[span]]
            yield keys[span], result
            del result
        del part  # its frames must not wait in memory beside the next ones
    if unfinished := [clips[key].id for key in waiting]:
        raise BuildError(f"a bug in clipshard: the decoder never finished the clips {unfinished}")


def _is_copied(part: DecodedPart | Fault, assembler: RecordAssembler) -> bool:
    """Whether the part came from a copy that was found to be damaged further on."""
    return isinstance(part, Part) and part.number < assembler.copied.number and not part.is_last


def _assemble(assembler: RecordAssembler, part: DecodedPart | Fault) -> DraftRecord | Fault:
    if isinstance(part, Fault):
        return part
    number, first_frame = assembler.copied.number, assembler.copied.first_frame
    if part.number <= number and (part.number, part.first_frame) != (number, first_frame):
        return Fault("damaged", "its copy in the --reuse dataset is damaged; build it without")
    try:
        return assembler.assemble(part)
    except FaultError as error:
        return error.fault
