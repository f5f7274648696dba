"""What every kind of video gives: its frames in display order, with their times."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

import av
import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Fault
from clipshard.pictures.convert.display import Display
from clipshard.pictures.ycbcr import Pixels
from .packets import KeptFrame
from .timing import FrameTable

DecodedImage = av.VideoFrame | Pixels  # an array is gray or depth `[H, W]`, or RGB `[H, W, 3]`


@dataclass(slots=True)
class TimedFrame:
    """What is on screen from `time_us` until `end_us`, counted from the video's first frame.

    With a `fault`, the picture is unknown. A frame without an `image` was not wanted, and so not
    decoded. A fault `is_local` if it is in a non-reference frame, which is decoded only when
    wanted. A frame that `is_gap` stands for any number of lost frames. It is `kept` if its video is
    stored as it is. Its key frame is shown `run_up_us` before it.
    """

    time_us: int
    end_us: int
    image: DecodedImage | None = None
    fault: Fault | None = None
    is_local: bool = False
    is_gap: bool = False
    kept: KeptFrame | None = None
    run_up_us: int = 0
    is_last: bool = False


class Demand(Protocol):
    """Tells a source, during decoding, which frames it may skip."""

    def next_needed_us(self) -> int:
        """Frames that end by this time are not needed."""

    def next_end_us(self) -> int:
        """The next time at which a clip ends, after which fewer frames may be needed."""

    def wants(self, previous_us: int, time_us: int, next_us: int) -> bool:
        """Whether the image at `time_us` may be kept, given bounds on its neighbours' times."""


class Soundtrack(Protocol):
    """Mono samples, counted from the video's first frame, to be read in order."""

    def read(self, start: int, stop: int) -> NDArray[np.float32]: ...

    def check(self, start: int, stop: int) -> None:
        """Raises `FaultError` if any of these samples, which have been read, was lost."""

    def close(self) -> None: ...


class VideoSource(Protocol):
    """An open video. Any method may raise `FaultError`.

    `remarks` are notes for the summary, in which `{clips}` stands for the number of clips.
    `choice` tells the videos of one file apart: its tracks, or a folder's series. It
    `has_others` if it was picked from several, and not by number. The file's own clock has steps
    of `tick_us`, and reads `zero_us` at the first frame. With `--encoding source`, `fallback` says
    why it cannot be stored as it is, after the words "the source".
    """

    display: Display
    choice: object
    has_others: bool
    tick_us: int
    zero_us: int
    frame_rate: Fraction
    has_audio: bool
    remarks: frozenset[str]
    fallback: str | None

    @property
    def can_seek(self) -> bool:
        """Whether a late frame can be had without reading all those before it."""

    def stop_decoding(self) -> bool:
        """Makes `timed_frames` decode no frame that is not wanted, if it can."""

    def timed_frames(self, demand: Demand) -> Iterator[TimedFrame]:
        """Each needed frame, to the end. Call it once, and after `table` and `end_us`."""

    def table(self) -> FrameTable:
        """May cost a pass over the whole file."""

    def end_us(self) -> int:
        """When the last frame ends."""

    def ending(self) -> tuple[int, Fault | None]:
        """`end_us`, and why the frames after it are missing, if there should be more."""

    def estimate_end_us(self) -> int:
        """`end_us` from the header's duration, if there is one."""

    def soundtrack(self, sample_rate: int) -> Soundtrack | None:
        """A new reader of the sound, if there is any."""

    def close(self) -> None: ...
