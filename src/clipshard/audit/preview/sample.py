"""One pass over a dataset's indexes: how long its clips are, and which of them to show."""

import bisect
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import TypeVar

from clipshard import storage
from clipshard.errors import DatasetError
from clipshard.records.dataset import ShardInfo, SplitInfo, load_index
from clipshard.records.index import IndexEntry
from clipshard.storage import map_threaded

T = TypeVar("T")


@dataclass(frozen=True, order=True)
class SampledClip:
    """A clip that may be shown. `rank` is a hash of its id, and low ranks go first."""

    rank: bytes
    split: str = field(compare=False)
    shard: ShardInfo = field(compare=False)
    entry: IndexEntry = field(compare=False)


@dataclass
class SplitSample:
    """`picks` take turns by class. `lengths` counts all the split's clips by their frames."""

    picks: list[SampledClip] = field(default_factory=list)
    lengths: Counter[int] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)


def sample_split(folder: str, name: str, split: SplitInfo, count: int, seed: int) -> SplitSample:
    """Up to `count` clips. It holds a few indexes at a time, and a few clips of each class."""
    sample = SplitSample()
    per_class = -(-count // max(1, sum(map(bool, split.class_counts))))
    by_class: defaultdict[tuple[int, ...], list[SampledClip]] = defaultdict(list)
    overall: list[SampledClip] = []  # makes up the number where some classes are small

    def load(shard: ShardInfo) -> list[IndexEntry]:
        try:
            return load_index(folder, shard)
        except DatasetError as error:
            sample.problems.append(storage.redact(str(error)))
            return []

    indexes = (map_threaded if storage.is_remote(folder) else map)(load, split.shards)
    for shard, entries in zip(split.shards, indexes, strict=True):
        for entry in entries:
            sample.lengths[entry.frames] += 1
            rank = hashlib.blake2b(ascii((seed, entry.id)).encode(), digest_size=8).digest()
            pick = SampledClip(rank, name, shard, entry)
            _keep_best(by_class[entry.labels[:1]], pick, per_class)
            _keep_best(overall, pick, count)
    picks = dict.fromkeys(chain(take_turns(sorted(by_class.values()), count), overall))
    sample.picks, sample.problems = list(picks)[:count], sorted(sample.problems)
    return sample


def take_turns(queues: Iterable[Sequence[T]], count: int) -> list[T]:
    """The first of each queue, then the second of each, and so on, up to `count`."""
    turns = chain.from_iterable(zip_longest(*queues))
    return list(islice((item for item in turns if item is not None), count))


def _keep_best(best: list[SampledClip], pick: SampledClip, count: int) -> None:
    if len(best) < count or pick.rank < best[-1].rank:
        bisect.insort(best, pick)
        del best[count:]
