"""A record in a shard, whose values are read and checked when they are asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import DatasetError
from . import keys
from .example import Feature, SequenceExample, parse_message, read_feature

T = TypeVar("T")


class RecordPlace(NamedTuple):
    """Where a record is in the shard at `path`, framing included, and what the index says it is."""

    path: str
    offset: int
    bytes: int
    frames: int
    id: str
    part: int

    def damaged(self, problem: str | Exception) -> DatasetError:
        if isinstance(problem, KeyError):
            problem = f"it has no {problem.args[0]}"
        elif isinstance(problem, IndexError):
            problem = f"it has too few values ({problem})"
        return DatasetError(
            f"{self.path} is damaged at byte {self.offset}, in the clip {self.id!r}: {problem}. "
            "Run clipshard verify on its dataset"
        )


class Checking(AbstractContextManager[None]):
    """Turns a `ValueError`, `KeyError` or `IndexError` into a `DatasetError` of that record."""

    def __init__(self, place: RecordPlace) -> None:
        self._place = place

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and isinstance(error, ValueError | LookupError):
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

    def values(self, key: str, numbers: Sequence[int]) -> list[Any]:
        """Those of some steps of a list that has one value a step."""
        return [step.values[0] for step in self.steps(key, numbers)]

    def numbers(self, dtypes: Mapping[str, str], numbers: Sequence[int]) -> list[NDArray[Any]]:
        """For each list in `dtypes`, the values of those steps end to end; none if it is absent."""
        present = self._list_keys()
        found = (self.steps(key, numbers) if key in present else [] for key in dtypes)
        return [
            np.fromiter(chain.from_iterable(step.values for step in steps), dtype)
            for steps, dtype in zip(found, dtypes.values(), strict=True)
        ]

    def timestamps(self, numbers: Sequence[int]) -> list[int]:
        return self.values(keys.TIMESTAMPS, numbers)

    def count_floats(self, key: str) -> int:
        """How many floats the only step of a list has."""
        return len(self.steps(key, [0])[0].values)

    def floats(self, key: str, start: int, stop: int) -> NDArray[np.float32]:
        """A slice of the only step of a list."""
        return np.array(self.steps(key, [0])[0].values[start:stop], np.float32)

    def count_bytes(self, key: str) -> int:
        """The size of the only value of a key of the context."""
        return len(self.feature(key).values[0])

    def slices(self, key: str, spans: Sequence[tuple[int, int]]) -> list[bytes]:
        """That value, from each start to its stop."""
        value = self.feature(key).values[0]
        return [value[start:stop] for start, stop in spans]

    def example(self, numbers: Sequence[int]) -> SequenceExample:
        """The record as if it had only those frames. A key is read each time that it is used."""
        lists = _LazyMapping(lambda key: self.steps(key, numbers), self._list_keys)
        return SequenceExample(cast(Any, self.context), cast(Any, lists))

    def checking(self) -> AbstractContextManager[None]:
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
        if key not in self._entries:  # protobuf would add it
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
