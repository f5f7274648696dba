"""A dataset's clips as a manifest's rows."""

import json
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from clipshard import storage
from clipshard.columnar import Column, Indices, first_seen, is_repeated, ranks
from clipshard.manifests import cells
from clipshard.manifests.columns import FIELDS, normal_name
from clipshard.manifests.finder import resolve
from clipshard.manifests.recall import path_under
from clipshard.manifests.rows import EPISODE, WHOLE, base_id
from clipshard.manifests.stream_columns import OFFSET, TRACK, VIDEO_TRACK
from clipshard.manifests.tables.exported import (
    DATASET,
    DEFAULT_ID,
    MOVED,
    OBJECTS,
    OWN_COLUMNS,
    ROOT,
    WINDOW,
    name_columns,
)
from clipshard.records.dataset import DatasetInfo
from clipshard.records.fields.audio import Audio
from clipshard.records.fields.base import Field
from clipshard.records.fields.flow import Flow
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.objects import Objects
from clipshard.records.fields.scalar import Scalar
from clipshard.records.fields.tensor import Tensor
from clipshard.records.fields.text import Text
from clipshard.records.fields.tokens import Tokens
from clipshard.records.provenance import Provenance, SourcedClip, open_parts, tag_of
from clipshard.records.ranged import RecordReader
from clipshard.records.spans import Span
from .sheets import Cells
from .timelines import read_spans

_PARTNERS = {"start": "end", "start_frame": "end_frame"}


def make_rows(clips: Column[SourcedClip], info: DatasetInfo) -> tuple[list[str], Column[Cells]]:
    """The columns that the dataset needs, and its rows by video and time."""
    maker = _RowMaker(clips, info)
    by_clip = storage.map_threaded(maker.rows_of, clips.take(_order(clips)))
    rows = Column(row for each in by_clip for row in each)
    used = {name for row in rows for name, cell in row.items() if cell is not None}
    used |= {end for start, end in _PARTNERS.items() if start in used}
    columns = dict.fromkeys([*FIELDS, *maker.stream_columns, *maker.fields, *OWN_COLUMNS])
    return [name for name in columns if name in used], rows


class _RowMaker:
    """`fields` are those that have a column, by its header."""

    def __init__(self, clips: Column[SourcedClip], info: DatasetInfo) -> None:
        self._info, self._tag, self._reader = info, tag_of(info), RecordReader(cache_bytes=0)
        self._is_timeline = bool(info.options.get("timeline"))
        # For each footage that several clips share, how many of them have its id with no `#n`.
        self._shared = Counter[tuple[str, Span]]()
        for clip in clips.take(np.flatnonzero(is_repeated(first_seen(map(_footage, clips))))):
            self._shared[_footage(clip)] += clip.entry.id == _base_id(clip)
        made = {
            Audio: True,
            Flow: True,
            Tokens: info.options.get("tokenizer"),
            FrameLabels: self._is_timeline,
        }
        fields = [field for field in info.planned_schema.fields if not made.get(type(field))]
        fields = [field for field in fields if not field.is_placed]
        standard = (Text, Tokens, FrameLabels)
        streams = [each.name for each in info.schema.streams[1:]]
        headers = name_columns([*streams, *(f.name for f in fields if not isinstance(f, standard))])
        self._streams = {name: headers[name] for name in streams}
        further = (headers[name] + ending for name in streams for ending in ("", OFFSET, TRACK))
        self._has_track = VIDEO_TRACK not in map(normal_name, headers.values())
        self.stream_columns = [*[VIDEO_TRACK] * self._has_track, *further]
        self.fields = {headers.get(field.name, field.name): field for field in fields}
        if objects := info.schema.has_placed_fields and info.schema.field(Objects.name):
            self.fields[OBJECTS] = objects  # which keeps the masks too
        self._shown = {name: each for name, each in self.fields.items() if self._fits_a_cell(each)}

    def rows_of(self, clip: SourcedClip) -> list[Cells]:
        entry, root = clip.entry, _root(clip, self._info.options.get("video_root"))
        row: Cells = {
            "video": entry.video,
            "id": entry.id,
            DEFAULT_ID: entry.id if self._has_default_id(clip) else None,
            "split": clip.split,
            "group": entry.group,
            EPISODE: entry.episode,
            DATASET: self._tag,
            ROOT: root,
            **self._stream_cells(clip.provenance, root),
            **dict.fromkeys(self.fields, cells.Marker.STORED),
            **self._read_cells(clip),
        }
        if self._is_timeline:
            return self._timeline_rows(clip, row)
        names = tuple(self._info.names.classes[index] for index in entry.labels)
        return [row | _span_cells(clip.provenance.span) | {"label": _label_cell(names)}]

    def _stream_cells(self, known: Provenance, root: str | None) -> Cells:
        """A path under the row's `root` is written from there, so that `--video-root` moves it."""
        row: Cells = {VIDEO_TRACK: known.file.track} if known.file and self._has_track else {}
        for name, (file, offset) in known.streams.items():
            header, path = self._streams[name], path_under(root, file.path) if root else None
            row[header] = path or file.path
            row[header + OFFSET], row[header + TRACK] = offset or None, file.track
        return row

    def _timeline_rows(self, clip: SourcedClip, row: Cells) -> list[Cells]:
        """Text, tokens and groups are no one span's, so rows without a span come first for them."""
        if (window := clip.provenance.span) != WHOLE:
            row |= zip(WINDOW, (window.start, window.end), strict=True)
        if _footage(clip) in self._shared:  # videos known only by a name, which is the same
            row[DATASET] = f"{self._tag}/{clip.entry.id}"
        whole = {name: row.pop(name) for name in (Text.name, Tokens.name) if name in row}
        spans = [
            row | {"label": _label_cell((name,)), "start": span.start, "end": span.end}
            for span, name in read_spans(self._reader, clip, self._info)
        ]
        groups = [row | {"group": group} for group in clip.entry.other_groups]
        return [row | whole, *groups, *spans] if whole or groups or not spans else spans

    def _has_default_id(self, clip: SourcedClip) -> bool:
        """Such an id follows the row's edits, and never clashes.

        Clips keep theirs for good if they could be joined into one without them.
        """
        name, video = clip.entry.id, clip.entry.video
        if self._is_timeline:
            return name == video and _footage(clip) not in self._shared
        if name == _base_id(clip):
            return self._shared[_footage(clip)] <= 1
        stem, _, number = name.rpartition("#")
        return bool(video) and stem == _base_id(clip) and number.isdigit()

    def _fits_a_cell(self, field: Field) -> bool:
        if isinstance(field, Tensor):  # a feature that needs float64 is stored as one
            is_as_planned = field == self._info.schema.field(field.name)
            return is_as_planned and field.name in self._info.options.get("feature", ())
        return isinstance(field, Text | Tokens | Scalar)

    def _read_cells(self, clip: SourcedClip) -> Cells:
        if not self._shown:
            return {}
        record = next(open_parts(self._reader, clip))
        with record.checking():
            return {name: _cell(each, each.fetch(record, ())) for name, each in self._shown.items()}


