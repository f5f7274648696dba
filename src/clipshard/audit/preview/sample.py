"""One pass over a dataset's indexes: how long its clips are, and which of them to show."""

import bisect
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import TypeVar

from clipshard import storage
from clipshard.errors import DatasetError
from clipshard.records.dataset import ShardInfo, SplitInfo, load_index
from clipshard.records.index import IndexEntry
from clipshard.storage.filesystem import FILE_FAULTS

T = TypeVar("T")

_REMOTE_REQUESTS = 16  # at once


@dataclass(frozen=True, order=True)
class Pick:
    """A clip that may be shown. `rank` is a hash of its id, and low ranks go first."""

    rank: bytes
    split: str = field(compare=False)
    shard: ShardInfo = field(compare=False)
    entry: IndexEntry = field(compare=False)


@dataclass
class SplitSample:
    """`picks` take turns by class. `lengths` counts all the split's clips by their frames."""

    picks: list[Pick] = field(default_factory=list)
    lengths: Counter[int] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)


def sample_split(folder: str, name: str, split: SplitInfo, count: int, seed: int) -> SplitSample:
    """Up to `count` clips. It holds a few indexes at a time, and a few clips of each class."""
    sample = SplitSample()
    per_class = -(-count // max(1, sum(map(bool, split.class_counts))))
    by_class: defaultdict[tuple[int, ...], list[Pick]] = defaultdict(list)
    overall: list[Pick] = []  # makes up the number where some classes are small
    for shard, loading in _load_indexes(folder, split.shards):
        try:
            entries = loading.result()
        except (DatasetError, *FILE_FAULTS) as error:
            sample.problems.append(storage.redact(str(error)))
            continue
        for entry in entries:
            sample.lengths[entry.frames] += 1
            rank = hashlib.blake2b(ascii((seed, entry.id)).encode(), digest_size=8).digest()
            pick = Pick(rank, name, shard, entry)
            _keep_best(by_class[entry.labels[:1]], pick, per_class)
            _keep_best(overall, pick, count)
    picks = dict.fromkeys(chain(take_turns(sorted(by_class.values()), count), overall))
    sample.picks = list(picks)[:count]
    return sample


def take_turns(queues: Iterable[Sequence[T]], count: int) -> list[T]:
    """The first of each queue, then the second of each, and so on, up to `count`."""
    turns = chain.from_iterable(zip_longest(*queues))
    return list(islice((item for item in turns if item is not None), count))


def _load_indexes(
    folder: str, shards: Sequence[ShardInfo]
) -> Iterator[tuple[ShardInfo, Future[list[IndexEntry]]]]:
    at_once = _REMOTE_REQUESTS if storage.is_remote(folder) else 1
    with ThreadPoolExecutor(at_once) as pool:
        for start in range(0, len(shards), at_once):
            group = shards[start : start + at_once]
            yield from [(shard, pool.submit(load_index, folder, shard)) for shard in group]


def _keep_best(best: list[Pick], pick: Pick, count: int) -> None:
    if len(best) < count or pick.rank < best[-1].rank:
        bisect.insort(best, pick)
        del best[count:]
