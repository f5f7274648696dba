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
    pairs = [number for pair in zip(rows, columns, strict=True) for number in pair * 2]
    maps = numeric.reshape(numeric.cast(numeric.vector(pairs), "float32"), 4, 4)
    sides = AxisMap(maps[0], maps[1], maps[2], maps[3])  # each for y, x, y and x
    corners, is_inside = _placed(sample["boxes"], sides)
    first, second = corners[..., :2], corners[..., 2:]
    near, far = numeric.minimum(first, second), numeric.maximum(first, second)
    sample = sample | {"boxes": numeric.concat([near, far], -1)}
    if "keypoints" in sample:
        axes = AxisMap(*(each[1:3] for each in sides))
        sample["keypoints"], is_there = _placed(sample["keypoints"], axes)
        points = {key: it for key, it in sample.items() if key.startswith("keypoint")}
        sample |= _emptied(points, sample["keypoint_mask"] & is_there[..., 0] & is_there[..., 1])
    # A flat box, as round a single point, has no area to keep. It stays if it is inside.
    is_left = (far - near > _TOLERANCE) | (is_inside[..., :2] & is_inside[..., 2:])
    return sample | _emptied(sample, sample["object_mask"] & is_left[..., 0] & is_left[..., 1])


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


def _placed(fractions: Any, axes: AxisMap) -> tuple[Any, Any]:
    """Moved and clipped, and whether each was inside."""
    moved = fractions * axes.scale + axes.shift
    clipped = numeric.minimum(numeric.maximum(moved, axes.low), axes.high)
    return clipped, abs(moved - clipped) <= _TOLERANCE


def _emptied(sample: Values, is_kept: Any) -> Values:
    """The keys that have slots, with `EMPTY` values wherever `is_kept` is false."""
    emptied = {}
    for key, values in sample.items():
        if key in EMPTY:
            kept = is_kept
            for _ in range(len(values.shape) - len(is_kept.shape)):
                kept = kept[..., None]
            emptied[key] = (
                values & kept if EMPTY[key] is False else numeric.where(kept, values, EMPTY[key])
            )
    return emptied
