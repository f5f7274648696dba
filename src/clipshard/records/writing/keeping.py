"""What a copied clip keeps of its old record's fields, and whether it was relabelled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.planning.inputs import classes_of
from clipshard.planning.reuse.datasets import ReusedDataset
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.masks import Masks
from clipshard.records.fields.objects import Objects
from clipshard.records.fields.text import Text
from clipshard.records.names import Names
from clipshard.records.objects.rasters import void_png
from clipshard.records.objects.regions import Regions
from clipshard.records.record import Record
from clipshard.records.schema import FIRST_STREAM, Schema


def kept_values(
    old: Record, kept: Sequence[str], dataset: ReusedDataset, names: Names, schema: Schema
) -> dict[str, Any]:
    """The `kept` fields of a record of that `dataset`, for one of those `names` and `schema`."""
    was, values = dataset.names, {n: old.values.get(n) for n in kept if schema.field(n)}
    gains_masks = Masks() in schema.fields and Masks() not in dataset.schema.fields
    if gains_masks and Masks.name in values:
        frames = old.streams[FIRST_STREAM]
        values[Masks.name] = [void_png((frames.shape[0], frames.shape[1]))] * frames.count
    if steps := values.get(FrameLabels.name):
        index = classes_of(names.frame_classes).index
        values[FrameLabels.name] = [
            tuple(sorted(index(was.frame_classes[n]) if n >= 0 else n for n in step))
            for step in steps
        ]
    if isinstance(regions := values.get(Objects.name), Regions):
        values[Objects.name] = _renumbered(regions, was, names)
    return values


def annotations_of(record: Record, names: Names) -> object:
    """A record's labels, text, objects and masks, by name: indices may differ between datasets."""
    steps = enumerate(record.values.get(FrameLabels.name, ()))
    in_frames = {(frame, names.frame_classes[n]) for frame, step in steps for n in step if n >= 0}
    found = [set(record.label_names), record.values.get(Text.name, ""), in_frames]
    regions, masks = record.values.get(Objects.name), record.values.get(Masks.name)
    if isinstance(regions, Regions) and regions.is_annotated.any():
        labels = zip(
            regions.frames.tolist(), regions.ids.tolist(), regions.label_names, strict=True
        )
        points = zip(names.keypoint_names, regions.points.swapaxes(0, 1), strict=True)
        found += [
            [each.tobytes() for each in (regions.is_annotated, regions.boxes, regions.is_ignored)],
            set(labels),
            {name: np.nan_to_num(at, nan=-1).tobytes() for name, at in points if _is_given(at)},
            masks if isinstance(masks, list) else None,
        ]
    return found


def _is_given(points: NDArray[np.float32]) -> bool:
    return not np.isnan(points).all()


def _renumbered(regions: Regions, was: Names, names: Names) -> Regions:
    index = classes_of(names.object_classes).index
    labels = np.array([*map(index, was.object_classes), -1], np.int64)[regions.labels]
    own = [names.keypoint_names.index(name) for name in was.keypoint_names]
    shape = len(labels), len(names.keypoint_names)
    points, scores = np.full((*shape, 2), np.nan, np.float32), np.zeros(shape, np.float32)
    points[:, own], scores[:, own] = regions.points, regions.point_scores
    # An object's regions, one for each of its labels, are in the order of those.
    is_next = (np.diff(regions.frames, prepend=0) != 0) | (np.diff(regions.ids, prepend=0) != 0)
    order = np.lexsort((labels, is_next.cumsum()))
    return replace(regions, labels=labels, points=points, point_scores=scores).take(order)
