"""A planned clip's records: parts of its frames, with its fields cut to them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from clipshard.errors import FaultError
from clipshard.manifests.rows import WHOLE
from clipshard.media.limits import MAX_PART_BYTES
from clipshard.options import Options
from clipshard.pictures import Pictures
from clipshard.pictures.cropping import Crop
from clipshard.pictures.ycbcr import Pixels
from clipshard.planning.catalog import Catalog
from clipshard.planning.clips import PlannedClip
from clipshard.planning.inputs import load_fields
from clipshard.planning.shards import ShardPlan
from clipshard.records.bookmarks import Seams
from clipshard.records.codecs.base import EncodedFrames
from clipshard.records.fields.base import Field
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.framing import OVERHEAD_BYTES
from clipshard.records.parts import CLAMPED, DecodedPart
from clipshard.records.provenance import SourceFacts, pack_crops
from clipshard.records.record import Record
from clipshard.records.schema import Schema, Stream
from clipshard.storage.npy import LARGEST_READ
from .originals import Original, changed_remark
from .receipts import RecordInfo, Way
from .step_fields import GivenField, check_name


@dataclass(frozen=True)
class DraftRecord:
    """A `record` whose `streams` are held apart, as they may not be encoded yet.

    A stream's `originals` are stored in its place, unless a step changes it.

    A clip's last one has the `remarks` that the summary counts. A user's step has added its
    `step_fields` to those that the plan has, and made the `crops`. Only a leg's have `seams`.
    """

    record: Record
    planned: Schema
    streams: dict[str, EncodedFrames | Pictures | Pixels]
    is_last: bool
    remarks: list[str]
    source: SourceFacts | None
    way: Way = "decoded"
    step_fields: Mapping[str, Field] = field(default_factory=dict)
    crops: Sequence[Crop] = ()
    seams: Seams | None = None
    originals: Mapping[str, Original] = field(default_factory=dict)

    @cached_property
    def schema(self) -> Schema:
        return self.planned.with_fields(self.step_fields) if self.step_fields else self.planned

    def pixels(self, stream: str) -> Pixels:
        """The stream's frames, which a step may change in place. Raises `ValueError`."""
        frames = self.streams[stream]
        if isinstance(frames, Pictures):
            frames = self.streams[stream] = frames.to_array()
            if original := self.originals.get(stream):
                original.lend(frames)
        if not isinstance(frames, EncodedFrames):
            return frames
        # Only a branch beside the way to `SerializeClips` gets here.
        if frames.count * math.prod(frames.shape) > MAX_PART_BYTES:
            raise ValueError(
                f"its {frames.count:,} frames are too many to decode at once; put a step that "
                "needs them between DecodeClips and SerializeClips, which makes smaller parts"
            )
        return frames.decode()

    def with_fields(self, given: Mapping[Field, Any]) -> Self:
        """With a step's fields and their arrays. Raises `ValueError`."""
        for each in given:
            check_name(each, self.planned)
        fields = {**self.step_fields, **{each.name: each for each in given}}
        values = {**self.record.values, **{each.name: it for each, it in given.items()}}
        if sum(values[name].nbytes for name in fields) > LARGEST_READ:
            raise ValueError(
                f"{', '.join(fields)} take over 1 GiB, too much for one record; give less, or "
                "frame tensors and a smaller part_size"
            )
        return replace(self, record=replace(self.record, values=values), step_fields=fields)

    def cropped(self, crop: Crop, streams: Mapping[str, Pixels]) -> Self:
        """With those `streams` and its fields cut by `crop`. Raises `ValueError`."""
        values = {f.name: f.crop(self.record.values[f.name], crop) for f in self.schema.fields}
        return replace(
            self,
            record=replace(self.record, values=values),
            streams=self.streams | {name: crop.cut(frames) for name, frames in streams.items()},
            crops=(*self.crops, crop),
        )

    def serialize(self, position: int, quality: int) -> tuple[list[bytes], RecordInfo]:
        """The record's bytes, and their description as those of the clip at `position`."""
        kept = {n: it.packets for n, it in self.originals.items() if it.shows(self.streams[n])}
        streams = {
            s.name: kept.get(s.name) or self._encoded(s, quality) for s in self.schema.streams
        }
        changes = sorted(changed_remark(name) for name in self.originals if name not in kept)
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
            frame_labels=sorted(labels.items()),
            remarks=[*self.remarks, *changes],
            source=self.source and self.source._replace(remarks=[*self.source.remarks, *changes]),
            way=self.way,
            census=record.census(self.schema),
            step_fields={
                name: GivenField.of(each, record.values[name], self.planned)
                for name, each in self.step_fields.items()
            },
            crops=pack_crops(self.crops),
            seams=(self.seams.opening, self.seams.closing) if self.seams else (),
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
        self.clip, self._schema = clip, plan.schema
        self._loaded = load_fields(clip, plan.schema, plan.names, options).items()
        self.needs_frame_numbers = any(each.needs_frame_numbers(it) for each, it in self._loaded)
        self.needs_video = any(each.is_placed for each, _ in self._loaded)
        self.can_begin_late = all(each.can_begin_late(it) for each, it in self._loaded)
        self.row_span = WHOLE if options.timeline else clip.rows[0].span_as_given
        self._parts = self._frames = 0

    def needs_frame_times(self, length: int | None) -> bool:
        """Whether it must know when each of the video's `length` frames is shown."""
        is_timed = self.row_span.unit == "seconds" and self.row_span != WHOLE
        return is_timed and any(each.needs_row_frames(it, length) for each, it in self._loaded)

    def has_had(self, part: DecodedPart) -> bool:
        """True for the first parts of a clip that is decoded since its copy proved damaged."""
        return part.number < self._parts and not part.is_last

    def assemble(self, part: DecodedPart, kept: Mapping[str, Any] | None = None) -> DraftRecord:
        """`kept` has the values of the clip's `kept_fields`."""
        if (part.number, part.first_frame) != (self._parts, self._frames):
            raise FaultError("damaged", "its copy in the --reuse dataset is damaged; build it anew")
        self._parts, self._frames = part.number + 1, part.first_frame + len(part.timestamps_us)
        part = replace(part, row_frames=part.row_frames or self._row_frames(part))
        values = {each.name: _value(each, it, part) for each, it in self._loaded}
        record = Record(
            id=self.clip.id,
            labels=self.clip.labels,
            label_names=self.clip.label_names,
            data_path=self.clip.video or "",
            part=replace(part, streams={}),
            values={**values, **(kept or {})},
        )
        remarks = self._remarks(part) if part.is_last else []
        source = SourceFacts.of(part) if part.streams else None
        return DraftRecord(
            record,
            self._schema,
            {**part.streams},
            part.is_last,
            remarks,
            source,
            crops=part.crops,
            seams=part.seams,
            originals={name: Original(packets) for name, packets in part.originals.items()},
        )

    def placing_remarks(self, last: DecodedPart) -> set[str]:
        """Those of the objects and masks alone."""
        placed = ((each, it) for each, it in self._loaded if each.is_placed)
        return {remark for each, it in placed for remark in each.remarks(it, last)}

    def _row_frames(self, part: DecodedPart) -> range | None:
        if self.row_span.unit == "frames":
            return self.row_span.frames_of(part.source_length or 0)
        if part.video and part.video.packed_times:
            return part.video.frames_in(self.row_span, part.slack_us)
        return None

    def _remarks(self, last: DecodedPart) -> list[str]:
        remarks = {remark for each, it in self._loaded for remark in each.remarks(it, last)}
        clamped = {CLAMPED} if last.is_clamped else set()
        return sorted(remarks | self._remarks_so_far(last) | clamped)

    def _remarks_so_far(self, part: DecodedPart) -> set[str]:
        met = {remark for each, it in self._loaded for remark in each.remarks_so_far(it)}
        return met | part.remarks


def _value(kind: Field, loaded: Any, part: DecodedPart) -> Any:
    value = kind.move(kind.cut(loaded, part), part.geometry)
    for crop in () if kind.is_motion else part.crops:
        value = kind.crop(value, crop)
    return value
