"""DeepLabCut's labels and predictions: a row a frame, under three or four rows of header."""

import functools
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import yaml

from clipshard import storage
from clipshard.errors import ManifestError
from clipshard.manifests import cells
from clipshard.manifests.columns import list_names
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Origin, Table
from clipshard.records.objects.tracks import Setting
from .common.annotated import AnnotatedVideo
from .common.drafts import TracksDraft
from .common.numeric import NumericFile, companion, is_number
from .common.object_rows import table_in_layout
from .common.tool import Tool

_HEADERS = (["scorer", "bodyparts", "coords"], ["scorer", "individuals", "bodyparts", "coords"])
_COORDS = ("x", "y", "likelihood")
_IMAGES = "labeled-data"
_LABELS = re.compile(r"CollectedData_.*\.csv")
_EXTRACTED = re.compile(r"img(\d{1,9})")
_NETWORK = re.compile(r"DLC_|DeepCut_|DLC")
_EMPTY = "Took {rows} of labels without a point for empty frames; delete any that nobody labelled"
_CROPPED = "Took the labelled images and not the video for {videos} that config.yaml crops"

_Row = tuple[int, list[str]]


class _PoseColumns:
    """Where each individual's points lie in a row. Raises `ManifestError`."""

    def __init__(self, file: str, header: list[list[str]], decimal_comma: bool) -> None:
        self._decimal_comma = decimal_comma
        *named, coords = ([cell.strip() for cell in row] for row in header[1:])
        self.first = next((at for at, cell in enumerate(coords) if at and cell), len(coords))
        self._width = len(coords)
        if any(len(row) != len(coords) or not all(row[self.first :]) for row in (*named, coords)):
            raise ManifestError(f"{file} has an empty cell in its header; name every column")
        if others := set(coords[self.first :]) - set(_COORDS):
            raise ManifestError(
                f"{file} has the coords {list_names(sorted(others))}; "
                "keep only the columns x, y and likelihood, of one camera"
            )
        owners = named[0] if len(named) > 1 else ["0"] * len(coords)
        keys = list(zip(owners, map(cells.text, named[-1]), coords, strict=True))[self.first :]
        places = {key: at for at, key in enumerate(keys)}
        if len(places) < len(keys) or not all(
            (*k[:2], axis) in places for k in keys for axis in "xy"
        ):
            raise ManifestError(f"{file} needs one column x and one y for each of its bodyparts")
        self._labels = [f"{part} {coord}" for _, part, coord in keys]
        self.names = tuple(dict.fromkeys(part for _, part, _ in keys))
        # -1 is the NaN that `add` appends to a row.
        self.individuals = {
            owner: [[places.get((owner, part, c), -1) for c in _COORDS] for part in self.names]
            for owner, _, _ in keys
        }

    def add(self, line: int, frame: int, row: list[str], draft: TracksDraft) -> bool:
        """Whether the row has a point. Raises `ValueError`."""
        if len(row) > self._width:
            raise ValueError(f"it has {len(row)} values under {self._width} columns")
        given = row[self.first :]
        values = cells.numbers(given, self._labels[: len(given)], self._decimal_comma)
        values += [math.nan] * (len(self._labels) + 1 - len(values))
        is_seen = False
        for owner, parts in self.individuals.items():
            points, scores = list[float](), list[float]()
            for x, y, score in parts:
                if math.isnan(values[x]) != math.isnan(values[y]):
                    raise ValueError(f"it has only one of {self._labels[x]} and y; give both")
                # A network writes 0 or -1 for a point that it did not find.
                points += (math.nan,) * 2 if values[score] <= 0 else (values[x], values[y])
                scores.append(values[score])
            if not all(map(math.isnan, points)):
                draft.add(line, frame, owner, points=points, point_scores=scores)
                is_seen = True
        if not is_seen:
            draft.empty.append(frame)
        return is_seen


class _Image(NamedTuple):
    stem: str
    line: int
    row: list[str]


def fits(source: SourceFile) -> bool:
    return _fits_folder(source) if source.is_folder else _fits_file(source)


def _fits_file(source: SourceFile) -> bool:
    starts = [row[0].strip().lower() for row in NumericFile(source).top(4)]
    return any(starts[: len(header)] == header for header in _HEADERS)


def _fits_folder(source: SourceFile) -> bool:
    """Whether it is a project with some labels."""
    origin = source.origin
    is_project = all(origin.finder.path_in(origin.path, name) for name in ("config.yaml", _IMAGES))
    return is_project and any(_label_files(origin))


def read(source: SourceFile) -> Table:
    project = source.origin.path if source.is_folder else _project_of(source.origin)
    return table_in_layout(source, read_objects(source), project)


def read_objects(source: SourceFile) -> list[AnnotatedVideo]:
    if not source.is_folder:
        return _read_file(source)
    project = source.origin.path
    files = [companion(source, path, project) for path in _label_files(source.origin)]
    if not files:
        raise ManifestError(f"{project} has no {_IMAGES}/*/CollectedData_*.csv; give a project")
    return [
        replace(video, key=f"{file.origin.name}#{video.key}", place=file.origin.name)
        for file in files
        for video in _read_file(file)
    ]


