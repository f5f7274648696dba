"""Opens the streams of a run, and puts each further one on the clock of the first."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction

from clipshard.errors import FaultError
from clipshard.media.files import Files
from clipshard.media.messages import DecodeRequest
from clipshard.media.sources import TimedFrame, VideoSource
from clipshard.media.streams import StreamSource, describe_stream
from clipshard.records.schema import FIRST_STREAM
from clipshard.records.spans import MICROSECONDS
from clipshard.storage import File
from clipshard.text import plural
from .matching import FrameClock, FrameMatcher
from .opening import open_source, table_of
from .stills.base import Stills
from .stills.folders import ImageFolder
from .stills.numbering import numbering_of


@dataclass(frozen=True)
class StreamNaming:
    """Puts a further stream's name on its remarks, and as a context on its faults."""

    name: str
    file: File

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, FaultError) and self.name != FIRST_STREAM:
            reason = f"{describe_stream(self.name, self.file)}: {error.fault.reason}"
            raise FaultError(error.fault.kind, reason) from None

    def remarks(self, remarks: Iterable[str]) -> Iterable[str]:
        if self.name == FIRST_STREAM:
            return remarks
        return (f"Stream {self.name}: {remark}" for remark in remarks)


class OpenStream:
    """One stream of a run. All but the first have a `matcher`."""

    def __init__(self, name: str, given: StreamSource, source: VideoSource) -> None:
        self.name, self.source = name, source
        self.file, self.offset = given
        self.naming = StreamNaming(name, given.file)
        self.matcher: FrameMatcher | None = None

    @property
    def remarks(self) -> Iterable[str]:
        return self.naming.remarks(self.source.remarks)

    def match(self, timed: TimedFrame) -> tuple[TimedFrame, tuple[str, ...]]:
        """Its frame for that frame of the first stream, and remarks."""
        return self.matcher.match(timed) if self.matcher else (timed, ())

    def confirm(self, files: Files) -> None:
        with self.naming:
            files.confirm(self.file)


@contextmanager
def open_streams(request: DecodeRequest, files: Files) -> Iterator[list[OpenStream]]:
    """`video`, and then the further streams."""
    streams: list[OpenStream] = []
    with ExitStack() as cleanup:
        for name, given in {FIRST_STREAM: StreamSource(request.video), **request.streams}.items():
            with StreamNaming(name, given.file):
                source = open_source(given.file, request.options.of_stream(name), files)
            stream = OpenStream(name, given, cleanup.enter_context(closing(source)))
            if streams:
                _follow(stream, streams, request)
            elif request.table:
                table_of(given.file, source, request.table)  # which keeps it for those who ask
            streams.append(stream)
        yield streams


def _follow(stream: OpenStream, earlier: Sequence[OpenStream], request: DecodeRequest) -> None:
    first, source, offset, options = earlier[0], stream.source, stream.offset, request.options
    with stream.naming:
        _check_numbers(first, stream)
    if isinstance(source, Stills) and not source.has_own_rate:
        _lend_times(first, stream, source)
    siblings = [each for each in earlier if each.file.path == stream.file.path]
    if siblings:
        offset += _head_start(source, siblings[0].source)
    for other in siblings:
        if options.of_stream(other.name).color == options.of_stream(stream.name).color:
            with stream.naming:
                _check_distinct(stream, other)
    stream.matcher = FrameMatcher(source, first.source, offset, in_step=request.in_step)


def _check_numbers(first: OpenStream, stream: OpenStream) -> None:
    """Images are evenly spaced, so one that is missing would shift all the later pairs."""
    both = first, stream
    names = [each.source.names if isinstance(each.source, ImageFolder) else [] for each in both]
    theirs, ours = numberings = [numbering_of(each) for each in names]
    advice = "so later frames would be paired wrongly; put the images back, or renumber them"
    end_alike = theirs and ours and theirs.last == ours.last and theirs.first != ours.first
    if end_alike and not stream.offset:
        reason = f"it starts at {names[1][0]} and the video at {names[0][0]}, yet both end alike"
        raise FaultError("mismatch", f"{reason}, {advice}")
    gaps = [each.gaps if each else {} for each in numberings]
    if not (odd := gaps[0].items() ^ gaps[1].items()):
        return
    if not (theirs and ours) and len({table_of(it.file, it.source).length for it in both}) == 1:
        return  # the other has no numbers, and lacks as many
    place, missing = min(odd)
    side = int(gaps[1].get(place) == missing)
    reason = f"{('the video', 'it')[side]} lacks {plural(missing, 'image')}"
    raise FaultError("mismatch", f"{reason} before {names[side][place]}, {advice}")


def _lend_times(first: OpenStream, stream: OpenStream, stills: Stills) -> None:
    """Images with no rate go one to each frame of the first stream, if they are as many."""
    rate = first.source.frame_rate
    table = None if stream.offset else table_of(first.file, first.source)
    if table is None or table.loss is not None:
        stills.set_times(rate)
        stills.remarks |= {
            "The source of {clips} states no rate; assumed the video's. --source-fps sets another"
        }
    elif abs(stills.length - table.length) <= 1:
        stills.set_times(rate, table.times_us.data)
    else:
        with stream.naming:
            raise FaultError(
                "mismatch",
                f"it has {plural(stills.length, 'frame')} and no rate, and the video has "
                f"{table.length:,} at {float(rate):g} a second; give its rate with --source-fps",
            )


def _head_start(source: VideoSource, other: VideoSource) -> Fraction:
    """The seconds by which a track's first frame comes before that of another in its file."""
    faster = max(source, other, key=lambda each: each.frame_rate)
    return Fraction(FrameClock(faster).unrounded(other.zero_us - source.zero_us), MICROSECONDS)


def _check_distinct(stream: OpenStream, other: OpenStream) -> None:
    """Two streams of one file that show the same are seldom what was meant."""
    source = stream.source
    if source.choice != other.source.choice:
        return
    if source.has_others:
        advice = (
            "series of images; give the stream a name that is a word in the names of its own"
            if stream.file.is_folder
            else f"video tracks; choose one, from 0, in the column {stream.name}_track"
        )
        raise FaultError("mismatch", f"it would repeat {other.name}, but has several {advice}")
    if stream.offset == other.offset:
        source.remarks |= {f"It is a copy of {other.name} in {{clips}}, since both name one video"}
