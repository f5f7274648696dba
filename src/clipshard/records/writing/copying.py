"""A clip of a reused dataset, as the records that decoding its video would give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import DatasetError, Fault
from clipshard.media.decode.selection import Selection
from clipshard.media.sizes import geometry_of, stored_size
from clipshard.media.timing import VideoTiming
from clipshard.options import Options
from clipshard.pictures.geometry import Geometry, Size
from clipshard.planning.catalog import Catalog
from clipshard.planning.clips import PlannedClip
from clipshard.planning.reuse.datasets import ClipCopy
from clipshard.planning.shards import ShardPlan
from clipshard.records.clips import read_parts
from clipshard.records.fields.audio import Audio
from clipshard.records.fields.flow import Flow
from clipshard.records.parts import DecodedPart, Part, SourceVideo
from clipshard.records.provenance import SourceFacts, SourceOutline, open_parts, unpack_crops
from clipshard.records.ranged import RecordReader
from clipshard.records.record import Record
from clipshard.records.spans import MOST_SLACK_US, end_slack_us, slack_us, to_microseconds
from clipshard.storage import File, GoneFile
from .drafts import DraftRecord, RecordAssembler
from .keeping import annotations_of, kept_values
from .receipts import Way
from .regrouping import new_lengths, regroup

_Numbering = Callable[[Part], NDArray[np.int64] | None]  # gives the `source_frames` of a part
_UNSURE = (
    "{clips} got copied by the id and the stored times, as the video is gone and --reuse does not "
    "keep the span that was asked for"
)
_GUESSED = (
    "{clips} got objects placed without the video, whose frames may not be evenly spaced; the "
    "times of the frames that are not stored were estimated, so a fresh build could differ"
)


class UncopiableError(Exception):
    """The stored clip is not enough. The message says why, to follow "and"."""


@dataclass(frozen=True)
class Copier:
    """Copies `clip` into the dataset of `plan`.

    `ask_timing` reads the times of its video's frames. It is used only for what is not stored.
    """

    clip: PlannedClip
    copy: ClipCopy
    plan: Catalog | ShardPlan
    options: Options
    ask_timing: Callable[[File], VideoTiming | Fault]

    def drafts(self, assembler: RecordAssembler) -> Iterator[DraftRecord]:
        """The clip's new records. Raises `UncopiableError` or `FaultError`, at any of them."""
        was, plan = self.copy.dataset, self.plan
        way: Way = "copied"
        for part, old in self._parts(assembler):
            kept = kept_values(old, self.clip.kept_fields, was, plan.names, plan.schema)
            draft = self._with_step_fields(assembler.assemble(part, kept), old)
            if annotations_of(draft.record, plan.names) != annotations_of(old, was.names):
                way = "relabelled"
            draft = replace(draft, way=way)
            yield self._with_outline(draft, assembler) if draft.is_last else draft
            del part, old, draft  # their frames must not wait in memory beside the next ones

    def _with_step_fields(self, draft: DraftRecord, old: Record) -> DraftRecord:
        given = self.copy.dataset.step_fields
        try:
            return draft.with_fields({each: old.values[name] for name, each in given.items()})
        except ValueError as error:
            raise UncopiableError(f"it cannot keep what its step gave: {error}") from None

    def _with_outline(self, last: DraftRecord, assembler: RecordAssembler) -> DraftRecord:
        """Passes on what was known of a video that has not been looked at again."""
        facts = self.copy.clip.provenance.facts
        if not (facts and facts.video and last.source) or (
            assembler.needs_video and not self._is_gone
        ):
            return last
        numbers = facts.source_frames()
        is_whole = numbers is not None and len(np.unique(numbers)) == facts.length
        is_guessed = assembler.needs_video and not (is_whole or SourceOutline(*facts.video).is_even)
        remarks = [*last.remarks, _GUESSED] if is_guessed else last.remarks
        return replace(last, source=last.source._replace(video=facts.video), remarks=remarks)

    def _parts(self, assembler: RecordAssembler) -> Iterator[tuple[DecodedPart, Record]]:
        """Each part, with what its record held."""
        try:
            facts = None
            for record in self._records():
                if facts is None:
                    facts, numbering = self._facts(record, assembler.needs_frame_numbers)
                    video = self._video(facts) if assembler.needs_video else None
                    frames = self._row_frames(facts, assembler)
                part = self._part(record, facts, numbering(record.part), video)
                yield replace(part, row_frames=frames), record
                del record, part
        except DatasetError as error:
            raise UncopiableError(f"its copy cannot be read: {error}") from None

    def _row_frames(self, facts: SourceFacts, assembler: RecordAssembler) -> range | None:
        """The frames of a span in seconds, for values that cover it alone."""
        if not assembler.needs_frame_times(facts.length):
            return None
        span, numbers = assembler.row_span, facts.source_frames()
        if numbers is not None and self.options.takes_every_frame and span == self.clip.span:
            return range(numbers[0], numbers[-1] + 1)
        if not self._is_gone:
            return self._timing.video.frames_in(span, facts.slack_us)
        if facts.video and facts.length and (outline := SourceOutline(*facts.video)).is_even:
            video = outline.filled(facts.length, np.zeros(0, np.int64), ())
            return video.frames_in(span, facts.slack_us)
        raise UncopiableError(
            f"{self.copy.dataset.name} does not keep which frames its span has; put the video "
            f"back, or give labels and tensors for all {facts.length} frames of the video"
        )

    def _video(self, facts: SourceFacts) -> SourceVideo:
        """What objects and masks are placed on. `facts` have the frames' numbers if it is gone."""
        stored, numbers = self.copy.clip, facts.source_frames()
        if not self._is_gone:
            video = self._timing.video
        elif facts.video and facts.length and numbers is not None:
            times: list[int] = []
            for record in open_parts(RecordReader(cache_bytes=0), stored):
                with record.checking():
                    times += record.timestamps(range(record.place.frames))
            video = SourceOutline(*facts.video).filled(facts.length, numbers, times)
        else:
            raise UncopiableError(
                f"{self.copy.dataset.name} does not keep its size, which objects and masks need"
            )
        if not self._is_only_cropped(stored_size(*video.size, self.options)):
            raise UncopiableError("a step resized its frames, so objects and masks would miss them")
        return video

    def _is_only_cropped(self, size: Size) -> bool:
        """Whether the step's crops, if any, lead from frames of that size to the stored ones."""
        entry = self.copy.clip.entry
        return all(
            [size, *(crop.new_size for crop in crops)]
            == [*(crop.size for crop in crops), (entry.height, entry.width)]
            for crops in map(unpack_crops, self.copy.clip.provenance.crops or [()])
        )

    def _records(self) -> Iterator[Record]:
        stored, schema = self.copy.clip, self.copy.dataset.schema
        records = read_parts(stored.path, stored.entry, schema)
        if (lengths := new_lengths(self.copy, self.plan.schema, self.options)) is None:
            return records
        if all(stream.codec.is_intra for stream in schema.streams):
            return regroup(records, lengths, schema)
        if self.clip.gone_file or self.clip.kept_fields:
            return records  # readers join the parts, so no sample differs
        raise UncopiableError("its parts may end elsewhere")

    def _facts(self, first: Record, is_numbered: bool) -> tuple[SourceFacts, _Numbering]:
        if facts := self.copy.clip.provenance.facts:
            numbers = facts.source_frames()
        else:
            facts, numbers = self._infer_facts(first)
        if not self.copy.is_span_sure:
            facts = self._confirm_span(facts)
        if is_numbered and (numbers is None or facts.length is None):
            if self._is_gone:
                raise UncopiableError(
                    f"{self.copy.dataset.name} does not keep which of its frames the clip has, "
                    "which objects, and labels and tensors by frame number, need; put the video "
                    "back, or write (stored) to keep those"
                )
            table = self._timing.table
            return facts._replace(length=table.length), lambda p: table.numbers_at(p.timestamps_us)
        if numbers is None:
            return facts, lambda _: None
        return facts, lambda part: numbers[part.first_frame :][: len(part.timestamps_us)]

    def _infer_facts(self, first: Record) -> tuple[SourceFacts, NDArray[np.int64] | None]:
        """For a dataset that keeps none, what its records tell."""
        span, stored = self.clip.span, self.copy.clip
        facts = SourceFacts(MOST_SLACK_US, False, (), Geometry(), None, None)
        if not (times_us := stored.provenance.times_us):
            return facts, None
        if self.options.takes_every_frame:
            facts = facts._replace(slack_us=slack_us(first.part.frame_rate))
        if span.unit == "seconds" and span.end is not None:
            is_clamped = to_microseconds(span.end) - times_us[1] > end_slack_us(
                first.part.frame_rate
            )
            facts = facts._replace(is_clamped=is_clamped)
        if not self.options.takes_every_frame or (span.unit == "seconds" and span.start):
            return facts, None
        numbers = int(span.start) + np.arange(stored.entry.frames, dtype=np.int64)
        return facts._replace(length=None if span.end else int(numbers[-1]) + 1), numbers

    def _confirm_span(self, facts: SourceFacts) -> SourceFacts:
        if self._is_gone:
            return facts._replace(remarks=[*facts.remarks, _UNSURE])
        timing = self._timing
        asked = Selection.of(self.clip.span, timing.table, timing.frame_rate)
        if (asked.start_us, min(asked.end_us, timing.end_us)) != self.copy.clip.provenance.times_us:
            raise UncopiableError("its span is another")
        return facts

    def _part(
        self,
        record: Record,
        facts: SourceFacts,
        numbers: NDArray[np.int64] | None,
        video: SourceVideo | None,
    ) -> DecodedPart:
        part, sound = record.part, record.values.get(Audio.name)
        is_last = part.first_frame + len(part.timestamps_us) == self.copy.clip.entry.frames
        crops = self.copy.clip.provenance.crops
        return DecodedPart(
            **vars(part),
            streams=record.streams,
            is_last=is_last,
            is_clamped=is_last and facts.is_clamped,
            slack_us=facts.slack_us,
            remarks=frozenset(facts.remarks),
            geometry=geometry_of(*video.size, self.options) if video else Geometry(*facts.geometry),
            crops=unpack_crops(crops[part.number]) if crops else (),
            video=video,
            source_frames=numbers,
            source_length=facts.length,
            audio=sound if sound is not None and len(sound) else None,
            flow=record.values[Flow.name] if self.options.flow else (),
        )

    @property
    def _is_gone(self) -> bool:
        return isinstance(self.clip.file, GoneFile)

    @cached_property
    def _timing(self) -> VideoTiming:
        assert self.clip.file
        timing = self.ask_timing(self.clip.file)
        if isinstance(timing, Fault) or timing.table.loss:
            raise UncopiableError("its video is not whole")
        return timing


def why_not_decode(clip: PlannedClip, options: Options, error: UncopiableError) -> Fault | None:
    """The fault of a clip that could not be copied, unless its video can make it again."""
    if gone := clip.gone_file:
        return Fault("missing", f"there is no video at {gone.path}, and {error}")
    if clip.kept_fields or (clip.copy and clip.copy.dataset.history.step != options.step):
        return Fault("mismatch", f"its video alone cannot make it again, and {error}")
    return None
