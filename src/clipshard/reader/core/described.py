"""What an opened dataset tells of its clips, and its subsets, whichever framework reads them."""

import copy
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Self

import numpy as np

from clipshard import storage
from clipshard.records.dataset import DatasetInfo, SplitInfo
from clipshard.records.describing import describe_dataset
from clipshard.text import printable_lines
from .collection import Collection, NamedIndices, Splits
from .ids import Ids

if TYPE_CHECKING:
    import pyarrow as pa


class Described(NamedIndices):
    """A dataset's names and counts. Wherever a split is asked for, a list means those as one."""

    def __repr__(self) -> str:
        collection = self._collection
        titled = [(storage.redact(folder), info) for folder, info in collection.infos.items()]
        if collection.narrowed is not None:
            splits = {name: _split_info(collection, name) for name in collection.splits}
            info = DatasetInfo(schema=collection.schema, names=collection.names, splits=splits)
            titled = [(f"narrowed from {', '.join(title for title, _ in titled)}", info)]
        described = (f"<Dataset {title}>\n{describe_dataset(info)}" for title, info in titled)
        return printable_lines("\n\n".join(described))

    def _repr_html_(self) -> str:
        if self._collection.narrowed is not None:
            return f"<pre>{escape(repr(self))}</pre>"
        from clipshard.audit.preview.notebook import show_dataset  # loads the decoders

        return "".join(show_dataset(at, info) for at, info in self._collection.infos.items())

    @property
    def splits(self) -> dict[str, int]:
        """The number of clips in each split."""
        return self._collection.splits

    def class_counts(self, split: Splits = "train") -> dict[str, int]:
        """The split's number of clips of each class, by name, in the order of `classes`.

        Where only frames have labels, as in a timeline, it counts frames of `frame_classes`.
        """
        names = self._collection.counted_classes
        return dict(zip(names, self._collection.class_counts(split), strict=True))

    def class_weights(self, split: Splits = "train") -> dict[int, float]:
        """Weights by class index, for `model.fit(class_weight=...)`.

        The classes that the split has weigh the same in all, and its mean label weighs 1. A class
        that it lacks weighs 0. Like `class_counts`, it weighs frames where only they have labels.
        """
        counts = self._collection.class_counts(split)
        total, present = sum(counts), sum(count > 0 for count in counts)
        return {
            label: total / (present * count) if count else 0.0 for label, count in enumerate(counts)
        }

    def table(self, split: Splits | None = None) -> "pa.Table":
        """A pyarrow Table with a row a clip, in reading order: of all the splits, or of `split`.

        Its columns are `id`, `split`, `labels` (class names), `group`, `video`, `frames`, `height`
        and `width`, and then `text` and each feature. A feature with one of those names is
        `feature_NAME`. A column that holds a name that is not UTF-8 is binary.
        """
        from .listing import list_clips  # loads pyarrow

        return list_clips(self._collection, list(self.splits) if split is None else split)

    def subset(self, ids: Ids) -> Self:
        """The dataset with only these clips, in their splits, order and class indices.

        Raises `OptionError` for an id that no clip has. Clips that share an id are all kept.

        Args:
            ids: One id or many, as `str` or `bytes`, in a list, an array or a table's column.
        """
        return self._with(self._collection.subset(ids))

    def fold(self, k: int, of: int = 5, split: Splits = "train") -> Self:
        """The dataset for round `k` of a cross-validation. It is the same on every machine.

        Clips that share a video or a group stay together, and classes are spread evenly. The new
        `train` and `val` replace `split` and any splits of those two names. Others stay.

        Args:
            k: The fold that is `val`, from 0. The other folds are `train`.
            of: The number of folds.
            split: The split to divide.
        """
        return self._with(self._collection.fold(k, of, split))

    def _with(self, collection: Collection) -> Self:
        other = copy.copy(self)
        other._collection = collection
        return other


def _split_info(collection: Collection, split: str) -> SplitInfo:
    """What `dataset.json` would say of a narrowed split, as far as a description shows it."""
    table = collection.table(split)
    shards = tuple(
        replace(
            collection.shards.by_path[path].info,
            clips=len(clips),
            frames=int(table.frames[clips].sum()),
            bytes=int(table.bytes[clips].sum()),
        )
        for path, clips in table.by_file(np.arange(len(table.ids)))
    )
    if not collection.counts_frames:
        return SplitInfo(shards=shards, class_counts=tuple(collection.class_counts(split)))
    is_quick = collection.has_few_frames(list(collection.splits))
    counts = collection.frame_class_counts(split) if is_quick else ()
    return SplitInfo(shards=shards, frame_class_counts=tuple(counts))
