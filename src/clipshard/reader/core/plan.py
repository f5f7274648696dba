"""What one reader's pure graph reads in an epoch, worked out from the indexes alone.

A task is either a *run*, consecutive clips of one record each that are read in one go, or an
*excerpt*, the frames that some of one long clip's samples need. So the plan stays small for a
million clips, and memory stays small for a clip of any length.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .annotated import KeptWindows
from .checks import share_of
from .sampling import Sampler, WindowSampler
from .table import ClipTable, Ints, starts_of

# Short runs shuffle well and long ones read fast, so a split is cut into about this many.
_RUNS = 4096


class Task(NamedTuple):
    """A task as scalars, or all tasks as arrays.

    A run is `records` records from byte `offset` of `file`, of which the first is the table's
    `clip`, and its other fields are 0. An excerpt has no `records`, and serves samples `first` to
    `last - 1` of a clip of `length` frames, whose frame 0 is frame `base` of the `PartMap`. This
    reader begins that clip at sample `opening`.
    """

    clip: Any
    file: Any
    offset: Any = 0
    records: Any = 0
    base: Any = 0
    length: Any = 0
    opening: Any = 0
    first: Any = 0
    last: Any = 0


class PartMap(NamedTuple):
    """The records of the clips that have excerpts: their first frames, counted on from one clip to
    the next, and their offsets in their files."""

    first_frames: Ints
    offsets: Ints


@dataclass(frozen=True, kw_only=True)
class ReadPlan:
    """`held_bytes` is the encoded size of each clip of a run and of each excerpt.

    `record_bytes` is the size of the largest record.
    """

    paths: list[str]
    tasks: Task
    part_map: PartMap
    held_bytes: Ints
    record_bytes: int


def make_plan(
    table: ClipTable,
    sampler: Sampler,
    shard: tuple[int, int] | None = None,
    excerpt_bytes: int | None = None,
    least_run_bytes: int = 1,
    kept: KeptWindows | None = None,
) -> ReadPlan:
    """Windows are read in excerpts of a record's frames, or of about `excerpt_bytes` if less."""
    counts = sampler.count(table.frames)
    if kept is None:
        mine, first, last = _deal(counts, shard, by_sample=isinstance(sampler, WindowSampler))
    else:
        mine, first, last = _deal_kept(counts, shard, kept)
    limit = excerpt_bytes or table.largest_part
    is_whole = mine & (table.parts == 1) & (table.bytes <= limit) & (last - first == counts)
    long = np.flatnonzero(~is_whole & (last > first))
    run_bytes = max(int(table.bytes[mine].sum()) // _RUNS, least_run_bytes)
    batches = [_runs(table, is_whole, run_bytes)]
    for clip, base in zip(long.tolist(), starts_of(table.frames[long]), strict=True):
        edges = sampler.groups(first[clip], last[clip], _cuts(table, clip, limit))
        batches.append(_excerpts(table, clip, base, edges))
    excerpt_sizes = _excerpt_bytes(table, long, batches[1:], sampler)
    return ReadPlan(
        paths=table.paths,
        tasks=_in_file_order(batches),
        part_map=_part_map(table, long),
        held_bytes=np.concatenate([table.bytes[is_whole], excerpt_sizes]),
        record_bytes=table.largest_part,
    )


def _deal(
    counts: Ints, shard: tuple[int, int] | None, *, by_sample: bool
) -> tuple[NDArray[np.bool_], Ints, Ints]:
    """Which clips are this reader's, and its first and one past its last sample of each."""
    weights = counts if by_sample else np.ones_like(counts)
    share, starts = share_of(int(weights.sum()), shard), starts_of(weights)
    first, last = (np.clip(edge - starts, 0, weights) for edge in (share.start, share.stop))
    # Clips with no window stay with their neighbours, so as not to break up the runs.
    mine = (last > first) | ((starts > share.start) & (starts < share.stop))
    return (mine, first, last) if by_sample else (mine, first * counts, last * counts)


def _deal_kept(
    counts: Ints, shard: tuple[int, int] | None, kept: KeptWindows
) -> tuple[NDArray[np.bool_], Ints, Ints]:
    """`_deal`, in equal shares of the kept windows. The ranges also hold others."""
    _, first, last = _deal(kept.counts, shard, by_sample=True)
    mine, numbers = last > first, np.append(kept.numbers, 0)
    start = np.where(first > 0, numbers[kept.firsts + first], 0)
    stop = np.where(last < kept.counts, numbers[kept.firsts + last], counts)
    return mine, start * mine, stop * mine


def _runs(table: ClipTable, is_whole: NDArray[np.bool_], run_bytes: int) -> Task:
    file, offset, size = table.file[is_whole], table.offset[is_whole], table.bytes[is_whole]
    is_first = np.ones(len(file), bool)
    is_first[1:] = (
        (np.diff(file) != 0) | (np.diff(offset) != size[:-1]) | (np.diff(offset // run_bytes) != 0)
    )
    firsts = np.flatnonzero(is_first)
    return Task(
        np.flatnonzero(is_whole)[firsts],
        file[firsts],
        offset[firsts],
        np.diff(firsts, append=len(file)),
    )


def _cuts(table: ClipTable, clip: int, limit: int) -> Ints:
    """The frames at which the clip's records begin, and those that cut one to `limit` bytes."""
    parts = slice(table.first_part[clip], table.first_part[clip] + table.parts[clip])
    frames, pieces = table.part_frames[parts], -(-table.part_bytes[parts] // limit)
    cuts = zip(starts_of(frames), frames, pieces, strict=True)
    return np.concatenate([start + np.arange(n) * length // n for start, length, n in cuts])


def _excerpts(table: ClipTable, clip: int, base: int, edges: Ints) -> Task:
    whole = Task(clip, table.file[clip], table.offset[clip], base=base, length=table.frames[clip])
    return whole._replace(opening=edges[0], first=edges[:-1], last=edges[1:])


def _in_file_order(batches: list[Task]) -> Task:
    columns = np.concatenate([np.broadcast_arrays(*batch) for batch in batches], axis=1)
    tasks = Task(*columns)
    return Task(*columns[:, np.lexsort((tasks.first, tasks.offset, tasks.file))].astype(np.int64))


def _part_map(table: ClipTable, clips: Ints) -> PartMap:
    is_mapped = np.repeat(np.isin(np.arange(len(table.parts)), clips), table.parts)
    positions = starts_of(table.part_bytes)
    offsets = positions + np.repeat(table.offset - positions[table.first_part], table.parts)
    return PartMap(starts_of(table.part_frames[is_mapped]), offsets[is_mapped])


def _excerpt_bytes(table: ClipTable, clips: Ints, excerpts: list[Task], sampler: Sampler) -> Ints:
    """From each clip's mean bytes a frame."""
    shift = sampler.shift if isinstance(sampler, WindowSampler) else 0
    sizes = [np.zeros(0, np.int64)]
    for clip, each in zip(clips, excerpts, strict=True):
        frames = np.minimum((each.last - each.first - 1) * shift + sampler.reach, each.length)
        sizes.append(frames * -(-table.bytes[clip] // each.length))
    return np.concatenate(sizes)
