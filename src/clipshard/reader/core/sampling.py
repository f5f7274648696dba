"""Which frames of a clip each of a view's samples takes.

The same arithmetic runs on NumPy arrays, to count and plan, and on tensors, to read.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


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
        return 2**40 if self.size is None else (self.size - 1) * self.stride + 1

    @property
    def reach(self) -> int:
        """`span`, and the frames after it that a sample looks at."""
        return self.span

    @property
    def step(self) -> int:
        """All the frames that one of `groups` takes are multiples of this apart."""
        return self.stride

    def count(self, length: Any) -> Any:
        """The number of samples of a clip of `length` frames."""
        return length * 0 + 1

    def start(self, number: Any, length: Any, random_below: Callable[[Any], Any]) -> Any:
        """A sample's first frame. `random_below` draws a number for this sample and epoch."""
        return number * 0

    def groups(self, first: int, last: int, cuts: NDArray[np.int64]) -> NDArray[np.int64]:
        """The edges of the groups in which to read samples `first` to `last - 1` of a long clip.

        `cuts` are the frames at which a new group should begin, if samples lie close together.
        """
        return np.arange(first, last + 1)


@dataclass(frozen=True, kw_only=True)
class ClipSampler(Sampler):
    """`views` samples a clip: in the middle, evenly spaced from end to end, or at random."""

    views: int = 1
    random: bool = False

    @property
    def is_single(self) -> bool:
        return self.views == 1

    def count(self, length: Any) -> Any:
        return length * 0 + self.views

    def start(self, number: Any, length: Any, random_below: Callable[[Any], Any]) -> Any:
        slack = _at_least_zero(length - self.span)
        if self.random:
            return random_below(slack + 1)
        if self.views == 1:
            return slack // 2
        return number * slack // (self.views - 1)


@dataclass(frozen=True, kw_only=True)
class WindowSampler(Sampler):
    """A sample every `shift` frames, as long as it fits or, with `pads`, begins inside the clip."""

    is_single = False
    shift: int = 1
    horizon: int = 0

    @property
    def reach(self) -> int:
        return self.span + self.horizon

    @property
    def step(self) -> int:
        return math.gcd(self.shift, self.stride)

    @property
    def overlaps(self) -> bool:
        return self.shift < self.span

    def count(self, length: Any) -> Any:
        needed = 1 if self.pads else self.reach
        return _at_least_zero((length - needed) // self.shift + 1)

    def start(self, number: Any, length: Any, random_below: Callable[[Any], Any]) -> Any:
        return number * self.shift

    def groups(self, first: int, last: int, cuts: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.unique(np.clip([first, last, *-(-cuts // self.shift)], first, last))


def _at_least_zero(value: Any) -> Any:
    return (value + abs(value)) // 2
