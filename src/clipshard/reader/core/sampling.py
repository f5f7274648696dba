"""Which frames of a clip each of a view's samples takes.

The same arithmetic runs on numbers, on NumPy arrays and, in a pure graph, on tensors. A `draw` is
the clip's own in this epoch, and `arange` is `np.arange` or its like for tensors.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .draws import Draw, least, most
from .table import Ints

Arange = Callable[[Any], Any]
Short = Literal["pad", "loop", "hold"]

_ANY_LENGTH = 2**40


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """One sample a clip, of all its frames, which are `size` if that is known.

    Subclasses take `size` frames, `stride` apart.
    A clip's samples are numbered from 0. `pads` says that some run past their clip's end.
    """

    size: int | None = None
    stride: int = 1
    pads: bool = False

    @property
    def is_single(self) -> bool:
        """Whether every clip gives exactly one sample."""
        return True

    @property
    def span(self) -> int:
        """The frames from a sample's first to its last, both included."""
        return _ANY_LENGTH if self.size is None else (self.size - 1) * self.stride + 1

    @property
    def reach(self) -> int:
        """`span`, and the frames after it that a sample looks at."""
        return self.span

    def count(self, length: Any) -> Any:
        """The number of samples of a clip of `length` frames."""
        return length * 0 + 1

    def start(self, number: Any, length: Any, draw: Draw) -> Any:
        """Where a sample's `span` begins."""
        return number * 0

    def frames(self, number: Any, length: Any, draw: Draw, arange: Arange) -> Any:
        """The frames of a sample, without its padding."""
        start, count = self.start(number, length, draw), self.size
        if count is None:
            count = length
        elif self.pads:
            count = least(count, (length - start - 1) // self.stride + 1)
        return start + arange(count) * self.stride

    def groups(self, first: int, last: int, cuts: Ints) -> Ints:
        """The edges of the groups in which to read samples `first` to `last - 1` of a long clip.

        `cuts` are the frames at which a new group should begin, if samples lie close together.
        """
        return np.arange(first, last + 1)


@dataclass(frozen=True, kw_only=True)
class ClipSampler(Sampler):
    """`views` samples a clip: in the middle, evenly spaced from end to end, or at random.

    Each comes `crops` times in a row. `short` fills a sample that runs past its clip's end.
    """

    size: int
    views: int = 1
    crops: int = 1
    random: bool = False
    short: Short = "pad"

    @property
    def is_single(self) -> bool:
        return self.views * self.crops == 1

    def count(self, length: Any) -> Any:
        return length * 0 + self.views * self.crops

    def start(self, number: Any, length: Any, draw: Draw) -> Any:
        slack, view = most(length - self.span, 0), number // self.crops
        if self.random:
            return draw.at("start").at(view).below(slack + 1)
        return slack // 2 if self.views == 1 else view * slack // (self.views - 1)

    def frames(self, number: Any, length: Any, draw: Draw, arange: Arange) -> Any:
        frames = super().frames(number, length, draw, arange)
        if self.short == "loop":
            return frames % length
        return least(frames, length - 1) if self.short == "hold" else frames


@dataclass(frozen=True, kw_only=True)
class SegmentSampler(ClipSampler):
    """A frame from each of `size` equal segments. The `views` are evenly spaced within them."""

    @property
    def span(self) -> int:
        return _ANY_LENGTH

    def frames(self, number: Any, length: Any, draw: Draw, arange: Arange) -> Any:
        segments, view = arange(self.size), number // self.crops
        if not self.random:
            return (2 * (segments * self.views + view) + 1) * length // (2 * self.views * self.size)
        first, stop = segments * length // self.size, (segments + 1) * length // self.size
        return first + draw.at("start").at(view).at(segments).below(stop - first)


@dataclass(frozen=True, kw_only=True)
class WindowSampler(Sampler):
    """A sample every `shift` frames, as long as it fits or, with `pads`, begins inside the clip.

    Its target is one frame, or `target_size` in a row, from `horizon` frames after its last.
    """

    is_single = False
    size: int
    shift: int = 1
    horizon: int = 0
    target_size: int | None = None

    @property
    def reach(self) -> int:
        return self.span + self.horizon + (self.target_size or 1) - 1

    @property
    def step(self) -> int:
        """The frames of all windows are multiples of this."""
        return math.gcd(self.shift, self.stride)

    def count(self, length: Any) -> Any:
        needed = 1 if self.pads else self.reach
        return most((length - needed) // self.shift + 1, 0)

    def start(self, number: Any, length: Any, draw: Draw) -> Any:
        return number * self.shift

    def target_frames(self, number: Any, arange: Arange) -> Any:
        return number * self.shift + self.span - 1 + self.horizon + arange(self.target_size or 1)

    def groups(self, first: int, last: int, cuts: Ints) -> Ints:
        return np.unique(np.clip([first, last, *-(-cuts // self.shift)], first, last))

    def block(self, first: Any, last: Any, opening: Any, length: Any) -> tuple[Any, Any, Any]:
        """The frames of windows `first` to `last - 1`, for a reader that began at `opening`.

        Gives how many the windows before had too, and the start and stop of the rest, by `step`.
        """
        start = first * self.shift
        overlap = least(length - start, self.span - self.shift)
        shared = least(first - opening, 1) * ((overlap + self.step - 1) // self.step)
        stop = least((last - 1) * self.shift + self.span, length)
        return shared, start + shared * self.step, stop
