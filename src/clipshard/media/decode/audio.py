"""A video's sound as mono samples on the video's own timeline."""

import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction

import av
import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.media.demux.container import Container

Samples = NDArray[np.float32]

_RUN_UP = Fraction(1, 2)  # seconds, in which decoders and resamplers settle after a seek
_JITTER = Fraction(1, 25)  # seconds; a smaller timestamp error is rounding, and not a gap
_RAGGED_END = 2  # last packets that may fail, because a recording stopped in the middle of one


class FileSoundtrack:
    """Reads one clip's sound, with silence where there is none.

    Decoders and resamplers carry state. So each clip has its own, started at a position that
    depends only on the clip, and its samples are the same whatever else is read from the file.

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
        self._chunks: Iterator[tuple[int, Samples | None]] | None = None
        self._chunk: tuple[int, Samples | None] | None = None
        self._end = 0

    def close(self) -> None:
        self._container.close()

    def read(self, start: int, stop: int) -> Samples:
        """Samples `start` to `stop`, from where the last read stopped or later."""
        if self._chunks is None:
            self._chunks = self._resampled(self._frames_from(Fraction(start, self._rate)))
            self._chunk = next(self._chunks, None)
        sound = np.zeros(stop - start, np.float32)
        while self._chunk is not None:
            position, samples = self._chunk
            if samples is None:
                self._check_loss(position, start, stop)
                end = position
            else:
                end = self._end = position + len(samples)
                low, high = max(position, start), min(end, stop)
                if low < high:
                    sound[low - start : high - start] = samples[low - position : high - position]
            if end >= stop:
                return sound
            self._chunk = next(self._chunks, None)
        self._check_end(stop)
        return sound

    def _check_loss(self, resumes: int, start: int, stop: int) -> None:
        if resumes > start and self._end < stop:
            seconds = max(self._end, start) / self._rate
            raise FaultError("damaged", f"its audio is damaged at {seconds:.2f} s")

    def _check_end(self, stop: int) -> None:
        entries = self._stream().index_entries
        is_short = self._end < stop - _JITTER * self._rate and len(entries)
        if is_short and entries[-1].pos + entries[-1].size > self._container.file.size:
            raise FaultError("truncated", "it is truncated: its audio stops early")

    def _stream(self) -> av.AudioStream:
        stream = self._container.main_audio()
        if stream is None or stream.codec_context is None:
            raise FaultError("unreadable", "FFmpeg has no decoder for its audio codec")
        return stream

    def _frames_from(self, seconds: Fraction) -> Iterator[tuple[Fraction, av.AudioFrame, bool]]:
        back = _RUN_UP
        while self._seek_stream is not None and back < seconds:
            guide = self._container.streams[self._seek_stream]
            if self._container.seek(
                guide, int((self._zero + seconds - back) / (guide.time_base or 1))
            ):
                frames = self._frames()
                first = next(frames, None)
                if first is not None and first[0] <= seconds - _RUN_UP / 2:
                    return itertools.chain([first], frames)
            back *= 4
            self._container.close()
            self._container = self._open_container()
        return self._frames(from_start=True)

    def _frames(
        self, *, from_start: bool = False
    ) -> Iterator[tuple[Fraction, av.AudioFrame, bool]]:
        """Each frame, its time on the video's timeline, and whether sound was lost before it."""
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
            # The first packet is often partial, so its failure is not a loss.
            yield time, frame, failures > 0 and expected is not None
            expected, failures = time + Fraction(frame.samples, frame.sample_rate), 0
        if from_start and failures and expected is None:
            raise FaultError("unreadable", "none of its audio decodes")
        if failures > _RAGGED_END and expected is not None:
            raise FaultError("damaged", f"its audio is damaged from {float(expected):.2f} s on")

    def _resampled(
        self, frames: Iterator[tuple[Fraction, av.AudioFrame, bool]]
    ) -> Iterator[tuple[int, Samples | None]]:
        """Samples with their positions. `None` says that sound was lost before its position."""
        stretch: _Stretch | None = None
        for time, frame, follows_loss in frames:
            if stretch is None or follows_loss or not stretch.continues_with(time, frame):
                yield from stretch.take(None) if stretch else ()
                stretch = _Stretch(time, frame, self._rate)
            if follows_loss:
                yield stretch.position, None
            yield from stretch.take(frame)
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