def _order(clips: Column[SourcedClip]) -> Indices:
    """By video, file, span and id. One key is held at a time."""
    names = zip(clips.each("provenance.file.path"), clips.each("entry.video"), strict=True)
    keys: list[Iterator[Any]] = [
        (video or "" for video in clips.each("entry.video")),
        (path or video or "" for path, video in names),
        clips.each("provenance.span.unit"),
        clips.each("provenance.span.start"),
        (np.inf if end is None else end for end in clips.each("provenance.span.end")),
        map(len, clips.each("entry.id")),
        clips.each("entry.id"),
    ]
    order: Indices = np.lexsort([ranks(key) for key in reversed(keys)])
    return order


def _base_id(clip: SourcedClip) -> str:
    return base_id(clip.entry.video or "", clip.provenance.span)


def _footage(clip: SourcedClip) -> tuple[str, Span]:
    file = clip.provenance.file
    return file.path if file else clip.entry.video or "", clip.provenance.span


def _span_cells(span: Span) -> dict[str, Fraction | None]:
    suffix = "_frame" if span.unit == "frames" else ""
    return {} if span == WHOLE else {f"start{suffix}": span.start, f"end{suffix}": span.end}


def _label_cell(names: tuple[str, ...]) -> str | None:
    spelled = cells.spell_labels(names)
    return json.dumps(spelled, ensure_ascii=False) if isinstance(spelled, tuple) else spelled


def _cell(field: Field, value: Any) -> Any:
    if isinstance(field, Tokens):
        return json.dumps(value)
    if isinstance(field, Scalar) and field.dtype == "float32":
        return float(str(np.float32(value)))  # the fewest digits that give it back
    return value.item() if isinstance(value, np.ndarray) else value


def _root(clip: SourcedClip, video_root: str | None) -> str | None:
    """The folder from which the video's path, as the manifest wrote it, leads to its file."""
    video, file = clip.entry.video, clip.provenance.file
    if video is None or file is None:
        return storage.absolute(video_root) if video and video_root else None
    folder = root = storage.parent(file.path)
    steps = [step for step in posixpath.normpath(video).split("/")[:-1] if step]
    for step in reversed(steps):
        root = storage.join(root, "_") if step == ".." else storage.parent(root)
    reached = storage.parent(resolve(root, video))
    if unicodedata.normalize("NFC", reached) != unicodedata.normalize("NFC", folder):
        return folder + MOVED  # as when a rejected row was mended with a new path
    return None if resolve(root, video) == resolve(storage.join(root, "_"), video) else root
