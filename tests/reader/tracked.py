"""Datasets whose pixels say where their objects are: red is ten times an object's mask value."""

from typing import NamedTuple

import cv2
import numpy as np

from clipshard.records.fields.masks import Masks
from clipshard.records.fields.objects import Objects
from clipshard.records.objects.regions import Regions
from tests.support.datasets import Clip, write_dataset

CLASSES = ("cat", "goes_left", "goes_right")
POINTS = ("left_eye", "nose", "right_eye")
EVERYTHING = Objects(keypoints=3, has_scores=True, has_keypoint_scores=True, has_masks=True)


class Seen(NamedTuple):
    """An object on a frame. `box` is xmin, ymin, xmax and ymax, in pixels."""

    id: int
    box: tuple = (4, 4, 12, 12)
    labels: tuple = (0,)

    @property
    def value(self):
        return self.id % 20 + 1

    @property
    def points(self):
        """Its top left, middle and top right pixels' centres."""
        left, top, right, bottom = self.box
        middle = (left + right) // 2 + 0.5, (top + bottom) // 2 + 0.5
        return [(left + 0.5, top + 0.5), middle, (right - 0.5, top + 0.5)]


def tracked_clip(name, frames, size=(32, 48), keypoints=3, **more):
    """`frames` has each frame's objects, or `None` if it is not annotated. Green is 200."""
    masks = np.zeros((len(frames), *size), np.uint8)
    for mask, objects in zip(masks, frames, strict=True):
        for each in objects or ():
            left, top, right, bottom = each.box
            mask[top:bottom, left:right] = each.value
    pixels = np.stack([masks * 10, np.full_like(masks, 200), 0 * masks], -1)
    values = {
        "boxes": _regions(frames, size, keypoints),
        "masks": [cv2.imencode(".png", mask)[1].tobytes() for mask in masks],
    }
    sides = {"height": size[0], "width": size[1]}
    return Clip(name, len(frames), pixels=pixels, values=values, **sides, **more)


def write_tracked(folder, clips, objects=EVERYTHING, **more):
    names = {"object_classes": CLASSES, "keypoint_names": POINTS[: objects.keypoints]}
    options = {"encoding": "raw", "fields": [objects, Masks()], **names, **more}
    return write_dataset(folder, clips, **options)


def _regions(frames, size, keypoints):
    rows = [[(it, label) for it in each or () for label in it.labels or [-1]] for each in frames]
    seen = [each for row in rows for each, _ in row]
    labels = np.int64([label for row in rows for _, label in row])
    boxes = np.reshape([each.box for each in seen], (-1, 4)) / np.tile(size[::-1], 2)
    points = np.reshape([each.points for each in seen], (-1, 3, 2)) / size[::-1]
    ids, texts = np.int64([each.id for each in seen]), np.array([""] * len(seen), object)
    return Regions(
        is_annotated=np.array([each is not None for each in frames]),
        counts=np.int64(list(map(len, rows))),
        boxes=np.float32(boxes[:, [1, 0, 3, 2]]),
        points=np.float32(points[:, :keypoints]),
        ids=ids,
        labels=labels,
        scores=np.full(len(seen), 0.5, np.float32),
        point_scores=np.tile(np.float32([0.25, 0.5, 0.75])[:keypoints], (len(seen), 1)),
        mask_values=np.int64([each.value for each in seen]),
        is_ignored=ids == 7,
        is_occluded=ids == 0,
        is_generated=ids == 0,
        track_names=texts,
        label_names=texts,
    )
