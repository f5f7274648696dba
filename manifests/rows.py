"""A manifest's rows, and the clips that they add up to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..records.errors import Fault
from ..records.filesystem import File
from ..records.rejections import Rejection
from ..records.schema import Names, Schema
from ..records.spans import Span


@dataclass(frozen=True, kw_only=True, slots=True)
class Row:
    """One usable row of a manifest, whose files have been found.

    `source` is its `file:line`. `video` is the path as the manifest wrote it, and `file` what that
    resolved to. `extras` has the features and tensors by name; a `File` there, or as
    `frame_labels`, is a side file that has not been loaded.
    """

    source: str
    video: str | None = None
    file: File | None = None
    id: str | None = None
    labels: tuple[str, ...] = ()
    span: Span = Span()
    split: str | None = None
    group: str | None = None
    text: str | None = None
    tokens: tuple[int, ...] | None = None
    frame_labels: tuple[str, ...] | File | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """Every row of every source, in order: usable, or rejected. `notes` are for the summary."""

    rows: list[Row]
    rejections: list[Rejection]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    """One clip to be written, made of one or more `rows` of one video."""

    id: str
    split: str
    rows: tuple[Row, ...]
    span: Span
    labels: tuple[int, ...] = ()
    label_names: tuple[str, ...] = ()
    tokens: tuple[int, ...] = ()

    def reject(self, fault: Fault) -> list[Rejection]:
        """A rejection for each of the clip's rows, which would rebuild it with its id and split."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Catalog:
    """What a dataset will hold if every video decodes.

    `rejections` are the rows that were usable alone but do not fit with the rest. The schema's
    frame sizes, and its tensors' first dimensions, are `None` until the records are written.
    """

    entries: list[Entry]
    rejections: list[Rejection]
    schema: Schema
    names: Names
    notes: tuple[str, ...] = ()
