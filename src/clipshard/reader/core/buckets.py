"""Batches of whole clips of like length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from clipshard.errors import OptionError
from . import checks
from .table import Ints


@dataclass(frozen=True)
class Buckets:
    """Each of the `boundaries` is the shortest length of a new group."""

    boundaries: tuple[int, ...]

    @classmethod
    def of(cls, buckets: int | Sequence[int], lengths: Ints) -> Self:
        """`buckets` is the boundaries, or a number of groups that are to be about equally full."""
        if isinstance(buckets, Sequence | np.ndarray):
            boundaries = [checks.whole("a boundary of buckets", length) for length in buckets]
            if boundaries != sorted(set(boundaries)):
                raise OptionError(f"buckets is {buckets!r}; give lengths in rising order")
        else:
            groups = np.array_split(np.sort(lengths), checks.whole("buckets", buckets))
            boundaries = sorted({int(group[0]) for group in groups[1:] if len(group)})
        return cls(tuple(boundaries))

    def groups(self, lengths: Ints) -> Ints:
        return np.searchsorted(self.boundaries, lengths, side="right")

    def batches(self, lengths: Ints, size: int) -> list[Ints]:
        """Places in `lengths`. A batch comes as soon as it is full, and the short ones last."""
        groups = self.groups(lengths)
        members = [np.flatnonzero(groups == group) for group in range(len(self.boundaries) + 1)]
        batches = [each[at : at + size] for each in members for at in range(0, len(each), size)]
        return sorted(batches, key=lambda batch: batch[-1] if len(batch) == size else len(lengths))
