"""What a decoder is asked, and what it answers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import Fault
from clipshard.options import Options
from clipshard.records.record import EncodedFrames
from clipshard.records.spans import Span
from clipshard.storage.filesystem import File

from .pictures import Pictures


@dataclass(frozen=True, kw_only=True)
class DecodeRequest:
    """A run: clips of one video that are decoded in one pass. The spans may overlap or repeat.

    With `encode` the frames come back as `options.encoding`; without, as `Pictures`. With
    `number_frames` each part says which of the video's frames it holds, which costs a pass over
    the whole file.
    """

    video: File
    spans: tuple[Span, ...]
    options: Options
    encode: bool = True
    number_frames: bool = False

    def in_order_of_end(self, indices: Iterable[int]) -> list[int]:
        """Those spans' indices, in the order in which their clips are finished."""
        spans = self.spans
        return sorted(indices, key=lambda n: (spans[n].end is None, spans[n].end or 0, n))


@dataclass(frozen=True, kw_only=True)
class Part:
    """Consecutive frames of the clip `request.spans[span]`, after `first_frame` earlier ones.

    `start_us` and `end_us` tile the clip's span, whose end is cut to the video's (`is_clamped`,
    on the last part). `source_frames` and `source_length`, the frames' numbers in the video and
    its count of frames, are there with `number_frames`. `audio` is `None` unless asked for.
    """

    span: int
    part: int
    first_frame: int
    is_last: bool
    start_us: int
    end_us: int
    frame_rate: float
    timestamps_us: NDArray[np.int64]
    frames: Pictures | EncodedFrames
    source_frames: NDArray[np.int64] | None = None
    source_length: int | None = None
    audio: NDArray[np.float32] | None = None
    is_clamped: bool = False


@dataclass(frozen=True)
class Refusal:
    """The clip `request.spans[span]` cannot be had. Any parts of it that came before are void."""

    span: int
    fault: Fault


@dataclass(frozen=True, kw_only=True)
class VideoFacts:
    """A quick look at a video: good for estimates and warnings, never for counts or ends."""

    seconds: float
    frame_rate: float
    height: int
    width: int
    has_audio: bool
