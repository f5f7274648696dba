"""A dataset's clips as a pyarrow Table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from clipshard.records import keys
from clipshard.records.example import bytes_of
from clipshard.records.fields.base import Field
from clipshard.records.fields.scalar import Scalar
from clipshard.records.fields.tensor import Tensor
from clipshard.records.fields.text import Text
from clipshard.records.ranged import RecordReader
from clipshard.records.skimming import skim_clips
from .collection import Collection, Splits
from .shards import STORAGE
from .table import ClipTable, Ints, ShardEntries

Listed = Text | Scalar | Tensor  # the fields that can have one value a clip

_NAMES = ("id", "split", "labels", "group", "video")
_SIZES = ("frames", "height", "width")
_BATCH_BYTES = 1 << 20  # records that begin this near one another are opened together


def list_clips(collection: Collection, split: Splits) -> pa.Table:
    """Only text and features need the shards. The rest is in the indexes."""
    fields = [each for each in collection.schema.fields if isinstance(each, Listed)]
    fields = [each for each in fields if not isinstance(each, Tensor) or each.shape == ()]
    cells: dict[str, list[Any]] = {name: [] for name in (*_NAMES, *_SIZES)}
    label_counts = [0]
    for name in collection.split_names(split):
        for _, entries in collection.clips(name):
            cells["split"] += [name] * len(entries)
            cells["labels"] += (label for entry in entries for label in entry.labels)
            label_counts += (len(entry.labels) for entry in entries)
            for key in ("id", "group", "video", *_SIZES):
                cells[key] += (getattr(entry, key) for entry in entries)
    labels = _strings(collection.names.classes).take(pa.array(cells["labels"], pa.int64()))
    labels = pa.ListArray.from_arrays(pa.array(np.cumsum(label_counts), pa.int32()), labels)
    columns = {name: labels if name == "labels" else _strings(cells[name]) for name in _NAMES}
    columns |= {name: pa.array(cells[name], pa.int64()) for name in _SIZES}

    rows = list(_read_values(collection, split, fields)) if fields else []
    for at, (field, name) in enumerate(zip(fields, _column_names(fields), strict=True)):
        columns[name] = _column(field, [row[at] for row in rows])
    return pa.table(columns)


def _column_names(fields: Sequence[Field]) -> Iterator[str]:
    taken = {*_NAMES, *_SIZES, *(field.name for field in fields)}
    for field in fields:
        name = field.name
        if name in (*_NAMES, *_SIZES):
            while name in taken:
                name = f"feature_{name}"
        yield name


def _column(field: Listed, values: list[Any]) -> pa.Array:
    if isinstance(field, Text) or field.dtype == "string":
        return _strings(values)
    return pa.array(np.array(values, field.dtype))


def _strings(values: Sequence[str | None]) -> pa.Array:
    """Binary if one is a file name that is not UTF-8, which Arrow's strings cannot hold."""
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:
        return pa.array([each and bytes_of(each) for each in values], pa.binary())


def _read_values(
    collection: Collection, split: Splits, fields: Sequence[Listed]
) -> Iterator[list[Any]]:
    """Each clip's values of the `fields`, from its first record.

    Checked ranges are read through `storage` alone, so other file accesses skim the records.
    """
    reader = RecordReader(cache_bytes=0)
    wanted = [key for field in fields for key in _keys_of(field)]

    def fetch(batch: tuple[ClipTable, Ints]) -> list[list[Any]]:
        table, clips = batch
        rows = []
        for record in reader.open([table.place(clip, 0) for clip in clips.tolist()]):
            with record.checking():
                rows.append([field.fetch(record, ()) for field in fields])
        return rows

    def skim(shard: ShardEntries) -> list[list[Any]]:
        path, entries = shard
        firsts = (replace(entry, parts=entry.parts[:1]) for entry in entries)
        clips = skim_clips(path, firsts, wanted, collection.files.open)
        return [[field.read(first) for field in fields] for (first,) in clips]

    if collection.files != STORAGE:
        return chain.from_iterable(
            collection.shards.fetch_each(skim, list(collection.clips(split)))
        )
    tables = map(collection.table, collection.split_names(split))
    batches = [(table, clips) for table in tables for clips in _neighbours(table)]
    return chain.from_iterable(collection.shards.fetch_each(fetch, batches))


def _neighbours(table: ClipTable) -> list[Ints]:
    is_apart = (np.diff(table.file) != 0) | (np.diff(table.offset // _BATCH_BYTES) != 0)
    return np.split(np.arange(len(table.ids)), np.flatnonzero(is_apart) + 1)


def _keys_of(field: Listed) -> list[str]:
    if isinstance(field, Tensor):
        return [field.key, field.dimensions_key]
    return [keys.TEXT if isinstance(field, Text) else field.key]
