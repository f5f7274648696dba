"""The windows that `annotated=` keeps, from the indexes alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from .sampling import WindowSampler
from .table import ClipTable, Ints, starts_of

Annotated = Literal["middle", "last", "any"]


@dataclass(frozen=True, eq=False)
class KeptWindows:
    """`numbers` has all the clips' kept windows end to end, `counts` of each."""

    counts: Ints
    numbers: Ints

    @classmethod
    def of(cls, table: ClipTable, sampler: WindowSampler, annotated: Annotated) -> Self:
        every = np.arange(sampler.size) * sampler.stride
        offsets = {"middle": every[[sampler.size // 2]], "last": every[-1:], "any": every}
        counts = sampler.count(table.frames)
        firsts, total = starts_of(counts), int(counts.sum())
        clips = np.arange(len(counts)).repeat(table.annotated_counts)[:, None]
        # For each run and offset, the windows from `opened` up to `closed` have a frame in it.
        edges = -((offsets[annotated] - table.annotated[:, None]) // sampler.shift)
        edges = firsts[clips] + edges.clip(0, counts[clips])
        opened, closed = (np.bincount(edges[n::2].ravel(), minlength=total + 1) for n in (0, 1))
        kept = np.flatnonzero((opened - closed).cumsum())
        own = np.diff(kept.searchsorted(np.append(firsts, total)))
        return cls(own, kept - firsts.repeat(own))

    @cached_property
    def firsts(self) -> Ints:
        """Where each clip's `numbers` begin."""
        return starts_of(self.counts)
