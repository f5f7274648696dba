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
_OF_POINTS = ("keypoint_mask", "keypoint_scores")


def follow_slots(sample: Values, steps: Sequence[Reframing]) -> Values:
    """Clips the boxes, and empties the slots and points that left the picture at any step."""
    rows, columns = map(axis_map, zip(*steps, strict=True))
    may_cut = not all(change.is_whole for step in steps for change in step)
    sides = AxisMap(*(numeric.vector([y, x, y, x]) for y, x in zip(rows, columns, strict=True)))
    corners, is_inside = _placed(sample["boxes"], sides, may_cut=may_cut)
    first, second = corners[..., :2], corners[..., 2:]
    near, far = numeric.minimum(first, second), numeric.maximum(first, second)
    moved, is_seen = {"boxes": numeric.concat([near, far], -1)}, sample["object_mask"]
    if "keypoints" in sample:
        axes, is_there = AxisMap(*(each[1:3] for each in sides)), sample["keypoint_mask"]
        moved["keypoints"], has_axis = _placed(sample["keypoints"], axes, may_cut=may_cut)
        if may_cut:
            is_there = is_there & has_axis[..., 0] & has_axis[..., 1]
            moved |= {key: sample[key] for key in _OF_POINTS if key in sample}
        moved |= _emptied({k: v for k, v in moved.items() if k != "boxes"}, is_there)
    if not may_cut:
        return sample | moved | _emptied({"boxes": moved["boxes"]}, is_seen)
    # A flat box, as round a single point, has no area to keep. It stays if it is inside.
    is_left = (far - near > _TOLERANCE) | (is_inside[..., :2] & is_inside[..., 2:])
    return sample | _emptied(sample | moved, is_seen & is_left[..., 0] & is_left[..., 1])


def in_format(sample: Values, size: tuple[Any, Any], box_format: BoxFormat) -> Values:
    """For a picture of that height and width."""
    if box_format == "rel_yxyx":
        return sample
    boxes, points = numeric.take(sample["boxes"], [1, 0, 3, 2], -1), sample.get("keypoints")
    if box_format == "rel_xyxy":
        return sample | {"boxes": boxes}
    unit = numeric.vector(size[::-1])
    near, far = boxes[..., :2] * unit, boxes[..., 2:] * unit
    first = (near + far) / 2 if box_format == "center_xywh" else near
    boxes = numeric.concat([first, far if box_format == "xyxy" else far - near], -1)
    return sample | {"boxes": boxes} | ({} if points is None else {"keypoints": points * unit})


def _placed(fractions: Any, axes: AxisMap, *, may_cut: bool) -> tuple[Any, Any]:
    """Moved and clipped, and whether each was inside."""
    moved = fractions * axes.scale + axes.shift
    if not may_cut:
        return moved, True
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
