"""A sample's slots through the changes to its picture. For arrays and tensors.

Until `in_format`, boxes are `rel_yxyx`, and points are fractions too.
"""

from collections.abc import Sequence
from typing import Any

from clipshard import numeric
from clipshard.numeric import Values
from clipshard.pictures.reframing import AxisMap, Reframing, axis_map
from clipshard.records.fields.samples import BoxFormat
from .slots import EMPTY

# Of the picture's side. Stored fractions are rounded, so what lies on an edge can miss it.
_TOLERANCE = 1e-5


def follow_slots(sample: Values, steps: Sequence[Reframing]) -> Values:
    """Clips the boxes, and empties the slots and points that left the picture at any step."""
    rows, columns = map(axis_map, zip(*steps, strict=True))
    maps = numeric.cast(numeric.vector([*rows, *columns]), "float32")
    down, across = AxisMap(*(maps[n] for n in range(4))), AxisMap(*(maps[n] for n in range(4, 8)))
    boxes = sample["boxes"]
    top, bottom, is_within_rows = _sides(boxes[..., 0:1], boxes[..., 2:3], down)
    left, right, is_within_columns = _sides(boxes[..., 1:2], boxes[..., 3:4], across)
    is_seen = sample["object_mask"] & (is_within_rows & is_within_columns)[..., 0]
    moved = {"boxes": numeric.concat([top, left, bottom, right], -1)}
    if (points := sample.get("keypoints")) is not None:
        (x, has_x), (y, has_y) = _place(points[..., :1], across), _place(points[..., 1:], down)
        is_there = sample["keypoint_mask"] & (has_x & has_y)[..., 0]
        moved["keypoints"] = numeric.concat([x, y], -1)
        own = {key: it for key, it in (sample | moved).items() if key.startswith("keypoint")}
        moved |= _emptied(own, is_there)
    return sample | _emptied(sample | moved, is_seen)


def in_format(sample: Values, size: tuple[Any, Any], box_format: BoxFormat) -> Values:
    """For a picture of that height and width."""
    if box_format == "rel_yxyx":
        return sample
    boxes, points = numeric.take(sample["boxes"], [1, 0, 3, 2], -1), sample.get("keypoints")
    if box_format == "rel_xyxy":
        return sample | {"boxes": boxes}
    unit = numeric.cast(numeric.vector(size[::-1]), "float32")
    near, far = boxes[..., :2] * unit, boxes[..., 2:] * unit
    first = (near + far) / 2 if box_format == "center_xywh" else near
    boxes = numeric.concat([first, far if box_format == "xyxy" else far - near], -1)
    return sample | {"boxes": boxes} | ({} if points is None else {"keypoints": points * unit})


def _sides(first: Any, second: Any, axis: AxisMap) -> tuple[Any, Any, Any]:
    """Two opposite sides of boxes, in order, and whether anything is left between them.

    A flat box, as round a single point, is kept even on the picture's edge.
    """
    first, second = first * axis.scale + axis.shift, second * axis.scale + axis.shift
    near, far = numeric.minimum(first, second), numeric.maximum(first, second)
    low, high = numeric.maximum(near, axis.low), numeric.minimum(far, axis.high)
    is_flat, extent = far - near <= _TOLERANCE, high - low
    is_seen = (extent > _TOLERANCE) | (is_flat & (extent >= -_TOLERANCE))
    return numeric.minimum(low, axis.high), numeric.maximum(high, axis.low), is_seen


def _place(fractions: Any, axis: AxisMap) -> tuple[Any, Any]:
    moved = fractions * axis.scale + axis.shift
    clipped = numeric.minimum(numeric.maximum(moved, axis.low), axis.high)
    return clipped, abs(moved - clipped) <= _TOLERANCE


def _emptied(sample: Values, is_kept: Any) -> Values:
    """The keys that have slots, with `EMPTY` values wherever `is_kept` is false."""
    emptied = {}
    for key, values in sample.items():
        if key in EMPTY:
            kept = is_kept[(..., *[None] * (len(values.shape) - len(is_kept.shape)))]
            emptied[key] = numeric.where(kept, values, numeric.filled(values, (), EMPTY[key]))
    return emptied