def _read_file(source: SourceFile) -> list[AnnotatedVideo]:
    origin, file = source.origin, NumericFile(source)
    if not fits(source):
        raise ManifestError(
            f"{origin.name} does not start with DeepLabCut's rows scorer, bodyparts and coords"
        )
    rows, top = file.rows(), file.top(5)
    header = [next(rows)[1] for _ in range(4 if top[1][0].strip().lower() == "individuals" else 3)]
    columns = _PoseColumns(origin.name, header, file.decimal_comma)
    if columns.first == 1 and all(is_number(row[0]) for row in top[len(header) :][:1]):
        is_empty = len(top) == len(header) and "likelihood" not in header[-1]
        return [] if is_empty else [_read_predictions(origin, columns, header[0][-1], rows)]
    folders: dict[str, list[_Image]] = defaultdict(list)
    for line, row in rows:
        path = cells.path("/".join(row[: columns.first]))
        folder, name = posixpath.split(path)
        folder = posixpath.basename(folder) or storage.name_of(storage.parent(origin.path))
        folders[folder].append(_Image(posixpath.splitext(name)[0], line, row))
    return [_read_labels(origin, columns, video, images) for video, images in folders.items()]


def _read_predictions(
    origin: Origin, columns: _PoseColumns, scorer: str, rows: Iterator[_Row]
) -> AnnotatedVideo:
    draft = TracksDraft(1, Setting(file=origin.name, keypoint_names=columns.names))
    draft.declare(columns.individuals)
    for line, row in rows:
        try:
            columns.add(line, _frame_of(row[0]), row, draft)
        except ValueError as error:
            draft.refuse(line, error)
    name = storage.name_of(origin.path)
    starts = [name.rfind(scorer.strip()), *(found.start() for found in _NETWORK.finditer(name, 1))]
    video = next((name[:start] for start in starts if start > 0), "")
    tracks, paths = draft.finish(), [video] if video else []
    return AnnotatedVideo(key=video, place=1, tracks=tracks, paths=paths, may_be_renamed=True)


def _frame_of(cell: str) -> int:
    try:
        return int(cell if cell.isdecimal() and len(cell) < 9 else cells.frame_number(cell))
    except ValueError as error:
        raise ValueError(f"its frame is {cells.show(cell)}; {error}") from None


def _read_labels(
    origin: Origin, columns: _PoseColumns, video: str, images: list[_Image]
) -> AnnotatedVideo:
    """Only the names that DeepLabCut gives to the frames it extracts tell their numbers."""
    numbers = [int(found[1]) for image in images if (found := _EXTRACTED.fullmatch(image.stem))]
    is_numbered = len(numbers) == len(images)
    frames = numbers if is_numbered else range(len(images))
    is_cropped = video in _cropped_videos(origin)
    origin.remarks[_CROPPED] += is_cropped
    stems = {frame: image.stem for frame, image in zip(frames, images, strict=True)}
    setting = Setting(
        file=origin.name,
        keypoint_names=columns.names,
        images=stems,
        needs_images=is_cropped or not is_numbered,
    )
    draft = TracksDraft(images[0].line, setting)
    draft.declare(columns.individuals)
    for frame, (_, line, row) in zip(frames, images, strict=True):
        try:
            origin.remarks[_EMPTY] += not columns.add(line, frame, row, draft)
        except ValueError as error:
            draft.refuse(line, error)
    own = f"{_IMAGES}/{video}"
    paths = [own, video] if setting.needs_images else [f"videos/{video}", video, own]
    return AnnotatedVideo(key=video, place=draft.place, tracks=draft.finish(), paths=paths)


def _project_of(origin: Origin) -> str:
    """For a file that lies in no project, its own folder."""
    folder = storage.parent(origin.path)
    above = storage.parent(folder)
    return storage.parent(above) if storage.name_of(above) == _IMAGES else folder


def _cropped_videos(origin: Origin) -> frozenset[str]:
    """The videos whose extracted frames may start elsewhere than at the top left corner."""
    config = origin.finder.path_in(_project_of(origin), "config.yaml")
    return _cropped_in(config, origin.texts.read(config)) if config else frozenset()


@functools.lru_cache(maxsize=1)  # all of a project's files ask, and YAML is slow
def _cropped_in(path: str, config: str) -> frozenset[str]:
    """A video's `crop` is left, right, top and bottom."""
    try:
        videos = (yaml.safe_load(config) or {}).get("video_sets") or {}
        crops = {key: re.findall(r"\d+", str(each.get("crop"))) for key, each in videos.items()}
    except (yaml.YAMLError, AttributeError) as error:
        raise ManifestError(f"cannot read the video_sets of {path}: {error}") from None
    cropped = (cells.path(key) for key, crop in crops.items() if any(map(int, crop[::2])))
    return frozenset(posixpath.splitext(posixpath.basename(each))[0] for each in cropped)


def _label_files(origin: Origin) -> Iterator[str]:
    for folder in origin.finder.files_in(storage.join(origin.path, _IMAGES)):
        files = origin.finder.files_in(folder.path) if folder.is_folder else ()
        yield from (file.path for file in files if _LABELS.fullmatch(storage.name_of(file.path)))


TOOL = Tool(fits=fits, read=read, read_objects=read_objects, takes_folders=True, suffix=".csv")
