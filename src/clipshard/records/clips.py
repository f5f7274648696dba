"""One clip's records, read straight from where its index entry says they are."""

import io
from collections.abc import Iterable, Iterator
from itertools import accumulate

from clipshard import storage
from clipshard.errors import DatasetError
from . import framing
from .dataset import reading
from .example import SequenceExample
from .index import IndexEntry
from .record import Record
from .schema import Schema


def unframe_part(data: bytes) -> bytes:
    """The one record in `data`, which is all the bytes that the index gives to a part.

    Raises `ValueError`, saying what is wrong, unless it is whole.
    """
    try:
        payloads = list(framing.read_records(io.BytesIO(data), path=""))
    except framing.DamagedRecordError as error:
        raise ValueError(error.problem) from None
    if len(payloads) != 1:
        raise ValueError(
            "it is not the size that the index gives" if data else "the file ends first"
        )
    return payloads[0]


def parse_part(example: SequenceExample, entry: IndexEntry, part: int, schema: Schema) -> Record:
    """Raises `ValueError` unless `example` is that very part of the clip."""
    record = Record.from_example(example, schema)
    if (record.id, record.part.number) != (entry.id, part):
        raise ValueError(f"it holds part {record.part.number} of {record.id!r} instead")
    return record


def read_parts(
    path: str, entry: IndexEntry, schema: Schema, parts: Iterable[int] | None = None
) -> Iterator[Record]:
    """The clip's records in the shard at `path`, or only the numbered `parts`, one at a time.

    Raises `DatasetError`, naming the file and the clip, for a damaged one.
    """
    offsets = list(accumulate((part.bytes for part in entry.parts), initial=entry.offset))
    for part in range(len(entry.parts)) if parts is None else parts:
        with reading(path):
            data = storage.read_bytes(path, offsets[part], entry.parts[part].bytes)
        try:
            yield parse_part(SequenceExample.from_bytes(unframe_part(data)), entry, part, schema)
        except ValueError as error:
            raise DatasetError(
                f"{path} is damaged at byte {offsets[part]}, in the clip {entry.id!r}: {error}. "
                "Run clipshard verify on its dataset"
            ) from None
