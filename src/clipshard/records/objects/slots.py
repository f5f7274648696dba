"""Regions as a sample has them: `[T, N]` slots, with a track in each. For arrays and tensors.

*Columns* are a sample's keys with an item a region in place of the slots.
"""

from collections.abc import Mapping
from typing import Any

from clipshard import numeric
from clipshard.numeric import Values
from clipshard.records.fields.samples import Reading

SIDES = ("ymin", "xmin", "ymax", "xmax")
# What an empty slot holds.
EMPTY: Values = {
    "boxes": 0.0,
    "object_mask": False,
    "object_ignored": False,
    "object_scores": 0.0,
    "object_ids": -1,
    "object_labels": -1,
    "keypoints": 0.0,
    "keypoint_mask": False,
    "keypoint_scores": 0.0,
}
# The lists under `region/` that each column is made of, and their dtypes.
LISTS: dict[str, dict[str, str]] = {
    "boxes": {f"bbox/{side}": "float32" for side in SIDES},
    "object_ignored": {"is_ignored": "int64"},
    "object_scores": {"label/confidence": "float32"},
    "object_mask": {"track/index": "int64"},
    "object_labels": {"label/index": "int64"},
    "keypoints": {"point/x": "float32", "point/y": "float32"},
    "keypoint_mask": {"point/is_present": "int64"},
    "keypoint_scores": {"point/confidence": "float32"},
    "object_mask_values": {"mask_value": "int64"},
}
_UNFOLLOWED = 2**62  # objects that nobody followed take the slots after all the tracks


def columns_of(lists: Mapping[str, Any], keypoints: int) -> Values:
    """From the values of some `LISTS`, with their steps end to end.

    Among folders that are read as one, a record may lack scores, or the last of the keypoints.
    """
    ids = lists["track/index"]
    count = numeric.count_of(ids)

    def widened(key: str, width: int, default: float) -> Any:
        own = numeric.count_of(lists[key]) // numeric.maximum(count, 1)
        rest = numeric.filled(lists[key], [count, width - own], default)
        both = numeric.concat([numeric.reshape(lists[key], count, own), rest], 1)
        return numeric.reshape(both, count, width)

    columns = {"object_ids": ids, "object_mask": numeric.filled(ids > 0, [count], True)}
    columns["boxes"] = numeric.concat([lists[key][:, None] for key in LISTS["boxes"]], 1)
    if "is_ignored" in lists:
        columns["object_ignored"] = lists["is_ignored"] > 0
    if "label/index" in lists:
        columns["object_labels"] = lists["label/index"]
    if "label/confidence" in lists:
        columns["object_scores"] = widened("label/confidence", 1, 1.0)[:, 0]
    if "mask_value" in lists:
        columns["object_mask_values"] = widened("mask_value", 1, 0)[:, 0]
    if "point/x" in lists:
        axes = [widened(key, keypoints, 0.0)[..., None] for key in LISTS["keypoints"]]
        columns["keypoints"] = numeric.concat(axes, 2)
        columns["keypoint_mask"] = widened("point/is_present", keypoints, 0) > 0
    if "point/confidence" in lists:
        is_present = numeric.cast(columns["keypoint_mask"], "float32")
        columns["keypoint_scores"] = widened("point/confidence", keypoints, 1.0) * is_present
    return columns


def slotted(columns: Values, frames: Any, size: Any, reading: Reading, is_multi: bool) -> Values:
    """A sample of `size` frames. `frames` says which of them each region is on."""
    ids = columns["object_ids"]
    slots, count = numeric.ranks(numeric.where(ids < 0, _UNFOLLOWED - ids, ids))
    count = count if reading.max_objects is None else reading.max_objects
    cells, columns = frames * count + slots, columns | {"object_ids": numeric.maximum(ids, -1)}
    sample = {
        key: numeric.scatter(column, cells, (size, count), EMPTY[key])
        for key, column in columns.items()
        if key in EMPTY
    }
    if is_multi and (labels := columns.get("object_labels")) is not None:
        classes, is_given = len(reading.names.object_classes), labels >= 0
        places = (cells * classes + labels)[is_given]
        hot = numeric.scatter(places * 0 + 1, places, (size, count, classes), 0)
        sample["object_labels"] = hot - numeric.cast(~sample["object_mask"], "int64")[..., None]
    if (values := columns.get("object_mask_values")) is not None:
        is_painted = values > 0
        painted = values[is_painted], slots[is_painted]
        sample["object_mask_values"] = numeric.scatter(*painted, (count,), -1)
    return sample
