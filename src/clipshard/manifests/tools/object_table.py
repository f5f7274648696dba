"""A plain table of objects, with a row for each object on each frame."""

import functools
import math
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clipshard.errors import Fault, ManifestError
from clipshard.manifests import cells
from clipshard.manifests.columns import FIELDS, list_names, normal_name
from clipshard.manifests.finder import suffix_of
from clipshard.manifests.tables import read_table
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Origin, Table, TableRow
from clipshard.records.objects.tracks import Clock, Setting, Tracks
from .common.annotated import AnnotatedVideo
from .common.drafts import TracksDraft
from .common.tool import Tool

# Each column, and its other names.
_COLUMNS = {
    "video": ("video_name", "video_id", *FIELDS["video"]),
    "frame": ("frame_number", "frame_num", "frame_no", "frame_index", "frame_idx"),
    "time": ("timestamp", "seconds", "time_s"),
    "track": ("track_id", "object_id"),
    "label": ("class_name", *FIELDS["label"]),
    "score": ("confidence", "conf"),
    "xmin": ("x_min", "min_x", "x1"),
    "ymin": ("y_min", "min_y", "y1"),
    "xmax": ("x_max", "max_x", "x2"),
    "ymax": ("y_max", "max_y", "y2"),
}
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_HEADER_NAMES = frozenset({*_COLUMNS, "x", "y"}).union(*_COLUMNS.values())
_OF_POINT = re.compile(r"(.+)[_.](x|y|score|confidence|conf|likelihood)")
_SPELLED_X = re.compile(r"[#\s]*(.*[^\s-])(?:[\s-]+|[_.])[xX]\s*")
_JSON_KEY = re.compile(r'"([^"\\]+)"\s*:')
_EXTENT = re.compile(r"(?:(.+)[_.])?(?:w|h|width|height)")
_BOX_ANCHOR = re.compile(r"cent|box|left|mid|^c$|^pos")
_NO_PLACE = "Left out {rows} of objects with a track or a label, and neither a box nor a point"
_ABSENT = "No Column"  # real names are in lower case
_IMAGES = (".jpg", ".jpeg", ".png")
_LARGEST_FRACTION = 1.5  # a detector's fractions run a little over the picture's edge


def read_objects(source: SourceFile) -> list[AnnotatedVideo]:
    origin = source.origin
    # --format and --column describe the manifest that names this file.
    options = replace(origin.options, format=None, column={})
    source.origin = replace(origin, options=options, header_names=_HEADER_NAMES)
    table = read_table(source)
    source.origin = origin
    columns = _ObjectColumns(origin, table, table.headers or _JSON_KEY.findall(source.head))
    if columns.unused:
        origin.remarks[f"Columns of objects not used: {list_names(columns.unused)}"] += 1
    drafts = {} if columns.has_videos else {"": TracksDraft(1, columns.setting)}
    for row in table.records:
        video = columns.video_of(row)
        if video not in drafts:
            drafts[video] = TracksDraft(row.place, columns.setting)
        try:
            columns.add(row, drafts[video])
        except ValueError as error:
            drafts[video].refuse(row.place, error)
    return [
        AnnotatedVideo(
            key=video,
            place=draft.place,
            tracks=_finish(draft),
            paths=[video] if video else (),
        )
        for video, draft in drafts.items()
    ]


