"""AVA's atomic actions: a row for each action of each person, on one frame a second."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from clipshard import storage
from clipshard.errors import ManifestError
from clipshard.manifests import cells
from clipshard.manifests.class_files import read_classes
from clipshard.manifests.columns import list_names
from clipshard.manifests.finder import suffix_of
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Origin
from clipshard.records.objects.tracks import Clock, Setting
from .common.annotated import AnnotatedVideo
from .common.drafts import TracksDraft
from .common.numeric import BY_PLACE, NumericFile, companion, is_number
from .common.tool import Tool

_NUMBERS = ("second", "x1", "y1", "x2", "y2", "action")
_EXCLUDED = re.compile(r"excluded.timestamps.*\.(csv|txt)(\.gz)?$", re.IGNORECASE)
_TRIMMED_START = 900
_UNLISTED = "Left out the action of {rows} of AVA, as the label map lacks its id"
_EXCLUDED_ROWS = "Left out {rows} of AVA on the seconds of an excluded_timestamps file"
_SHARED_ID = "Kept the people of {rows} of AVA without a track, as two have one id in that second"


class _Person(NamedTuple):
    """On one second. `line` sets apart the rows of predictions, which each have a score."""

    second: float
    id: str | None
    box: tuple[float, ...]
    score: float = math.nan
    line: int = 0


def fits(source: SourceFile) -> bool:
    return _has_boxes(NumericFile(source).top())


def _is_exclusion(source: SourceFile) -> bool:
    """Only its name tells it from a list of seconds without people, or of videos with labels."""
    if not _EXCLUDED.search(storage.name_of(source.origin.path)):
        return False
    top = NumericFile(source).top()
    return not top or (any(map(_is_second, top)) and not _has_boxes(top))


def _is_second(row: list[str]) -> bool:
    return len(row) == 2 and is_number(row[1])


def _has_boxes(top: list[list[str]]) -> bool:
    boxes = [row for row in top if len(row) > 2][:3]
    return any(map(_has_box, boxes)) and is_number(boxes[0][1])


def _has_box(row: list[str]) -> bool:
    if len(row) not in (7, 8) or not all(map(is_number, row[1:6])):
        return False
    x1, y1, x2, y2 = corners = [float(cell.replace(",", ".")) for cell in row[2:6]]
    are_fractions = all(-0.5 < each < 1.5 for each in corners) and x1 < x2 and y1 < y2
    return are_fractions and not all(cell.strip().isdecimal() for cell in row[2:6])


def read_objects(source: SourceFile) -> list[AnnotatedVideo]:
    origin = source.origin
    file, actions = NumericFile(source), _actions(origin)
    reader = _AvaReader(origin, file, actions, set(_excluded(_exclusions(source))))
    for line, row in file.rows():
        reader.add(line, row)
    classes = tuple(actions.values()) if actions else ()
    return [
        AnnotatedVideo(
            key=video,
            place=draft.place,
            tracks=draft.finish(),
            paths=[video],
            classes=classes,
        )
        for video, draft in reader.drafts()
    ]


class _AvaReader:
    """Gathers the rows of each person, which need not be next to one another."""

    def __init__(
        self,
        origin: Origin,
        file: NumericFile,
        actions: Mapping[int, str] | None,
        excluded: set[tuple[str, float]],
    ) -> None:
        self._remarks, self._actions, self._excluded = origin.remarks, actions, excluded
        self._decimal_comma = file.decimal_comma
        lasts = [row[7].replace(",", ".") for row in file.top() if len(row) == 8]
        self._has_scores = any(is_number(last) and float(last) % 1 for last in lasts)
        self._setting = Setting(
            file=origin.name, clock=Clock.SHOWN, is_relative=True, trimmed_start=_TRIMMED_START
        )
        self._drafts: dict[str, TracksDraft] = {}
        self._people: dict[str, dict[_Person, tuple[int, list[str]]]] = defaultdict(dict)

    def add(self, line: int, row: list[str]) -> None:
        if not (video := cells.text(row[0])):
            raise ManifestError(
                f"{self._setting.file}:{line} names no video; give one on every row"
            )
        if video not in self._drafts:
            self._drafts[video] = TracksDraft(line, self._setting)
        try:
            self._add(line, video, row)
        except ValueError as error:
            self._drafts[video].refuse(line, error)

    def drafts(self) -> Iterator[tuple[str, TracksDraft]]:
        for video, draft in self._drafts.items():
            people = self._people.pop(video, {})
            users = Counter((person.second, person.id) for person in people)
            for person, (line, names) in people.items():
                is_shared = person.id is not None and users[person.second, person.id] > 1
                self._remarks[_SHARED_ID] += len(names) * is_shared
                track, labels = None if is_shared else person.id, tuple(dict.fromkeys(names))
                draft.add(
                    line, person.second, track, labels=labels, box=person.box, score=person.score
                )
            yield video, draft

    def _add(self, line: int, video: str, row: list[str]) -> None:
        if len(row) not in (2, 7, 8):
            raise ValueError(
                f"it has {len(row)} values; give video, second, x1, y1, x2, y2, action and then "
                "a person's id or a score"
            )
        second, *rest = cells.numbers(row[1:7], _NUMBERS[: len(row) - 1], self._decimal_comma)
        if not second >= 0 or any(map(math.isnan, rest[:4])):
            raise ValueError("it lacks its second or a corner; give each as a number")
        if (video, second) in self._excluded:
            self._remarks[_EXCLUDED_ROWS] += 1
        elif not rest:
            self._drafts[video].empty.append(second)
        else:
            person = self._person(line, second, tuple(rest[:4]), row[7:])
            _, names = self._people[video].setdefault(person, (line, []))
            names += self._labels(rest[4])

    def _person(self, line: int, second: float, box: tuple[float, ...], last: list[str]) -> _Person:
        if not last:
            return _Person(second, None, box)
        (number,) = cells.numbers(last, ["last value"], self._decimal_comma)
        if self._has_scores:
            return _Person(second, None, box, number, line)
        if not number.is_integer():
            raise ValueError(
                f"it ends in {last[0]}, and the first rows end in a person's id; "
                "keep predictions in a file of their own"
            )
        return _Person(second, str(int(number)) if number >= 0 else None, box)

    def _labels(self, action: float) -> list[str]:
        if math.isnan(action) or action == -1:  # as in a detector's proposals
            return []
        if not action.is_integer():
            raise ValueError(f"its action is {action:g}; give an id of the label map")
        if self._actions is None:
            return [str(int(action))]
        if name := self._actions.get(int(action)):
            return [name]
        self._remarks[_UNLISTED] += 1
        return []


def _actions(origin: Origin) -> dict[int, str] | None:
    """The name of each id. Of several label maps beside the file, the one that holds the others."""
    given = origin.options.classes
    if given and suffix_of(given) == ".pbtxt":
        return _label_map(origin, given)
    paths = [path for path in _beside(origin) if suffix_of(path) == ".pbtxt"]
    if maps := {storage.name_of(path): _label_map(origin, path) for path in paths}:
        name, fullest = max(maps.items(), key=lambda item: len(item[1]))
        if not all(each.items() <= fullest.items() for each in maps.values()):
            raise ManifestError(
                f"the label maps beside {origin.name} differ ({list_names(maps)}); "
                "choose one with --classes"
            )
        origin.remarks[f"Took AVA's actions from {name}; --classes names another"] += len(maps) > 1
        return fullest
    if not given:
        origin.remarks["AVA's actions have no names; give its .pbtxt label map as --classes"] += 1
        return None
    if read_classes(given, origin.texts).first == 1:
        return _label_map(origin, given)
    raise ManifestError(
        f"{given} does not number its classes from 1, as {origin.name} does; give --classes a "
        ".pbtxt label map, or put that beside the file"
    )


def _label_map(origin: Origin, path: str) -> dict[int, str]:
    names, first = read_classes(path, origin.texts)
    return {number: name for number, name in enumerate(names, first) if name != str(number)}


def _exclusions(source: SourceFile) -> list[SourceFile]:
    """Those that the user gave. Others beside the source only get a note."""
    origin = source.origin
    named = sorted(set(filter(_EXCLUDED.search, origin.given)))
    files = (companion(source, path, storage.parent(path)) for path in named)
    given = list(filter(_is_exclusion, files))
    source.read_with = tuple(file.origin.path for file in given)
    near = [name for name in map(storage.name_of, _beside(origin)) if _EXCLUDED.search(name)]
    if not given and (unused := [name for name in near if name != storage.name_of(origin.path)]):
        origin.remarks[
            f"Did not use {list_names(unused, 4)} beside AVA's file; to leave out the seconds in "
            "such a list, give it as a further SOURCE"
        ] += 1
    return given


def _excluded(files: Iterable[SourceFile]) -> Iterator[tuple[str, float]]:
    """Each video and second."""
    for file in files:
        for line, row in NumericFile(file).rows():
            if not _is_second(row):
                raise ManifestError(
                    f"{file.origin.name}:{line} is not a video and a second; remove the line"
                )
            yield cells.text(row[0]), float(row[1].replace(",", "."))


def _beside(origin: Origin) -> list[str]:
    files = origin.finder.files_in(storage.parent(origin.path))
    return [file.path for file in files if not file.is_folder]


TOOL = Tool(
    fits=fits,
    read_objects=read_objects,
    is_auxiliary=_is_exclusion,
    suffix=".csv",
    yields_to=BY_PLACE,
)
