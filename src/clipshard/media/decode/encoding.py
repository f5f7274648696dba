"""Shrinks and encodes a run's frames: each one once, however many clips take it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clipshard.errors import FaultError
from clipshard.media.convert.shrinking import Shrinker
from clipshard.media.limits import check_frame_size
from clipshard.media.messages import DecodeRequest
from clipshard.media.packets import KeptFrame
from clipshard.media.sizes import stored_size
from clipshard.media.sources import DecodedImage, TimedFrame, VideoSource
from clipshard.media.streams import stream_of
from clipshard.media.timing import FrameTable
from clipshard.pictures import Pictures
from clipshard.pictures.ycbcr import Picture
from clipshard.records.codecs.base import EncodedFrames, Tick
from clipshard.records.parts import RESIZED, TRUSTED, SourceVideo
from clipshard.records.schema import FIRST_STREAM
from clipshard.records.spans import MICROSECONDS
from .flow import SharedFlow
from .groups import too_far_apart
from .originals import fallback_remark
from .parts import frame_weight
from .sound import SharedSound
from .streams import OpenStream
from .video import VideoFile


class StreamEncoder:
    """One stream's frames. `picture` is the latest, shrunk, and `remarks` are those on it."""

    _as_rgb = False

    def __init__(self, stream: OpenStream, request: DecodeRequest, beat: Tick) -> None:
        options, self._display = request.options.of_stream(stream.name), stream.source.display
        self.stream, self._quality, self._beat = stream, options.quality, beat
        self.shrinker = Shrinker(self._display, options, as_rgb=self._as_rgb)
        if options.encoding == "source" and stream.source.fallback:
            stream.source.remarks |= {fallback_remark(stream.source.fallback)}
        self.size = stored_size(*self._display.size, options)
        self._shape = *self.size, options.channels
        self._codec = stream_of(stream.name, request.options).codec if request.encode else None
        self._latest: tuple[int, Any] = (-1, None)
        self.picture: Picture = ()
        self.remarks: tuple[str, ...] = ()

    def prepare(self, timed: TimedFrame) -> Any:
        """The frame as `pack` takes it."""
        if timed.time_us != self._latest[0]:
            self.picture = picture = self.shrinker.shrink(self._image_of(timed))
            made = self._codec.prepare(picture, self._quality) if self._codec else picture
            self._latest = timed.time_us, made
            self._beat()
        return self._latest[1]

    def pack(self, frames: list[Any], frame_rate: float) -> Pictures | EncodedFrames:
        if self._codec is None:
            return Pictures(frames)
        data = self._codec.pack(frames, self._quality, frame_rate, self._beat)
        return EncodedFrames(self._codec, data, len(frames), self._shape)

    def _image_of(self, timed: TimedFrame) -> DecodedImage:
        """Also sets the `remarks`."""
        if (image := timed.image) is None:
            seconds = timed.time_us / MICROSECONDS
            raise FaultError("damaged", f"its times are out of order near {seconds:.2f} s")
        size = image.shape[:2] if isinstance(image, np.ndarray) else (image.height, image.width)
        self.remarks = () if size == (self._display.height, self._display.width) else (RESIZED,)
        return image


