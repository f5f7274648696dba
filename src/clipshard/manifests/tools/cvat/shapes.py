"""A track's shape on one frame: its numbers, the box around it, and its way to the next."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipshard.manifests.cells import show
from clipshard.records.objects.tracks import Outline, Polygons, RunLengths

Attributes = Mapping[str, str]

KINDS = ("box", "ellipse", "polygon", "mask", "skeleton", "points")
_FLAGS = {"0": False, "1": True, "false": False, "true": True, "False": False, "True": True}


class CvatShape(NamedTuple):
    """`values` are the corners of an upright box, ellipse or mask; or else x, y, x, y of points.

    A skeleton and a point have a pair for each of the file's point names, and `shown` tells
    which of those are not outside. `rotation` is in degrees, about the centre.
    """

    kind: str
    line: int
    frame: int
    is_outside: bool
    is_occluded: bool
    is_key: bool
    values: Sequence[float]
    rotation: float = 0
    shown: Sequence[bool] = ()
    mask: RunLengths | None = None

    @property
    def box(self) -> Sequence[float] | None:
        if self.kind not in ("box", "ellipse", "mask"):
            return None
        if not self.rotation:
            return self.values
        left, top, right, bottom = self.values
        x, y, a, b = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2
        cos, sin = (abs(part(math.radians(self.rotation))) for part in (math.cos, math.sin))
        if self.kind == "ellipse":
            a, b = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
        else:
            a, b = a * cos + b * sin, a * sin + b * cos
        return x - a, y - b, x + a, y + b

    @property
    def points(self) -> Sequence[float] | None:
        if not self.shown:
            return None
        return [value if self.shown[at // 2] else math.nan for at, value in enumerate(self.values)]

    @property
    def outline(self) -> Outline | None:
        if self.kind != "polygon":
            return self.mask
        return Polygons([np.array(self.values, np.float32).reshape(-1, 2)])

    def moves_linearly_to(self, other: "CvatShape") -> bool:
        """Whether what is stored of it is linear between the two, as an upright box is."""
        is_upright = not self.rotation and not other.rotation
        return is_upright and self.kind in ("box", "ellipse", "points")

    def towards(self, other: "CvatShape", frame: int) -> "CvatShape":
        """The shape that CVAT shows on a frame between the two. A mask stays as it is."""
        if self.kind == "mask" or self.kind != other.kind:
            return self._replace(frame=frame, is_key=False)
        share = (frame - self.frame) / (other.frame - self.frame)
        start, end = np.array(self.values), np.array(other.values)
        if self.kind == "polygon":
            start, end = _paired(start.reshape(-1, 2), end.reshape(-1, 2))
        values = np.where(np.isnan(end), start, start + (end - start) * share).ravel().tolist()
        turn = (other.rotation - self.rotation + 180) % 360 - 180
        rotation = self.rotation + turn * share
        return self._replace(frame=frame, is_key=False, values=values, rotation=rotation)


def read_shape(
    kind: str,
    line: int,
    attributes: Attributes,
    named_points: Sequence[tuple[int, Attributes]] = (),
    point_count: int = 0,
) -> CvatShape:
    """`named_points` have their places among the file's. Raises `ValueError` with the cause."""
    try:
        frame = _whole(attributes["frame"])
        flags = _flags(attributes)
        if kind in ("skeleton", "points"):
            return _of_points(CvatShape(kind, line, frame, *flags, ()), named_points, point_count)
        if kind == "polygon":
            if len(values := _pairs(attributes["points"])) < 6:
                raise ValueError("has fewer than three points")
            return CvatShape(kind, line, frame, *flags, values)
        if kind == "mask":
            corners, mask = _mask(attributes)
            return CvatShape(kind, line, frame, *flags, corners, mask=mask)
        if kind == "ellipse":
            x, y, a, b = _numbers([attributes[name] for name in ("cx", "cy", "rx", "ry")])
            values = [x - abs(a), y - abs(b), x + abs(a), y + abs(b)]
        else:
            values = _numbers([attributes[name] for name in ("xtl", "ytl", "xbr", "ybr")])
        rotation = _numbers([attributes["rotation"]])[0] if "rotation" in attributes else 0
        return CvatShape(kind, line, frame, *flags, values, rotation)
    except KeyError as error:
        raise ValueError(f"has no {error.args[0]}") from None


def _of_points(
    shape: CvatShape, named_points: Sequence[tuple[int, Attributes]], count: int
) -> CvatShape:
    values, shown = [math.nan] * (2 * count), [False] * count
    is_key, is_hidden = shape.is_key, True
    for place, attributes in named_points:
        is_outside, is_occluded, is_own_key = _flags(attributes)
        if len(pair := _pairs(attributes["points"])) == 2:
            values[2 * place : 2 * place + 2] = pair
        elif not is_outside:
            raise ValueError("has a point with several places")
        shown[place] = not is_outside
        is_key |= is_own_key and "keyframe" in attributes
        is_hidden &= is_outside or is_occluded
    return shape._replace(
        is_outside=shape.is_outside or not any(shown),
        is_occluded=shape.is_occluded or is_hidden,
        is_key=is_key,
        values=values,
        shown=shown,
    )


def _mask(attributes: Attributes) -> tuple[list[float], RunLengths]:
    sides = ("left", "top", "width", "height")
    left, top, width, height = (_whole(attributes[name]) for name in sides)
    counts = np.array([_whole(count) for count in attributes["rle"].split(",")], np.int64)
    if min(counts.min(), width, height) < 0 or counts.sum() != width * height:
        raise ValueError(f"has runs that do not fill its {width} by {height} pixels")
    mask = RunLengths(counts, (height, width), (top, left), is_column_major=False)
    return [left, top, left + width, top + height], mask


def _flags(attributes: Attributes) -> tuple[bool, bool, bool]:
    get = attributes.get
    try:
        return (
            _FLAGS[get("outside", "0")],
            _FLAGS[get("occluded", "0")],
            _FLAGS[get("keyframe", "1")],
        )
    except KeyError as error:
        raise ValueError(f"has {show(error.args[0])} for 0 or 1") from None


def _pairs(text: str) -> list[float]:
    pairs = [pair.split(",") for pair in text.strip("; ").split(";")]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"has {show(text)} for points such as 1.5,2;3,4")
    return _numbers([number for pair in pairs for number in pair])


def _numbers(texts: list[str]) -> list[float]:
    try:
        if math.isfinite(sum(numbers := list(map(float, texts)))):
            return numbers
    except ValueError:
        pass
    raise ValueError(f"has {show(', '.join(texts))} where numbers belong")


def _whole(text: str) -> int:
    (number,) = _numbers([text])
    if not number.is_integer() or abs(number) >= 2**31:
        raise ValueError(f"has {show(text)} where a whole number belongs")
    return int(number)


def _paired(
    first: NDArray[np.float64], second: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Two polygons with as many corners: each goes with the one nearest as far round the other."""
    rings = [np.vstack([ring, ring[:1]]) for ring in (first, second)]
    ways = [np.append(0, np.hypot(*np.diff(ring, axis=0).T).cumsum()) for ring in rings]
    own, other = (way / (way[-1] or 1) for way in ways)
    forth, back = (
        np.searchsorted((b[:-1] + b[1:]) / 2, a) for a, b in ((own, other), (other, own))
    )
    unmet = np.setdiff1d(np.arange(len(other)), forth)
    starts, ends = np.append(np.arange(len(own)), back[unmet]), np.append(forth, unmet)
    order = np.lexsort((ends, starts))[:-1]
    return rings[0][starts[order]], rings[1][ends[order]]
