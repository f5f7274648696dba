"""All of a build's clips, in columns. A pass reads the fields that it needs, and makes no clips."""

from abc import abstractmethod
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, repeat
from operator import eq, is_not
from typing import Any, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from clipshard.columnar import Column, Indices, batched, first_seen, numbers, starts_of, stretches
from clipshard.errors import Fault
from clipshard.manifests.rows import WHOLE, Row, cameras_of
from clipshard.records.spans import Span
from clipshard.storage import File
from .clips import DraftClip, PlannedClip
from .reuse.datasets import ClipCopies, ClipCopy

C = TypeVar("C")
T = TypeVar("T")

# What planning gives a clip: its `labels`, `label_names` and `tokens`.
Encoded = tuple[tuple[int, ...], tuple[str, ...], tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class _Copied:
    """For each clip, the number of its copy among the `stored` ones, or -1."""

    stored: ClipCopies
    numbers: Indices
    is_span_sure: NDArray[np.bool_]

    def at(self, places: Indices) -> Iterator[ClipCopy | None]:
        wanted = self.numbers[places]
        copies = self.stored.take(wanted[wanted >= 0])
        for number, is_sure in zip(numbers(wanted), self.is_span_sure[places], strict=True):
            found = next(copies) if number >= 0 else None
            yield replace(found, is_span_sure=False) if found and not is_sure else found


@dataclass(eq=False)
class ClipStore:
    """`rows` lie clip after clip, `counts` of them each. `faults` are by id."""

    rows: Column[Row] = field(default_factory=Column)
    counts: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    ids: Column[str] = field(default_factory=Column)
    splits: list[str | None] = field(default_factory=list)
    is_timeline: bool = False
    faults: dict[str, Fault] = field(default_factory=dict)
    copied: _Copied | None = None
    encoded: Column[Encoded | None] = field(default_factory=Column)

    @cached_property
    def starts(self) -> Indices:
        return starts_of(self.counts)

    @cached_property
    def videos(self) -> Indices:
        return first_seen(self.rows.take(self.starts, "file.path"))


class ClipColumns(Sequence[C]):
    """Some clips of a store, in some order. Views of one store share it, and cost 8 bytes a clip.

    A `field` is an attribute of `Row`, as `Column.each` takes it.
    """

    def __init__(self, store: ClipStore | None = None, chosen: Indices | None = None) -> None:
        self._store, self._chosen = store or ClipStore(), chosen

    def at(self, indices: Indices) -> Self:
        view = copy(self)
        view._chosen = indices if self._chosen is None else self._chosen[indices]
        return view

    def where(self, truths: Iterable[object]) -> Self:
        """Takes a value for each clip."""
        mask = truths if isinstance(truths, np.ndarray) else np.fromiter(map(bool, truths), bool)
        return self if mask.all() else self.at(np.flatnonzero(mask))

    def having(self, *fields: str) -> Self:
        """The clips of which some row has one of those fields."""
        given = np.zeros(self.row_count, bool)
        for name in fields:
            given |= np.fromiter(map(is_not, self.each(name), repeat(None)), bool, len(given))
        counts = self._own(self._store.counts)
        return self.where(np.logical_or.reduceat(given, starts_of(counts)))

    def each(self, field: str = "") -> Iterator[Any]:
        """Of every row."""
        if self._chosen is None:
            return self._store.rows.each(field)
        starts, counts = self._own(self._store.starts), self._own(self._store.counts)
        return self._store.rows.take(stretches(starts, counts), field)

    def first(self, field: str) -> Iterator[Any]:
        """Of each clip's first row."""
        if len(self._store.rows) == len(self._store.counts):
            return self.each(field)
        return self._store.rows.take(self._own(self._store.starts), field)

    def by_clip(self, of_rows: Iterable[T]) -> Iterator[tuple[T, ...]]:
        """Takes a value for each row."""
        return batched(of_rows, self._own(self._store.counts))

    def ids(self) -> Iterator[str]:
        return self._read(self._store.ids)

    def splits(self) -> Iterator[Any]:
        splits = self._store.splits
        if self._chosen is None:
            return iter(splits)
        return map(splits.__getitem__, numbers(self._chosen))

    def spans(self) -> Iterator[Span]:
        if self._store.is_timeline:
            return (window or WHOLE for window in self.first("window"))
        return self.first("span")

    def groups(self) -> Iterator[tuple[str, ...]]:
        return (
            tuple(dict.fromkeys(filter(None, groups))) if any(groups) else ()
            for groups in self.by_clip(self.each("group"))
        )

    def copies(self) -> Iterator[ClipCopy | None]:
        copied = self._store.copied
        return copied.at(self.places) if copied else repeat(None, len(self))

    def footage(self) -> Indices:
        """As `first_seen`, of their videos, tracks and streams. Clips with no video share none."""
        if not any(self.first("file.path")):
            return np.arange(len(self))
        cameras = map(cameras_of, self.first("file.track"), self.first("extras"))
        return first_seen(zip(numbers(self.videos), cameras, strict=True))

    @property
    def videos(self) -> Indices:
        """A number for each clip. It is the same for those whose files have one path, or none."""
        return self._own(self._store.videos)

    @property
    def places(self) -> Indices:
        """A number for each clip, which it has in every view."""
        return np.arange(len(self)) if self._chosen is None else self._chosen

    @property
    def row_count(self) -> int:
        return int(self._own(self._store.counts).sum())

    def clear(self) -> None:
        self._store, self._chosen = ClipStore(), None

    @abstractmethod
    def __iter__(self) -> Iterator[C]: ...

    def __len__(self) -> int:
        return len(self._store.counts if self._chosen is None else self._chosen)

    @overload
    def __getitem__(self, index: int) -> C: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> C | Self:
        at = range(len(self))[index]
        if isinstance(at, range):
            return self.at(np.arange(at.start, at.stop, at.step))
        return next(iter(self.at(np.array([at]))))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClipColumns | list):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    __hash__ = None  # type: ignore[assignment]

    def _own(self, values: Indices) -> Indices:
        return values if self._chosen is None else values[self._chosen]

    def _read(self, column: Column[Any]) -> Iterator[Any]:
        return iter(column) if self._chosen is None else column.take(self._chosen)


