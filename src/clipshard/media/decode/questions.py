"""Answers the requests that have one answer. Plain functions, which the decoder's child calls."""

from contextlib import closing

from clipshard.errors import FaultError
from clipshard.media.files import Files
from clipshard.media.messages import ProbeRequest, Question, ScanRequest, TimingRequest, VideoFacts
from clipshard.media.packets import PacketRates
from clipshard.media.scan.scanning import scan_video
from clipshard.media.sources import VideoSource
from clipshard.media.timing import VideoTiming
from clipshard.options import Options
from clipshard.records.spans import MICROSECONDS
from .opening import open_source, table_of
from .video import VideoFile


def answer_question(question: Question, files: Files) -> object:
    """What the question asks for, or the video's `Fault`."""
    try:
        with closing(open_source(question.video, question.options, files)) as source:
            return _answer(question, source, files)
    except FaultError as error:
        return error.fault


def _answer(question: Question, source: VideoSource, files: Files) -> object:
    match question:
        case ProbeRequest():
            return _facts_of(source, question.options)
        case ScanRequest():
            return scan_video(question, source, files)
        case TimingRequest():
            table, shown = table_of(question.video, source), source.display
            return VideoTiming(table, source.end_us(), source.frame_rate, shown.size, shown.pixels)
    raise TypeError(f"there is no answer to a {type(question).__name__}")


def _facts_of(source: VideoSource, options: Options) -> VideoFacts:
    seconds, (height, width) = source.estimate_end_us() / MICROSECONDS, source.display.size
    return VideoFacts(
        seconds=seconds,
        frame_rate=float(source.frame_rate),
        height=height,
        width=width,
        has_audio=source.has_audio,
        remarks=source.remarks,
        fallback=source.fallback if options.encoding == "source" else None,
        packets=source.packet_rates(seconds) if isinstance(source, VideoFile) else PacketRates(),
    )