class _ObjectColumns:
    """What a table's columns mean. Raises `ManifestError` if that is in doubt."""

    def __init__(self, origin: Origin, table: Table, headers: Sequence[Any]) -> None:
        self._file = file = origin.name
        self._remarks, self._decimal_comma = origin.remarks, table.decimal_comma
        names = [name for name in table.columns if name]
        found = {key: name for key in _COLUMNS if (name := _find(file, key, names))}
        if "frame" in found:
            found.pop("time", None)
        self._found, self.has_videos = found, "video" in found
        points = _points(file, [name for name in names if name not in found.values()])
        self._box = [found[corner] for corner in _CORNERS if corner in found]
        self._points = [point[axis] for point in points.values() for axis in "xy"]
        scores = [point.get("score", _ABSENT) for point in points.values()]
        self._point_scores = scores if set(scores) != {_ABSENT} else []
        own_score = [found["score"]] if "score" in found else []
        self._numeric = [*self._box, *self._points, *self._point_scores, *own_score]
        self._naming = [found.get(key, _ABSENT) for key in ("track", "label")]
        used = {*found.values(), *self._numeric}
        self.unused = [name for name in names if name not in used]
        if twice := next((name for name in used if names.count(name) > 1), None):
            raise ManifestError(f"{file} has two columns named {twice}; rename or remove one")
        if problem := self._problem(list(points), is_headed=not table.lines):
            raise ManifestError(f"{file} {problem}")
        self._moment = found.get("frame") or found["time"]
        clock = Clock.FRAMES if "frame" in found else Clock.NEAREST
        spelled = _point_spellings(headers)
        point_names = tuple(spelled.get(point["x"], name) for name, point in points.items())
        self.setting = Setting(file=file, clock=clock, keypoint_names=point_names)

    def video_of(self, row: TableRow) -> str:
        if not self.has_videos:
            return ""
        cell = row.cells.get(self._found["video"])
        if cells.is_blank(cell) or not isinstance(cell, str | int | float):
            problem = row.hints.problem or "it names no video; give one on every row"
            raise ManifestError(f"{self._file}:{row.place}: {problem}")
        return _video_named(cell)

    def add(self, row: TableRow, draft: TracksDraft) -> None:
        """Raises `ValueError`."""
        if row.hints.problem:
            raise ValueError(row.hints.problem)
        given, corners, end = row.cells, len(self._box), len(self._box) + len(self._points)
        at, names = self._at(given), self._numeric
        values = cells.numbers(list(map(given.get, names)), names, self._decimal_comma)
        box, points = values[:corners], values[corners:end]
        try:
            track, labels = _identity(*map(given.get, self._naming))
        except TypeError:  # a list cannot be cached
            track, labels = _identity.__wrapped__(*map(given.get, self._naming))
        if not end or math.isnan(sum(values[:end])):
            is_missing = list(map(math.isnan, values[:end]))
            if all(is_missing):
                draft.empty.append(at)
                self._remarks[_NO_PLACE] += bool(track or labels)
                return
            if is_missing[corners::2] != is_missing[corners + 1 :: 2]:
                raise ValueError("a point has only one of x and y; give both, or neither")
        draft.add(
            row.place,
            at,
            track,
            labels=labels,
            box=box or None,
            points=points,
            score=values[-1] if "score" in self._found else math.nan,
            point_scores=values[end : end + len(self._point_scores)] or None,
        )

    def _at(self, given: Mapping[str, Any]) -> float:
        cell = given.get(self._moment)
        try:
            at = float(cell)  # type: ignore[arg-type]
            if 0 <= at < 1e7 and (at.is_integer() or "time" in self._found):
                return at
        except (TypeError, ValueError, OverflowError):
            pass
        if cells.is_blank(cell):
            raise ValueError(f"its {self._moment} is empty; give one on every row")
        try:
            if "frame" in self._found:
                return float(cells.frame_number(cell))
            return float(cells.seconds(cell, self._decimal_comma))
        except ValueError as error:
            raise ValueError(f"its {self._moment} is {cells.show(cell)}; {error}") from None

    def _problem(self, points: list[str], *, is_headed: bool) -> str | None:
        has = f"has the columns {list_names([*self._found.values(), *self._points, *self.unused])}"
        if not self._found.keys() & {"frame", "time"}:
            state = (
                has if is_headed and self._found else "is in no tool's format, and has no header"
            )
            return (
                f"{state}; a table of objects needs a column named frame, which counts from 0, "
                "or time, in seconds"
            )
        extents = [found[1] for name in self.unused if (found := _EXTENT.fullmatch(name))]
        is_sized = len(extents) > 1 and any(p in extents or _BOX_ANCHOR.search(p) for p in points)
        is_bare = not points and bool(self.unused or self._found.keys() & {"track", "label"})
        if len(self._box) < len(_CORNERS) and (self._box or is_sized or is_bare):
            return (
                f"{has}; give a box as its corners xmin, ymin, xmax and ymax, since x, y and a "
                "size could be a corner or the centre, and a point as NAME_x and NAME_y"
            )
        return None


def _find(file: str, key: str, names: list[str]) -> str | None:
    spellings = {spelled for name in _COLUMNS[key] for spelled in (name, name.replace("_", ""))}
    found = [key] if key in names else sorted(spellings.intersection(names))
    if len(found) > 1:
        raise ManifestError(
            f"{file}: the columns {' and '.join(found)} could each be the {key}; name one {key}"
        )
    return found[0] if found else None


def _points(file: str, names: list[str]) -> dict[str, dict[str, str]]:
    """For each point, the columns of its x, its y and any score."""
    points: dict[str, dict[str, str]] = {}
    for found in filter(None, map(_OF_POINT.fullmatch, names)):
        part = found[2] if found[2] in ("x", "y") else "score"
        points.setdefault(found[1], {}).setdefault(part, found[0])
    for name, parts in points.items():
        if ("x" in parts) != ("y" in parts):
            raise ManifestError(
                f"{file} has only one of the columns {name}_x and {name}_y; "
                "add the other, or rename it if it is no point"
            )
    return {name: parts for name, parts in points.items() if "x" in parts}


def _point_spellings(headers: Sequence[Any]) -> dict[str, str]:
    """Each point as the user wrote it, by its column of x. A flip needs the case of `wristL`."""
    found = (_SPELLED_X.fullmatch(str(header)[:500]) for header in headers)
    return {normal_name(each[0]): each[1] for each in found if each}


@functools.lru_cache(maxsize=1024)
def _video_named(cell: str | float) -> str:
    """A frame's image stands for its folder."""
    path = cells.path(cell)
    return posixpath.dirname(path) if suffix_of(path) in _IMAGES else path


@functools.lru_cache(maxsize=4096, typed=True)
def _identity(track: Any, label: Any) -> tuple[str | None, tuple[str, ...]]:
    """Trackers write -1 for an object that they do not follow."""
    name = None if cells.is_blank(track) else cells.name(track)
    return None if name == "-1" else name, () if cells.is_blank(label) else cells.labels(label)


def _finish(draft: TracksDraft) -> Tracks | Fault:
    tracks = draft.finish()
    if isinstance(tracks, Fault):
        return tracks
    largest = max(np.fmax.reduce(abs(xy), None, initial=0) for xy in (tracks.boxes, tracks.points))
    if 0 < largest <= _LARGEST_FRACTION:
        return Fault(
            "bad_row",
            f"{tracks.source_of(0)}: no coordinate is over {largest:.3g}, so they seem to be "
            "fractions; give pixels, by multiplying them by the frame's width and height",
        )
    if tracks.setting.keypoint_names and tracks.track_ids.tolist() == [-1]:
        return replace(tracks, track_ids=np.zeros(1, np.int64))
    return tracks


# Any table with a header might be one, so it is the last resort of --objects, and no SOURCE.
TOOL = Tool(fits=lambda source: False, read_objects=read_objects, is_fallback=True)
