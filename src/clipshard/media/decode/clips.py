"""Gathers one clip's frames as the video goes by, and cuts them into parts."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Fault, FaultError
from clipshard.media.convert.shrinking import Shrinker
from clipshard.media.limits import MAX_PAUSE_US
from clipshard.media.messages import Answer, DecodeRequest
from clipshard.media.sizes import stored_size
from clipshard.media.sources import FOREVER, FrameTable, Soundtrack, TimedFrame, VideoSource
from clipshard.pictures import Pictures
from clipshard.records.codecs import codec_of
from clipshard.records.codecs.base import EncodedFrames, Tick
from clipshard.records.parts import DecodedPart
from clipshard.records.schema import FIRST_STREAM
from clipshard.records.spans import MICROSECONDS, sample_at
from .selection import Selection


class FrameEncoder:
    """What the clips of a run share. A frame is shrunk and encoded once, however many take it."""

    def __init__(
        self, request: DecodeRequest, source: VideoSource, table: FrameTable | None, beat: Tick
    ) -> None:
        self.options, self.source, self._beat = request.options, source, beat
        self.table = table if request.number_frames else None
        self._shrinker = Shrinker(source.display, self.options)
        self.geometry = self._shrinker.geometry
        self._codec = codec_of(self.options.encoding) if request.encode else None
        self._shape = *stored_size(*source.display.size, self.options), self.options.channels
        self.frames_a_part = max(1, self.options.part_bytes // math.prod(self._shape))
        self._latest: tuple[int, Any] = (-1, None)

    def prepare(self, timed: TimedFrame) -> Any:
        """The frame as `pack` takes it."""
        if timed.time_us != self._latest[0]:
            if timed.image is None:
                seconds = timed.time_us / MICROSECONDS
                raise FaultError("damaged", f"its times are out of order near {seconds:.2f} s")
            picture = self._shrinker.shrink(timed.image)
            made = self._codec.prepare(picture, self.options.quality) if self._codec else picture
            self._latest = timed.time_us, made
            self._beat()
        return self._latest[1]

    def pack(self, frames: list[Any], frame_rate: float) -> Pictures | EncodedFrames:
        if self._codec is None:
            return Pictures(frames)
        data = self._codec.pack(frames, self.options.quality, frame_rate, self._beat)
        return EncodedFrames(self._codec, data, len(frames), self._shape)


class ClipCollector:
    """The clip of span number `index`. Once it has a `fault` it takes nothing more."""

    def __init__(self, index: int, selection: Selection, encoder: FrameEncoder) -> None:
        self.index, self.selection, self._encoder = index, selection, encoder
        self.fault: Fault | None = None
        self._frames: list[Any] = []
        self._times_us: list[int] = []
        self._parts = self._taken = 0
        self._start_us = selection.start_us  # of the part in hand
        self._shown_until_us = 0
        self._sound: Soundtrack | None = None

    def next_needed_us(self) -> int:
        selection = self.selection
        return selection.tick_us(self._taken) if selection.is_sparse else selection.low_us

    def offer(self, timed: TimedFrame) -> Iterator[Answer]:
        """Takes the frame as often as it should, and yields each part that this fills."""
        try:
            for _ in range(self._count(timed)):
                if len(self._frames) == self._encoder.frames_a_part:
                    yield self.index, self._cut(timed.time_us, timed.time_us, is_last=False)
                self._frames.append(self._encoder.prepare(timed))
                self._times_us.append(timed.time_us)
                self._taken += 1
        except FaultError as error:
            self.refuse(error.fault)

    def finish(self, video_end_us: int) -> DecodedPart | Fault:
        """The last part. `video_end_us` is `FOREVER` unless the video has ended."""
        try:
            if self.fault is None and self._frames:
                end_us = min(self.selection.end_us, video_end_us)
                is_clamped = (
                    video_end_us + self.selection.slack_us < self.selection.end_us < FOREVER
                )
                return self._cut(end_us, self._shown_until_us, is_last=True, is_clamped=is_clamped)
        except FaultError as error:
            return error.fault
        finally:
            self.close()
        return self.fault or self._explain_emptiness(video_end_us)

    def refuse(self, fault: Fault) -> None:
        self.fault, self._frames, self._times_us = fault, [], []
        self.close()

    def close(self) -> None:
        if self._sound is not None:
            self._sound.close()
            self._sound = None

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

    def _cut(
        self, end_us: int, sound_end_us: int, *, is_last: bool, is_clamped: bool = False
    ) -> DecodedPart:
        encoder, table = self._encoder, self._encoder.table
        frame_rate = float(self.selection.rate or encoder.source.frame_rate)
        part = DecodedPart(
            number=self._parts,
            first_frame=self._taken - len(self._times_us),
            is_last=is_last,
            start_us=self._start_us,
            end_us=max(end_us, self._start_us),
            frame_rate=frame_rate,
            timestamps_us=self._times_us,
            audio=self._read_sound(self._times_us[0], sound_end_us),
            streams={FIRST_STREAM: encoder.pack(self._frames, frame_rate)},
            geometry=encoder.geometry,
            source_frames=None if table is None else _numbers(table, self._times_us),
            source_length=None if table is None else table.length,
            is_clamped=is_clamped,
            remarks=encoder.source.remarks,
        )
        self._frames, self._times_us = [], []
        self._parts, self._start_us = self._parts + 1, part.end_us
        return part

    def _read_sound(self, start_us: int, end_us: int) -> NDArray[np.float32] | None:
        if (rate := self._encoder.options.audio) is None:
            return None
        self._sound = self._sound or self._encoder.source.soundtrack(rate)
        if self._sound is None:
            return None
        return self._sound.read(sample_at(start_us, rate), sample_at(end_us, rate))

    def _explain_emptiness(self, video_end_us: int) -> Fault:
        if self.selection.start_us + self.selection.slack_us < video_end_us:
            return Fault("empty_span", "no frame of the video starts within the span")
        seconds = video_end_us / MICROSECONDS
        return Fault("empty_span", f"the span starts past the video's end, at {seconds:.2f} s")


def _numbers(table: FrameTable, times_us: list[int]) -> NDArray[np.int64]:
    places = np.searchsorted(table.times_us, times_us, side="right") - 1
    return np.asarray(places.clip(0), np.int64)
