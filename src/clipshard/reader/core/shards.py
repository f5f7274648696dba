"""The shards of some dataset folders, and what is read of them apart from samples."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

from clipshard import storage
from clipshard.errors import DatasetError
from clipshard.records import keys, layout
from clipshard.records.dataset import (
    DatasetInfo,
    ReadFile,
    ShardInfo,
    load_index,
    reading,
    refuse_pointer,
)
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.index import IndexEntry
from clipshard.records.skimming import OpenFile, skim_clips
from clipshard.storage import map_threaded
from clipshard.storage.pointers import HEAD_BYTES
from .table import Ints

T = TypeVar("T")
R = TypeVar("R")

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


class ShardSet:
    """The shards that hold clips, `by_path`. A dataset shares it with its subsets and folds."""

    def __init__(self, infos: Mapping[str, DatasetInfo], files: FileAccess) -> None:
        self.files = files
        self.by_path = {
            storage.join(folder, shard.name): ShardFile(folder, shard)
            for folder, info in infos.items()
            for shard in info.shards
            if shard.clips
        }
        self._is_remote = any(map(storage.is_remote, infos))
        self._counted: dict[tuple[str, int], Counter[int]] = {}  # by path and offset

    def fetch_each(self, fetch: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        """`map`, with many requests under way at once where each one waits for a network."""
        if self._is_remote:
            return map_threaded(fetch, items, _REMOTE_REQUESTS)
        return map(fetch, items)

    def check_sizes(self) -> None:
        """Raises `DatasetError` for a shard that is missing, or is not as long as it should be."""
        paths = list(self.by_path)
        for path, size in zip(paths, self.fetch_each(self.files.size, paths), strict=True):
            if size is None:
                raise DatasetError(f"{path} is missing; copy the dataset's whole folder")
            if size != (stated := self.by_path[path].info.bytes):
                with reading(path), self.files.open(path) as stream:
                    refuse_pointer(path, stream.read(HEAD_BYTES))
                raise DatasetError(
                    f"{path} has {size:,} bytes, and {layout.INFO_FILE} says {stated:,}: "
                    "it was cut short or replaced. Copy it again, or rebuild the dataset"
                )

    def entries(self, path: str, offsets: Ints | None = None) -> list[IndexEntry]:
        """The shard's clips: all of them, or those at `offsets`."""
        entries = load_index(*self.by_path[path], self.files.read)
        if offsets is None:
            return entries
        by_offset = {entry.offset: entry for entry in entries}
        return [by_offset[offset] for offset in offsets.tolist()]

    def frames_by_label(self, path: str, offsets: Ints) -> list[Counter[int]]:
        """Of each clip at `offsets`, with -1 for no label. A clip's records are read once."""
        is_unread = [(path, offset) not in self._counted for offset in offsets.tolist()]
        if any(is_unread):
            entries = self.entries(path, offsets[is_unread])
            clips = skim_clips(path, entries, [keys.FRAME_LABELS], self.files.open)
            for entry, parts in zip(entries, clips, strict=True):
                frames = (each or (-1,) for part in parts for each in FrameLabels().read(part))
                self._counted[path, entry.offset] = Counter(chain.from_iterable(frames))
        return [self._counted[path, offset] for offset in offsets.tolist()]