class PacketEncoder(StreamEncoder):
    """A stream that is stored as it is. It makes pictures only for a user's step, or for flow."""

    _as_rgb = True

    def __init__(self, stream: OpenStream, request: DecodeRequest, beat: Tick) -> None:
        super().__init__(stream, request, beat)
        source, options = stream.source, request.options
        assert isinstance(source, VideoFile)
        assert source.muxer is not None
        self._muxer, self._source_codec = source.muxer, stream_of(stream.name, options).codec
        self._has_pictures = not request.encode or (options.flow and stream.name == FIRST_STREAM)
        self._is_trusted = (
            options.trust_videos and not self._has_pictures and source.stop_decoding()
        )
        if not (self._has_pictures or self._is_trusted):
            source.forgo_pixels()
        if self._is_trusted:
            source.remarks |= {TRUSTED}

    def prepare(self, timed: TimedFrame) -> KeptFrame:
        if (kept := timed.kept) is None:
            raise too_far_apart(timed.time_us)
        if kept.index >= kept.group.spoiled_from:
            reason = f"its frame at {timed.time_us / MICROSECONDS:.2f} s is made from corrupt ones"
            raise FaultError("damaged", f"it is damaged: {reason}")
        kept.time_us = timed.time_us
        if not self._is_trusted:
            self._look_at(timed, kept)
        return kept

    def pack(self, frames: list[KeptFrame], frame_rate: float) -> Pictures | EncodedFrames:
        return self.mux(frames) if self._codec else Pictures([each.picture for each in frames])

    def mux(self, frames: list[KeptFrame]) -> EncodedFrames:
        data = [self._muxer.mux(frames)]
        return EncodedFrames(self._source_codec, data, len(frames), self._shape)

    def _look_at(self, timed: TimedFrame, kept: KeptFrame) -> None:
        image = self._image_of(timed)
        assert not isinstance(image, np.ndarray)
        kept.is_paired = image.interlaced_frame
        if self.remarks:
            check_frame_size(image.height, image.width)
        if self._has_pictures and timed.time_us != self._latest[0]:
            self.picture, self._latest = self.shrinker.shrink(image), (timed.time_us, None)
            kept.picture = () if self._codec else self.picture
            self._beat()


class FrameEncoder:
    """What the clips of a run share: an encoder for each of its `streams`, sound and flow.

    `keepers` are the places of the streams that are stored as they are.
    """

    def __init__(
        self,
        request: DecodeRequest,
        streams: Sequence[OpenStream],
        table: FrameTable | None,
        beat: Tick,
    ) -> None:
        self.options, self.table = request.options, table
        self.source: VideoSource = streams[0].source
        source, display = self.source, self.source.display
        self.video = SourceVideo(display.size, display.pixels, float(source.frame_rate))
        if table and request.number_frames:
            times = table.times_us.tobytes()
            self.video = replace(self.video, packed_times=times, end_us=source.end_us())
        self.streams: list[StreamEncoder] = []
        for stream in streams:
            with stream.naming:
                is_kept = isinstance(stream.source, VideoFile) and stream.source.muxer
                kind = PacketEncoder if is_kept else StreamEncoder
                self.streams.append(kind(stream, request, beat))
        self.keepers = [n for n, each in enumerate(self.streams) if isinstance(each, PacketEncoder)]
        self._encodes = request.encode
        self.geometry = self.streams[0].shrinker.geometry
        sizes = {each.stream.name: each.size for each in self.streams}
        kept = [streams[place].name for place in self.keepers if request.encode]
        self.frame_bytes = frame_weight(sizes, self.options, request.field_bytes, kept)
        rate, is_stored = self.options.audio, source.has_audio or self.options.fill_silence
        self.sound = SharedSound(source, rate) if rate and is_stored else None
        self.flow = SharedFlow(display.size, self.options, beat) if self.options.flow else None

    def prepare(self, timed: TimedFrame, remarks: set[str]) -> list[Any]:
        """Each stream's frame for that frame of the first, as `pack` takes them.

        Frames must come in order of time. What the summary should say is added to `remarks`.
        """
        prepared = []
        for encoder in self.streams:
            stream = encoder.stream
            with stream.naming:
                own, said = stream.match(timed)
                prepared.append(encoder.prepare(own))
            if said or encoder.remarks:
                remarks.update(stream.naming.remarks(said + encoder.remarks))
        return prepared

    def pack(self, frames: list[Any], frame_rate: float) -> dict[str, Pictures | EncodedFrames]:
        return {
            encoder.stream.name: encoder.pack([frame[place] for frame in frames], frame_rate)
            for place, encoder in enumerate(self.streams)
        }

    def originals(self, frames: list[Any]) -> dict[str, EncodedFrames]:
        """The packets of the streams that `pack` gives as pictures, though they could be kept."""
        return {
            encoder.stream.name: encoder.mux([frame[place] for frame in frames])
            for place, encoder in enumerate(self.streams)
            if isinstance(encoder, PacketEncoder) and not self._encodes
        }

    def source_remarks(self) -> frozenset[str]:
        return frozenset().union(*(encoder.stream.remarks for encoder in self.streams))
