"""Whether `--fps` or `--num-frames` passes over something that is annotated."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

PASSED_OVER = (
    "{clips} lost sparse annotations, on frames that --fps or --num-frames passed over; sample "
    "at a rate that meets them"
)

Numbers = NDArray[np.int64]


class Sampling:
    """A clip has `taken` some of its span's `frames`, from a video of that `length`.

    Attributes:
        near: The frames of the span, and those within a step of sampling on either side. What
            lasts so far beyond the span is not sparse, however little of it lies within.
    """

    def __init__(self, frames: range, taken: Numbers, length: int) -> None:
        step = -(-len(frames) // len(np.unique(taken)))
        first, last = frames.start - step, frames.stop - 1 + step
        self.near = np.arange(max(0, first), min(length, last + 1))
        self._is_inside = (self.near >= frames.start) & (self.near < frames.stop)
        self._is_seen = np.isin(self.near, np.append(taken, [first, last]))

    @property
    def takes_all(self) -> bool:
        return bool(self._is_seen[self._is_inside].all())

    def lost(self, places: Numbers, tracks: Numbers | int = 0) -> Iterator[Numbers]:
        """The span's frames of each stretch that comes and goes between the frames taken.

        Each of the `tracks` is on the frame at its one of the `places` in `near`.
        """
        # One line for all, on which a stretch of a track is a run of consecutive numbers.
        line = np.sort(tracks * (len(self.near) + 1) + places)
        places, stretches = line % (len(self.near) + 1), np.cumsum(np.diff(line, prepend=-2) > 1)
        is_lost = self._is_inside[places] & ~np.isin(stretches, stretches[self._is_seen[places]])
        frames, edges = self.near[places[is_lost]], np.flatnonzero(np.diff(stretches[is_lost]))
        return iter(np.split(frames, edges + 1) if len(frames) else ())
