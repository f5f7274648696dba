"""Protobuf's wire format, as chunks that share memory with the values.

The protobuf library copies a record's megabytes of frames several times in order to serialize them,
which is a real share of a build of small videos. It still does all the parsing.
"""

import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache

Chunks = list[bytes]

_UINT64 = 2**64 - 1
_SMALL_BYTES = 1024  # cheaper to copy than to keep apart


def delimited(number: int, chunks: Chunks) -> Chunks:
    """The field `number`, holding a message, a string or a packed list."""
    size = sum(map(len, chunks))
    header = _varint(number << 3 | 2) + _varint(size)
    return [b"".join([header, *chunks])] if size < _SMALL_BYTES else [header, *chunks]


def delimited_size(size: int) -> int:
    """The bytes of a field, numbered below 16, that holds `size` bytes."""
    return 1 + len(_varint(size)) + size


def repeated(number: int, items: Iterable[Chunks]) -> Chunks:
    return [chunk for item in items for chunk in delimited(number, item)]


def packed_ints(number: int, values: Sequence[int]) -> Chunks:
    data = b"".join([_varint(int(value) & _UINT64) for value in values])
    return delimited(number, [data]) if data else []


def packed_floats(number: int, values: Sequence[float]) -> Chunks:
    data = struct.pack(f"<{len(values)}f", *values)
    return delimited(number, [data]) if data else []


@lru_cache(4096)  # the same sizes and times come again and again
def _varint(value: int) -> bytes:
    groups = bytearray()
    while value > 0x7F:
        groups.append(value & 0x7F | 0x80)
        value >>= 7
    groups.append(value)
    return bytes(groups)
