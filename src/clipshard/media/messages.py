"""What a decoder is asked, and what it answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from clipshard.errors import Fault
from clipshard.options import Options
from clipshard.records.bookmarks import ClipLeg
from clipshard.records.parts import DecodedPart
from clipshard.records.spans import Span
from clipshard.storage import File
from .packets import PacketRates
from .streams import StreamSource
from .timing import FrameTable


@dataclass(frozen=True)
class DecodeRequest:
    """A run: clips of one video that are decoded in one pass. The spans may overlap or repeat.

    With `encode` the frames come back as `options.encoding`; without, as `Pictures`. With
    `number_frames` each part says which of the video's frames it holds, which costs a pass over
    the whole file. `field_bytes` is what the per-frame fields add to each frame of a part.
    `streams` has the video of each further stream, by name. Streams that are `in_step` must each
    have a frame of their own for every frame of `video`.

    One that `finds_bookmarks` decodes no picture. Its parts have only their times, sound and
    `seams`, and a clip that cannot be divided gets a fault. With `legs` it is for just those parts
    of each span, or for all of one that has `None`. It then has any `table` of the video that it
    needs. One for less than a whole run `is_of_tabled_run` if that run `uses_table`.
    """

    video: File
    spans: tuple[Span, ...]
    options: Options
    encode: bool = True
    number_frames: bool = False
    field_bytes: int = 0
    streams: Mapping[str, StreamSource] = field(default_factory=dict)
    in_step: bool = False
    finds_bookmarks: bool = False
    legs: tuple[ClipLeg | None, ...] = ()
    table: FrameTable | None = None
    is_of_tabled_run: bool = False

    @property
    def uses_table(self) -> bool:
        """Whether all its clips take their frames' numbers from the video's table."""
        by_number = (span.unit == "frames" or span.is_instant for span in self.spans)
        return self.number_frames or self.is_of_tabled_run or any(by_number)

    def leg_of(self, span: int) -> ClipLeg | None:
        return self.legs[span] if self.legs else None

    def only(self, indices: Sequence[int]) -> Self:
        """The request for those of its spans, which gives them the same parts."""
        spans, legs = tuple(self.spans[n] for n in indices), tuple(map(self.leg_of, indices))
        return replace(self, spans=spans, legs=legs, is_of_tabled_run=self.uses_table)

    def in_order_of_end(self, indices: Iterable[int]) -> list[int]:
        """Those spans' indices, in the order in which their clips are finished."""
        spans = self.spans
        return sorted(indices, key=lambda n: (spans[n].end is None, spans[n].end or 0, n))


# The index of a request's span, and its next part; or why its clip, earlier parts too, is void.
Answer = tuple[int, DecodedPart | Fault]


def is_final(result: DecodedPart | Fault) -> bool:
    return isinstance(result, Fault) or result.is_final


@dataclass(frozen=True)
class Question:
    """A request that has one answer, or a fault. Each subclass says which answer it wants."""

    video: File
    options: Options


class ProbeRequest(Question):
    """For the `VideoFacts`."""


class TimingRequest(Question):
    """For the `VideoTiming`."""


@dataclass(frozen=True, kw_only=True)
class ScanRequest(Question):
    """For the `VideoScan`: its length, and whichever of these are asked for."""

    cuts: bool = False
    frame_times: bool = False
    fingerprint: bool = False


@dataclass(frozen=True)
class VideoFacts:
    """A quick look at a video: good for estimates and warnings, never for counts or ends.

    `fallback` is as a `VideoSource` has it, for a stream of `--encoding source`.
    """

    seconds: float
    frame_rate: float
    height: int
    width: int
    has_audio: bool
    remarks: frozenset[str] = frozenset()
    fallback: str | None = None
    packets: PacketRates = field(default_factory=PacketRates)

    def locate(self, span: Span) -> tuple[float, float]:
        return span.in_seconds(self.frame_rate, self.seconds)


@dataclass(frozen=True)
class Heartbeat:
    """The child has started, or is getting on."""


@dataclass(frozen=True)
class ReadRange:
    """The child wants bytes of a remote file. It gets them, or the `OSError` about the file."""

    path: str
    offset: int
    length: int


@dataclass(frozen=True)
class StatFile:
    """The child wants a remote file's size and time of change, or `None` if it is gone."""

    path: str


@dataclass(frozen=True)
class ListFolder:
    """The child wants the files in a remote folder."""

    path: str
