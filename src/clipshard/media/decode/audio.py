"""A video's sound as mono samples on the video's own timeline."""

import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Fault, FaultError
from clipshard.media.demux.container import Container
from clipshard.media.timing import FOREVER

Samples = NDArray[np.float32]

_RUN_UP = Fraction(1, 2)  # seconds, in which decoders and resamplers settle after a seek
_JITTER = Fraction(1, 25)  # seconds; a smaller timestamp error is rounding, and not a gap
_RAGGED_END = 2  # last packets that may fail, because a recording stopped in the middle of one
_LONGEST_STRAY = 10  # seconds of sound after a jump in time, within which the times may jump back


class _AudioFrame(NamedTuple):
    """`time` and `end` are seconds on the video's timeline."""

    frame: av.AudioFrame
    time: Fraction
    end: Fraction
    follows_loss: bool


class _Loss(NamedTuple):
    start: int
    stop: int
    fault: Fault


class FileSoundtrack:
    """Reads the sound in one pass, with silence where there is none, or where it is lost.

    `zero` is the first frame's time in seconds. Seeks go by the stream `seek_stream`, if any.
    """

    def __init__(
        self,
        open_container: Callable[[], Container],
        zero: Fraction,
        sample_rate: int,
        seek_stream: int | None,
    ) -> None:
        self._open_container, self._seek_stream = open_container, seek_stream
        self._zero, self._rate = zero, sample_rate
        self._container = open_container()
        self._chunks: Iterator[tuple[int, Samples]] | None = None
        self._chunk: tuple[int, Samples] | None = None
        self._end = 0  # of the samples that have been decoded
        self._losses: list[_Loss] = []

    def close(self) -> None:
        self._container.close()

    def read(self, start: int, stop: int) -> Samples:
        """Samples `start` to `stop`, from where the last read stopped or later."""
        if self._chunks is None:
            self._chunks = self._chunks_from(Fraction(start, self._rate))
            self._chunk = next(self._chunks, None)
        sound = np.zeros(stop - start, np.float32)
        while self._chunk is not None:
            position, samples = self._chunk
            end = position + len(samples)
            low, high = max(position, start), min(end, stop)
            if low < high:
                sound[low - start : high - start] = samples[low - position : high - position]
            if end >= stop:
                break
            self._chunk = next(self._chunks, None)
        return sound

    def check(self, start: int, stop: int) -> None:
        """Raises `FaultError` if any of these samples, which have been read, was lost."""
        for loss in self._losses:
            if start < loss.stop and loss.start < stop:
                raise FaultError(loss.fault.kind, loss.fault.reason)

    def _chunks_from(self, seconds: Fraction) -> Iterator[tuple[int, Samples]]:
        """Samples with their positions. A loss is noted before the samples after it are given."""
        try:
            for position, samples in self._resampled(_without_strays(self._frames_from(seconds))):
                self._end = position + len(samples)
                yield position, samples
        except FaultError as error:
            self._losses.append(_Loss(self._end, FOREVER, error.fault))
            return
        entries = self._stream().index_entries
        if len(entries) and entries[-1].pos + entries[-1].size > self._container.file.size:
            fault = Fault("truncated", "it is truncated: its audio stops early")
            self._losses.append(_Loss(self._end + int(_JITTER * self._rate), FOREVER, fault))

    def _stream(self) -> av.AudioStream:
        stream = self._container.main_audio()
        if stream is None or stream.codec_context is None:
            raise FaultError("unreadable", "FFmpeg has no decoder for its audio codec")
        return stream

    def _frames_from(self, seconds: Fraction) -> Iterator[_AudioFrame]:
        back = _RUN_UP
        while self._seek_stream is not None and back < seconds:
            guide = self._container.streams[self._seek_stream]
            if self._container.seek(
                guide, int((self._zero + seconds - back) / (guide.time_base or 1))
            ):
                frames = self._frames()
                first = next(frames, None)
                if first is not None and first.time <= seconds - _RUN_UP / 2:
                    return itertools.chain([first], frames)
            back *= 4
            self._container.close()
            self._container = self._open_container()
        return self._frames(from_start=True)

    def _frames(self, *, from_start: bool = False) -> Iterator[_AudioFrame]:
        stream = self._stream()
        self._container.keep_only(stream)
        time_base = stream.time_base or Fraction(1)
        expected: Fraction | None = None
        offset, failures = -self._zero, 0
        for frame in _decode(self._container, stream):
            if frame is None:
                failures += 1
                continue
            time = expected or Fraction(0) if frame.pts is None else frame.pts * time_base + offset
            if (
                expected is not None
                and self._container.clock_may_restart
                and time < expected - _RUN_UP
            ):
                offset, time = offset + expected - time, expected
            end = time + Fraction(frame.samples, frame.sample_rate)
            # The first packet is often partial, so its failure is not a loss.
            yield _AudioFrame(frame, time, end, failures > 0 and expected is not None)
            expected, failures = end, 0
        if from_start and failures and expected is None:
            raise FaultError("unreadable", "none of its audio decodes")
        if failures > _RAGGED_END and expected is not None:
            raise FaultError("damaged", f"its audio is damaged from {float(expected):.2f} s on")

    def _resampled(self, frames: Iterator[_AudioFrame]) -> Iterator[tuple[int, Samples]]:
        stretch: _Stretch | None = None
        for frame, time, end, follows_loss in frames:
            try:
                if stretch is None or follows_loss or not stretch.continues_with(time, frame):
                    yield from stretch.take(None) if stretch else ()
                    stretch = _Stretch(time, frame, self._rate)
                if follows_loss:
                    reason = f"its audio is damaged at {max(0, self._end) / self._rate:.2f} s"
                    self._losses.append(
                        _Loss(self._end, stretch.position, Fault("damaged", reason))
                    )
                yield from stretch.take(frame)
            except FaultError as error:  # the sound after this frame may be whole
                stretch, stop = None, round(end * self._rate)
                self._losses.append(_Loss(self._end, stop, error.fault))
                yield stop, np.empty(0, np.float32)
        yield from stretch.take(None) if stretch else ()


