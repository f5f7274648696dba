"""One clip's records, read straight from where its index entry says they are."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from clipshard import storage
from . import framing
from .dataset import reading
from .example import SequenceExample
from .index import IndexEntry
from .record import Record
from .schema import Schema
from .stored import RecordPlace


def parse_part(example: SequenceExample, entry: IndexEntry, part: int, schema: Schema) -> Record:
    """Raises `ValueError` unless `example` is that very part of the clip."""
    record = Record.from_example(example, schema)
    if (record.id, record.part.number) != (entry.id, part):
        raise ValueError(f"it holds part {record.part.number} of {record.id!r} instead")
    return record


def places_of(path: str, entry: IndexEntry) -> list[RecordPlace]:
    """Those of the clip's records, in the shard at `path`."""
    offsets = accumulate((part.bytes for part in entry.parts[:-1]), initial=entry.offset)
    return [
        RecordPlace(path, offset, *size, entry.id, part)
        for part, (offset, size) in enumerate(zip(offsets, entry.parts, strict=True))
    ]


def read_parts(
    path: str, entry: IndexEntry, schema: Schema, parts: Iterable[int] | None = None
) -> Iterator[Record]:
    """The clip's records in the shard at `path`, or only the numbered `parts`, one at a time.

    Raises `DatasetError`, naming the file and the clip, for a damaged one.
    """
    places = places_of(path, entry)
    for place in places if parts is None else (places[part] for part in parts):
        with reading(path):
            data = storage.read_bytes(path, place.offset, place.bytes)
        try:
            example = SequenceExample.from_bytes(framing.unframe(data, place.bytes))
            yield parse_part(example, entry, place.part, schema)
        except ValueError as error:
            raise place.damaged(error) from None
