"""MOTChallenge: a text file of boxes for each sequence, which is a folder of numbered frames."""

import math
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipshard import storage
from clipshard.errors import Fault, ManifestError
from clipshard.manifests import cells
from clipshard.manifests.finder import Finder
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import SPLIT_NAMES, Origin, Table
from clipshard.records.objects.tracks import Setting
from .common.annotated import AnnotatedVideo
from .common.drafts import TracksDraft
from .common.numeric import BY_PLACE, NumericFile, companion, is_number
from .common.object_rows import table_in_layout
from .common.tool import Tool
from .common.videos import own_stems

_COLUMNS = ("frame", "id", "left", "top", "width", "height", "flag or score", "class", "visibility")
_WIDTHS = range(6, 11)
_WITH_WORLD = 10  # columns, of which the last three are a place in the world
_CLASSES = (
    "pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle",
    "static person", "distractor", "occluder", "occluder on the ground", "occluder full",
    "reflection", "crowd",
)  # fmt: skip
_SETTING = re.compile(r"^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)[ \t]*$", re.MULTILINE)
_OWN_NAMES = (
    "Named the classes of {files} as MOTChallenge does; a labels.txt beside one renames them"
)
_CVATS = "Counted pixels from 0, as CVAT does, in {files} with a labels.txt and no seqinfo.ini"
_WORLD = "Did not use columns 8 to 10 of {files}, which are a place in the world, and no class"
_DETECTIONS = "Took a detector's boxes from det.txt in {videos} without a gt.txt"
_NO_BOXES = "Skipped {videos} with a seqinfo.ini, and neither gt/gt.txt nor det/det.txt"


class _SequenceInfo(NamedTuple):
    """What `seqinfo.ini` says."""

    images: str = "img1"
    frame_rate: Fraction | None = None
    length: int | None = None
    size: tuple[int, int] | None = None


def fits(source: SourceFile) -> bool:
    return _fits_folder(source) if source.is_folder else _fits_file(source)


def _fits_file(source: SourceFile) -> bool:
    """Fewer than nine numbers may as well hold two corners, so they need the file's usual name."""
    is_usual = storage.name_of(source.origin.path).removesuffix(".gz") in ("gt.txt", "det.txt")
    if not (top := _numeric(source).top(3)):
        return is_usual and not source.text.strip()
    if _is_header(top[0]):
        return True
    widths = _WIDTHS if is_usual else (9, _WITH_WORLD)
    is_numeric = any(len(row) in widths and all(map(is_number, row)) for row in top)
    return is_numeric and all(map(is_number, top[0][:2]))


def _fits_folder(source: SourceFile) -> bool:
    """A folder that also has videos of its own may be one of classes."""
    finder, root = source.origin.finder, source.origin.path
    sequences = {folder for folder, _ in _sequences(finder, root) if _boxes_in(finder, folder)}
    if not any(
        finder.path_in(each, "seqinfo.ini") or finder.path_in(each, "img1") for each in sequences
    ):
        return False
    others = {root, *_folders_in(finder, root)} - sequences
    return root in sequences or not any(map(finder.has_footage, others))


def read(source: SourceFile) -> Table:
    origin = source.origin
    if source.is_folder:
        base = (
            storage.parent(origin.path) if _is_sequence(origin.finder, origin.path) else origin.path
        )
    else:
        base = storage.parent(_sequence_of(origin) or origin.path)
    return table_in_layout(source, read_objects(source), base)


def read_objects(source: SourceFile) -> list[AnnotatedVideo]:
    origin = source.origin
    if not source.is_folder:
        return [_read_file(source)]
    videos = []
    for folder, split in _sequences(origin.finder, origin.path):
        if not (path := _boxes_in(origin.finder, folder)):
            origin.remarks[_NO_BOXES] += 1
            continue
        origin.remarks[_DETECTIONS] += path.endswith("det.txt")
        file = companion(source, path, origin.path)
        video = replace(_read_file(file), key=file.origin.name, place=file.origin.name)
        if split:
            paths = [f"{split}/{each}" for each in video.paths]
            video = replace(video, paths=[*paths, *video.paths], split=split.lower())
        videos.append(video)
    if not videos:
        raise ManifestError(
            f"neither {origin.path} nor a folder in it has gt/gt.txt or det/det.txt"
        )
    return videos


