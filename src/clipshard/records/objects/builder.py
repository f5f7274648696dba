"""Gathers a video's key frames, one at a time and in any order, into `Tracks`."""

import math
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from .outlines import box_around
from .tracks import Clock, Interpolation, Outline, Setting, Tracks

_NO_BOX = (math.nan,) * 4
_LARGEST = 1e9  # of a coordinate, a frame number or a second
_FLAGS = ("is_absent", "is_ignored", "is_occluded", "is_generated")


class TracksBuilder:
    """For objects with that many `points`. It holds about 60 bytes a box."""

    def __init__(self, points: int = 0) -> None:
        self._count, self._no_points = points, (math.nan,) * (2 * points)
        self._at, self._codes = array("d"), array("i")
        self._boxes, self._scores = array("f"), array("f")
        self._rectangles = array("f")
        self._points, self._point_scores = array("f"), array("f")
        self._tracks: dict[str | int, int] = {}
        self._untracked: Counter[float] = Counter()
        self._label_sets: dict[tuple[str, ...], int] = {}
        self._place_names: dict[str, int] = {}
        self._outlines: dict[int, Outline] = {}

    def add(
        self,
        place: int | str,
        at: float,
        track: str | None = None,
        *,
        labels: tuple[str, ...] = (),
        box: Sequence[float] | None = None,
        rectangle: Sequence[float] | None = None,
        points: Sequence[float] | None = None,
        score: float = math.nan,
        point_scores: Sequence[float] | None = None,
        outline: Outline | None = None,
        link: Interpolation = Interpolation.NONE,
        is_absent: bool = False,
        is_ignored: bool = False,
        is_occluded: bool = False,
        is_generated: bool = False,
    ) -> None:
        """Adds a key frame. See `Tracks`.

        A file's `place`s are all lines or all names, such as "annotation 12". `points` is flat: x,
        y, x, y. Without a `box`, the object has the one around its outline or points.
        All key frames have a `rectangle` in place of a box, or none has.
        """
        if rectangle:
            self._rectangles.extend(rectangle)
            x, y, width, height, _ = rectangle
            box = x + min(width, 0), y + min(height, 0), x + max(width, 0), y + max(height, 0)
        if track is None:
            self._untracked[at] += 1
        name = -self._untracked[at] if track is None else track
        if outline is not None:
            self._outlines[len(self._at)] = outline
        if isinstance(place, str):
            place = self._place_names.setdefault(place, len(self._place_names))
        track_index = self._tracks.setdefault(name, len(self._tracks))
        label_set = self._label_sets.setdefault(labels, len(self._label_sets))
        flags = is_absent | is_ignored << 1 | is_occluded << 2 | is_generated << 3
        self._codes.extend((place, track_index, label_set, link, flags))
        self._at.append(at)
        self._boxes.extend(_NO_BOX if box is None else box)
        self._scores.append(score)
        if self._count:
            self._points.extend(self._no_points if points is None else points)
            no_scores = self._no_points[: self._count]
            self._point_scores.extend(no_scores if point_scores is None else point_scores)

    def add_boxes(
        self,
        lines: NDArray[Any],
        at: NDArray[Any],
        track: str,
        labels: tuple[str, ...],
        boxes: NDArray[Any],
        links: NDArray[Any],
        **flags: NDArray[np.bool_],
    ) -> None:
        """As `add` for each of a track's boxes, but far quicker."""
        track_index = self._tracks.setdefault(track, len(self._tracks))
        label_set = self._label_sets.setdefault(labels, len(self._label_sets))
        bits = sum(column.astype(int) << _FLAGS.index(name) for name, column in flags.items())
        codes = np.column_stack(np.broadcast_arrays(lines, track_index, label_set, links, bits))
        for held, column in ((self._codes, codes), (self._at, at), (self._boxes, boxes)):
            held.frombytes(column.astype(held.typecode).tobytes())
        unknown = array("f", [math.nan] * len(at))
        self._scores.extend(unknown)
        self._points.extend(unknown * (2 * self._count))
        self._point_scores.extend(unknown * self._count)

    def build(self, setting: Setting) -> Tracks:
        """Raises `FaultError`, with its line, for a key frame that cannot be right.

        Key frames that differ only in their labels become one with all of those.
        """
        count = len(self._at)
        places, track, labels, link, flags = np.array(self._codes, np.int32).reshape(count, 5).T
        points = np.array(self._points, np.float32).reshape(count, self._count, 2)
        points[np.isnan(points).any(-1)] = np.nan
        tracks = Tracks(
            setting=setting,
            at=np.array(self._at),
            track=track,
            link=link.astype(np.int8),
            boxes=np.array(self._boxes, np.float32).reshape(count, 4),
            rectangles=np.array(self._rectangles, np.float32).reshape(
                count, 5 if self._rectangles else 0
            ),
            points=points,
            scores=np.array(self._scores, np.float32),
            point_scores=np.array(self._point_scores, np.float32).reshape(count, self._count),
            labels=labels,
            places=places,
            track_ids=np.array(_ids(list(self._tracks)), np.int64),
            track_names=[name if isinstance(name, str) else "" for name in self._tracks],
            label_sets=list(self._label_sets),
            place_names=list(self._place_names),
            outlines=self._outlines,
            **{name: flags & 1 << bit > 0 for bit, name in enumerate(_FLAGS)},
        )
        _box_outlines(tracks)
        _check(tracks)
        return _merged(tracks.take(np.lexsort((tracks.at, tracks.track))))


