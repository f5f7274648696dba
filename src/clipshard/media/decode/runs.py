"""Decodes a run of clips in one pass. Plain functions, which the decoder's child calls."""

import bisect
import collections
import operator
from collections.abc import Iterator, Sequence

from clipshard.errors import Fault, FaultError
from clipshard.media.files import Files
from clipshard.media.messages import Answer, DecodeRequest, is_final
from clipshard.media.sources import TimedFrame, VideoSource
from clipshard.media.timing import FOREVER, FrameTable
from clipshard.records.spans import Span, to_microseconds
from .clips import ClipCollector
from .encoding import FrameEncoder
from .legs import LegCollector
from .opening import table_of
from .outlining import OutlineCollector, OutlineEncoder, begin_outlining
from .selection import Selection
from .streams import OpenStream, open_streams

_LOW_US = operator.attrgetter("selection.low_us")


def decode_run(request: DecodeRequest, files: Files) -> Iterator[Answer]:
    """Keeps the promises of `Decoder.decode`, in this process."""
    unfinished = set(range(len(request.spans)))
    try:
        with open_streams(request, files) as streams:
            for answer in _Run(request, streams, files):
                if is_final(answer[1]):
                    for stream in streams:
                        stream.confirm(files)
                    unfinished.remove(answer[0])
                yield answer
                del answer  # or it would be held while the next part is made
    except FaultError as error:
        yield from ((span, error.fault) for span in request.in_order_of_end(unfinished))


class _Run:
    """Offers each frame to the clips that it concerns, and is the `Demand` of their source."""

    def __init__(self, request: DecodeRequest, streams: Sequence[OpenStream], files: Files) -> None:
        self._source = source = streams[0].source
        options = request.options
        self._is_outline = request.finds_bookmarks
        if self._is_outline:
            begin_outlining(request, streams, files.beat)
        table = table_of(request.video, source) if request.uses_table else None
        video_end_us = FOREVER if options.num_frames is None else source.end_us()
        kind = OutlineEncoder if self._is_outline else FrameEncoder
        encoder = kind(request, streams, table, files.beat)
        self._sound = encoder.sound
        clips = []
        for index, span in enumerate(request.spans):
            is_late = _is_past_the_end(span, table, source)
            selection = Selection.of(span, None if is_late else table, source.frame_rate)
            selection.sample(options, video_end_us)
            clips.append(clip := _collector(request, index, selection, encoder))
            if table and (fault := _numbering_fault(span, selection, table, request.number_frames)):
                clip.refuse(fault)
        # A selection treats any end past the longest video as infinity, so sort by span first.
        by_end = (clips[index] for index in request.in_order_of_end(range(len(clips))))
        self._unfinished = collections.deque(sorted(by_end, key=lambda clip: clip.selection.end_us))
        self._taking = sorted((clip for clip in clips if clip.fault is None), key=_LOW_US)

    def __iter__(self) -> Iterator[Answer]:
        try:
            timed_frames = self._source.timed_frames(self)
            while self._taking:
                timed = next(timed_frames)
                yield from self._offer(timed)
                if timed.is_last:
                    yield from self._finish(FOREVER, timed.end_us)
                elif timed.end_us >= self.next_end_us():
                    yield from self._finish(timed.end_us, FOREVER)
            yield from self._finish(FOREVER, FOREVER)
        finally:
            if self._sound is not None:
                self._sound.close()

    def next_needed_us(self) -> int:
        needed_us = FOREVER
        for clip in self._taking:
            if clip.selection.low_us >= needed_us:
                break
            needed_us = min(needed_us, clip.next_needed_us())
        return needed_us

    def next_end_us(self) -> int:
        return self._unfinished[0].selection.high_us

    def wants(self, previous_us: int, time_us: int, next_us: int) -> bool:
        for clip in () if self._is_outline else self._reached(time_us):
            if clip.selection.may_take(previous_us, time_us, next_us):
                return True
        return False

    def _offer(self, timed: TimedFrame) -> Iterator[Answer]:
        for clip in self._reached(timed.end_us):
            yield from clip.offer(timed)
            if not clip.is_taking:
                self._taking.remove(clip)

    def _reached(self, time_us: int) -> list[ClipCollector]:
        return self._taking[: bisect.bisect(self._taking, time_us, key=_LOW_US)]

    def _finish(self, reached_us: int, video_end_us: int) -> Iterator[Answer]:
        """Ends the clips that are over, in order."""
        while self._unfinished and self._unfinished[0].selection.high_us <= reached_us:
            clip = self._unfinished.popleft()
            if clip.is_taking:
                self._taking.remove(clip)
            yield from clip.finish(video_end_us)


def _collector(
    request: DecodeRequest, index: int, selection: Selection, encoder: FrameEncoder
) -> ClipCollector:
    if request.finds_bookmarks:
        return OutlineCollector(index, selection, encoder)
    if leg := request.leg_of(index):
        return LegCollector(index, selection, encoder, leg)
    return ClipCollector(index, selection, encoder)


def _is_past_the_end(span: Span, table: FrameTable | None, source: VideoSource) -> bool:
    """Whether an instant comes when the last frame is no longer on screen."""
    if table is None or not span.is_instant:
        return False
    time_us = to_microseconds(span.start)
    return not table.times_us.size or (time_us > table.times_us[-1] and time_us >= source.end_us())


def _numbering_fault(
    span: Span, selection: Selection, table: FrameTable, is_numbered: bool
) -> Fault | None:
    """Past frames that are lost, nobody knows which frame is which."""
    if table.loss and (is_numbered or span.unit == "frames") and selection.high_us > table.lost_us:
        return table.loss
    if span.unit == "frames" and span.start >= table.length:
        reason = f"the span starts at frame {span.start}, but the video has {table.length} frames"
        return Fault("empty_span", reason)
    return None