def _read_file(source: SourceFile) -> AnnotatedVideo:
    origin = source.origin
    folder = _sequence_of(origin)
    info, fault = _SequenceInfo(), None
    try:
        info = _read_info(origin, folder) if folder else info
    except ManifestError as error:
        fault = Fault("bad_row", str(error))
    rate = float(info.frame_rate) if info.frame_rate else None
    setting = Setting(
        file=origin.name, size=info.size, length=info.length, frame_rate=rate, annotated=None
    )
    draft, names = TracksDraft(1, setting), _read_labels(origin)
    # CVAT writes gt.txt with a labels.txt and no seqinfo.ini, and counts pixels from 0.
    is_cvats = bool(names) and storage.name_of(origin.path) == "gt.txt" and info == _SequenceInfo()
    origin.remarks[_CVATS] += is_cvats
    _add_boxes(origin, _read_rows(source, draft), names, 0 if is_cvats else 1, draft)
    name = storage.name_of(folder) if folder else own_stems(origin)[0]
    return AnnotatedVideo(
        key=name,
        place=1,
        tracks=fault or draft.finish(),
        paths=[f"{name}/{info.images}", f"{name}/{name}", name],
        may_be_renamed=True,
        frame_rate=info.frame_rate,
        classes=names,
    )


def _read_rows(source: SourceFile, draft: TracksDraft) -> NDArray[np.float64]:
    """A row for each box: its line, and then the file's values."""
    file, values, width = _numeric(source), array("d"), 0
    names = [*_COLUMNS, "last value"]
    for line, row in file.rows():
        if not width and _is_header(row):
            continue
        try:
            if len(row) != width:
                if width or len(row) not in _WIDTHS:
                    usual = f"{width}, as the first row does" if width else "6 to 10"
                    raise ValueError(f"it has {len(row)} values; give {usual}")
                width, names = len(row), names[: len(row)]
            values.extend((line, *cells.numbers(row, names, file.decimal_comma)))
        except ValueError as error:
            draft.refuse(line, error)
            return np.zeros((0, 7))
    return np.frombuffer(values).reshape(-1, (width or 6) + 1)


def _add_boxes(
    origin: Origin, rows: NDArray[np.float64], names: Sequence[str], corner: int, draft: TracksDraft
) -> None:
    """`corner` is the coordinate of the picture's top and left."""
    lines, frames, ids, left, top, width, height, *rest = rows.T
    if rows.shape[1] > _WITH_WORLD:
        origin.remarks[_WORLD] += bool((rows[:, -3:] != -1).any())
        rest = rest[:1]
    seventh, classes, visibility = (*rest, *[np.full(len(rows), -1.0)] * 3)[:3]
    is_truth = _is_truth(origin, seventh)
    has_scores = not is_truth and (seventh != -1).any()
    unknown = ~np.isin(classes, [-1, *range(1, len(names) + 1)]) & bool(names)
    for problem, is_wrong in {
        "it lacks a value; give a number in each column": ~np.isfinite(rows).all(1),
        "its frame is below 1, from which MOTChallenge counts; add 1 to every frame": frames < 1,
        "its id or class is no whole number": (ids != ids.round()) | (classes != classes.round()),
        f"its class is not one of the {len(names)} in labels.txt, which count from 1": unknown,
    }.items():
        if is_wrong.any():
            return draft.refuse(int(lines[is_wrong.argmax()]), problem)
    left, top = left - corner, top - corner
    labels = _labels(origin, np.unique(classes).tolist(), names, is_truth=is_truth)
    scores = seventh if has_scores else np.full(len(rows), math.nan)
    is_ignored, is_occluded = is_truth & (seventh == 0), (visibility >= 0) & (visibility < 1)
    columns = (lines, frames - 1, ids, classes, scores, is_ignored, is_occluded & is_truth)
    for row in np.column_stack([*columns, left, top, left + width, top + height]):
        line, frame, track, label, score, ignored, occluded, *box = row.tolist()
        draft.add(
            int(line),
            frame,
            str(int(track)) if track >= 0 else None,
            labels=labels[label],
            box=box,
            score=score,
            is_ignored=bool(ignored),
            is_occluded=bool(occluded),
        )
    return None


