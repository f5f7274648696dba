"""Finds where a run's parts would end, from the packets alone."""

from collections.abc import Sequence
from typing import Any

from clipshard.errors import FaultError
from clipshard.media.messages import DecodeRequest
from clipshard.media.sources import TimedFrame
from clipshard.media.timing import FrameTable
from clipshard.records.codecs.base import Tick
from clipshard.records.spans import MICROSECONDS, Span
from .encoding import FrameEncoder
from .groups import too_far_apart
from .parts import SAMPLE_BYTES
from .streams import OpenStream

_LEAST_RATE = 0.1  # frames a second; with fewer, seeking to each is quicker than reading all


class OutlineEncoder(FrameEncoder):
    """Makes no pictures, so its parts have only their times and sound."""

    def __init__(
        self,
        request: DecodeRequest,
        streams: Sequence[OpenStream],
        table: FrameTable | None,
        beat: Tick,
    ) -> None:
        super().__init__(request, streams, table, beat)
        self.flow = None

    def prepare(self, timed: TimedFrame, remarks: set[str]) -> list[Any]:
        """Only what the cutter weighs: the packets of the streams that keep theirs."""
        prepared: list[Any] = [None] * len(self.streams)
        for place in self.keepers:
            prepared[place] = self.streams[place].stream.match(timed)[0].kept
            if prepared[place] is None:
                raise too_far_apart(timed.time_us)
        return prepared

    def pack(self, frames: list[Any], frame_rate: float) -> dict[str, Any]:
        return {}

    def originals(self, frames: list[Any]) -> dict[str, Any]:
        return {}


def begin_outlining(request: DecodeRequest, streams: Sequence[OpenStream], beat: Tick) -> None:
    """Stops the decoding of pictures. Raises `FaultError` if the run is not to be divided."""
    encoder, options = OutlineEncoder(request, streams, None, beat), request.options
    is_only_copied = len(encoder.keepers) == len(streams) and request.encode and not options.flow
    if not (
        all(each.source.can_seek for each in streams)
        and all(streams[place].source.stop_decoding() for place in (0, *encoder.keepers))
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
