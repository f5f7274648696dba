"""A record's block map: where each key's values lie, in blocks that have their own checksums.

docs/reference/format.md gives its bytes.
"""

import struct
import sys
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import google_crc32c

from . import keys

LARGEST_UNMAPPED = 8192  # bytes of payload; such a record is read whole
LARGEST_SMALL_ENTRY = 4096  # bytes; larger entries of the context are read only when used
_STEPS_BLOCK = 2048  # bytes, at least
_FLOATS_BLOCK = 4096
_VALUE_BLOCK = 16384

_CHECKSUM = struct.Struct("<I")
_SECTION = struct.Struct("<BII")  # what it holds, the bytes of its key, and its number of blocks
_FIRST_FIELD, _SECOND_FIELD = 0x0A, 0x12  # protobuf's tags, for fields that have a length
_LONGEST_HEADER = 6  # a tag, and a length under 2 GiB
_KEY = keys.BLOCKS.encode()


class Content(IntEnum):
    """What the bytes of a section are."""

    ENTRIES = 0  # consecutive small entries of the context, as a `Features`; it has no key
    FEATURE = 1  # the `Feature` of a large entry of the context
    STEPS = 2  # a `FeatureList`
    FLOATS = 3  # the packed floats of a list's only step


class Section(NamedTuple):
    """Consecutive blocks. `firsts` and `starts` have one more item, for the end of the last.

    Attributes:
        firsts: How many steps, or else bytes, of the section come before each block.
        starts: How many bytes before the payload's end each block starts.
    """

    content: int
    key: str
    firsts: Sequence[int]
    starts: Sequence[int]
    checksums: Sequence[int]


class Sliceable(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> bytes: ...


class ChunkView:
    """Chunks, sliced as if they were joined."""

    def __init__(self, chunks: Sequence[bytes]) -> None:
        self._chunks = chunks
        self._starts = list(accumulate(map(len, chunks), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, span: slice, /) -> bytes:
        start, stop, pieces = span.start, min(span.stop, self._starts[-1]), []
        number = bisect_right(self._starts, start) - 1
        while (first := self._starts[number]) < stop:
            pieces.append(self._chunks[number][max(start - first, 0) : stop - first])
            number += 1
        return b"".join(pieces)


def scan(data: Sliceable) -> list[Section]:
    """The map of a payload. Raises `ValueError` unless that is an example."""
    sections, end = [], len(data)
    for tag, first, last in _fields(data, 0, end):
        cuts = _cut_context if tag == _FIRST_FIELD else _cut_lists
        for content, key, firsts, edges in cuts(data, first, last):
            checksums = [google_crc32c.value(data[a:b]) for a, b in pairwise(edges)]
            columns = firsts, [end - edge for edge in edges], checksums
            sections.append(Section(content, key, *(array("I", each) for each in columns)))
    return sections


def encode_map(sections: Sequence[Section]) -> bytes:
    pieces = []
    for content, key, firsts, starts, checksums in sections:
        name, numbers = key.encode(), (*firsts, *starts, *checksums)
        pieces += [_SECTION.pack(content, len(name), len(checksums)), name]
        pieces.append(struct.pack(f"<{len(numbers)}I", *numbers))
    body = b"".join(pieces)
    return _CHECKSUM.pack(google_crc32c.value(body)) + body


def decode_map(data: bytes) -> list[Section]:
    """Raises `ValueError` if it is damaged."""
    at, sections = _CHECKSUM.size, []
    if data[:at] != _CHECKSUM.pack(google_crc32c.value(data[at:])):
        raise ValueError("its block map fails its checksum")
    while at + _SECTION.size <= len(data):
        content, key_bytes, blocks = _SECTION.unpack_from(data, at)
        table = at + _SECTION.size + key_bytes
        key, edges = data[table - key_bytes : table].decode(), blocks + 1
        at = table + 4 * (2 * edges + blocks)
        numbers = array("I", data[table:at])
        if sys.byteorder == "big":
            numbers.byteswap()
        columns = numbers[:edges], numbers[edges : 2 * edges], numbers[2 * edges :]
        sections.append(Section(content, key, *columns))
    if at != len(data):
        raise ValueError("its block map is cut short")
    return sections


def find_map(head: bytes, start: int) -> tuple[int, int] | None:
    """Where the map starts and ends, if the payload that begins at `head[start]` has one."""
    try:
        key, key_end = _enter(head, start, depth=3)
        return _enter(head, key_end, depth=3) if head[key:key_end] == _KEY else None
    except ValueError:
        return None


def find_value(feature: bytes) -> tuple[int, int]:
    """Where the first value of a feature of bytes starts and ends, from its first bytes."""
    return _enter(feature, 0, depth=2)


# What a section holds, its key, its `firsts`, and the edges of its blocks in the data.
_Cut = tuple[Content, str, Sequence[int], Sequence[int]]


def _cut_context(data: Sliceable, start: int, end: int) -> Iterator[_Cut]:
    small = at = start  # the small entries that are not in a section yet lie between these
    for _, first, last in _fields(data, start, end):
        if last - at > LARGEST_SMALL_ENTRY:
            if small < at:
                yield _cut_bytes(Content.ENTRIES, "", small, at, at - small)
            yield _cut_bytes(Content.FEATURE, *_entry(data, first, last), _VALUE_BLOCK)
            small = last
        at = last
    if small < end:
        yield _cut_bytes(Content.ENTRIES, "", small, end, end - small)


def _cut_lists(data: Sliceable, start: int, end: int) -> Iterator[_Cut]:
    for _, entry, entry_end in _fields(data, start, end):
        key, first, last = _entry(data, entry, entry_end)
        if key == keys.AUDIO and last - first > _FLOATS_BLOCK:
            samples, samples_end = _enter(data, first, depth=3)
            if samples_end == last:
                yield _cut_bytes(Content.FLOATS, key, samples, last, _FLOATS_BLOCK)
                continue
        firsts, edges = [0], [first]
        for steps, (_, _, step_end) in enumerate(_fields(data, first, last), 1):
            if step_end - edges[-1] >= _STEPS_BLOCK or step_end == last:
                firsts.append(steps)
                edges.append(step_end)
        yield Content.STEPS, key, firsts, edges


def _cut_bytes(content: Content, key: str, start: int, end: int, size: int) -> _Cut:
    edges = [*range(start, end, size), end]
    return content, key, [edge - start for edge in edges], edges


def _entry(data: Sliceable, start: int, end: int) -> tuple[str, int, int]:
    """The key of an entry of a map, and where its value starts and ends."""
    (_, key, key_end), (_, first, last) = _fields(data, start, end)
    return data[key:key_end].decode(), first, last


def _enter(data: Sliceable, start: int, depth: int) -> tuple[int, int]:
    """The start and end of the first field of the first field, and so on, of what is at `start`."""
    for _ in range(depth):
        _, start, end = next(_fields(data, start, sys.maxsize))
    return start, end


def _fields(data: Sliceable, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The tag, start and end of each field of a message."""
    while start < end:
        header = data[start : start + _LONGEST_HEADER]
        size, shift, start = 0, 0, start + 1
        for byte in header[1:]:
            size |= (byte & 0x7F) << shift
            shift += 7
            start += 1
            if byte < 0x80:
                break
        else:
            raise ValueError("a length in it does not end")
        if header[0] not in (_FIRST_FIELD, _SECOND_FIELD) or start + size > end:
            raise ValueError("it is not a SequenceExample")
        yield header[0], start, start + size
        start += size