def _ids(names: list[str | int]) -> list[int]:
    """The file's own, if all are different whole numbers; or else 0, 1 and so on."""
    named = [name for name in names if isinstance(name, str)]
    own = [int(name) for name in named if name.isdecimal() and len(name) < 19]
    ids = iter(own if len(set(own)) == len(named) else range(len(named)))
    return [next(ids) if isinstance(name, str) else name for name in names]


def _box_outlines(tracks: Tracks) -> None:
    """Checks each outline, and gives its box to a key frame that has none."""
    for key, outline in tracks.outlines.items():
        try:
            box = box_around(outline)
        except ValueError as error:
            raise FaultError("bad_row", f"{tracks.source_of(key)} has {error}") from None
        if np.isnan(tracks.boxes[key]).all():
            tracks.boxes[key] = box


def _check(tracks: Tracks) -> None:
    at, boxes, is_counted = tracks.at, tracks.boxes, tracks.setting.clock is Clock.FRAMES
    unknown, scores = np.isnan(boxes), np.column_stack([tracks.scores, tracks.point_scores])
    is_far = (abs(boxes) > _LARGEST).any(1) | (abs(tracks.points) > _LARGEST).any((1, 2))
    for problem, is_wrong in {
        "lies before the video's start": at < 0,
        "has no usable frame or time": ~(at < _LARGEST),
        "has a frame number that is not whole": is_counted & (at != at.round()),
        "has only a part of a box": unknown.any(1) & ~unknown.all(1),
        "has a coordinate or a score that is far too large": is_far | np.isinf(scores).any(1),
        "has a box that ends before it starts": (boxes[:, 2:] < boxes[:, :2]).any(1),
    }.items():
        if is_wrong.any():
            raise FaultError("bad_row", f"{tracks.source_of(int(is_wrong.argmax()))} {problem}")


def _merged(tracks: Tracks) -> Tracks:
    is_repeat = (np.diff(tracks.track, prepend=-1) == 0) & (np.diff(tracks.at, prepend=-1) == 0)
    if not is_repeat.any():
        return tracks
    repeats, firsts = np.flatnonzero(is_repeat), np.flatnonzero(~is_repeat)
    for column in (tracks.boxes, tracks.points):
        own, before = column[repeats], column[repeats - 1]
        differs = (own != before) & ~(np.isnan(own) & np.isnan(before))
        if len(clashes := repeats[differs.reshape(len(repeats), -1).any(1)]):
            first, second = (tracks.source_of(int(clashes[0]) - step) for step in (1, 0))
            reason = f"{first} and {second} put one track in two places on one frame"
            raise FaultError("bad_row", f"{reason}; give each object its own track")
    sets = list(tracks.label_sets)
    indices, labels = {each: at for at, each in enumerate(sets)}, tracks.labels.tolist()
    owners = firsts[np.searchsorted(firsts, repeats) - 1]
    for repeat, owner in zip(repeats.tolist(), owners.tolist(), strict=True):
        both = tuple(dict.fromkeys(sets[labels[owner]] + sets[labels[repeat]]))
        labels[owner] = indices.setdefault(both, len(sets))
        sets += [both] * (labels[owner] == len(sets))
    return replace(tracks, labels=np.array(labels, np.int32), label_sets=sets).take(firsts)
