"""One or more dataset folders, opened and checked as one. Needs no TensorFlow."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeVar, cast

from clipshard import storage
from clipshard.errors import DatasetError, OptionError
from clipshard.records import keys, layout
from clipshard.records.dataset import (
    DatasetInfo,
    ReadFile,
    ShardInfo,
    SplitInfo,
    load_index,
    load_info,
    reading,
    refuse_pointer,
)
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.index import IndexEntry
from clipshard.records.names import Names
from clipshard.records.schema import Schema
from clipshard.records.skimming import OpenFile, skim_clips
from clipshard.storage import map_threaded
from clipshard.storage.pointers import HEAD_BYTES
from .checks import share_of
from .merging import ConflictError, merge_names, merge_schemas
from .table import ClipTable

T = TypeVar("T")
Folder = str | os.PathLike[str]
Splits = str | Sequence[str]  # a list means those splits as one, in its order

_REMOTE_REQUESTS = 32  # at once


class FileAccess(NamedTuple):
    """How to reach files. `size` gives a file's bytes, or `None` if it is absent."""

    read: ReadFile
    size: Callable[[str], int | None]
    open: OpenFile = storage.open_read


def _stored_size(path: str) -> int | None:
    file = storage.stat(path)
    return file.size if file else None


STORAGE = FileAccess(storage.read_bytes, _stored_size)


class ShardFile(NamedTuple):
    folder: str
    info: ShardInfo

    @property
    def path(self) -> str:
        return storage.join(self.folder, self.info.name)


@dataclass(frozen=True, kw_only=True)
class Collection:
    """Datasets by folder, with the schema and the names that fit them all."""

    infos: dict[str, DatasetInfo]
    schema: Schema
    names: Names
    files: FileAccess
    _counted: dict[ShardFile, Counter[int]] = field(default_factory=dict, repr=False, compare=False)
    _tables: dict[tuple[str, ...], ClipTable] = field(
        default_factory=dict, repr=False, compare=False
    )

    @classmethod
    def open(cls, folders: Folder | Iterable[Folder], files: FileAccess = STORAGE) -> Self:
        """Reads each `dataset.json` and checks every shard's size. Indexes are read when needed.

        Raises `DatasetError` for an unfinished or newer dataset, a missing or short shard, and
        datasets that do not fit together.
        """
        infos = {folder: load_info(folder, files.read) for folder in _listed(folders)}
        schema, names = _merged(infos)
        collection = cls(infos=infos, schema=schema, names=names, files=files)
        shards = [shard for split in collection.splits for shard in collection.shards(split)]
        sizes = _for_each(shards, lambda shard: files.size(shard.path))
        for shard, size in zip(shards, sizes, strict=True):
            _check_size(shard, size, files)
        return collection

    @property
    def splits(self) -> dict[str, int]:
        """The number of clips in each split."""
        counts: Counter[str] = Counter()
        for info in self.infos.values():
            counts.update({name: split.clips for name, split in info.splits.items()})
        return dict(counts)

    def shards(self, split: Splits) -> list[ShardFile]:
        """The split's shards that hold clips, in reading order."""
        found = self._split_infos(split)
        return [ShardFile(at, shard) for at, info in found for shard in info.shards if shard.clips]

    @property
    def counts_frames(self) -> bool:
        """Whether only frames have labels, as in a timeline, so `class_counts` counts those."""
        return not self.names.classes and bool(self.names.frame_classes)

    @property
    def counted_classes(self) -> tuple[str, ...]:
        """The names that go with `class_counts`."""
        return self.names.frame_classes if self.counts_frames else self.names.classes

    def class_counts(self, split: Splits) -> list[int]:
        """The number of the split's clips with each label, or of its frames, by index."""
        if self.counts_frames:
            return self.frame_class_counts(split)
        counts: Counter[int] = Counter()
        for _, info in self._split_infos(split):
            counts.update(dict(enumerate(info.class_counts)))
        return [counts[index] for index in range(len(self.names.classes))]

    def frame_class_counts(self, split: Splits) -> list[int]:
        """The split's stored frames with each frame label, by index.

        Where `dataset.json` does not say, the records' labels are read, once.
        """
        counts: Counter[int] = Counter()
        for folder, info in self._split_infos(split):
            counts.update(dict(enumerate(info.frame_class_counts)))
            if not info.frame_class_counts and self.infos[folder].names.frame_classes:
                shards = [ShardFile(folder, shard) for shard in info.shards]
                counts = sum(_for_each(shards, self._count_frame_labels), counts)
        return [counts[index] for index in range(len(self.names.frame_classes))]

    def clips(
        self, split: Splits, shard: tuple[int, int] | None = None
    ) -> Iterator[tuple[str, list[IndexEntry]]]:
        """The clips of the reader `shard=(index, count)`, in order, as a path and its entries.

        Only the indexes of that reader's files are read.
        """
        shards = self.shards(split)
        share = share_of(sum(each.info.clips for each in shards), shard)
        starts = itertools.accumulate((each.info.clips for each in shards), initial=0)
        wanted = {
            each: slice(max(share.start - start, 0), share.stop - start)
            for each, start in zip(shards, starts, strict=False)
            if max(start, share.start) < min(start + each.info.clips, share.stop)
        }

        def load(each: ShardFile) -> tuple[str, list[IndexEntry]]:
            return each.path, load_index(each.folder, each.info, self.files.read)[wanted[each]]

        return _for_each(list(wanted), load)

    def table(self, split: Splits) -> ClipTable:
        if (names := self.split_names(split)) not in self._tables:
            self._tables[names] = ClipTable.of(self.clips(names))
        return self._tables[names]

    def split_names(self, split: Splits) -> tuple[str, ...]:
        """Raises `OptionError` unless `split` names one or more splits, each once."""
        names = tuple(split) if isinstance(split, list | tuple) else (split,)
        known = self.splits
        if not names:
            raise OptionError(f"the list of splits is empty; give some of {', '.join(known)}")
        for name in names:
            if not isinstance(name, str) or name not in known:
                raise OptionError(f"there is no split {name!r}; there are {', '.join(known)}")
            if names.count(name) > 1:
                raise OptionError(f"the split {name!r} is listed twice; give each split once")
        return cast(tuple[str, ...], names)

    def _count_frame_labels(self, shard: ShardFile) -> Counter[int]:
        if shard not in self._counted:
            entries = load_index(shard.folder, shard.info, self.files.read)
            clips = skim_clips(shard.path, entries, [keys.FRAME_LABELS], self.files.open)
            frames = (each for parts in clips for p in parts for each in FrameLabels().read(p))
            self._counted[shard] = Counter(itertools.chain.from_iterable(frames))
        return self._counted[shard]

    def _split_infos(self, split: Splits) -> list[tuple[str, SplitInfo]]:
        return [
            (folder, info.splits[name])
            for name in self.split_names(split)
            for folder, info in self.infos.items()
            if name in info.splits
        ]


