"""The clips that a manifest's rows add up to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.errors import Fault
from clipshard.manifests.rows import PLANNED, REPEAT, QuickToPickle, Row
from clipshard.records.rejections import Rejection
from clipshard.records.spans import Span
from clipshard.storage.filesystem import File


class ClipRows:
    """One or more `rows` of one video. They agree on all that is read from the first."""

    __slots__ = ()
    id: str
    rows: Sequence[Row]
    split: str | None

    @property
    def source(self) -> str:
        return self.rows[0].source

    @property
    def video(self) -> str | None:
        """The video's path as the manifest wrote it. `file` is what that resolved to."""
        return self.rows[0].video

    @property
    def file(self) -> File | None:
        return self.rows[0].file

    @property
    def group(self) -> str | None:
        return self.rows[0].group

    @property
    def frame_labels(self) -> tuple[str, ...] | File | None:
        return self.rows[0].frame_labels

    @property
    def extras(self) -> Mapping[str, Any]:
        return self.rows[0].extras

    @property
    def text(self) -> str:
        """Only a timeline's rows can differ in it, and theirs are joined."""
        texts = [row.text for row in self.rows if row.text]
        return texts[0] if len(set(texts)) == 1 else " ".join(texts)

    def reject(self, fault: Fault) -> list[Rejection]:
        """A rejection for each of the clip's rows, which would rebuild it with its id and split."""
        plan = {"id": self.id, "split": self.split, PLANNED: True, REPEAT: None}
        return [row.reject(fault, **plan) for row in self.rows]


@dataclass(frozen=True, kw_only=True, slots=True)
class PlannedClip(ClipRows, QuickToPickle):
    """One clip to be written."""

    id: str
    split: str
    rows: tuple[Row, ...]
    span: Span
    labels: tuple[int, ...] = ()
    label_names: tuple[str, ...] = ()
    tokens: tuple[int, ...] = ()
