"""Gathers one clip's frames as the video goes by, and cuts them into parts."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Fault, FaultError
from clipshard.media.convert.shrinking import Shrinker
from clipshard.media.encoding import encode_frames, encode_image
from clipshard.media.limits import MAX_PAUSE_US
from clipshard.media.messages import DecodeRequest, Part
from clipshard.media.pictures import Picture, Pictures
from clipshard.media.sizes import stored_size
from clipshard.media.sources import FOREVER, FrameTable, Soundtrack, TimedFrame, VideoSource
from clipshard.records.record import EncodedFrames
from clipshard.records.spans import MICROSECONDS, sample_at

from .selection import SLACK_US, Selection


class FrameEncoder:
    """What the clips of a run share. A frame is shrunk and encoded once, however many take it."""

    def __init__(
        self,
        request: DecodeRequest,
        source: VideoSource,
        table: FrameTable | None,
        beat: Callable[[], None],
    ) -> None:
        self.options, self.source, self._beat = request.options, source, beat
        self.table = table if request.number_frames else None
        self._shrinker = Shrinker(source.display, self.options)
        self._encodes = request.encode
        self._encodes_each = request.encode and self.options.encoding != "video"
        self._height, self._width = stored_size(*source.display.size, self.options)
        self._channels = 1 if self.options.color == "gray" else 3
        frame_bytes = self._height * self._width * self._channels
        self.frames_a_part = max(1, self.options.part_bytes // frame_bytes)
        self._latest: tuple[int, Picture | bytes] = (-1, b"")

    def make(self, timed: TimedFrame) -> Picture | bytes:
        if timed.time_us != self._latest[0]:
            if timed.image is None:
                seconds = timed.time_us / MICROSECONDS
                raise FaultError("damaged", f"its times are out of order near {seconds:.2f} s")
            made: Picture | bytes
            made = picture = self._shrinker.shrink(timed.image)
            if self._encodes_each:
                encoding, quality = self.options.encoding, self.options.quality
                made = encode_image(picture, encoding=encoding, quality=quality)
            self._latest = timed.time_us, made
            self._beat()
        return self._latest[1]

    def pack(self, frames: list[Picture | bytes], frame_rate: float) -> Pictures | EncodedFrames:
        encoding, quality = self.options.encoding, self.options.quality
        if self._encodes_each:
            return EncodedFrames(
                encoding=encoding,
                count=len(frames),
                height=self._height,
                width=self._width,
                channels=self._channels,
                data=[frame for frame in frames if isinstance(frame, bytes)],
            )
        pictures = Pictures([frame for frame in frames if isinstance(frame, tuple)])
        if not self._encodes:
            return pictures
        return encode_frames(
            pictures, encoding=encoding, quality=quality, frame_rate=frame_rate, tick=self._beat
        )


class ClipCollector:
    """The clip of span number `index`. Once it has a `fault` it takes nothing more."""

    def __init__(self, index: int, selection: Selection, encoder: FrameEncoder) -> None:
        self.index, self.selection, self._encoder = index, selection, encoder
        self.fault: Fault | None = None
        self._frames: list[Picture | bytes] = []
        self._times_us: list[int] = []
        self._parts = self._taken = 0
        self._start_us = selection.start_us  # of the part in hand
        self._shown_until_us = 0
        self._sound: Soundtrack | None = None

    def next_needed_us(self) -> int:
        selection = self.selection
        return selection.tick_us(self._taken) if selection.is_sparse else selection.low_us

    def offer(self, timed: TimedFrame) -> Iterator[Part]:
        """Takes the frame as often as it should, and gives up each part that this fills."""
        try:
            for _ in range(self._count(timed)):
                if len(self._frames) == self._encoder.frames_a_part:
                    yield self._cut(timed.time_us, timed.time_us, is_last=False)
                self._frames.append(self._encoder.make(timed))
                self._times_us.append(timed.time_us)
                self._taken += 1
        except FaultError as error:
            self.refuse(error.fault)

    def finish(self, video_end_us: int) -> Part | Fault:
        """The last part. `video_end_us` is `FOREVER` unless the video has ended."""
        try:
            if self.fault is None and self._frames:
                end_us = min(self.selection.end_us, video_end_us)
                is_clamped = video_end_us + SLACK_US < self.selection.end_us < FOREVER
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
            spans_start = timed.time_us < selection.low_us < timed.end_us - 2 * SLACK_US
            return spans_start and (timed.is_gap or timed.end_us == FOREVER)
        # Whether a frame that the clip passes over is decoded depends on the run's other clips.
        # So damage there counts only if the clip would have met it alone.
        may_go_unseen = timed.is_local or (selection.is_sparse and timed.end_us < FOREVER)
        return not may_go_unseen or self._due(timed) > 0

    def _cut(
        self, end_us: int, sound_end_us: int, *, is_last: bool, is_clamped: bool = False
    ) -> Part:
        encoder, table = self._encoder, self._encoder.table
        times_us = np.array(self._times_us, np.int64)
        frame_rate = float(self.selection.rate or encoder.source.frame_rate)
        part = Part(
            span=self.index,
            part=self._parts,
            first_frame=self._taken - len(times_us),
            is_last=is_last,
            start_us=self._start_us,
            end_us=max(end_us, self._start_us),
            frame_rate=frame_rate,
            timestamps_us=times_us,
            audio=self._read_sound(self._times_us[0], sound_end_us),
            frames=encoder.pack(self._frames, frame_rate),
            source_frames=None if table is None else _numbers(table, times_us),
            source_length=None if table is None else table.length,
            is_clamped=is_clamped,
        )
        self._frames, self._times_us = [], []
        self._parts, self._start_us = self._parts + 1, part.end_us
        return part

    def _read_sound(self, start_us: int, end_us: int) -> NDArray[np.float32] | None:
        if (rate := self._encoder.options.audio) is None:
            return None
        self._sound = self._sound or self._encoder.source.soundtrack(rate)
        if self._sound is None:
            return np.empty(0, np.float32)
        return self._sound.read(sample_at(start_us, rate), sample_at(end_us, rate))

    def _explain_emptiness(self, video_end_us: int) -> Fault:
        if self.selection.start_us + SLACK_US < video_end_us:
            return Fault("empty_span", "no frame of the video starts within the span")
        seconds = video_end_us / MICROSECONDS
        return Fault("empty_span", f"the span starts past the video's end, at {seconds:.2f} s")


def _numbers(table: FrameTable, times_us: NDArray[np.int64]) -> NDArray[np.int64]:
    places = np.searchsorted(table.times_us, times_us, side="right") - 1
    return np.asarray(places.clip(0), np.int64)
