"""What a build from an export takes from its dataset, since the file cannot say it.

Cells have no types. And rejected rows, which are in no export, had a share in the indices and the
schema. What an edit has taken away is dropped, as in a fresh build.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from clipshard import storage
from clipshard.errors import FaultError
from clipshard.planning.classes import Classes
from clipshard.planning.clip_columns import Drafts
from clipshard.records.fields.base import Field
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.text import Text
from clipshard.records.fields.tokens import Tokens
from clipshard.records.provenance import open_parts
from clipshard.records.ranged import RecordReader, StoredRecord
from .datasets import ClipCopy, ReusedClips


class ExportedDataset:
    """The first of the `stored` datasets, from whose export some of a build's `clips` come."""

    def __init__(self, stored: ReusedClips, clips: Drafts) -> None:
        self._stored, self._count = stored, stored.counts[0]
        self._schema, self._names = stored.datasets[0].planned_schema, stored.datasets[0].names
        self._labels = set(chain.from_iterable(clips.labels()))

    def feature(self, name: str, values: Iterable[Any]) -> Field | None:
        """Its field of that name, if all the values fit that."""
        if (field := self._schema.field(name)) is None:
            return None
        try:
            for value in set(values):
                field.load(value)
        except FaultError:
            return None
        return field

    def classes(self, fresh: Classes) -> Classes:
        names = self._names.classes
        used = {names[index] for labels in self._stored_labels() for index in labels}
        return Classes(names) if used == self._labels else fresh

    def frame_classes(self, fresh: Classes) -> Classes:
        names = self._names.frame_classes
        used = (n for steps in self._values(FrameLabels.name) for step in steps for n in step)
        return Classes(names) if _lacks_only_unused(fresh.names, names, used) else fresh

    def vocabulary(self, fresh: tuple[str, ...]) -> tuple[str, ...]:
        names = self._names.vocabulary
        used = (n for tokens in self._values(Tokens.name) for n in tokens)
        return names if _lacks_only_unused(fresh, names, used) else fresh

    def is_needlessly_multi_label(self) -> bool:
        return self._schema.multi_label and all(len(each) < 2 for each in self._stored_labels())

    def has_only_blank_text(self) -> bool:
        return bool(self._schema.field(Text.name)) and not any(self._values(Text.name))

    def _stored_labels(self) -> Iterator[tuple[int, ...]]:
        return islice(self._stored.clips.each("entry.labels"), self._count)

    def _values(self, name: str) -> Iterator[Any]:
        """The field's value in each record. They are read only as far as they are asked for."""
        if (field := self._schema.field(name)) is None:
            return
        reader = RecordReader(cache_bytes=0)

        def fetch(record: StoredRecord) -> Any:
            with record.checking():
                return field.fetch(record, range(record.place.frames))

        def fetch_parts(copy: ClipCopy) -> list[Any]:
            return list(map(fetch, open_parts(reader, copy.clip)))

        copies = self._stored.copies.take(np.arange(self._count))
        for values in storage.map_threaded(fetch_parts, copies):
            yield from values


def _lacks_only_unused(fresh: Sequence[str], stored: Sequence[str], used: Iterable[int]) -> bool:
    """Whether `fresh` is `stored` less some names, none of whose indices is `used`."""
    given = set(fresh)
    lacking = {index for index, name in enumerate(stored) if name not in given}
    return given < set(stored) and lacking.isdisjoint(used)
