"""Opens records where the index says they are, reading as little of them as it can."""

import os
import threading
from collections import OrderedDict
from collections.abc import Sequence

from . import blocks, framing, keys
from .example import text_of
from .mapped import HeldBytes, MappedRecord, RecordHead, load_head, read_ranges
from .stored import RecordPlace, StoredRecord, WholeRecord

__all__ = ["RecordPlace", "RecordReader", "StoredRecord"]

_LARGEST_WHOLE = blocks.LARGEST_UNMAPPED + framing.OVERHEAD_BYTES
# A first read of this size usually has the map, the small entries and the timestamps.
_HEAD_BYTES, _HEAD_BYTES_A_FRAME = 4096, 32
_OBJECT_BYTES = 600  # about what Python adds to the data of a head, and of each section
_NOTHING = HeldBytes(0, b"")


class RecordReader:
    """Keeps the heads of the large records that it opened last, within `cache_bytes`.

    It keeps no frames and no open file. Threads may share it, and it may be forked or pickled.
    """

    def __init__(self, cache_bytes: int) -> None:
        self._cache_bytes = cache_bytes
        self._cache = _HeadCache(cache_bytes)
        self._unmapped: set[str] = set()  # shards whose records are best read whole at once

    def __reduce__(self) -> tuple[object, ...]:
        return RecordReader, (self._cache_bytes,)

    def open(self, places: Sequence[RecordPlace]) -> list[StoredRecord]:
        """Raises `DatasetError` unless each is whole so far, and is that part of that clip."""
        if self._cache.process != os.getpid():  # another thread may have held its lock at the fork
            self._cache = _HeadCache(self._cache_bytes)
        records: dict[RecordPlace, StoredRecord] = {}
        unread: dict[str, list[RecordPlace]] = {}
        for place in dict.fromkeys(places):
            if place.bytes > _LARGEST_WHOLE and (kept := self._cache.get(place)):
                records[place] = MappedRecord(place, *kept)
            else:
                unread.setdefault(place.path, []).append(place)
        for path, group in unread.items():
            ranges = [(place.offset, self._first_read(place)) for place in group]
            for place, data in zip(group, read_ranges(path, ranges), strict=True):
                try:
                    records[place] = self._open(place, data)
                except (ValueError, LookupError) as error:
                    raise place.damaged(error) from None
        return [records[place] for place in places]

    def _first_read(self, place: RecordPlace) -> int:
        if place.bytes <= _LARGEST_WHOLE or place.path in self._unmapped:
            return place.bytes
        return min(place.bytes, _HEAD_BYTES + _HEAD_BYTES_A_FRAME * place.frames)

    def _open(self, place: RecordPlace, data: bytes) -> StoredRecord:
        if place.bytes <= _LARGEST_WHOLE:
            return _identified(WholeRecord(place, framing.unframe(data, place.bytes)))
        framing.check_header(data, place.bytes)
        end = place.bytes - framing.FOOTER_BYTES
        if found := blocks.find_map(data, framing.HEADER_BYTES):
            start, stop = found
            if stop > len(data):
                data = _read_on(place, data, stop + len(data))
            sections = blocks.decode_map(data[start:stop])
        else:
            data = _read_on(place, data, place.bytes)
            framing.check_whole(data, place.bytes)
            sections = blocks.scan(data, framing.HEADER_BYTES, end)
            self._unmapped.add(place.path)
        at_hand = HeldBytes(end, data)
        head = load_head(place, sections, at_hand)
        record = _identified(MappedRecord(place, head, at_hand))
        self._cache.put(place, head, _timestamps_in(at_hand, head))
        return record


def _read_on(place: RecordPlace, data: bytes, size: int) -> bytes:
    """The first `size` bytes of the record that starts with `data`."""
    rest = min(size, place.bytes) - len(data)
    return data + read_ranges(place.path, [(place.offset + len(data), rest)])[0] if rest else data


def _timestamps_in(at_hand: HeldBytes, head: RecordHead) -> HeldBytes:
    if section := head.lists.get(keys.TIMESTAMPS):
        start, end = section.starts[0], section.starts[-1]
        return HeldBytes(start, at_hand.cut(start, end) or b"")
    return _NOTHING


def _identified(record: StoredRecord) -> StoredRecord:
    """Raises `ValueError` unless it is the record that the index says."""
    place = record.place
    name, part = record.feature(keys.ID).values[0], record.feature(keys.PART_INDEX).values[0]
    if not isinstance(name, bytes):
        raise ValueError("one of its values is empty or of the wrong type")
    if (text_of(name), part) != (place.id, place.part):
        raise ValueError(f"it holds part {part} of {text_of(name)!r} instead")
    if place.frames and (frames := record.count_steps(keys.TIMESTAMPS)) != place.frames:
        raise ValueError(f"it has {frames} frames, and the index says {place.frames}")
    return record


class _HeadCache:
    """The heads and timestamps of the records that were used last."""

    def __init__(self, room: int) -> None:
        self.process = os.getpid()
        self._room = room
        self._lock = threading.Lock()
        self._kept: OrderedDict[RecordPlace, tuple[RecordHead, HeldBytes]] = OrderedDict()

    def get(self, place: RecordPlace) -> tuple[RecordHead, HeldBytes] | None:
        with self._lock:
            if kept := self._kept.get(place):
                self._kept.move_to_end(place)
            return kept

    def put(self, place: RecordPlace, head: RecordHead, timestamps: HeldBytes) -> None:
        with self._lock:
            if place not in self._kept:
                self._kept[place] = head, timestamps
                self._room -= _weight(head, timestamps)
            while self._room < 0 and self._kept:
                self._room += _weight(*self._kept.popitem(last=False)[1])


def _weight(head: RecordHead, timestamps: HeldBytes) -> int:
    sections = [*head.features.values(), *head.lists.values()]
    tables = sum(_OBJECT_BYTES + 12 * len(section.checksums) for section in sections)
    return 2 * _OBJECT_BYTES + len(head.entries) + len(timestamps.data) + tables