class PlannedClips(ClipColumns[PlannedClip]):
    def encoded(self) -> Iterator[Encoded]:
        return self._read(self._store.encoded)

    def labels(self) -> Iterator[tuple[int, ...]]:
        return (labels for labels, _, _ in self.encoded())

    def __iter__(self) -> Iterator[PlannedClip]:
        store = self._store
        columns = self.ids(), self.splits(), self.by_clip(self.each()), self.encoded()
        for name, split, rows, (labels, names, tokens), copied in zip(
            *columns, self.copies(), strict=True
        ):
            yield PlannedClip(
                id=name,
                split=split,
                rows=rows,
                span=(rows[0].window or WHOLE) if store.is_timeline else rows[0].span,
                labels=labels,
                label_names=names,
                tokens=tokens,
                copy=copied,
            )


class Drafts(ClipColumns[DraftClip]):
    """A `DraftClip` that comes out is a copy, so changes go through these methods, or `of`."""

    @classmethod
    def of(cls, clips: Iterable[DraftClip]) -> Self:
        store, counts = ClipStore(), array("q")
        for clip in clips:
            for row in clip.rows:
                store.rows.append(row)
            counts.append(len(clip.rows))
            store.ids.append(clip.id)
            store.splits.append(clip.split)
            store.is_timeline = clip.is_timeline
            if clip.fault:
                store.faults[clip.id] = clip.fault
        store.counts = np.array(counts, np.int64)
        return cls(store)

    def labels(self) -> Iterator[tuple[str, ...]]:
        return (
            each[0] if len(each) == 1 else tuple(dict.fromkeys(chain(*each)))
            for each in self.by_clip(self.each("labels"))
        )

    def set_splits(self, splits: Iterable[str | None]) -> None:
        for place, split in zip(numbers(self.places), splits, strict=True):
            self._store.splits[place] = split

    def fail(self, name: str, fault: Fault) -> None:
        """Gives the clip with that id a fault, unless it has one."""
        self._store.faults.setdefault(name, fault)

    def clear_faults(self) -> None:
        for name in self.ids():
            self._store.faults.pop(name, None)

    def set_files(self, files: Mapping[str, File]) -> None:
        """Takes some clips' files by id. Each has the path of the one that it replaces."""
        if files:
            self._store.rows = Column(
                replace(row, file=files[clip.id]) if clip.id in files else row
                for clip in Drafts(self._store)
                for row in clip.rows
            )

    def set_copies(
        self, stored: ClipCopies, chosen: Iterable[int], is_span_sure: Iterable[bool]
    ) -> None:
        """Takes for each clip the number of its copy, or -1."""
        count = len(self._store.counts)
        copied = self._store.copied = _Copied(stored, np.full(count, -1), np.ones(count, bool))
        copied.numbers[self.places] = np.fromiter(chosen, np.int64)
        copied.is_span_sure[self.places] = np.fromiter(is_span_sure, bool)

    def planned(self, encoded: Iterable[Encoded | None]) -> PlannedClips:
        """Takes `None` for a clip that is left out. The view must be in the store's order."""
        column = self._store.encoded = Column()
        kept = bytearray()
        for place, each in zip(numbers(self.places), encoded, strict=True):
            while len(column) < place:
                column.append(None)
            column.append(each)
            kept.append(each is not None)
        return PlannedClips(self._store, self._chosen).where(np.frombuffer(kept, bool))

    def __iter__(self) -> Iterator[DraftClip]:
        store = self._store
        columns = self.ids(), self.by_clip(self.each()), self.splits(), self.copies()
        for name, rows, split, copied in zip(*columns, strict=True):
            fault = store.faults.get(name)
            yield DraftClip(name, list(rows), split, fault, store.is_timeline, copied)
