"""A large record, read in the blocks of its map. No block is used until it passes its checksum."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from clipshard import storage
from . import keys, layout, wire
from .blocks import Section, SectionKind
from .example import Feature, parse_message, read_feature
from .framing import FOOTER_BYTES
from .stored import RecordPlace, StoredRecord

_FEATURE_HEADER = 12  # bytes, at most, before the value of a feature of bytes


class HeldBytes(NamedTuple):
    """Bytes of a record that are at hand, unchecked. They start `start` before its payload ends."""

    start: int
    data: bytes

    def cut(self, start: int, end: int) -> bytes | None:
        """The bytes between two places that count back as `start` does, if it has them all."""
        if start > self.start or self.start - end > len(self.data):
            return None
        return self.data[self.start - start : self.start - end]


class RecordHead(NamedTuple):
    """What is worth keeping of a large record: the small `entries` of its context, and its map."""

    entries: bytes
    features: dict[str, Section]
    lists: dict[str, Section]


class MappedRecord(StoredRecord):
    """Blocks that are `at_hand` are not read again."""

    def __init__(self, place: RecordPlace, head: RecordHead, at_hand: HeldBytes) -> None:
        self.place, self._head, self._at_hand = place, head, at_hand
        self._entries: Any = None
        self._blocks: dict[str, dict[int, bytes]] = {}  # checked, by key and number

    def feature(self, key: str) -> Feature:
        if section := self._head.features.get(key):
            (data,) = self._slices(section, [(0, section.firsts[-1])])
            return read_feature(parse_message("Feature", data))
        if key not in (entries := self._small_entries()):
            raise KeyError(key)
        return read_feature(entries[key])

    def steps(self, key: str, numbers: Sequence[int]) -> list[Feature]:
        section = self._head.lists[key]
        if section.kind == SectionKind.FLOATS:
            return [Feature("float", self.floats(key, 0, self.count_floats(key)).data)]
        data, places, _ = self._around(section, numbers)
        steps = parse_message("FeatureList", data).feature
        return [read_feature(steps[place]) for place in places]

    def values(self, key: str, numbers: Sequence[int]) -> list[Any]:
        data, places, count = self._around(self._head.lists[key], numbers)
        values = read_feature(parse_message("MergedList", data).feature).values
        if len(values) != count:
            raise ValueError(f"{key} does not have one value a step")
        return [values[place] for place in places]

    def numbers(self, dtypes: Mapping[str, str], numbers: Sequence[int]) -> list[NDArray[Any]]:
        """All the lists' blocks are asked for at once."""
        sections = [self._head.lists[key] for key in dtypes if key in self._head.lists]
        located = [(section, *_locate(section, numbers)) for section in sections]
        wanted = [(section, block) for section, blocks, _, _ in located for block in blocks]
        data, found = iter(_read_each(self.place, wanted, self._at_hand)), {}
        for section, blocks, places, _ in located:
            # A list's steps parse as strings, and those join to one feature with all their values.
            steps = parse_message("BytesList", b"".join(islice(data, len(blocks)))).value
            joined = parse_message("Feature", b"".join(map(steps.__getitem__, places)))
            found[section.key] = read_feature(joined).values[:]
        return [np.fromiter(found.get(key, ()), dtype) for key, dtype in dtypes.items()]

    def _around(self, section: Section, numbers: Sequence[int]) -> tuple[bytes, list[int], int]:
        """The blocks that have these steps, as one list; their places in it; and its length."""
        blocks, places, count = _locate(section, numbers)
        if section.key == keys.TIMESTAMPS:  # which each window's sound asks for again
            return b"".join(map(self._held(section, blocks).__getitem__, blocks)), places, count
        return b"".join(_read_blocks(self.place, section, blocks, self._at_hand)), places, count

    def _held(self, section: Section, blocks: Iterable[int]) -> dict[int, bytes]:
        """At least those blocks, which are kept for as long as the record is."""
        held = self._blocks.setdefault(section.key, {})
        if wanted := sorted(set(blocks) - held.keys()):
            found = _read_blocks(self.place, section, wanted, self._at_hand)
            held.update(zip(wanted, found, strict=True))
        return held

    def count_bytes(self, key: str) -> int:
        if key not in self._head.features:
            return super().count_bytes(key)
        return len(self._value_of(key))

    def slices(self, key: str, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        if key not in self._head.features:
            return super().slices(key, spans)
        value = self._value_of(key)
        moved = [
            (value.start + start, min(value.start + stop, value.stop)) for start, stop in spans
        ]
        return self._slices(self._head.features[key], moved)

    def count_steps(self, key: str) -> int:
        section = self._head.lists[key]
        return 1 if section.kind == SectionKind.FLOATS else section.firsts[-1]

    def count_floats(self, key: str) -> int:
        section = self._head.lists[key]
        if section.kind != SectionKind.FLOATS:
            return super().count_floats(key)
        return section.firsts[-1] // 4

    def floats(self, key: str, start: int, stop: int) -> NDArray[np.float32]:
        section = self._head.lists[key]
        if section.kind != SectionKind.FLOATS:
            return super().floats(key, start, stop)
        (data,) = self._slices(section, [(4 * start, 4 * stop)])
        return np.frombuffer(data, "<f4").astype(np.float32)

    def _value_of(self, key: str) -> range:
        """Where the value lies in the section of a large feature of bytes."""
        (start,) = self._slices(self._head.features[key], [(0, _FEATURE_HEADER)])
        return range(*wire.descend(start, 0, depth=2))

    def _slices(self, section: Section, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        """Slices of a section that is cut by bytes."""
        firsts = section.firsts
        runs = [range(bisect_right(firsts, a) - 1, bisect_left(firsts, b)) for a, b in spans]
        held = self._held(section, (block for run in runs for block in run))
        return [
            b"".join([held[block] for block in run])[a - firsts[run.start] : b - firsts[run.start]]
            for run, (a, b) in zip(runs, spans, strict=True)
        ]

    def _small_entries(self) -> Any:
        if self._entries is None:
            self._entries = parse_message("KeyedFeatures", self._head.entries).feature
        return self._entries

    def _context_keys(self) -> Collection[str]:
        return [*self._small_entries(), *self._head.features]

    def _list_keys(self) -> Collection[str]:
        return self._head.lists


def load_head(place: RecordPlace, sections: Iterable[Section], at_hand: HeldBytes) -> RecordHead:
    entries, features, lists = [], {}, {}
    for section in sections:
        if section.kind == SectionKind.ENTRIES:
            entries += _read_blocks(place, section, range(len(section.checksums)), at_hand)
        elif section.kind == SectionKind.FEATURE:
            features[section.key] = section
        else:
            lists[section.key] = section
    return RecordHead(b"".join(entries), features, lists)


def read_ranges(path: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
    """`storage.read_ranges`, which raises `DatasetError` if the shard is not there."""
    try:
        return storage.read_ranges(path, ranges)
    except storage.FILE_FAULTS as error:
        raise layout.unreadable(path, error) from None


def _locate(section: Section, numbers: Sequence[int]) -> tuple[list[int], list[int], int]:
    """The blocks that have these steps, their places among those blocks' steps, and the count."""
    firsts = section.firsts
    if len(numbers) and not 0 <= numbers[0] <= numbers[-1] < firsts[-1]:
        raise IndexError(f"{section.key} has {firsts[-1]} steps")
    blocks, places, count, stop = [], [], 0, 0
    for number in numbers:
        if number >= stop:
            blocks.append(block := bisect_right(firsts, number) - 1)
            stop = firsts[block + 1]
            count += stop - firsts[block]
        places.append(count - stop + number)
    return blocks, places, count


def _read_blocks(
    place: RecordPlace, section: Section, blocks: Iterable[int], at_hand: HeldBytes
) -> list[bytes]:
    return _read_each(place, [(section, block) for block in blocks], at_hand)


def _read_each(
    place: RecordPlace, blocks: Sequence[tuple[Section, int]], at_hand: HeldBytes
) -> list[bytes]:
    """The checked bytes of some blocks, each given by its section and its number."""
    edges = [(section.starts[block], section.starts[block + 1]) for section, block in blocks]
    found = [at_hand.cut(*each) or b"" for each in edges]
    if unread := [at for at, data in enumerate(found) if not data]:
        end = place.offset + place.bytes - FOOTER_BYTES
        ranges = [(end - edges[at][0], edges[at][0] - edges[at][1]) for at in unread]
        for at, data in zip(unread, read_ranges(place.path, ranges), strict=True):
            found[at] = data
    for (section, block), (start, stop), data in zip(blocks, edges, found, strict=True):
        if google_crc32c.value(data) != section.checksums[block]:
            is_short = len(data) < start - stop
            raise place.damaged(
                "the file ends inside it" if is_short else "its bytes fail their checksum"
            )
    return found
