"""A dataset's plan. It is made once and stored, a file a shard, and the job passes names around."""

import hashlib
import pickle
import zlib
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from clipshard import storage
from clipshard.collector import collector_paused
from clipshard.errors import BuildError
from clipshard.manifests.side_files import map_threaded
from clipshard.options import Options
from clipshard.records import layout
from clipshard.records.names import Names
from clipshard.records.rejections import Rejection
from clipshard.records.schema import Schema

from .catalog import Catalog
from .shards import ShardPlan, plan_shards
from .sizes import guess_sizes

T = TypeVar("T")


@dataclass(frozen=True)
class Stored(Generic[T]):
    """A value in the file at `path`, whose name ends in its hash; or, with no path, in `data`."""

    path: str = ""
    data: bytes = field(default=b"", repr=False)

    @staticmethod
    def of(value: T, folder: str | None, name: str) -> "Stored[T]":
        data = zlib.compress(pack(value), 1)
        if folder is None:
            return Stored(data=data)
        path = storage.join(folder, layout.WORK_FOLDER, name + _suffix(data))
        storage.write_bytes(path, [data])
        return Stored(path)

    def load(self) -> T:
        try:
            data = self.data or storage.read_bytes(self.path)
        except FileNotFoundError:
            raise BuildError(
                f"a worker cannot find {self.path}; on a cluster, the output and the videos must "
                "be on storage that the launcher and every worker share"
            ) from None
        # Only the very bytes that this job wrote are ever unpickled.
        if self.path and not self.path.endswith(_suffix(data)):
            raise BuildError(f"{self.path} has changed; is another build using this folder?")
        value: T = unpack(zlib.decompress(data))
        return value


@dataclass(frozen=True, kw_only=True)
class Shard:
    """Names one file of the dataset, and its `plan`. `digest` tells that plan from any other.

    An earlier attempt wrote those of its `size` clips whose positions are in `done`.
    """

    name: str
    split: str
    size: int
    digest: str
    plan: Stored[ShardPlan]
    done: frozenset[int] = frozenset()


@dataclass(frozen=True, kw_only=True)
class DatasetPlan:
    """What is known of a dataset before any decoding. `rows` counts rejected ones too."""

    schema: Schema
    names: Names
    rows: int
    rejections: list[Rejection]
    notes: tuple[str, ...]
    shards: tuple[Shard, ...]


def store_plan(
    catalog: Catalog, options: Options, folder: str | None, *, is_resumable: bool = False
) -> Stored[DatasetPlan]:
    """Plans the shards, and stores the plan in the work folder of `folder`, if that is known."""

    def store(plan: ShardPlan) -> Shard:
        stored, size = Stored.of(plan, folder, plan.name), len(plan.clips)
        return Shard(name=plan.name, split=plan.split, size=size, digest=plan.digest, plan=stored)

    sizes = guess_sizes(catalog, options, folder if is_resumable else None)
    plan = DatasetPlan(
        schema=catalog.schema,
        names=catalog.names,
        rows=catalog.rows,
        rejections=catalog.rejections,
        notes=catalog.notes,
        shards=tuple(map_threaded(store, plan_shards(catalog, sizes, options))),
    )
    return Stored.of(plan, folder, "dataset")


def pack(value: object) -> bytes:
    """A shuffle copies bytes as they are, but rebuilds objects each time that it handles them."""
    with collector_paused():
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def unpack(data: bytes) -> Any:
    with collector_paused():
        return pickle.loads(data)


def _suffix(data: bytes) -> str:
    return f".{hashlib.sha256(data).hexdigest()}{layout.PLAN_SUFFIX}"
