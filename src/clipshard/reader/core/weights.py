"""Drawing samples in the proportions that `weights` asks for."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import OptionError
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.ranged import RecordReader
from .sampling import WindowSampler
from .stretch import open_stretches
from .table import Ints, starts_of
from .view import View

Floats = NDArray[np.float64]
_Run = tuple[int, tuple[int, ...]]  # so many samples in a row that have these labels


@dataclass(frozen=True, eq=False)
class Lottery:
    """Runs of `count` samples from the sample `first`, laid along a line from 0 to 1 up to `ends`.

    Each slot of an epoch has its own stretch of that line, and draws a point in it. So an epoch
    keeps closer to the proportions than independent draws would. `slot_edges` are the slots that
    begin at `line_edges`.
    """

    first: Ints
    count: Ints
    ends: Floats
    slot_edges: tuple[int, ...] = ()
    line_edges: tuple[float, ...] = ()

    def over(self, slots: int, groups: Ints | None = None) -> Self:
        """For an epoch of so many slots. Each of the samples' `groups` gets whole slots."""
        if groups is None:
            return replace(self, slot_edges=(0, slots), line_edges=(0, 1))
        own, weights = groups[self.first], np.diff(self.ends, prepend=0)
        order, line = np.argsort(own, kind="stable"), (0, *np.bincount(own, weights).cumsum())
        if any(0 < (high - low) * slots < 1 - 1e-9 for low, high in pairwise(line)):
            raise OptionError(
                "the weights give a bucket less than a sample an epoch; give fewer buckets"
            )
        lined = self.first[order], self.count[order], weights[order].cumsum()
        return type(self)(*lined, tuple(int(edge * slots + 0.5) for edge in line), line)

    def samples(self, tickets: Floats) -> Ints:
        """The sample for each ticket, which is a slot's number plus a random fraction."""
        points = np.interp(tickets, self.slot_edges, self.line_edges)
        runs = np.minimum(np.searchsorted(self.ends, points, side="right"), len(self.ends) - 1)
        starts, counts = np.where(runs, self.ends[runs - 1], 0), self.count[runs]
        within = ((points - starts) / (self.ends[runs] - starts) * counts).astype(np.int64)
        samples: Ints = self.first[runs] + np.minimum(within, counts - 1)
        return samples


def lottery_of(view: View, counts: Ints) -> Lottery:
    """`counts` are each clip's samples. Raises `OptionError` if nothing could be drawn."""
    weights = view.options.weights
    if isinstance(weights, str) and weights == "balanced":
        counts, chances = _balanced(_runs(view, counts))
        problem = 'weights="balanced" needs labels, and no sample of this view has one'
    else:
        chances = _given(weights, len(counts)) * (counts > 0)
        problem = "weights are 0 for every clip that has a sample"
    if counts.any() and not chances.any():
        raise OptionError(problem)
    kept = chances > 0
    return Lottery(starts_of(counts)[kept], counts[kept], np.cumsum(chances[kept] / chances.sum()))


def _given(weights: object, clips: int) -> Floats:
    try:
        numbers = np.asarray(weights, np.float64)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if numbers.shape != (clips,):
        given = f"has {len(numbers):,} numbers" if numbers.ndim == 1 else f"is {weights!r:.60}"
        raise OptionError(
            f'weights {given}; give "balanced", or a number for each of the split\'s {clips:,} '
            "clips, in the order of table(split)"
        )
    if len(wrong := np.flatnonzero(~np.isfinite(numbers) | (numbers < 0))):
        raise OptionError(f"weights[{wrong[0]}] is {numbers[wrong[0]]}; give a number, 0 or more")
    return numbers


def _balanced(runs: list[_Run]) -> tuple[Ints, Floats]:
    """The runs' counts, and their chances if a class is drawn first and then a sample of it."""
    sizes: Counter[int] = Counter()
    for count, labels in runs:
        for label in labels:
            sizes[label] += count
    chances = [count and sum(count / sizes[n] for n in labels if n >= 0) for count, labels in runs]
    return np.array([count for count, _ in runs], np.int64), np.array(chances, np.float64)


def _runs(view: View, counts: Ints) -> list[_Run]:
    """Windows go by their target's or their middle frame's labels, if frames have any."""
    table, sampler = view.table, view.sampler
    field = view.collection.schema.field(FrameLabels.name)
    if field is None or not isinstance(sampler, WindowSampler):
        return [(count, table.labels_of(clip)) for clip, count in enumerate(counts.tolist())]
    offset = sampler.size // 2 * sampler.stride
    if view.target == field.name:
        offset = sampler.target_frames(0, np.arange)[0]
    records = RecordReader(0)

    def of_clip(clip: int) -> list[_Run]:
        frames = view.numbers(clip) * sampler.shift + offset
        frames = np.minimum(frames, table.frames[clip] - 1)
        distinct, firsts = np.unique(frames), table.part_first_frames[table.first_part[clip] :]
        by_part = np.split(distinct, distinct.searchsorted(firsts[: table.parts[clip]]))
        labels: dict[int, tuple[int, ...]] = {}
        for each in open_stretches(
            records, table, [(clip, it.tolist()) for it in by_part if len(it)]
        ):
            labels.update(zip(each.frames, each.value(field), strict=True))
        return [(len(list(run)), key) for key, run in groupby(labels[n] for n in frames.tolist())]

    clips = np.flatnonzero(counts).tolist()
    found = view.collection.shards.fetch_each(of_clip, clips)
    return [run for runs in found for run in runs]
