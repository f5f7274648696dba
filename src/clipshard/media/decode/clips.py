"""Gathers one clip's frames as the video goes by, and cuts them into parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Fault, FaultError
from clipshard.media.limits import MAX_PAUSE_US
from clipshard.media.messages import Answer
from clipshard.media.sources import TimedFrame
from clipshard.media.timing import FOREVER
from clipshard.records.parts import DecodedPart
from clipshard.records.rejections import NO_FRAME
from clipshard.records.spans import MICROSECONDS, end_slack_us, sample_at, slack_us
from .audio import Samples
from .encoding import FrameEncoder
from .flow import ClipFlow
from .groups import GroupCutter
from .parts import PartCutter, Share, TakenFrame
from .selection import Selection
from .sound import SoundReader

_SILENCE = "{clips} had no sound, and got silence"


@dataclass
class FrameCounter:
    """Numbers a video's frames for as long as they all go by, from the first. That is free."""

    is_counting: bool
    seen: int = 0
    length: int | None = None
    _reached_us: int = 0

    def count(self, timed: TimedFrame) -> None:
        self.is_counting &= timed.time_us == self._reached_us and timed.fault is None
        self.seen, self._reached_us = self.seen + 1, timed.end_us
        if self.is_counting and timed.is_last:
            self.length = self.seen


