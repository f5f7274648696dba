"""A few keys of each record in a shard, read by seeking past its pixels, sound and tensors.

A record's checksum covers all of it, so it is not checked here.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO

from clipshard import storage
from clipshard.errors import DatasetError
from .dataset import reading
from .example import SequenceExample, delimited
from .framing import HEADER_BYTES, OVERHEAD_BYTES
from .index import IndexEntry

# Gives a seekable stream, or raises `FileNotFoundError`.
OpenFile = Callable[[str], AbstractContextManager[BinaryIO]]

_LONGEST_KEY = 1000


def skim_clips(
    path: str,
    entries: Iterable[IndexEntry],
    wanted: Collection[str],
    open_file: OpenFile = storage.open_read,
) -> Iterator[list[SequenceExample]]:
    """For each clip, its records with only the `wanted` keys. Raises `DatasetError`."""
    names = {key.encode() for key in wanted}
    with reading(path), open_file(path) as stream:
        for entry in entries:
            parts, offset = [], entry.offset
            try:
                for part in entry.parts:
                    start = offset + HEADER_BYTES
                    parts.append(_skim(stream, start, start + part.bytes - OVERHEAD_BYTES, names))
                    offset += part.bytes
                if lacking := next(filter(None, (_lacking(p, wanted) for p in parts)), None):
                    raise ValueError(f"it has no {lacking}")
            except ValueError as error:
                raise DatasetError(
                    f"{path} is damaged in the clip {entry.id!r}: {error}. "
                    "Run clipshard verify on its dataset"
                ) from None
            yield parts


def _lacking(example: SequenceExample, wanted: Collection[str]) -> str | None:
    return next((k for k in wanted if k not in example.context and k not in example.lists), None)


def _skim(stream: BinaryIO, start: int, end: int, wanted: Collection[bytes]) -> SequenceExample:
    """An example is two maps, its context and its lists, whose entries each begin with the key."""
    kept: list[bytes] = []
    for tag, first, last in _fields(stream, start, end):
        for _, entry, entry_end in _fields(stream, first, last):
            _, key, key_end = next(_fields(stream, entry, entry_end), (0, 0, 0))
            if stream.read(min(key_end - key, _LONGEST_KEY)) in wanted:
                stream.seek(entry)
                # Protobuf merges a message's repeats, so each entry can be a map of its own.
                kept += delimited(tag >> 3, delimited(1, [stream.read(entry_end - entry)]))
    return SequenceExample.from_bytes(b"".join(kept))


def _fields(stream: BinaryIO, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The tag, start and end of each field of a message. The stream is then at that start."""
    while start < end:
        stream.seek(start)
        tag, size = _read_varint(stream), _read_varint(stream)
        first = stream.tell()
        if tag not in (0x0A, 0x12) or (start := first + size) > end:  # fields 1 and 2, with lengths
            raise ValueError("it is not a SequenceExample")
        yield tag, first, start


def _read_varint(stream: BinaryIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        if not (byte := stream.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError("a length in it does not end")
