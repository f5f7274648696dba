"""A part: the consecutive frames of a clip that one record holds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from clipshard.pictures import Pictures
from clipshard.pictures.cropping import Crop
from clipshard.pictures.geometry import Geometry, Size
from clipshard.text import plural
from .bookmarks import Seams
from .codecs.base import EncodedFrames
from .spans import MICROSECONDS, MOST_SLACK_US, Span, to_microseconds

CLAMPED = "{clips} ran past the end of the video, and got cut there"
REENCODED = "got encoded again, as by --encoding video"  # in each remark on a fallback of `source`
RESIZED = "{clips} had frames of another size than the video's first, which were stretched to it"
TRUSTED = "{clips} got stored with --trust-videos; clipshard verify --decode finds any damage"


def tells_of_trust(remarks: Iterable[str]) -> bool:
    """Whether a clip's remarks, or a dataset's notes, say that frames were stored undecoded.

    These words are the only mark on such a clip, and so are part of the format.
    """
    return any("stored with --trust-videos" in remark for remark in remarks)


def describe_remarks(clips: Mapping[str, int]) -> list[str]:
    """The summary's notes, from the number of clips that drew each remark."""
    remarks = sorted(clips, reverse=True)
    return [remark.replace("{clips}", plural(clips[remark], "clip")) for remark in remarks]


@dataclass(frozen=True)
class SourceVideo:
    """The whole video that a clip is cut from. Equal ones hash alike.

    `size` is what a player shows, and `pixels` the upright frame before its pixels are made square.
    `packed_times` are the bytes of `times_us`, or empty if the frames were not numbered.
    """

    size: Size
    pixels: Size
    frame_rate: float
    packed_times: bytes = field(default=b"", repr=False)
    end_us: int = 0

    @property
    def times_us(self) -> NDArray[np.int64]:
        """When each of its frames is shown."""
        return np.frombuffer(self.packed_times, np.int64)

    @property
    def step_us(self) -> int:
        """How long a frame usually lasts."""
        return round(MICROSECONDS / self.frame_rate)

    def frames_in(self, span: Span, slack_us: int) -> range:
        """The numbers of all the span's frames, whether or not a clip stores them."""
        times = self.times_us
        if span.unit == "frames":
            return span.frames_of(len(times))
        start = int(times.searchsorted(to_microseconds(span.start) - slack_us))
        if span.is_instant:
            shown = int(times.searchsorted(to_microseconds(span.start) + slack_us, "right"))
            return range(shown - 1, shown)
        if span.end is None or to_microseconds(span.end) >= self.end_us:
            return range(start, len(times))
        return range(start, int(times.searchsorted(to_microseconds(span.end) - slack_us)))


@dataclass(frozen=True)
class Part:
    """The clip's part `number`, after `first_frame` earlier frames. `Part()` has no video.

    Times are microseconds from the video's first frame. The parts' `start_us` and `end_us` tile
    the clip's span.
    """

    number: int = 0
    first_frame: int = 0
    start_us: int = 0
    end_us: int = 0
    frame_rate: float = 0.0
    timestamps_us: Sequence[int] = ()


@dataclass(frozen=True, kw_only=True)
class DecodedPart(Part):
    """A part with its frames, by stream, and with what only the decoder knows of it.

    Attributes:
        originals: The video's own packets, for each stream of `Pictures` that `source` can keep.
        is_clamped: On a last part, that the span's end was cut to the video's.
        slack_us: How long before a span's boundary a frame still counts as on it.
        remarks: What the summary should say of the video.
        geometry: From the picture that a player shows to the one that is stored.
        crops: Those that a step then gave the `streams`, if the part is a copy.
        source_frames: The frames' numbers among the video's `source_length`. Both are known
            if asked for; otherwise only at times, and the length only in a last part.
        row_frames: The numbers of all the frames of the span that the clip's row gives, before
            any `--cut`. The assembler works them out for the fields, where it can.
        video: With its frames' times, if `source_frames` were asked for.
        audio: The sound, if it was asked for and the video has any.
        flow: Each frame's encoded optical flow, if it was asked for.
        seams: If it is of a clip that is decoded in legs.
        run_up_us: Where bookmarks are being found, how much a leg that began with this part would
            have to decode before it.
    """

    streams: Mapping[str, Pictures | EncodedFrames] = field(default_factory=dict)
    originals: Mapping[str, EncodedFrames] = field(default_factory=dict)
    is_last: bool = True
    is_clamped: bool = False
    slack_us: int = MOST_SLACK_US
    remarks: frozenset[str] = frozenset()
    geometry: Geometry = field(default_factory=Geometry)
    crops: Sequence[Crop] = ()
    source_frames: NDArray[np.int64] | None = None
    source_length: int | None = None
    row_frames: range | None = None
    video: SourceVideo | None = None
    audio: NDArray[np.float32] | None = None
    flow: Sequence[bytes] = ()
    seams: Seams | None = None
    run_up_us: int = 0

    @property
    def is_final(self) -> bool:
        """Whether it is the last of its clip, or of its leg."""
        return self.is_last or (self.seams is not None and self.seams.ends_leg)

    @property
    def size(self) -> Size:
        """Of the picture that `geometry` leads to."""
        if self.crops:
            return self.crops[0].size
        shape = next(iter(self.streams.values())).shape
        return shape[0], shape[1]