class _Stretch:
    """Resamples a run of contiguous audio that has one format, layout and rate."""

    def __init__(self, time: Fraction, first: av.AudioFrame, sample_rate: int) -> None:
        self.position = round(time * sample_rate)
        self._time, self._form = time, _form_of(first)
        self._resampler = av.AudioResampler("flt", first.layout, sample_rate)

    def continues_with(self, time: Fraction, frame: av.AudioFrame) -> bool:
        return abs(time - self._time) < _JITTER and _form_of(frame) == self._form

    def take(self, frame: av.AudioFrame | None) -> Iterator[tuple[int, Samples]]:
        """Resamples `frame` into positions and mono samples. `None` flushes the resampler."""
        if frame is not None:
            self._time += Fraction(frame.samples, frame.sample_rate)
            frame.pts = None
        try:
            outputs = self._resampler.resample(frame)
        except (av.FFmpegError, ValueError) as error:
            raise FaultError("unreadable", f"its audio cannot be resampled: {error}") from None
        for output in outputs:
            # The mean, since FFmpeg's own mix of two channels can exceed full scale.
            channels = output.layout.nb_channels
            values = output.to_ndarray().astype(np.float32, copy=False)
            yield self.position, values.reshape(-1, channels).mean(axis=1)
            self.position += output.samples


def _without_strays(frames: Iterator[_AudioFrame]) -> Iterator[_AudioFrame]:
    """Counts as lost the frames whose times jump ahead, if those of the next ones jump back.

    They would be taken for the end of a pause, and silence would replace the sound until then.
    """
    ahead: list[_AudioFrame] = []
    expected: Fraction | None = None
    for each in frames:
        if ahead and each.time < ahead[0].time - _RUN_UP:
            ahead, each = [], each._replace(follows_loss=True)
        if ahead or (expected is not None and each.time > expected + _RUN_UP):
            ahead.append(each)
            if each.end - ahead[0].time <= _LONGEST_STRAY:
                continue
        yield from ahead or [each]
        ahead, expected = [], each.end
    yield from ahead


def _decode(container: Container, stream: av.AudioStream) -> Iterator[av.AudioFrame | None]:
    """The frames, with `None` for each failure."""
    stream.codec_context.thread_count = 1
    for packet in itertools.chain(container.packets(stream), [av.Packet()]):
        try:
            frames = [None] if packet is None else stream.codec_context.decode(packet)
        except av.FFmpegError:
            frames = [None]
        yield from (each for each in frames if each is None or (each.samples and each.sample_rate))


def _form_of(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate
