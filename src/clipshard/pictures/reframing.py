"""The crops, pads, resizes and flips that a reader gives a picture, in whole pixels.

The numbers may be scalar int64 tensors. Whole numbers keep the two frameworks' masks equal.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from clipshard import numeric
from .geometry import Box, Geometry


class AxisChange(NamedTuple):
    """Of `size` pixels, `length` from `start` on become `new`, and are reversed if `flip` is 1.

    What lies beyond the `size` is padding.
    """

    size: Any
    start: Any
    length: Any
    new: Any
    flip: Any = 0


class Reframing(NamedTuple):
    """One step from a picture to another."""

    rows: AxisChange
    columns: AxisChange

    @classmethod
    def crop(cls, size: tuple[Any, Any], box: Box, new: Any = None) -> "Reframing":
        """To a box, which may reach beyond the picture, and then perhaps to a `new` size."""
        return cls(*map(AxisChange, size, box[:2], box[2:], new or box[2:]))

    @classmethod
    def resizes(cls, size: tuple[Any, Any], new: tuple[Any, Any]) -> list["Reframing"]:
        """The step to another size; or none, if the two are known to be the same."""
        is_same = all(type(a) is type(b) is int and a == b for a, b in zip(size, new, strict=True))
        return [] if is_same else [cls.crop(size, Box(0, 0, *size), new)]

    @property
    def new_size(self) -> tuple[Any, Any]:
        return self.rows.new, self.columns.new

    @classmethod
    def flip(cls, size: tuple[Any, Any], rows: Any, columns: Any) -> "Reframing":
        return cls(*map(AxisChange, size, (0, 0), size, size, (rows, columns)))


class AxisMap(NamedTuple):
    """The fraction f of a first picture's side lies at `scale * f + shift` of the last one's.

    Only what lies from `low` to `high` there was inside every picture on the way.
    """

    scale: Any
    shift: Any
    low: Any
    high: Any


def axis_map(changes: Sequence[AxisChange]) -> AxisMap:
    scale, shift, ends = 1.0, 0.0, (0.0, 1.0)
    for size, start, length, _, flip in changes:
        sign = 1 - 2 * flip
        factor, offset = sign * size / length, flip / 1 - sign * start / length
        scale, shift = scale * factor, shift * factor + offset
        ends = _clipped(ends[0] * factor + offset), _clipped(ends[1] * factor + offset)
    middle, half = (ends[0] + ends[1]) / 2, abs(ends[0] - ends[1]) / 2
    return AxisMap(scale, shift, middle - half, middle + half)


def nearest_pixels(changes: Sequence[AxisChange]) -> tuple[Any, Any]:
    """For each pixel of the last picture, the first one's under its centre, and if it has one."""
    pixels, is_inside = numeric.arange(changes[-1].new), True
    for size, start, length, new, flip in reversed(changes):
        pixels = pixels + flip * (new - 1 - 2 * pixels)
        pixels = start + (2 * pixels + 1) * length // (2 * new)
        is_inside = (pixels >= 0) & (pixels < size) & is_inside
    return pixels * numeric.cast(is_inside, "int64"), is_inside


def geometry_of(steps: Sequence[Reframing]) -> Geometry:
    """From the first picture's pixels to the last one's, in float32."""
    axes = []
    for changes in zip(*steps, strict=True):
        (scale, shift, _, _), old, new = axis_map(changes), changes[0].size / 1, changes[-1].new / 1
        axes.append(numeric.cast(numeric.vector([scale * new / old, shift * new]), "float32"))
    rows, columns = axes
    return Geometry(rows[0], columns[0], rows[1], columns[1])


def _clipped(fraction: Any) -> Any:
    """To the range from 0 to 1, with operators that a number and a tensor both have."""
    return (abs(fraction) - abs(fraction - 1) + 1) / 2