class ClipCollector:
    """The clip of span number `index`. Once it has a `fault` it takes nothing more."""

    def __init__(self, index: int, selection: Selection, encoder: FrameEncoder) -> None:
        self.index, self.selection, self._encoder = index, selection, encoder
        self.fault: Fault | None = None
        weights = encoder.options.part_bytes, encoder.frame_bytes
        self._cutter = PartCutter(*weights)
        self._groups = GroupCutter(*weights, encoder.keepers) if encoder.keepers else None
        self._taken = self._shown_until_us = 0
        self._counter = FrameCounter(is_counting=not selection.is_sparse)
        self._sound: SoundReader | None = None
        self._flow = encoder.flow and ClipFlow(encoder.flow)
        self._remarks: set[str] = set()
        # The latest frame joins a part once the next one says how much sound goes with it.
        self._latest: TakenFrame | None = None
        # The part in hand:
        self._number = self._first_frame = self._samples = 0
        self._start_us = selection.start_us
        self._frames: list[Any] = []
        self._times_us: list[int] = []
        self._numbers: list[int] = []

    @property
    def is_taking(self) -> bool:
        return self.fault is None

    def next_needed_us(self) -> int:
        selection = self.selection
        return selection.tick_us(self._taken) if selection.is_sparse else selection.low_us

    def offer(self, timed: TimedFrame) -> Iterator[Answer]:
        """Takes the frame as often as it should, and yields each part that is full."""
        self._counter.count(timed)
        try:
            if (copies := self._count(timed)) <= 0:
                return
            yield from self._place_latest(timed.time_us)
            prepared = self._encoder.prepare(timed, self._remarks)
            self._latest = TakenFrame(prepared, timed.time_us, copies, self._counter.seen - 1)
            if self._flow:
                self._flow.add(timed.time_us, self._encoder.streams[0].picture, copies)
            if self._encoder.sound and not self._sound:
                self._sound = self._encoder.sound.reader(self.selection, timed.time_us)
            self._taken += copies
        except FaultError as error:
            self.refuse(error.fault)

    def finish(self, video_end_us: int) -> Iterator[Answer]:
        """The remaining parts, or the fault. `video_end_us` is `FOREVER` until the video ends."""
        if self._latest is None:
            yield self.index, self.fault or self._explain_emptiness(video_end_us)
            return
        selection = self.selection
        leeway_us = end_slack_us(self._encoder.source.frame_rate)
        is_clamped = video_end_us + leeway_us < selection.end_us < FOREVER
        try:
            yield from self._place_latest(self._shown_until_us)
            for frame, shares in self._groups.finish() if self._groups else ():
                yield from self._place(frame, shares)
            end_us = min(selection.end_us, video_end_us)
            yield self.index, self._cut(end_us, is_last=True, is_clamped=is_clamped)
        except FaultError as error:
            yield self.index, error.fault
        self._release()

    def refuse(self, fault: Fault) -> None:
        self.fault = fault
        self._release()

    def _release(self) -> None:
        self._latest, self._flow, self._frames, self._times_us = None, None, [], []
        self._groups = None
        if self._sound is not None:
            self._sound.close()

    def _count(self, timed: TimedFrame) -> int:
        """How many times to take a frame. Raises if damage there touches the clip."""
        selection = self.selection
        is_inside = selection.low_us <= timed.time_us < selection.high_us
        if timed.fault is not None and self._is_touched_by(timed, is_inside):
            raise FaultError(timed.fault.kind, timed.fault.reason)
        if not is_inside:
            return 0
        self._shown_until_us = timed.end_us
        is_filled = selection.rate is not None or self._encoder.options.audio is not None
        if is_filled and min(timed.end_us, selection.end_us) - timed.time_us > MAX_PAUSE_US:
            seconds = timed.time_us / MICROSECONDS
            raise FaultError("too_large", f"its frame at {seconds:.2f} s lasts for over an hour")
        return self._due(timed)

    def _due(self, timed: TimedFrame) -> int:
        if self.selection.rate is None:
            return 1
        return self.selection.taken_by(timed.end_us, is_last=timed.is_last) - self._taken

    def _is_touched_by(self, timed: TimedFrame, is_inside: bool) -> bool:
        selection = self.selection
        if not is_inside:
            spans_start = timed.time_us < selection.low_us < timed.end_us - 2 * selection.slack_us
            return spans_start and (timed.is_gap or timed.end_us == FOREVER)
        # Whether a frame that the clip passes over is decoded depends on the run's other clips.
        # So damage there counts only if the clip would have met it alone.
        may_go_unseen = timed.is_local or (selection.is_sparse and timed.end_us < FOREVER)
        return not may_go_unseen or self._due(timed) > 0

    def _place_latest(self, until_us: int) -> Iterator[Answer]:
        """Adds the latest frame, with its sound until `until_us`. Yields the parts that it ends."""
        if (frame := self._latest) is None:
            return
        samples = 0
        if sound := self._encoder.sound:
            rate = sound.sample_rate
            samples = max(0, sample_at(until_us, rate) - sample_at(frame.time_us, rate))
        if self._groups is None:
            yield from self._place(frame, self._cutter.deal(frame, samples))
            return
        for settled, shares in self._groups.deal(frame, samples):
            yield from self._place(settled, shares)

    def _place(self, frame: TakenFrame, shares: list[Share]) -> Iterator[Answer]:
        for share in shares:
            if share.starts_part:
                yield self.index, self._cut(frame.time_us, is_last=False)
            self._frames += [frame.prepared] * share.copies
            self._times_us += [frame.time_us] * share.copies
            self._numbers += [frame.number] * share.copies
            self._samples += share.samples

    def _cut(self, end_us: int, *, is_last: bool, is_clamped: bool = False) -> DecodedPart:
        encoder, source = self._encoder, self._encoder.source
        numbers, length = self._source_frames()
        frame_rate = float(self.selection.rate or source.frame_rate)
        if self._sound is not None and not source.has_audio:
            self._remarks.add(_SILENCE)
        part = DecodedPart(
            number=self._number,
            first_frame=self._first_frame,
            is_last=is_last,
            start_us=self._start_us,
            end_us=max(end_us, self._start_us),
            frame_rate=frame_rate,
            timestamps_us=self._times_us,
            audio=self._read_sound(),
            flow=self._flow.take(len(self._frames)) if self._flow else (),
            streams=encoder.pack(self._frames, frame_rate),
            originals=encoder.originals(self._frames),
            geometry=encoder.geometry,
            source_frames=numbers,
            source_length=length,
            video=encoder.video,
            is_clamped=is_clamped,
            slack_us=slack_us(source.frame_rate),
            remarks=encoder.source_remarks() | self._remarks,
        )
        self._number, self._first_frame = part.number + 1, part.first_frame + len(self._frames)
        self._frames, self._times_us, self._samples, self._start_us = [], [], 0, part.end_us
        self._numbers = []
        return part

    def _read_sound(self) -> Samples | None:
        return self._sound.read(self._samples) if self._sound else None

    def _source_frames(self) -> tuple[NDArray[np.int64] | None, int | None]:
        """The numbers of the part's frames, and the video's length, where they are known."""
        table, counter = self._encoder.table, self._counter
        if table is not None:
            return table.numbers_at(self._times_us), table.length
        numbers = np.array(self._numbers, np.int64) if counter.is_counting else None
        return numbers, counter.length

    def _explain_emptiness(self, video_end_us: int) -> Fault:
        if self.selection.start_us + self.selection.slack_us < video_end_us:
            return NO_FRAME
        seconds = video_end_us / MICROSECONDS
        return Fault("empty_span", f"the span starts past the video's end, at {seconds:.2f} s")
