"""What a build from an export takes from its dataset, since the file cannot say it.

Cells have no types. And rejected rows, which are in no export, had a share in the indices and the
schema. What an edit has taken away is dropped, as in a fresh build.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from clipshard import storage
from clipshard.errors import FaultError
from clipshard.planning.classes import Classes
from clipshard.planning.clips import DraftClip
from clipshard.records.fields.base import Field
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.text import Text
from clipshard.records.fields.tokens import Tokens
from clipshard.records.provenance import SourcedClip, open_parts
from clipshard.records.ranged import RecordReader
from .datasets import ClipCopy, ReusedDataset


class ExportedDataset:
    """The `dataset` from whose export some of a build's `clips` come."""

    def __init__(
        self, dataset: ReusedDataset, stored: Iterable[ClipCopy], clips: Sequence[DraftClip]
    ) -> None:
        self._schema, self._names = dataset.schema, dataset.names
        self._stored = [copy.clip for copy in stored if copy.dataset is dataset]
        self._labels = {label for clip in clips for label in clip.labels}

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
        used = {names[index] for clip in self._stored for index in clip.entry.labels}
        return Classes(names) if used == self._labels else fresh

    def frame_classes(self, fresh: Classes) -> Classes:
        def uses(steps: Sequence[Sequence[int]], lacking: set[int]) -> bool:
            return not all(map(lacking.isdisjoint, steps))

        names = self._names.frame_classes
        is_kept = self._lacks_only_unused(FrameLabels.name, names, fresh.names, uses)
        return Classes(names) if is_kept else fresh

    def vocabulary(self, fresh: tuple[str, ...]) -> tuple[str, ...]:
        def uses(tokens: Sequence[int], lacking: set[int]) -> bool:
            return not lacking.isdisjoint(tokens)

        names = self._names.vocabulary
        return names if self._lacks_only_unused(Tokens.name, names, fresh, uses) else fresh

    def is_needlessly_multi_label(self) -> bool:
        return self._schema.multi_label and all(len(c.entry.labels) < 2 for c in self._stored)

    def has_only_blank_text(self) -> bool:
        return bool(self._schema.field(Text.name)) and not self._any_value(Text.name, bool)

    def _lacks_only_unused(
        self, field: str, names: Sequence[str], fresh: Collection[str], uses: Callable[..., bool]
    ) -> bool:
        """Whether `fresh` is the stored `names` less some that no record uses."""
        if not (given := set(fresh)) < set(names):
            return False
        lacking = {index for index, name in enumerate(names) if name not in given}
        return not self._any_value(field, lambda value: uses(value, lacking))

    def _any_value(self, name: str, test: Callable[[Any], bool]) -> bool:
        field, reader = self._schema.field(name), RecordReader(cache_bytes=0)

        def passes(clip: SourcedClip) -> bool:
            for record in open_parts(reader, clip):
                with record.checking():
                    if field and test(field.fetch(record, range(record.place.frames))):
                        return True
            return False

        return any(storage.map_threaded(passes, self._stored))
