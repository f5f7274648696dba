"""The values of a clip's fields, for each of its records."""

import functools
import operator
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.manifests import cells
from clipshard.manifests.rows import PlannedClip, text_of
from clipshard.manifests.side_files import ArrayFile, read_frame_labels
from clipshard.options import Options
from clipshard.records.fields import Audio, FrameLabels, FrameTensor, Text, Tokens
from clipshard.records.schema import Schema
from clipshard.storage.filesystem import File

from . import extras
from .classes import Classes

Times = NDArray[np.int64]

_LARGEST_TENSOR = 2**30  # bytes; a record cannot pass 2 GB


def needs_frame_numbers(entry: PlannedClip) -> bool:
    """Whether `for_frames` needs the frames' numbers in their video."""
    return entry.has_frame_values


class ClipValues:
    """Loads one clip's side files. It and `for_frames` raise `FaultError`."""

    def __init__(
        self, entry: PlannedClip, schema: Schema, frame_classes: Sequence[str], options: Options
    ) -> None:
        self._entry, self._options = entry, options
        self._classes = _classes(tuple(frame_classes))
        self._per_clip: dict[str, Any] = {}
        self._per_frame: dict[str, ArrayFile | NDArray[Any]] = {}
        self._label_field: FrameLabels | None = None
        self._labels: NDArray[np.int64] | None = None
        self._blank_lines = 0  # at a file's end, where they are frames only if the video has them
        row = entry.rows[0]
        for field in schema.fields:
            match field:
                case Text():
                    self._per_clip[field.name] = text_of(entry.rows)
                case Tokens():
                    self._per_clip[field.name] = entry.tokens
                case FrameLabels():
                    self._label_field = field
                    self._labels = self._load_labels(row.frame_labels)
                case FrameTensor():
                    self._per_frame[field.name] = extras.fit(field, row.extras.get(field.name))
                case Audio():
                    pass  # comes from the decoder
                case _:
                    self._per_clip[field.name] = _whole(
                        extras.fit(field, row.extras.get(field.name))
                    )

    def for_frames(
        self, timestamps_us: Times | None, source_frames: Times | None, source_length: int | None
    ) -> dict[str, Any]:
        """Every field but audio, for the record that has these frames of the video.

        `source_frames` and `source_length` may be `None` unless `needs_frame_numbers`, and all
        three in a dataset without video.
        """
        values = dict(self._per_clip)
        for name, array in self._per_frame.items():
            values[name] = _take(f"{name} has", "slices", array, source_frames, source_length)
        if (field := self._label_field) is None:
            return values
        assert timestamps_us is not None
        if self._options.timeline:
            values[field.name] = self._timeline(field, np.asarray(timestamps_us), source_frames)
        elif self._labels is None:
            values[field.name] = [(-1,)] * len(timestamps_us)
        else:
            labels = self._labels
            if source_length and len(labels) - self._blank_lines <= source_length:
                labels = labels[:source_length]
            taken = _take("there are", "frame labels", labels, source_frames, source_length)
            values[field.name] = [(index,) for index in taken.tolist()]
        return values

    def _load_labels(self, given: tuple[str, ...] | File | None) -> NDArray[np.int64] | None:
        if given is None:
            return None
        names = _read_labels(given) if isinstance(given, File) else given
        if isinstance(given, File):
            self._blank_lines = len(list(takewhile(operator.not_, reversed(names))))
        indices = {name: self._classes.index(name) for name in set(names)}
        return np.array([indices[name] for name in names], np.int64)

    def _timeline(
        self, field: FrameLabels, timestamps_us: Times, source_frames: Times | None
    ) -> list[tuple[int, ...]]:
        found: list[set[int]] = [set() for _ in timestamps_us]
        for row in self._entry.rows:
            indices = {self._classes.index(label) for label in row.labels} - {-1}
            for frame in np.flatnonzero(row.span.holds(timestamps_us, source_frames)):
                found[frame] |= indices
        background = self._classes.index(cells.name(self._options.background or ""))
        rest = () if field.multi_label and background == -1 else (background,)
        return [tuple(sorted(indices)) or rest for indices in found]


@functools.lru_cache(maxsize=4)
def _classes(names: tuple[str, ...]) -> Classes:
    return Classes(names)


# The clips of one video come one after another, and share its file.
_read_labels = functools.lru_cache(maxsize=4)(read_frame_labels)


def _whole(value: Any) -> Any:
    if not isinstance(value, ArrayFile):
        return value
    if np.prod(value.shape, dtype=float) * value.dtype.itemsize > _LARGEST_TENSOR:
        reason = f"{value.path} is over 1 GiB, too much for one record; use --frame-tensor"
        raise FaultError("too_large", reason)
    return value.read()


def _take(
    subject: str,
    unit: str,
    array: ArrayFile | NDArray[Any],
    source_frames: Times | None,
    source_length: int | None,
) -> NDArray[Any]:
    assert source_frames is not None
    if array.shape[0] != source_length:
        raise FaultError(
            "mismatch",
            f"{subject} {array.shape[0]} {unit}, and the video has {source_length} frames; "
            "give one for each frame of the whole video",
        )
    return array.take(source_frames) if isinstance(array, ArrayFile) else array[source_frames]
