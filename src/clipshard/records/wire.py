"""Finds the fields of a serialized example without parsing their values."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import BinaryIO, Protocol

# Protobuf's tags of the fields 1 and 2, where they have a length.
FIRST_FIELD, SECOND_FIELD = 0x0A, 0x12
_LONGEST_HEADER = 6  # a tag, and a length under 2 GiB


class Sliceable(Protocol):
    def __getitem__(self, span: slice, /) -> bytes: ...


class ChunkView:
    """Chunks, sliced as if they were joined."""

    def __init__(self, chunks: Sequence[bytes]) -> None:
        self._chunks = chunks
        self._starts = list(accumulate(map(len, chunks[:-1]), initial=0))

    def __getitem__(self, span: slice, /) -> bytes:
        chunks, starts = self._chunks, self._starts
        first, last = bisect_right(starts, span.start) - 1, bisect_left(starts, span.stop) - 1
        head = chunks[first][span.start - starts[first] : span.stop - starts[first]]
        if last <= first:
            return head
        return b"".join([head, *chunks[first + 1 : last], chunks[last][: span.stop - starts[last]]])


class StreamView:
    """A seekable stream, sliced as if it had been read."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def __getitem__(self, span: slice, /) -> bytes:
        self._stream.seek(span.start)
        return self._stream.read(span.stop - span.start)


def fields(data: Sliceable, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The tag, start and end of each field of a message. Raises `ValueError`."""
    while start < end:
        tag, first, start = _field(data, start)
        if start > end:
            raise ValueError("it is not a SequenceExample")
        yield tag, first, start


def split_entry(data: Sliceable, start: int, end: int) -> tuple[str, int, int]:
    """The key of an entry of a map, and where its value starts and ends."""
    _, key, key_end = _field(data, start)
    _, first, last = _field(data, key_end)
    if last != end:
        raise ValueError("it is not a SequenceExample")
    return data[key:key_end].decode(), first, last


def descend(data: Sliceable, start: int, depth: int) -> tuple[int, int]:
    """The start and end of the field at `start`; or of its first field, and so on to `depth`."""
    for _ in range(depth):
        _, start, end = _field(data, start)
    return start, end


def _field(data: Sliceable, start: int) -> tuple[int, int, int]:
    header = data[start : start + _LONGEST_HEADER]
    size = shift = 0
    for byte in header[1:]:
        size |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            break
    else:
        raise ValueError("a length in it does not end")
    if header[0] not in (FIRST_FIELD, SECOND_FIELD):
        raise ValueError("it is not a SequenceExample")
    first = start + 1 + shift // 7
    return header[0], first, first + size