class NamedIndices:
    """The names behind a collection's indices, as every reader gives them."""

    _collection: Collection

    @property
    def classes(self) -> list[str]:
        """`classes[i]` is the name of `label` `i`."""
        return list(self._collection.names.classes)

    @property
    def frame_classes(self) -> list[str]:
        """`frame_classes[i]` is the name of `i` in `frame_labels` and `target`."""
        return list(self._collection.names.frame_classes)

    @property
    def vocabulary(self) -> list[str]:
        """`vocabulary[i]` is token `i`. 0 is padding and the CTC blank, and 1 is unknown."""
        return list(self._collection.names.vocabulary)


def _listed(folders: Folder | Iterable[Folder]) -> list[str]:
    given = [folders] if isinstance(folders, str | os.PathLike) else folders
    listed = [storage.absolute(folder) for folder in given]
    if not listed:
        raise OptionError("the list of datasets is empty; give at least one folder")
    for folder in listed:
        if listed.count(folder) > 1:
            raise OptionError(f"{folder} is listed twice; give each dataset once")
    return listed


def _merged(infos: dict[str, DatasetInfo]) -> tuple[Schema, Names]:
    first = next(iter(infos.values()))
    schema, names = first.schema, first.names
    # Every pair is compared, so that a refusal names the two folders that differ.
    for one, other in itertools.combinations(infos, 2):
        try:
            merge_schemas(infos[one].schema, infos[other].schema)
            merge_names(infos[one].names, infos[other].names)
        except ConflictError as error:
            raise DatasetError(
                f"{one} and {other} cannot be read as one dataset: {error}. "
                "Build each addition with --like the dataset before it"
            ) from None
    for info in infos.values():
        schema, names = merge_schemas(schema, info.schema), merge_names(names, info.names)
    return schema, names


def _check_size(shard: ShardFile, size: int | None, files: FileAccess) -> None:
    if size is None:
        raise DatasetError(f"{shard.path} is missing; copy the dataset's whole folder")
    if size != shard.info.bytes:
        with reading(shard.path), files.open(shard.path) as stream:
            refuse_pointer(shard.path, stream.read(HEAD_BYTES))
        raise DatasetError(
            f"{shard.path} has {size:,} bytes, and {layout.INFO_FILE} says {shard.info.bytes:,}: "
            "it was cut short or replaced. Copy it again, or rebuild the dataset"
        )


def _for_each(shards: Sequence[ShardFile], fetch: Callable[[ShardFile], T]) -> Iterator[T]:
    """`map`, with many requests under way at once where each one waits for a network."""
    is_remote = any(storage.is_remote(shard.folder) for shard in shards)
    return map_threaded(fetch, shards, _REMOTE_REQUESTS) if is_remote else map(fetch, shards)
