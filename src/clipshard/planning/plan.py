"""A dataset's plan. It is made once and stored, a file a shard, and the job passes names around."""

import hashlib
import pickle
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Generic, TypeVar

from clipshard import storage
from clipshard.collector import collector_paused
from clipshard.errors import BuildError
from clipshard.records import layout
from clipshard.storage import map_threaded
from .catalog import Catalog
from .clip_columns import PlannedClips
from .job import Job
from .long_runs import long_run_marker
from .shards import ShardPlan, plan_shards
from .sizes import guess_sizes, take_sample

T = TypeVar("T")

_WRITES_AT_ONCE = 16
_STASHED = "stashed"
_IN_FILE, _INLINE = b"f", b"i"  # the first byte of a reference

# By a clip's position, the opening and the closing of each part that a leg has written.
Begun = Mapping[int, Collection[tuple[str, ...]]]


@dataclass(frozen=True)
class Stored(Generic[T]):
    """A value in the file at `path`, whose name ends in its hash; or, with no path, in `data`."""

    path: str = ""
    data: bytes = field(default=b"", repr=False)

    @staticmethod
    def holding(value: T, *, level: int = 1) -> "Stored[T]":
        """With the data in hand."""
        return Stored.from_packed(pack(value), level=level)

    @staticmethod
    def from_packed(packed: bytes, *, level: int = 1) -> "Stored[Any]":
        """As `holding`, of what `pack` gave."""
        return Stored(data=zlib.compress(packed, level))

    @staticmethod
    def of(value: T, folder: str, name: str) -> "Stored[T]":
        return Stored.holding(value).saved(folder, name)

    def saved(self, folder: str, name: str) -> "Stored[T]":
        """Moves the data to a file in the work folder, if there is a `folder`."""
        if not folder:
            return self
        path = _path(folder, name, _hash(self.data))
        storage.write_bytes(path, [self.data])
        return Stored(path)

    def load(self) -> T:
        value: T = unpack(zlib.decompress(self.fetched().data))
        return value

    def fetched(self) -> "Stored[T]":
        """With the data in hand."""
        try:
            data = self.data or storage.read_bytes(self.path)
        except FileNotFoundError:
            raise BuildError(
                f"a worker cannot find {self.path}; on a cluster, the output and the videos must "
                "be on storage that the launcher and every worker share"
            ) from None
        # Only the very bytes that this job wrote are ever unpickled.
        if self.path and not self.path.endswith(_suffix(_hash(data))):
            raise BuildError(f"{self.path} has changed; is another build using this folder?")
        return Stored(data=data)


@dataclass(frozen=True, kw_only=True)
class Shard:
    """Names one file of the dataset, and its `plan`. `digest` hashes its name and clip ids.

    An earlier attempt wrote those of its `size` clips whose positions are in `done`, if any, and
    had `begun` others. `long_seconds` is the likely length of the plan's `long_runs`.
    """

    name: str
    split: str
    size: int
    digest: str
    plan: Stored[ShardPlan]
    long_seconds: float = 0
    done: Stored[frozenset[int]] | None = None
    begun: Stored[Begun] | None = None


@dataclass(frozen=True)
class DatasetPlan:
    """What is known before any decoding. The catalog's clips have gone to the `shards`."""

    catalog: Catalog
    rows: int
    shards: tuple[Shard, ...]

    def stored(self, folder: str) -> Stored["DatasetPlan"]:
        return Stored.of(self, folder, "dataset")


def store_plan(catalog: Catalog, job: Job) -> Stored[DatasetPlan]:
    """Plans the shards, and stores the plan in the job's work folder, if that is known."""
    return make_plan(catalog, job).stored(job.folder)


@collector_paused()
def make_plan(catalog: Catalog, job: Job) -> DatasetPlan:
    """Stores only the shards' own plans."""

    def packed(plan: ShardPlan) -> Shard:
        return Shard(
            name=plan.name,
            split=plan.split,
            size=len(plan.clips),
            digest=plan.digest,
            plan=Stored.holding(plan),
            long_seconds=sum(plan.long_runs.values()),
        )

    def saved(shard: Shard) -> Shard:
        return replace(shard, plan=shard.plan.saved(job.folder, shard.name))

    sample = take_sample(catalog, job)
    sizes = guess_sizes(catalog, sample, job.options)
    marked = long_run_marker(catalog, sample, sizes, job)
    waiting = map(packed, map(marked, plan_shards(catalog, sizes, job.options)))
    shards: list[Shard] = []
    while some := list(islice(waiting, _WRITES_AT_ONCE)):
        shards += map_threaded(saved, some)
    history = replace(catalog.history, sample={name: it.to_json() for name, it in sample.items()})
    rest = replace(catalog, clips=PlannedClips(), leaks=(), history=history)
    return DatasetPlan(rest, catalog.rows, tuple(shards))


def stash(value: object, folder: str) -> bytes:
    """Saves `value` in the work folder, and returns a reference of 17 bytes for a shuffle to carry.

    A runner may make one element of all the values of a group, so even small ones add up.
    With no `folder`, the reference holds the value.
    """
    data = Stored.holding(value).data
    if not folder:
        return _INLINE + data
    storage.write_bytes(_path(folder, _STASHED, digest := _hash(data)), [data])
    return _IN_FILE + digest


def unstash(references: Iterable[bytes], folder: str) -> Iterator[Any]:
    """The values, of which several are fetched at once, and each is unpickled when it is wanted."""

    def fetch(reference: bytes) -> Stored[Any]:
        if reference.startswith(_INLINE):
            return Stored(data=reference[1:])
        return Stored(_path(folder, _STASHED, reference[1:])).fetched()

    return (each.load() for each in map_threaded(fetch, list(references), threads=8))


def pack(value: object) -> bytes:
    """A shuffle copies bytes as they are, but rebuilds objects each time that it handles them."""
    with collector_paused():
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def unpack(data: bytes) -> Any:
    with collector_paused():
        return pickle.loads(data)


def _hash(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def _path(folder: str, name: str, digest: bytes) -> str:
    return layout.work_path(folder, name + _suffix(digest))


def _suffix(digest: bytes) -> str:
    return f".{digest.hex()}{layout.PLAN_SUFFIX}"
