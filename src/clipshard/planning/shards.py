"""Which shard each clip goes to, and its place there."""

import hashlib
import heapq
import json
import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipshard.columnar import Indices, batched, first_seen, grouped, numbers, starts_of, stretches
from clipshard.options import Options
from clipshard.records import layout
from clipshard.records.names import Names
from clipshard.records.schema import Schema
from clipshard.records.spans import Span
from .catalog import Catalog
from .clip_columns import PlannedClips
from .clips import PlannedClip

_TARGET_BYTES = 175_000_000
_SMALL_JOB_SHARDS = 64  # enough to fill a many-core machine
_RUN_SECONDS = 60  # a run's clips start within this time; each further run costs a seek
_SHORT_RUN_SECONDS = 15  # for a job that would otherwise have fewer runs than _FEW_RUNS
_FEW_RUNS = 8
_DIGEST_BYTES = 12
_NOMINAL_RATE = 30  # only to size the runs of spans that are given in frames

Run = tuple[PlannedClip, ...]


@dataclass(frozen=True, kw_only=True)
class ShardPlan:
    """All that it takes to write one file. A run is clips of the same videos, decoded together.

    Its `names` lack the clips' classes and the vocabulary, which the clips have looked up.
    `long_runs` has the likely seconds of those that may be decoded in legs, by their index, and
    `job_seconds` those of the whole job.
    """

    name: str
    split: str
    runs: tuple[Run, ...]
    schema: Schema
    names: Names
    long_runs: Mapping[int, float] = field(default_factory=dict)
    job_seconds: float = 0

    @cached_property
    def clips(self) -> list[PlannedClip]:
        """In the file's order, which gives each its *position*."""
        return [clip for run in self.runs for clip in run]

    def positions_of(self, run: int) -> range:
        first = sum(map(len, self.runs[:run]))
        return range(first, first + len(self.runs[run]))

    @property
    def digest(self) -> str:
        return _digest(self.name, [clip.id for clip in self.clips])


@dataclass(frozen=True)
class _Runs:
    """The indices of `clips`, run after run, `counts` of them each."""

    clips: Indices
    counts: Indices

    @cached_property
    def starts(self) -> Indices:
        return starts_of(self.counts)

    def at(self, runs: Indices) -> "_Runs":
        return _Runs(self.clips[stretches(self.starts[runs], self.counts[runs])], self.counts[runs])


class _Dealt(NamedTuple):
    """A shard, whose clips have not been made yet."""

    size: float
    name: str
    split: str
    runs: _Runs


def plan_shards(
    catalog: Catalog, sizes: NDArray[np.float64], options: Options
) -> Iterator[ShardPlan]:
    """Shuffled shards of even size, the largest first, so that workers finish together.

    `sizes` are the clips' likely bytes. No shard is planned empty.
    """
    shards = sorted(_deal_splits(catalog.clips, sizes, options), key=lambda shard: -shard.size)
    if not shards:
        return
    clips = iter(catalog.clips.at(np.concatenate([shard.runs.clips for shard in shards])))
    names = replace(catalog.names, classes=(), vocabulary=())
    for _, name, split, runs in shards:
        made = tuple(batched(clips, runs.counts))
        yield ShardPlan(name=name, split=split, runs=made, schema=catalog.schema, names=names)


def _deal_splits(
    clips: PlannedClips, sizes: NDArray[np.float64], options: Options
) -> Iterator[_Dealt]:
    splits: dict[str, array[int]] = defaultdict(lambda: array("q"))
    for index, split in enumerate(clips.splits()):
        splits[split].append(index)
    total = sum(numbers(sizes))
    for split, indices in splits.items():
        members = np.array(indices, np.int64)
        runs = _cut_runs(clips.at(members), options.shards)
        runs = _shuffle(_Runs(members[runs.clips], runs.counts), clips, options.seed)
        size, most = sum(numbers(sizes[members])), len(runs.counts)
        count = min(most, options.shards or _shard_count(most, size, total))
        of_runs = np.fromiter(map(sum, batched(numbers(sizes[runs.clips]), runs.counts)), float)
        for index, (size, dealt) in enumerate(_deal(of_runs, count)):
            yield _Dealt(size, layout.shard_name(split, index, count), split, runs.at(dealt))


def _shard_count(runs: int, size: float, total: float) -> int:
    runs_each = math.ceil(runs / math.ceil(_SMALL_JOB_SHARDS * size / total))
    return min(99_999, max(math.ceil(runs / runs_each), round(size / _TARGET_BYTES)))


def _cut_runs(clips: PlannedClips, shards: int | None) -> _Runs:
    units = (span.unit for span in clips.spans())
    order, counts = grouped(first_seen(zip(numbers(clips.footage()), units, strict=True)))
    # Shorter runs cost seeks, so they are used only to share out a job that has few.
    for seconds, enough in (
        (_RUN_SECONDS, max(_FEW_RUNS, shards or 0)),
        (_SHORT_RUN_SECONDS, shards or 0),
    ):
        members, lengths = array("q"), array("q")
        for video in batched(zip(numbers(order), clips.at(order).spans(), strict=True), counts):
            for run in _runs_of_video(video, seconds):
                members.extend(run)
                lengths.append(len(run))
        if len(lengths) >= enough:
            return _Runs(np.array(members, np.int64), np.array(lengths, np.int64))
    return _Runs(np.arange(len(clips)), np.ones(len(clips), np.int64))


def _runs_of_video(clips: Sequence[tuple[int, Span]], seconds: int) -> Iterable[list[int]]:
    """Takes and gives the indices of its clips."""
    if len(clips) == 1:
        return [[clips[0][0]]]
    first, last = min(span.start for _, span in clips), max(span.start for _, span in clips)
    longest = seconds * (_NOMINAL_RATE if clips[0][1].unit == "frames" else 1)
    count = max(1, math.ceil((last - first) / longest))
    runs: dict[int, list[int]] = defaultdict(list)
    # A decoder finishes clips in the order of their ends, and a shard in order needs no merge.
    for index, span in sorted(clips, key=lambda clip: (clip[1].end is None, clip[1].end or 0)):
        run = 0 if count == 1 else (span.start - first) * count // (last - first)
        runs[min(count - 1, run)].append(index)
    return runs.values()


def _shuffle(runs: _Runs, clips: PlannedClips, seed: int) -> _Runs:
    firsts = runs.clips[runs.starts]
    digests = np.empty(len(firsts), f"S{2 * _DIGEST_BYTES}")
    in_order = np.argsort(firsts)  # which reads the ids once
    names = clips.at(firsts[in_order]).ids()
    digests[in_order] = np.fromiter((_digest(seed, name) for name in names), digests.dtype)
    return runs.at(np.argsort(digests, kind="stable"))


def _deal(sizes: NDArray[np.float64], count: int) -> list[tuple[float, Indices]]:
    """Gives each run, largest first, to the emptiest of `count` shards. Each keeps their order."""
    heap = [(0.0, index, array("q")) for index in range(count)]
    largest = np.argsort(-sizes, kind="stable")
    for run, added in zip(numbers(largest), numbers(sizes[largest]), strict=True):
        size, index, runs = heap[0]
        runs.append(run)
        heapq.heapreplace(heap, (size + added, index, runs))
    return sorted(((size, np.sort(runs)) for size, _, runs in heap), key=lambda shard: shard[1][0])


def _digest(*values: object) -> str:
    return hashlib.blake2b(json.dumps(values).encode(), digest_size=_DIGEST_BYTES).hexdigest()
