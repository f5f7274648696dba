"""A record's block map: where each key's values lie, in blocks that have their own checksums.

docs/reference/format.md gives its bytes. The sizes of blocks are part of the format, since
`verify` compares a stored map with a new scan.
"""

import struct
import sys
from array import array
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

import google_crc32c

from . import keys
from .wire import FIRST_FIELD, Sliceable, descend, fields, split_entry

LARGEST_UNMAPPED = 8192  # bytes of payload; such a record is read whole
LARGEST_SMALL_ENTRY = 4096  # bytes; larger entries of the context are read only when used
_STEPS_BLOCK = 1024  # bytes, at least
_FLOATS_BLOCK = 4096
_VALUE_BLOCK = 16384

_CHECKSUM = struct.Struct("<I")
_SECTION = struct.Struct("<BII")  # what it holds, the bytes of its key, and its number of blocks
_KEY = keys.BLOCKS.encode()


class SectionKind(IntEnum):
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

    kind: int
    key: str
    firsts: Sequence[int]
    starts: Sequence[int]
    checksums: Sequence[int]


def scan(
    data: Sliceable,
    start: int,
    end: int,
    skip: int = 0,
    step_sizes: Mapping[str, Sequence[int]] | None = None,
) -> list[Section]:
    """The map of the payload `data[start:end]`, without the entries of `data[:skip]`.

    A writer gives each list's `step_sizes`, which saves parsing them. Raises `ValueError` unless
    it is an example.
    """
    sections = []
    for tag, first, last in fields(data, start, end):
        if tag == FIRST_FIELD:
            cuts = _cut_context(data, max(first, skip), last)
        else:
            cuts = _cut_lists(data, max(first, skip), last, step_sizes)
        for kind, key, firsts, edges in cuts:
            checksums = [google_crc32c.value(data[a:b]) for a, b in pairwise(edges)]
            columns = firsts, [end - edge for edge in edges], checksums
            sections.append(Section(kind, key, *(array("I", each) for each in columns)))
    return sections


def encode_map(sections: Sequence[Section]) -> bytes:
    pieces = []
    for kind, key, firsts, starts, checksums in sections:
        name, numbers = key.encode(), (*firsts, *starts, *checksums)
        pieces += [_SECTION.pack(kind, len(name), len(checksums)), name]
        pieces.append(struct.pack(f"<{len(numbers)}I", *numbers))
    body = b"".join(pieces)
    return _CHECKSUM.pack(google_crc32c.value(body)) + body


def decode_map(data: bytes) -> list[Section]:
    """Raises `ValueError` if it is damaged."""
    at, sections = _CHECKSUM.size, []
    if data[:at] != _CHECKSUM.pack(google_crc32c.value(data[at:])):
        raise ValueError("its block map fails its checksum")
    while at + _SECTION.size <= len(data):
        kind, key_bytes, blocks = _SECTION.unpack_from(data, at)
        table = at + _SECTION.size + key_bytes
        key, edges = data[table - key_bytes : table].decode(), blocks + 1
        at = table + 4 * (2 * edges + blocks)
        numbers = array("I", data[table:at])
        if sys.byteorder == "big":
            numbers.byteswap()
        columns = numbers[:edges], numbers[edges : 2 * edges], numbers[2 * edges :]
        sections.append(Section(kind, key, *columns))
    if at != len(data):
        raise ValueError("its block map is cut short")
    return sections


def find_map(head: bytes, start: int) -> tuple[int, int] | None:
    """Where the map starts and ends, if the payload that begins at `head[start]` has one."""
    try:
        key, key_end = descend(head, start, depth=3)
        return descend(head, key_end, depth=3) if head[key:key_end] == _KEY else None
    except ValueError:
        return None


def has_true_map(payload: bytes) -> bool:
    """Whether the payload starts with the map that a scan of the rest of it gives."""
    if (found := find_map(payload, 0)) is None:
        return False
    start, stop = found
    try:
        return decode_map(payload[start:stop]) == scan(payload, 0, len(payload), skip=stop)
    except ValueError:
        return False


# What a section holds, its key, its `firsts`, and the edges of its blocks in the data.
_Cut = tuple[SectionKind, str, Sequence[int], Sequence[int]]


def _cut_context(data: Sliceable, start: int, end: int) -> Iterator[_Cut]:
    small = at = start  # the small entries that are not in a section yet lie between these
    for _, first, last in fields(data, start, end):
        if last - at > LARGEST_SMALL_ENTRY:
            if small < at:
                yield _cut_bytes(SectionKind.ENTRIES, "", small, at, at - small)
            yield _cut_bytes(SectionKind.FEATURE, *split_entry(data, first, last), _VALUE_BLOCK)
            small = last
        at = last
    if small < end:
        yield _cut_bytes(SectionKind.ENTRIES, "", small, end, end - small)


def _cut_lists(
    data: Sliceable, start: int, end: int, step_sizes: Mapping[str, Sequence[int]] | None
) -> Iterator[_Cut]:
    for _, entry, entry_end in fields(data, start, end):
        key, first, last = split_entry(data, entry, entry_end)
        if key == keys.AUDIO and last - first > _FLOATS_BLOCK:
            samples, samples_end = descend(data, first, depth=3)
            if samples_end == last:
                yield _cut_bytes(SectionKind.FLOATS, key, samples, last, _FLOATS_BLOCK)
                continue
        if step_sizes is None:
            step_ends = [step_end for _, _, step_end in fields(data, first, last)]
        else:
            step_ends = [first + size for size in accumulate(step_sizes[key])]
        firsts, edges = [0], [first]
        for steps, step_end in enumerate(step_ends, 1):
            if step_end - edges[-1] >= _STEPS_BLOCK or step_end == last:
                firsts.append(steps)
                edges.append(step_end)
        yield SectionKind.STEPS, key, firsts, edges


def _cut_bytes(kind: SectionKind, key: str, start: int, end: int, size: int) -> _Cut:
    edges = [*range(start, end, size), end]
    return kind, key, [edge - start for edge in edges], edges
