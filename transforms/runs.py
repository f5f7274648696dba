"""Turns a run of planned clips into `Clip`s: frames from the decoder, fields from the manifest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from clipshard.errors import BuildError, Fault, FaultError
from clipshard.manifests.rows import PlannedClip
from clipshard.media.messages import DecodeRequest, Part, Refusal
from clipshard.media.worker import pool
from clipshard.planning.shards import Place, Shard
from clipshard.planning.values import ClipValues, needs_frame_numbers
from clipshard.records.fields import Audio
from clipshard.records.record import Record
from clipshard.records.rejections import Rejection
from clipshard.records.spans import MICROSECONDS, TOLERANCE
from clipshard.records.writing.events import tick

from .clip import Clip, Draft, Timing
from .job import Job

CLAMPED = "clamped"
SILENT = "silent"


@dataclass(frozen=True)
class Rejected:
    """The clip at `position` in its shard is left out, with any parts of it that came before."""

    position: int
    rejections: list[Rejection]


def decode_run(
    run: Sequence[tuple[Place, PlannedClip]], shard: Shard, job: Job
) -> Iterator[Clip | Rejected]:
    """Every clip of the run ends with its last part or with a `Rejected`."""
    makers = []
    for place, entry in run:
        try:
            makers.append(_ClipMaker(place, entry, shard, job))
        except FaultError as error:
            yield Rejected(place.position, entry.reject(error.fault))
    video = run[0][1].rows[0].file
    if video is None or not makers:
        yield from (maker.take(None) for maker in makers)
        return
    request = DecodeRequest(
        video=video,
        spans=tuple(maker.entry.span for maker in makers),
        options=job.options,
        encode=job.encode_early,
        number_frames=any(needs_frame_numbers(maker.entry) for maker in makers),
    )
    with pool.lease() as decoder:
        for answer in decoder.decode(request, tick):
            if not makers[answer.span].has_ended:
                yield makers[answer.span].take(answer)
            del answer
    if unfinished := [maker.entry.id for maker in makers if not maker.has_ended]:
        raise BuildError(f"a bug in clipshard: the decoder never finished the clips {unfinished}")


class _ClipMaker:
    def __init__(self, place: Place, entry: PlannedClip, shard: Shard, job: Job) -> None:
        self.entry, self.has_ended = entry, False
        self._place, self._schema = place, shard.schema
        self._is_timeline = job.options.timeline
        self._values = ClipValues(entry, shard.schema, shard.frame_classes, job.options)

    def take(self, answer: Part | Refusal | None) -> Clip | Rejected:
        """`None` stands for the one, frameless part of a clip without video."""
        if isinstance(answer, Refusal):
            return self._reject(answer.fault)
        try:
            clip = self._with_footage(answer) if answer else self._without_footage()
        except FaultError as error:
            return self._reject(error.fault)
        self.has_ended = clip.is_last
        return clip

    def _reject(self, fault: Fault) -> Rejected:
        self.has_ended = True
        return Rejected(self._place.position, self.entry.reject(fault))

    def _without_footage(self) -> Clip:
        record = self._record(self._values.for_frames(None, None, None))
        return Clip(Draft(record=record, schema=self._schema, place=self._place), None)

    def _with_footage(self, part: Part) -> Clip:
        values = self._values.for_frames(part.timestamps_us, part.source_frames, part.source_length)
        remarks = [CLAMPED] if part.is_clamped or self._has_overrun(part) else []
        if part.audio is not None:
            values = values | {Audio.name: part.audio}
            remarks += [] if len(part.audio) else [SILENT]
        timing = Timing(
            data_path=self.entry.rows[0].video or "",
            start_us=part.start_us,
            end_us=part.end_us,
            frame_rate=part.frame_rate,
            timestamps_us=part.timestamps_us.tolist(),
        )
        draft = Draft(
            record=self._record(values, part.part, part.first_frame),
            schema=self._schema,
            place=self._place,
            timing=timing,
            is_last=part.is_last,
            remarks=tuple(remarks),
        )
        return Clip(draft, part.frames)

    def _has_overrun(self, part: Part) -> bool:
        """Whether a timeline has a span past the video's end, which the decoder never sees."""
        ends = {
            "seconds": Fraction(part.end_us, MICROSECONDS) + TOLERANCE,
            "frames": part.source_length,
        }
        spans = (row.span for row in self.entry.rows if self._is_timeline and part.is_last)
        return any((span.end or span.start) > (ends[span.unit] or 0) for span in spans)

    def _record(self, values: dict[str, object], part: int = 0, first_frame: int = 0) -> Record:
        return Record(
            id=self.entry.id,
            labels=self.entry.labels,
            label_names=self.entry.label_names,
            part=part,
            first_frame=first_frame,
            values=values,
        )
