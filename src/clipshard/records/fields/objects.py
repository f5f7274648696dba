"""The boxes and points on each frame, under MediaSequence's `region/` keys."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clipshard.graphs import Take, Tensors
from clipshard.lazy import tf
from clipshard.numeric import Values, pad_frames
from clipshard.pictures.cropping import Crop
from clipshard.pictures.reframing import Reframing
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
from clipshard.records.index import Census
from clipshard.records.objects.clip import ClipObjects
from clipshard.records.objects.clip_masks import ClipMasks
from clipshard.records.objects.following import follow_slots, in_format
from clipshard.records.objects.regions import Regions
from clipshard.records.objects.slots import LISTS, SIDES, columns_of, slotted
from clipshard.records.parts import DecodedPart
from clipshard.records.stored import StoredRecord
from clipshard.text import plural
from .base import Field
from .samples import Reading, SampleKey

# The readers' keys in a dataset with objects, which no feature or tensor of it may have.
OBJECT_KEYS = frozenset({
    "annotated", "boxes", "keypoint_mask", "keypoint_scores", "keypoints", "object_ids",
    "object_ignored", "object_labels", "object_mask", "object_mask_values", "object_scores",
})  # fmt: skip
_LIKELY_OBJECTS = 4  # on a frame
_OF_FRAMES = ("counts", "annotated")  # the fetched arrays that are no columns of regions
_FRAME_LISTS = {"num_regions": "int64", "is_annotated": "int64"}  # which have one value a frame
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
    is_placed = True
    is_per_frame = True
    is_spatial = True
    id_lists = keys.REGION + "num_regions", keys.REGION + "track/index"
    name: str = "boxes"
    keypoints: int = 0
    multi_label: bool = False
    has_scores: bool = False
    has_keypoint_scores: bool = False
    has_masks: bool = False

    @property
    def likely_bytes_a_frame(self) -> int:
        return 150 + _LIKELY_OBJECTS * (40 + 10 * self.keypoints)

    def needs_frame_numbers(self, loaded: ClipObjects | ClipMasks) -> bool:
        return True

    def cut(self, loaded: ClipObjects | ClipMasks, part: DecodedPart) -> Regions:
        return loaded.regions(part)

    def crop(self, value: Regions, crop: Crop) -> Regions:
        return value.cropped(crop)

    def remarks(self, loaded: ClipObjects | ClipMasks, last: DecodedPart) -> Iterable[str]:
        return loaded.remarks(last)

    def can_begin_late(self, loaded: ClipObjects | ClipMasks) -> bool:
        """In mask files, the frames before tell which value a track has."""
        return isinstance(loaded, ClipObjects)

    def recall(self, loaded: ClipObjects, earlier: DecodedPart) -> None:
        loaded.recall(earlier)

    def for_step(self, value: Regions) -> dict[str, Callable[[], Any]]:
        """Lists with an array for each frame, which has an item for each object and label."""
        columns: dict[str, NDArray[Any]] = {
            "boxes": value.boxes,
            "object_ids": value.ids,
            "object_labels": value.label_names,
            "object_ignored": value.is_ignored,
            **({"object_scores": value.scores} if self.has_scores else {}),
            **({"object_mask_values": value.mask_values} if self.has_masks else {}),
            **({"keypoints": value.points} if self.keypoints else {}),
            **({"keypoint_scores": value.point_scores} if self.has_keypoint_scores else {}),
        }

        def by_frame(column: NDArray[Any]) -> list[NDArray[Any]]:
            return np.split(column.copy(), value.counts.cumsum()[:-1])

        made = {key: partial(by_frame, column) for key, column in columns.items()}
        return {"annotated": value.is_annotated.copy, **made}

    def census(self, value: Regions) -> Census:
        edges = np.flatnonzero(np.diff(value.is_annotated, prepend=False, append=False))
        return Census(len(np.unique(value.ids)), edges.tolist())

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
        for side, column in zip(SIDES, value.boxes.T, strict=True):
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
            boxes=np.stack([get(f"bbox/{side}", np.float32) for side in SIDES], -1),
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

    def merged(self, other: Self) -> Self:
        ours, theirs = self.to_json(), other.to_json()
        return replace(self, **{key: max(ours[key], theirs[key]) for key in ours.keys() - {"kind"}})

    @cached_property
    def sample_keys(self) -> dict[str, SampleKey]:
        slot = SampleKey(needs=("boxes", "object_mask"))
        point = SampleKey(
            needs=(*slot.needs, "keypoints", "keypoint_mask"),
            names="keypoint_names",
            axis=-1,
            is_sided=True,
        )
        axis = -1 if self.multi_label else None
        found = {
            "annotated": SampleKey(),
            "boxes": slot,
            "object_mask": slot,
            "object_ignored": slot,
            "object_ids": slot._replace(padding=-1),
            "object_labels": slot._replace(padding=-1, names="object_classes", axis=axis),
        }
        if self.has_scores:
            found["object_scores"] = slot
        if self.has_masks:
            found["object_mask_values"] = slot._replace(padding=-1, has_frames=False)
        if self.keypoints:
            found |= {"keypoints": point._replace(axis=-2), "keypoint_mask": point}
        if self.keypoints and self.has_keypoint_scores:
            found["keypoint_scores"] = point
        return found

    def fetch_arrays(
        self, record: StoredRecord, numbers: Sequence[int], reading: Reading
    ) -> Values:
        dtypes = self._lists(reading.keys)
        found = record.numbers({keys.REGION + key: it for key, it in dtypes.items()}, numbers)
        lists = dict(zip(dtypes, found, strict=True))
        arrays = {"counts": lists["num_regions"], "annotated": lists["is_annotated"] > 0}
        if len(arrays["counts"]) != len(numbers):
            raise KeyError(keys.REGION + "num_regions")
        return arrays | (columns_of(lists, self.keypoints) if "boxes" in reading.keys else {})

    def select(self, arrays: Values, frames: Any, size: int | None, reading: Reading) -> Values:
        sample = {"annotated": pad_frames(arrays["annotated"][frames], size)}
        if "boxes" not in arrays:
            return sample
        counts = arrays["counts"][frames]
        places = np.arange(len(frames)).repeat(counts)
        skipped = arrays["counts"].cumsum()[frames] - counts.cumsum()
        regions = np.arange(len(places)) + skipped[places]
        columns = {k: v.take(regions, 0) for k, v in arrays.items() if k not in _OF_FRAMES}
        return sample | slotted(columns, places, size or len(frames), reading, self.multi_label)

    def follow(self, sample: Values, steps: Sequence[Reframing]) -> Values:
        return follow_slots(sample, steps) if "boxes" in sample else sample

    def finish(self, sample: Values, size: tuple[Any, Any], reading: Reading) -> Values:
        return in_format(sample, size, reading.box_format) if "boxes" in sample else sample

    def graph_features(self) -> dict[str, Any]:
        dtypes = self._lists(self.sample_keys)
        return {
            keys.REGION + key: tf.io.RaggedFeature(tf.as_dtype(it)) for key, it in dtypes.items()
        }

    def graph_load(self, parsed: Tensors) -> Tensors:
        """Each column as `[T, M, ...]`: a frame's regions, and then anything."""
        lists = {key: parsed[keys.REGION + key].values for key in self._lists(self.sample_keys)}
        counts = lists["num_regions"]
        # TensorFlow cannot gather from nothing, so there is always one region more.
        regions = tf.cumsum(counts, exclusive=True)[:, None] + tf.range(tf.reduce_max(counts) + 1)
        regions = tf.minimum(regions, tf.reduce_sum(counts))
        loaded = {"counts": counts, "annotated": lists["is_annotated"] > 0}
        for key, column in columns_of(lists, self.keypoints).items():
            spare = tf.zeros([1, *column.shape[1:]], column.dtype)
            loaded[key] = tf.gather(tf.concat([column, spare], 0), regions)
        return loaded

    def graph_select(self, loaded: Tensors, take: Take, reading: Reading) -> Tensors:
        places, within = tf.unstack(tf.where(tf.sequence_mask(take.pick(loaded["counts"]))), 2, 1)
        regions = tf.stack([tf.gather(take.frames, places), within], 1)
        columns = {
            key: tf.gather_nd(column, regions)
            for key, column in loaded.items()
            if key not in _OF_FRAMES
        }
        size = take.size or tf.size(take.frames, tf.int64)
        sample = slotted(columns, places, size, reading, self.multi_label)
        return sample | {"annotated": take.fit(take.pick(loaded["annotated"]), False)}

    def _lists(self, wanted: Iterable[str]) -> dict[str, str]:
        """The lists under `region/` that those keys take, with their dtypes."""
        own = (LISTS[key] for key in wanted if key in LISTS and key in self.sample_keys)
        return _FRAME_LISTS | {key: dtype for lists in own for key, dtype in lists.items()}
