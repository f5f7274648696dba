"""What an opened dataset tells of its clips, whichever framework reads them."""

from clipshard import storage
from clipshard.records.describing import describe_dataset
from clipshard.text import printable_lines
from .collection import NamedIndices, Splits


class Described(NamedIndices):
    """A dataset's names and counts. Wherever a split is asked for, a list means those as one."""

    def __repr__(self) -> str:
        described = (
            f"<Dataset {storage.redact(folder)}>\n{describe_dataset(info)}"
            for folder, info in self._collection.infos.items()
        )
        return printable_lines("\n\n".join(described))

    def _repr_html_(self) -> str:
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