def _is_truth(origin: Origin, seventh: NDArray[np.float64]) -> bool:
    """Whether column 7 is a flag, and no score."""
    name, folder = storage.name_of(origin.path), storage.name_of(storage.parent(origin.path))
    is_flag = bool(np.isin(seventh, (0, 1)).all())
    return not name.startswith("det") and (is_flag or "gt" in (folder, name.partition(".")[0]))


def _labels(
    origin: Origin, numbers: list[float], names: Sequence[str], *, is_truth: bool
) -> dict[float, tuple[str, ...]]:
    """A class that nothing names is called by its number."""
    used = [number for number in numbers if number != -1]
    if not names and used and is_truth and 1 <= used[0] <= used[-1] <= len(_CLASSES):
        origin.remarks[_OWN_NAMES] += 1
        names = _CLASSES
    return {-1: (), **{n: (names[int(n) - 1] if names else str(int(n)),) for n in used}}


def _read_labels(origin: Origin) -> list[str]:
    path = origin.finder.path_in(storage.parent(origin.path), "labels.txt")
    lines = origin.texts.read(path).split("\n") if path else []
    return [cells.name(line) for line in lines if line.strip()]


def _read_info(origin: Origin, folder: str) -> _SequenceInfo:
    if not (path := origin.finder.path_in(folder, "seqinfo.ini")):
        return _SequenceInfo()
    given = {key.lower(): value for key, value in _SETTING.findall(origin.texts.read(path))}

    def number(key: str) -> Fraction | None:
        value = given.get(key.lower())
        if value and not (re.fullmatch(r"\d{1,9}([.,]\d{1,20})?", value) and value.strip("0.,")):
            raise ManifestError(f"{path} has {key}={value}; give a number above 0")
        return Fraction(value.replace(",", ".")) if value else None

    length, height, width = (int(number(key) or 0) for key in ("seqLength", "imHeight", "imWidth"))
    size = (height, width) if height and width else None
    return _SequenceInfo(given.get("imdir") or "img1", number("frameRate"), length or None, size)


def _sequence_of(origin: Origin) -> str | None:
    """The folder of the sequence that a file lies in."""
    folder = storage.parent(origin.path)
    if storage.name_of(folder) in ("gt", "det"):
        return storage.parent(folder)
    is_standard = storage.name_of(origin.path).partition(".")[0] in ("gt", "det")
    return folder if is_standard or origin.finder.path_in(folder, "seqinfo.ini") else None


def _sequences(finder: Finder, root: str) -> Iterator[tuple[str, str | None]]:
    """The folder of each sequence in `[split/]sequence`, and its split."""
    if _is_sequence(finder, root):
        yield root, None
        return
    for folder in _folders_in(finder, root):
        if _is_sequence(finder, folder):
            yield folder, None
        elif (split := storage.name_of(folder)).lower() in SPLIT_NAMES:
            below = _folders_in(finder, folder)
            yield from ((each, split) for each in below if _is_sequence(finder, each))


def _is_sequence(finder: Finder, folder: str) -> bool:
    return bool(_boxes_in(finder, folder) or finder.path_in(folder, "seqinfo.ini"))


def _boxes_in(finder: Finder, folder: str) -> str | None:
    kinds = (kind for kind in ("gt", "det") if finder.path_in(folder, kind))
    files = (finder.path_in(storage.join(folder, kind), f"{kind}.txt") for kind in kinds)
    return next(filter(None, files), None)


def _folders_in(finder: Finder, folder: str) -> list[str]:
    return [file.path for file in finder.files_in(folder) if file.is_folder]


def _numeric(source: SourceFile) -> NumericFile:
    return NumericFile(source, ";\t, ")


def _is_header(row: list[str]) -> bool:
    names = [cell.strip("<> ").lower() for cell in row[:3]]
    return names[2:] == ["bb_left"] and "frame" in names[0]


TOOL = Tool(
    fits=fits,
    read=read,
    read_objects=read_objects,
    takes_folders=True,
    suffix=".txt",
    yields_to=BY_PLACE,
)
