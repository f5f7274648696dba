"""A record in a shard, whose values are read and checked when they are asked for."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeVar, cast

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from clipshard import storage
from clipshard.errors import DatasetError
from . import keys
from .blocks import Content, Section
from .example import Feature, SequenceExample, parse_message, read_feature
from .framing import FOOTER_BYTES

T = TypeVar("T")


class RecordPlace(NamedTuple):
    """Where a record is in the shard at `path`, framing included, and what the index says it is."""

    path: str
    offset: int
    bytes: int
    frames: int
    id: str
    part: int

    def damaged(self, problem: object) -> DatasetError:
        return DatasetError(
            f"{self.path} is damaged at byte {self.offset}, in the clip {self.id!r}: {problem}. "
            "Run clipshard verify on its dataset"
        )


class Checking(AbstractContextManager[None]):
    """Turns the errors of using a damaged record into `DatasetError`."""

    def __init__(self, place: RecordPlace) -> None:
        self._place = place

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None or isinstance(error, DatasetError):
            return
        if isinstance(error, KeyError):
            raise self._place.damaged(f"it has no {error.args[0]}") from None
        if isinstance(error, IndexError):
            raise self._place.damaged("it has too few values") from error
        if isinstance(error, ValueError):
            raise self._place.damaged(error) from None


class StoredRecord(ABC):
    """An open record. It may hold all the record's bytes, so keep it only for one request.

    `numbers` are those of frames within the record, ascending and distinct. Bytes that are missing
    or fail a checksum raise `DatasetError`. Use `checking` for a key or a step that is missing.
    """

    place: RecordPlace

    @property
    def context(self) -> Mapping[str, Feature]:
        return _LazyMapping(self.feature, self._context_keys)

    @abstractmethod
    def feature(self, key: str) -> Feature:
        """`context[key]`."""

    @abstractmethod
    def steps(self, key: str, numbers: Sequence[int]) -> list[Feature]:
        """Some steps of a feature list."""

    @abstractmethod
    def count_steps(self, key: str) -> int: ...

    def timestamps(self, numbers: Sequence[int]) -> list[int]:
        return [step.values[0] for step in self.steps(keys.TIMESTAMPS, numbers)]

    def count_floats(self, key: str) -> int:
        """How many floats the only step of a list has."""
        return len(self.steps(key, [0])[0].values)

    def floats(self, key: str, start: int, stop: int) -> NDArray[np.float32]:
        """A slice of the only step of a list."""
        return np.array(self.steps(key, [0])[0].values[start:stop], np.float32)

    def example(self, numbers: Sequence[int]) -> SequenceExample:
        """The record as if it had only those frames. A key is read each time that it is used."""
        lists = _LazyMapping(lambda key: self.steps(key, numbers), self._list_keys)
        return SequenceExample(cast(Any, self.context), cast(Any, lists))

    def checking(self) -> Checking:
        return Checking(self.place)

    @abstractmethod
    def _context_keys(self) -> Collection[str]: ...

    @abstractmethod
    def _list_keys(self) -> Collection[str]: ...


class WholeRecord(StoredRecord):
    """A small record, from a payload that has passed its checksum."""

    def __init__(self, place: RecordPlace, payload: bytes) -> None:
        self.place = place
        self._message = parse_message("KeyedExample", payload)
        self._entries = self._message.context.feature

    def feature(self, key: str) -> Feature:
        if key not in self._entries:
            raise KeyError(key)
        return read_feature(self._entries[key])

    def steps(self, key: str, numbers: Sequence[int]) -> list[Feature]:
        steps = self._list(key)
        return [read_feature(steps[number]) for number in numbers]

    def count_steps(self, key: str) -> int:
        return len(self._list(key))

    def _list(self, key: str) -> Any:
        lists = self._message.feature_lists.feature_list
        if key not in lists:
            raise KeyError(key)
        return lists[key].feature

    def _context_keys(self) -> Collection[str]:
        return list(self._entries)

    def _list_keys(self) -> Collection[str]:
        return list(self._message.feature_lists.feature_list)


class Excerpt(NamedTuple):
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
    """A large record, read in blocks. Those in `at_hand` are not read again."""

    def __init__(self, place: RecordPlace, head: RecordHead, at_hand: Excerpt) -> None:
        self.place, self._head, self._at_hand = place, head, at_hand
        self._entries: Any = None
        self._timestamps: dict[int, Any] = {}  # parsed blocks, as sound asks for them one by one

    def feature(self, key: str) -> Feature:
        if section := self._head.features.get(key):
            data = self._bytes(section, 0, section.firsts[-1])
            return read_feature(parse_message("Feature", data))
        if key not in (entries := self._small_entries()):
            raise KeyError(key)
        return read_feature(entries[key])

    def steps(self, key: str, numbers: Sequence[int]) -> list[Feature]:
        section = self._head.lists[key]
        if section.content == Content.FLOATS:
            return [Feature("float", self.floats(key, 0, self.count_floats(key)).data)]
        firsts = section.firsts
        if len(numbers) and not 0 <= numbers[0] <= numbers[-1] < firsts[-1]:
            raise IndexError(f"{key} has {firsts[-1]} steps")
        blocks = [bisect_right(firsts, number) - 1 for number in numbers]
        parsed = self._timestamps if key == keys.TIMESTAMPS else {}
        if wanted := [block for block in dict.fromkeys(blocks) if block not in parsed]:
            for block, data in zip(wanted, read_blocks(self.place, section, wanted, self._at_hand)):  # noqa: B905
                parsed[block] = parse_message("FeatureList", data).feature
        return [read_feature(parsed[b][n - firsts[b]]) for n, b in zip(numbers, blocks)]  # noqa: B905

    def count_steps(self, key: str) -> int:
        section = self._head.lists[key]
        return 1 if section.content == Content.FLOATS else section.firsts[-1]

    def count_floats(self, key: str) -> int:
        section = self._head.lists[key]
        if section.content != Content.FLOATS:
            return super().count_floats(key)
        return section.firsts[-1] // 4

    def floats(self, key: str, start: int, stop: int) -> NDArray[np.float32]:
        section = self._head.lists[key]
        if section.content != Content.FLOATS:
            return super().floats(key, start, stop)
        return np.frombuffer(self._bytes(section, 4 * start, 4 * stop), "<f4").astype(np.float32)

    def _bytes(self, section: Section, start: int, stop: int) -> bytes:
        if start >= stop:
            return b""
        blocks = range(bisect_right(section.firsts, start) - 1, bisect_left(section.firsts, stop))
        data = b"".join(read_blocks(self.place, section, blocks, self._at_hand))
        first = section.firsts[blocks.start]
        return data[start - first : stop - first]

    def _small_entries(self) -> Any:
        if self._entries is None:
            self._entries = parse_message("KeyedFeatures", self._head.entries).feature
        return self._entries

    def _context_keys(self) -> Collection[str]:
        return [*self._small_entries(), *self._head.features]

    def _list_keys(self) -> Collection[str]:
        return self._head.lists


def read_blocks(
    place: RecordPlace, section: Section, blocks: Sequence[int], at_hand: Excerpt
) -> list[bytes]:
    """The checked bytes of some blocks, which are in ascending order."""
    starts, checksums = section.starts, section.checksums
    found = [at_hand.cut(starts[block], starts[block + 1]) for block in blocks]
    end = place.offset + place.bytes - FOOTER_BYTES
    ranges = [
        (end - starts[block], starts[block] - starts[block + 1])
        for block, data in zip(blocks, found, strict=True)
        if data is None
    ]
    fetched = iter(read_ranges(place, ranges) if ranges else ())
    checked = []
    for block, held in zip(blocks, found, strict=True):
        data = next(fetched) if held is None else held
        if google_crc32c.value(data) != checksums[block]:
            is_short = len(data) < starts[block] - starts[block + 1]
            raise place.damaged(
                "the file ends inside it" if is_short else "its bytes fail their checksum"
            )
        checked.append(data)
    return checked


def read_ranges(place: RecordPlace, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
    """`storage.read_ranges` of the record's shard. Raises `DatasetError` if that is not there."""
    try:
        return storage.read_ranges(place.path, ranges)
    except storage.FILE_FAULTS:
        from .dataset import reading  # which imports the fields, and they this module

        with reading(place.path):
            raise


class _LazyMapping(Mapping[str, T]):
    def __init__(self, load: Callable[[str], T], names: Callable[[], Collection[str]]) -> None:
        self._load, self._names = load, names

    def __getitem__(self, key: str) -> T:
        return self._load(key)

    def __contains__(self, key: object) -> bool:
        return key in self._names()

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())
