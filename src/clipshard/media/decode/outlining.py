"""Finds where a run's parts would end, from the packets alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from clipshard.errors import FaultError
from clipshard.media.messages import DecodeRequest
from clipshard.media.sources import TimedFrame
from clipshard.media.timing import FrameTable
from clipshard.records.bookmarks import ClipLeg
from clipshard.records.codecs.base import Tick
from clipshard.records.parts import DecodedPart
from clipshard.records.spans import MICROSECONDS, Span
from .encoding import FrameEncoder
from .groups import too_far_apart
from .legs import LegCollector
from .parts import SAMPLE_BYTES
from .selection import Selection
from .streams import OpenStream
from .video import VideoFile

_LEAST_RATE = 0.1  # frames a second; with fewer, seeking to each is quicker than reading all


class OutlineEncoder(FrameEncoder):
    """Makes no pictures, so its parts have only their times and sound.

    It reads only the streams whose places are in `followed`, which it stops decoding.
    """

    def __init__(
        self,
        request: DecodeRequest,
        streams: Sequence[OpenStream],
        table: FrameTable | None,
        beat: Tick,
    ) -> None:
        super().__init__(request, streams, table, beat)
        self.flow = None
        self.followed = [
            place
            for place, each in enumerate(streams)
            if (place == 0 or isinstance(each.source, VideoFile)) and each.source.stop_decoding()
        ]

    def prepare(self, timed: TimedFrame, remarks: set[str]) -> list[Any]:
        """Each stream's kept packet, for the cutter to weigh, and then the longest run-up."""
        prepared: list[Any] = [None] * len(self.streams)
        run_up_us = 0
        for place in self.followed:
            own, _ = self.streams[place].stream.match(timed)
            prepared[place], run_up_us = own.kept, max(run_up_us, own.run_up_us)
            if own.kept is None and place in self.keepers:
                raise too_far_apart(timed.time_us)
        return [*prepared, run_up_us]

    def pack(self, frames: list[Any], frame_rate: float) -> dict[str, Any]:
        return {}

    def originals(self, frames: list[Any]) -> dict[str, Any]:
        return {}


class OutlineCollector(LegCollector):
    """Goes over a whole clip, and gives each part its bookmark and its `run_up_us`."""

    def __init__(self, index: int, selection: Selection, encoder: FrameEncoder) -> None:
        super().__init__(index, selection, encoder, ClipLeg(None, ()))

    def _cut(self, end_us: int, *, is_last: bool, is_clamped: bool = False) -> DecodedPart:
        run_up_us = self._frames[0][-1]
        part = super()._cut(end_us, is_last=is_last, is_clamped=is_clamped)
        return replace(part, run_up_us=run_up_us)


def begin_outlining(request: DecodeRequest, streams: Sequence[OpenStream], beat: Tick) -> None:
    """Stops the decoding of pictures. Raises `FaultError` if the run is not to be divided."""
    encoder, options = OutlineEncoder(request, streams, None, beat), request.options
    is_only_copied = len(encoder.keepers) == len(streams) and request.encode and not options.flow
    if not (
        all(each.source.can_seek for each in streams)
        and {0, *encoder.keepers}.issubset(encoder.followed)
        and not (is_only_copied and options.trust_videos)
        and any(_has_parts(span, encoder) for span in request.spans)
    ):
        raise FaultError("unreadable", "it is not to be divided")


def _has_parts(span: Span, encoder: FrameEncoder) -> bool:
    """Whether, by the video's header, it is likely to have several."""
    source, options = encoder.source, encoder.options
    length = max(1, source.estimate_end_us()) / MICROSECONDS
    start, end = span.in_seconds(float(source.frame_rate), length)
    seconds = min(end, length) - start
    frames = options.num_frames or seconds * float(options.fps or source.frame_rate)
    packets = sum(encoder.streams[place].stream.file.size for place in encoder.keepers)
    bytes_a_second = SAMPLE_BYTES * (options.audio or 0) + packets / length
    weight = frames * encoder.frame_bytes + seconds * bytes_a_second
    return frames > seconds * _LEAST_RATE and weight > options.part_bytes
