"""`open_arrays`: a dataset's whole clips as NumPy arrays, with no TensorFlow."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from clipshard.errors import DatasetError, OptionError
from clipshard.reader.core import checks
from clipshard.reader.core.collection import Collection, Folder, NamedIndices
from clipshard.records.clips import read_parts
from clipshard.records.codecs.base import EncodedFrames
from clipshard.records.example import bytes_of
from clipshard.records.fields.frame_labels import label_array
from clipshard.records.index import IndexEntry
from clipshard.records.schema import Schema
from clipshard.text import format_bytes

# Arrays, NumPy scalars, and `bytes` for strings: what `tf.data.Dataset.as_numpy_iterator` gives.
Values = dict[str, Any]
_Clips = list[tuple[str, IndexEntry]]  # each with the path of its shard


def open_arrays(
    folders: Folder | Iterable[Folder],
    split: str = "train",
    *,
    shuffle: bool = False,
    seed: int | None = None,
    epoch: int = 0,
    shard: tuple[int, int] | None = None,
    keys: Sequence[str] | None = None,
) -> "Arrays":
    """A split's clips, each a dict with the keys, dtypes and values that `Dataset.videos` gives.

    Args:
        folders: a dataset's folder, or several, on any file system that a build can write to.
        shuffle: order the clips at random, by `seed` and `epoch`.
        shard: `(index, count)`, to read one of `count` disjoint and equal shares of the split.
            The shares do not depend on `seed` or `epoch`.
        keys: the keys to give. Without `video`, no frame is decoded.
    """
    collection = Collection.open(folders)
    clips = [(path, entry) for path, entries in collection.clips(split, shard) for entry in entries]
    entropy = None
    if shuffle:
        seed = None if seed is None else checks.whole("seed", seed, 0)
        entropy = [np.random.SeedSequence(seed).generate_state(1)[0], shard[0] if shard else 0]
    arrays = Arrays(collection, clips, _wanted(keys, _keys_of(collection.schema)), entropy)
    arrays.set_epoch(epoch)
    return arrays


class Arrays(NamedIndices):
    """Clips to iterate over or to index. It holds no open file, so it can be pickled or forked."""

    def __init__(
        self, collection: Collection, clips: _Clips, keys: list[str], entropy: list[int] | None
    ) -> None:
        self._collection = collection
        self._clips, self._keys, self._entropy = clips, keys, entropy
        self._order = np.arange(len(clips))

    def set_epoch(self, epoch: int) -> None:
        """With `shuffle`, takes that epoch's order. Iterations that have begun keep their own."""
        epoch = checks.whole("epoch", epoch, 0)
        if self._entropy is not None:
            self._order = np.random.default_rng([*self._entropy, epoch]).permutation(len(self))

    def __len__(self) -> int:
        return len(self._clips)

    def __iter__(self) -> Iterator[Values]:
        return (self._read(*self._clips[place]) for place in self._order)

    def __getitem__(self, index: int) -> Values:
        return self._read(*self._clips[self._order[operator.index(index)]])

    def _read(self, path: str, entry: IndexEntry) -> Values:
        schema, names = self._collection.schema, self._collection.names
        values: Values = {}
        timestamps: list[int] = []
        parts = []
        for record in read_parts(path, entry, schema):
            parts.append(record.values)
            timestamps += record.part.timestamps_us
            for name in record.streams.keys() & self._keys:
                frames, first = record.streams[name], record.part.first_frame
                if name not in values:
                    values[name] = _room_for(entry, frames)
                try:
                    values[name][first : first + frames.count] = frames.decode()
                except ValueError as error:
                    problem = f"{path} is damaged, in the clip {entry.id!r}: {error}"
                    raise DatasetError(problem) from None
        values |= {
            "id": bytes_of(entry.id),
            "label": label_array([entry.labels], len(names.classes), schema.multi_label)[0],
            "timestamps": np.array(timestamps, np.int64),
            "length": np.int32(len(timestamps)),
            "mask": np.ones(len(timestamps), np.bool_),
        }
        for each in schema.fields:
            values[each.name] = each.to_array(each.join([p[each.name] for p in parts]), names)
            if key := schema.length_key(each):
                values[key] = np.int32(len(values[each.name]))
        return {key: values[key] for key in self._keys}


def _room_for(entry: IndexEntry, frames: EncodedFrames) -> NDArray[np.uint8]:
    if (size := entry.frames * math.prod(frames.shape)) > psutil.virtual_memory().total:
        raise OptionError(
            f"the clip {entry.id!r} takes {format_bytes(size)} decoded, more than this "
            "machine's memory; build shorter clips, or read it with open_dataset().windows()"
        )
    return np.empty((entry.frames, *frames.shape), np.uint8)


def _keys_of(schema: Schema) -> list[str]:
    keys = ["id", "label", *(stream.name for stream in schema.streams)]
    keys += ["timestamps", "length", "mask"] if schema.streams else []
    return keys + [key for f in schema.fields for key in (f.name, schema.length_key(f)) if key]


def _wanted(keys: Any, available: list[str]) -> list[str]:
    if keys is None:
        return available
    wanted = [keys] if isinstance(keys, str) else list(keys)
    if not wanted or any(key not in available for key in wanted):
        raise OptionError(f"keys is {keys!r}; give some of {', '.join(sorted(available))}")
    return wanted
