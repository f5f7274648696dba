"""A manifest's rows, and the clips that they add up to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from clipshard.errors import Fault
from clipshard.records.rejections import Rejection
from clipshard.records.schema import Names, Schema
from clipshard.records.spans import MICROSECONDS, Span, to_microseconds
from clipshard.storage.filesystem import File

from . import cells
from .columns import FIELDS, normal_name

WHOLE = Span()

# The keys of `rejected.jsonl` that are not manifest fields. `formats.rejected` reads them back.
AS_WRITTEN = "video_as_written"
ALSO_TRY = "video_also_try"
TRIMMED_NAME = "video_trimmed_name"
PLANNED = "planned"
REPEAT = "repeat"
UNPARSED = "unparsed"
SHADOWED = "columns"  # holds the features and tensors whose names are taken
_TAKEN = {*FIELDS, AS_WRITTEN, ALSO_TRY, TRIMMED_NAME, PLANNED, REPEAT, UNPARSED, SHADOWED}
_TAKEN |= {"source", "reason", "reason_kind"}


class _QuickToPickle:
    """Pickles a dataclass with slots as a plain tuple, several times faster than its own way."""

    __slots__: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), *[getattr(self, name) for name in self.__slots__])


def _restore(kind: type[_QuickToPickle], *values: Any) -> _QuickToPickle:
    restored, assign = object.__new__(kind), object.__setattr__
    for name, value in zip(kind.__slots__, values, strict=True):
        assign(restored, name, value)
    return restored


@dataclass(frozen=True, kw_only=True, slots=True)
class Row(_QuickToPickle):
    """One usable row of a manifest, whose files have been found.

    `source` is its `file:line`. `video` is the path as the manifest wrote it, and `file` what that
    resolved to. `extras` has the features and tensors by name; a `File` there, or as
    `frame_labels`, is a side file that has not been loaded.

    `position` is its place among the rows of all sources, from 0. `repeat` counts the rows with
    this video and span, rejected ones too, up to this one: it is the `#n` of a default id.
    `is_planned` says that an earlier build chose the row's id and split.
    """

    source: str
    video: str | None = None
    file: File | None = None
    id: str | None = None
    labels: tuple[str, ...] = ()
    span: Span = WHOLE
    split: str | None = None
    group: str | None = None
    text: str | None = None
    tokens: tuple[int, ...] | None = None
    frame_labels: tuple[str, ...] | File | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)
    position: int = 0
    repeat: int = 1
    is_planned: bool = False

    def reject(self, fault: Fault, **changes: Any) -> Rejection:
        """The row as a line of `rejected.jsonl`, with `changes` over its fields."""
        start, end = (
            ("start", "end") if self.span.unit == "seconds" else ("start_frame", "end_frame")
        )
        found = {
            "video": self.file,
            AS_WRITTEN: self.video,
            "id": self.id or (self.source if self.video is None else None),
            "label": cells.spell_labels(self.labels),
            start: None if self.span == WHOLE else _spell_time(self.span.start),
            end: None if self.span.end is None else _spell_time(self.span.end),
            "split": self.split,
            "group": self.group,
            "text": self.text,
            "tokens": self.tokens,
            "frame_labels": self.frame_labels,
            REPEAT: self.repeat if self.repeat > 1 else None,
            PLANNED: self.is_planned or None,
            **changes,
        }
        shadowed = {key: item for key, item in self.extras.items() if normal_name(key) in _TAKEN}
        row = {key: item for key, item in found.items() if item is not None}
        row |= {key: item for key, item in self.extras.items() if key not in shadowed}
        row |= {SHADOWED: shadowed} if shadowed else {}
        return Rejection(
            source=self.source, kind=fault.kind, reason=fault.reason, row=cells.to_json(row)
        )


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """Every row of every source, in order: usable, or rejected. `notes` are for the summary."""

    rows: list[Row]
    rejections: list[Rejection]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class PlannedClip(_QuickToPickle):
    """One clip to be written, made of one or more `rows` of one video.

    `has_frame_values` says that some of its values go by the frames' numbers in the video.
    """

    id: str
    split: str
    rows: tuple[Row, ...]
    span: Span
    labels: tuple[int, ...] = ()
    label_names: tuple[str, ...] = ()
    tokens: tuple[int, ...] = ()
    has_frame_values: bool = False

    def reject(self, fault: Fault) -> list[Rejection]:
        """A rejection for each of the clip's rows, which would rebuild it with its id and split."""
        plan = {"id": self.id, "split": self.split, PLANNED: True, REPEAT: None}
        return [row.reject(fault, **plan) for row in self.rows]


@dataclass(frozen=True, kw_only=True)
class Catalog:
    """What a dataset will hold if every video decodes.

    `rejections` are the rows that were usable alone but do not fit with the rest. The schema's
    frame sizes, and its tensors' first dimensions, are `None` until the records are written.
    """

    entries: list[PlannedClip]
    rejections: list[Rejection]
    schema: Schema
    names: Names
    notes: tuple[str, ...] = ()

    def count_rows(self, manifest: Manifest) -> int:
        """All the rows of the manifest that this was made from, the rejected ones too."""
        kept = sum(len(entry.rows) for entry in self.entries)
        return kept + len(self.rejections) + len(manifest.rejections)


def base_id(video: str, span: Span) -> str:
    """The default id of a clip, before any `#n`."""
    if span.end is None and not span.start:
        return video
    if span.unit == "frames":
        return f"{video}@f{span.start}-{'' if span.end is None else f'f{span.end}'}"
    return (
        f"{video}@{_microseconds(span.start)}-{'' if span.end is None else _microseconds(span.end)}"
    )


def text_of(rows: tuple[Row, ...]) -> str:
    """A clip's text. Only a timeline's rows can differ in it, and theirs are joined."""
    texts = [row.text for row in rows if row.text]
    return texts[0] if len(set(texts)) == 1 else " ".join(texts)


def _spell_time(time: Fraction) -> int | float | str:
    if time.denominator == 1:
        return int(time)
    return float(time) if Fraction(str(float(time))) == time else str(time)


def _microseconds(time: Fraction) -> int:
    # Fraction's arithmetic would be a third of the time that a manifest takes to read.
    whole, rest = divmod(time.numerator * MICROSECONDS, time.denominator)
    return to_microseconds(time) if rest else whole
