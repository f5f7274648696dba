"""The boxes and points on each frame, under MediaSequence's `region/` keys."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.lazy import tf
from clipshard.records import keys
from clipshard.records.example import (
    Feature,
    Kind,
    SequenceExample,
    bytes_of,
    ints,
    strings,
    text_of,
)
from clipshard.records.objects.clip import ClipObjects
from clipshard.records.objects.regions import Regions
from clipshard.records.parts import DecodedPart
from clipshard.text import plural
from .base import Field

# The readers' keys in a dataset with objects, which no feature or tensor of it may have.
OBJECT_KEYS = frozenset({
    "annotated", "boxes", "keypoint_mask", "keypoint_scores", "keypoints", "object_ids",
    "object_ignored", "object_labels", "object_mask", "object_mask_values", "object_scores",
})  # fmt: skip
_SIDES = ("ymin", "xmin", "ymax", "xmax")
# Each key under `region/`, with the attribute of `Regions` that it holds as it is.
_COLUMNS: dict[str, tuple[str, Kind, type]] = {
    "track/index": ("ids", "int64", np.int64),
    "label/index": ("labels", "int64", np.int64),
    "is_ignored": ("is_ignored", "int64", np.bool_),
    "is_occluded": ("is_occluded", "int64", np.bool_),
    "is_generated": ("is_generated", "int64", np.bool_),
}


@dataclass(frozen=True, kw_only=True)
class Objects(Field):
    """Each object has so many `keypoints`, and with `multi_label` any number of labels."""

    kind = "objects"
    format_version = 2
    is_per_frame = True
    name: str = "boxes"
    keypoints: int = 0
    multi_label: bool = False
    has_scores: bool = False
    has_keypoint_scores: bool = False
    has_masks: bool = False

    def needs_frame_numbers(self, loaded: ClipObjects) -> bool:
        return True

    def cut(self, loaded: ClipObjects, part: DecodedPart) -> Regions:
        return loaded.regions(part)

    def remarks(self, loaded: ClipObjects, last: DecodedPart) -> Iterable[str]:
        return loaded.remarks(last)

    def write(self, value: Regions, example: SequenceExample) -> None:
        edges = [0, *value.counts.cumsum().tolist()]

        def put(key: str, kind: Kind, column: NDArray[Any]) -> None:
            plain: Any = column.astype(np.int64) if kind == "int64" else column
            steps = (plain[start:stop].ravel().tolist() for start, stop in pairwise(edges))
            example.lists[keys.REGION + key] = [
                Feature(kind, list(map(bytes_of, step)) if kind == "bytes" else step)
                for step in steps
            ]

        for key, (name, kind, _) in _COLUMNS.items():
            put(key, kind, getattr(value, name))
        for side, column in zip(_SIDES, value.boxes.T, strict=True):
            put(f"bbox/{side}", "float", column)
        put("track/string", "bytes", value.track_names)
        put("label/string", "bytes", value.label_names)
        if self.has_scores:
            put("label/confidence", "float", value.scores)
        if self.has_masks:
            put("mask_value", "int64", value.mask_values)
        if self.keypoints:
            put("point/x", "float", np.nan_to_num(value.points[..., 0]))
            put("point/y", "float", np.nan_to_num(value.points[..., 1]))
            put("point/is_present", "int64", ~np.isnan(value.points[..., 0]))
        if self.has_keypoint_scores:
            put("point/confidence", "float", value.point_scores)
        clip, first = text_of(example.one(keys.ID)), example.one(keys.PART_FIRST_FRAME)
        example.lists |= {
            keys.REGION + "timestamp": example.lists[keys.TIMESTAMPS],
            keys.REGION + "num_regions": [ints(count) for count in value.counts.tolist()],
            keys.REGION + "is_annotated": [ints(int(flag)) for flag in value.is_annotated],
            keys.SOURCE_ID: [strings(f"{clip}/{first + n}") for n in range(len(value))],
        }

    def read(self, example: SequenceExample) -> Regions:
        counts = np.array(example.steps(keys.REGION + "num_regions"), np.int64)

        def get(key: str, dtype: type, *shape: int, default: int | None = None) -> NDArray[Any]:
            if default is not None:
                return np.full((counts.sum(), *shape), default, dtype)
            steps = [step.values for step in example.lists[keys.REGION + key]]
            if list(map(len, steps)) != (counts * np.prod(shape, dtype=int)).tolist():
                raise ValueError(f"its {keys.REGION + key} does not match its numbers of regions")
            values = chain.from_iterable(steps)
            flat = list(map(text_of, values) if dtype is object else values)
            return np.array(flat, dtype).reshape(counts.sum(), *shape)

        def unless(is_stored: object, default: int) -> int | None:
            return None if is_stored else default

        count, no_points = self.keypoints, unless(self.keypoints, 0)
        points = np.stack(
            [get(f"point/{n}", np.float32, count, default=no_points) for n in "xy"], -1
        )
        is_present = get("point/is_present", np.bool_, count, default=no_points)
        points[~is_present] = np.nan
        no_scores = unless(self.has_keypoint_scores, 1)
        return Regions(
            is_annotated=np.array(example.steps(keys.REGION + "is_annotated"), np.bool_),
            counts=counts,
            boxes=np.stack([get(f"bbox/{side}", np.float32) for side in _SIDES], -1),
            points=points,
            scores=get("label/confidence", np.float32, default=unless(self.has_scores, 1)),
            point_scores=get("point/confidence", np.float32, count, default=no_scores) * is_present,
            mask_values=get("mask_value", np.int64, default=unless(self.has_masks, 0)),
            track_names=get("track/string", object),
            label_names=get("label/string", object),
            **{name: get(key, dtype) for key, (name, _, dtype) in _COLUMNS.items()},
        )

    def join(self, parts: Sequence[Regions]) -> Regions:
        return Regions.join(parts)

    @property
    def meaning(self) -> str:
        points = f", with {plural(self.keypoints, 'point')} each" if self.keypoints else ""
        return f"the objects on each frame{points}{'; several labels each' * self.multi_label}"

    def describe(self, value: Regions) -> str:
        tracks = plural(len(np.unique(value.ids[value.ids >= 0])), "track")
        frames = plural(int(value.is_annotated.sum()), "annotated frame")
        boxes = len(set(zip(value.frames.tolist(), value.ids.tolist(), strict=True)))
        return f"{boxes:,} in {tracks}, on {frames}"

    def graph_features(self) -> dict[str, Any]:
        return {keys.REGION + "num_regions": tf.io.FixedLenSequenceFeature([], tf.int64)}
