"""A dataset with objects, points and masks, for the page and for `verify`."""

import cv2
import numpy as np

from clipshard.records.fields.masks import Masks
from clipshard.records.fields.objects import Objects
from clipshard.records.objects.rasters import VOID
from tests.support.datasets import Clip, write_dataset
from tests.support.objects import regions_of, source_video, tracks_of

SIZE = 16, 48


def png_of(mask):
    return cv2.imencode(".png", mask)[1].tobytes()


def write_objects(folder, label="cat", change=lambda regions: regions, mask_size=SIZE):
    """Track 7 goes right by 4 pixels a frame, on frames 0 to 2 of 4. Track 9 is ignored."""
    moving = [
        (n, "7", {"box": (4 * n, 4, 4 * n + 12, 12), "points": (4 * n + 6, 8), "labels": (label,)})
        for n in range(3)
    ]
    crowd = (1, "9", {"box": (36, 0, 48, 8), "labels": ("~crowd",), "is_ignored": True})
    tracks = tracks_of(*moving, crowd, keypoint_names=("nose",))
    regions = regions_of(tracks, source_video(4, SIZE))
    regions.mask_values[regions.ids == 7] = 1
    masks = np.zeros((4, *mask_size), np.uint8)
    for n in range(3):
        masks[n, 4:12, 4 * n : 4 * n + 12] = 1
    masks[3] = VOID
    values = {"boxes": change(regions), "masks": list(map(png_of, masks))}
    return write_dataset(
        folder,
        [Clip("a", 4, values=values)],
        fields=[Objects(keypoints=1, has_masks=True), Masks()],
        object_classes=[label, "~crowd"],
        keypoint_names=["nose"],
    )
