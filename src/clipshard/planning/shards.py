"""The plan: which shard each clip goes to, and its place there."""

import hashlib
import heapq
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clipshard.manifests.rows import PlannedClip
from clipshard.options import Options
from clipshard.records import layout
from clipshard.records.schema import Schema

_TARGET_BYTES = 175_000_000
_SMALL_JOB_SHARDS = 64  # enough to fill a many-core machine
_RUN_SECONDS = 60  # a run's clips start within this time; each further run costs a seek
_SHORT_RUN_SECONDS = 15  # for a job that would otherwise have fewer runs than _FEW_RUNS
_FEW_RUNS = 8
_NOMINAL_RATE = 30  # only to size the runs of spans that are given in frames

Run = tuple[PlannedClip, ...]


class Place(NamedTuple):
    """A clip is number `position` of the `total` planned for a shard. `plan` is `Shard.digest`."""

    shard: str
    plan: str
    position: int
    total: int


@dataclass(frozen=True, kw_only=True)
class Shard:
    """The plan of one file. Its clips are those of its `runs`, in order.

    A run is clips of one video, decoded in one pass. `digest` tells this plan from any other.
    `done` are the positions of the clips that an earlier attempt wrote.
    """

    name: str
    split: str
    runs: tuple[Run, ...]
    digest: str
    schema: Schema
    frame_classes: tuple[str, ...]
    done: frozenset[int] = frozenset()

    @property
    def entries(self) -> list[PlannedClip]:
        return [entry for run in self.runs for entry in run]

    def pending_runs(self) -> Iterator[list[tuple[Place, PlannedClip]]]:
        total, first = sum(map(len, self.runs)), 0
        for run in self.runs:
            pending = [
                (Place(self.name, self.digest, position, total), entry)
                for position, entry in enumerate(run, first)
                if position not in self.done
            ]
            first += len(run)
            if pending:
                yield pending


def plan_shards(
    entries: Sequence[PlannedClip],
    *,
    sizes: Mapping[str, float],
    schema: Schema,
    frame_classes: tuple[str, ...],
    options: Options,
) -> list[Shard]:
    """Shuffled shards of even size, the largest first, so that workers finish together.

    `sizes` are the clips' likely bytes, by id. No shard is planned empty.
    """
    splits: dict[str, list[PlannedClip]] = defaultdict(list)
    for entry in entries:
        splits[entry.split].append(entry)
    total = sum(sizes.values())
    planned: list[tuple[float, Shard]] = []
    for split, members in splits.items():
        runs = _cut_runs(members, options.shards)
        split_size = sum(sizes[entry.id] for entry in members)
        count = min(len(runs), options.shards or _shard_count(len(runs), split_size, total))
        for index, (size, dealt) in enumerate(_deal(runs, count, sizes, options.seed)):
            name = layout.shard_name(split, index, count)
            shard = Shard(
                name=name,
                split=split,
                runs=dealt,
                digest=_digest(name, [entry.id for run in dealt for entry in run]),
                schema=schema,
                frame_classes=frame_classes,
            )
            planned.append((size, shard))
    return [shard for _, shard in sorted(planned, key=lambda item: -item[0])]


def _shard_count(runs: int, size: float, total: float) -> int:
    runs_each = math.ceil(runs / math.ceil(_SMALL_JOB_SHARDS * size / total))
    return min(99_999, max(math.ceil(runs / runs_each), round(size / _TARGET_BYTES)))


def _cut_runs(entries: Sequence[PlannedClip], shards: int | None) -> list[Run]:
    videos: dict[object, list[PlannedClip]] = defaultdict(list)
    for entry in entries:
        file = entry.rows[0].file
        videos[(file.path, entry.span.unit) if file else entry.id].append(entry)
    # Shorter runs cost seeks, so they are used only to share out a job that has few.
    for seconds, enough in (
        (_RUN_SECONDS, max(_FEW_RUNS, shards or 0)),
        (_SHORT_RUN_SECONDS, shards or 0),
    ):
        runs = [run for clips in videos.values() for run in _runs_of_video(clips, seconds)]
        if len(runs) >= enough:
            return runs
    return [(entry,) for entry in entries]


def _runs_of_video(clips: list[PlannedClip], seconds: int) -> Iterable[Run]:
    if len(clips) == 1:
        return [tuple(clips)]
    first, last = min(clip.span.start for clip in clips), max(clip.span.start for clip in clips)
    longest = seconds * (_NOMINAL_RATE if clips[0].span.unit == "frames" else 1)
    count = max(1, math.ceil((last - first) / longest))
    runs: dict[int, list[PlannedClip]] = defaultdict(list)
    # A decoder finishes clips in the order of their ends, and a shard in order needs no merge.
    for clip in sorted(clips, key=lambda clip: (clip.span.end is None, clip.span.end or 0)):
        runs[min(count - 1, (clip.span.start - first) * count // (last - first or 1))].append(clip)
    return map(tuple, runs.values())


def _deal(
    runs: list[Run], count: int, clip_sizes: Mapping[str, float], seed: int
) -> list[tuple[float, tuple[Run, ...]]]:
    """Gives each run, largest first, to the emptiest of `count` shards; then shuffles each."""
    shuffled = sorted(runs, key=lambda run: _digest(seed, run[0].id))
    sizes = [sum(clip_sizes[entry.id] for entry in run) for run in shuffled]
    heap: list[tuple[float, int, list[int]]] = [(0.0, index, []) for index in range(count)]
    for rank in sorted(range(len(shuffled)), key=lambda rank: -sizes[rank]):
        size, index, ranks = heap[0]
        ranks.append(rank)
        heapq.heapreplace(heap, (size + sizes[rank], index, ranks))
    heap.sort(key=lambda shard: min(shard[2]))
    return [(size, tuple(shuffled[rank] for rank in sorted(ranks))) for size, _, ranks in heap]


def _digest(*values: object) -> str:
    return hashlib.blake2b(json.dumps(values).encode(), digest_size=12).hexdigest()
