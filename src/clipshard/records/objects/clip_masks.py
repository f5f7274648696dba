"""One clip's share of its video's mask files, and the objects in them."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.records.parts import DecodedPart
from .clip import ClipObjects
from .fitting import has_shape_of
from .mask_files import MaskFiles
from .rasters import VOID, Mask, PixelGrid, count_values, to_png, void_png
from .regions import Regions
from .sampling import PASSED_OVER

_LEAST_OVERLAP = 0.6  # intersection over union, of an object's box and the one around a value
_MOST_SHARP_VALUES = 32
_SCALED = "{clips} had masks of another size, which were scaled to the video's"
_ONE_PAST = "{clips} had a mask for the frame after the video's last, which was left out"
_FIRST_ONLY = (
    "{clips} had masks for only the video's first frames; a mask's number counts the video's "
    "frames, and not the masks"
)
_BLACK_AND_WHITE = "{clips} had masks of 0 and 255 alone; 255 was stored as object 1, not as void"
_SOFT = (
    "{clips} had masks that seem to have soft edges: 255 is void, and each other value an object; "
    "save them with one value an object"
)
_UNPAINTED = "{clips} had outlines as well as --masks; the outlines gave only boxes"
_UNMATCHED = (
    "{clips} had objects with no track, or whose boxes fit no one value of the masks; they have "
    "no object_mask_values"
)


class _StoredMask(NamedTuple):
    """`boxes` are by value, as `Regions` has them; `None` for a frame with no mask."""

    png: bytes
    boxes: Mapping[int, NDArray[np.float64]] | None


class ClipMasks:
    """Stands in for the clip's `objects`. Unless a file gives those, each value is an object.

    It takes the parts in order, and any method may raise `FaultError`.
    """

    def __init__(self, files: MaskFiles, objects: ClipObjects) -> None:
        setting = objects.tracks.setting
        self._files, self._labels = files, dict(setting.masks.labels if setting.masks else ())
        self._has_tracks = bool(setting.file) and setting.masks is None
        self._objects = replace(objects, paints=False)
        self._remarks = {_UNPAINTED} if objects.tracks.outlines else set()
        self._has_mask: dict[int, bool] = {}  # by frame, for those that were taken
        self._values: dict[int, int] = {}  # by track's id
        self._part, self._stored = -1, list[_StoredMask]()

    def masks(self, part: DecodedPart) -> list[bytes]:
        return [each.png for each in self._masks_of(part)]

    def regions(self, part: DecodedPart) -> Regions:
        masks = self._masks_of(part)
        if not self._has_tracks:
            return self._regions_in(masks)
        regions = self._objects.regions(part)
        return replace(regions, mask_values=self._match(regions, masks))

    def remarks(self, last: DecodedPart) -> Iterator[str]:
        yield from self._remarks
        if self._has_tracks:
            yield from self._objects.remarks(last)
        keys = self._keys(last)
        assert last.source_length
        if last.source_length in keys:
            yield _ONE_PAST
        if 2 < len(keys) == max(keys) + 1 < last.source_length - 1:
            yield _FIRST_ONLY
        if 0 in self._values.values():
            yield _UNMATCHED
        if self._is_passed_over(last, keys):
            yield PASSED_OVER

    def _keys(self, part: DecodedPart) -> Mapping[int, int]:
        assert part.video
        return _keys_by_frame(self._files, len(part.video.times_us))

    def _masks_of(self, part: DecodedPart) -> list[_StoredMask]:
        """Each file is read once, for both fields, and only its PNG is kept."""
        assert part.source_frames is not None
        if part.number != self._part:
            keys, frames = self._keys(part), part.source_frames.tolist()
            void = _StoredMask(void_png(part.size), None)
            found = {n: self._store(keys[n], part) for n in dict.fromkeys(frames) if n in keys}
            self._has_mask |= {frame: found.get(frame) is not None for frame in frames}
            self._part, self._stored = part.number, [found.get(frame) or void for frame in frames]
        return self._stored

    def _store(self, key: int, part: DecodedPart) -> _StoredMask | None:
        assert part.video
        if (mask := self._files.read(key)) is None:
            return None
        size = mask.shape[0], mask.shape[1]
        if not has_shape_of(size, part.video):
            raise FaultError(
                "mismatch",
                f"{self._files.name_of(key)} is {size[1]} by {size[0]} pixels, and the video "
                f"{part.video.size[1]} by {part.video.size[0]}; give masks of the video's shape",
            )
        if size not in (part.video.size, part.video.pixels):
            self._remarks.add(_SCALED)
        if mask.max() == VOID and self._files.is_black_and_white:
            mask = mask // VOID
            self._remarks.add(_BLACK_AND_WHITE)
        if _is_soft(mask):
            self._remarks.add(_SOFT)
        grid = PixelGrid.of(size, part)
        return _StoredMask(to_png(grid.resample(mask)), grid.boxes_in(mask))

    def _regions_in(self, masks: list[_StoredMask]) -> Regions:
        found = [pair for mask in masks for pair in (mask.boxes or {}).items()]
        values, count = np.array([value for value, _ in found], np.int64), len(found)
        names = [self._labels.get(value, "") for value, _ in found]
        index, points = self._objects.class_index, len(self._objects.keypoint_names)
        return Regions(
            is_annotated=np.array([mask.boxes is not None for mask in masks]),
            counts=np.array([len(mask.boxes or ()) for mask in masks], np.int64),
            boxes=np.array([box for _, box in found], np.float32).reshape(count, 4),
            points=np.full((count, points, 2), np.nan, np.float32),
            ids=values,
            labels=np.array([index(name) if name else -1 for name in names], np.int64),
            scores=np.ones(count, np.float32),
            point_scores=np.zeros((count, points), np.float32),
            mask_values=values,
            is_ignored=np.zeros(count, bool),
            is_occluded=np.zeros(count, bool),
            is_generated=np.zeros(count, bool),
            track_names=np.array([str(value) for value, _ in found], object),
            label_names=np.array(names, object),
        )

    def _match(self, regions: Regions, masks: list[_StoredMask]) -> NDArray[np.int64]:
        """A track has the value whose box first fits its own, wherever no other one does."""
        values, edges = np.zeros(len(regions.ids), np.int64), np.append(0, regions.counts.cumsum())
        for mask, start, stop in zip(masks, edges[:-1], edges[1:], strict=True):
            own = start + np.flatnonzero(~regions.is_ignored[start:stop])
            fits = _fitting(regions.boxes[own], mask.boxes or {})
            for region, track, fit in zip(own, regions.ids[own].tolist(), fits, strict=True):
                value = self._values.get(track) or fit * (track >= 0)
                if mask.boxes is not None:
                    self._values[track] = value
                if fit in (0, value):
                    values[region] = value
                else:
                    self._remarks.add(_UNMATCHED)
        return values

    def _is_passed_over(self, last: DecodedPart, keys: Mapping[int, int]) -> bool:
        """Whether a stretch of masks comes and goes between the frames that were taken."""
        sampling = self._objects.sampling(last, np.array(list(self._has_mask)))
        is_marked = [n in keys and self._has_mask.get(n, True) for n in sampling.near.tolist()]
        return any(
            self._files.read(keys[frame]) is not None
            for stretch in sampling.lost(np.flatnonzero(is_marked))
            for frame in stretch.tolist()
        )


@functools.lru_cache(maxsize=4)  # the clips of a video come one after another
def _keys_by_frame(files: MaskFiles, length: int) -> Mapping[int, int]:
    return files.keys_by_frame(length)


def _is_soft(mask: Mask) -> bool:
    """Like a matte: white, with a thin rim of many grays."""
    counts = count_values(mask)
    rim = counts[1:VOID]
    return bool(np.count_nonzero(rim) > _MOST_SHARP_VALUES and counts[VOID] > rim.sum())


def _fitting(boxes: NDArray[np.float32], around: Mapping[int, NDArray[np.float64]]) -> list[int]:
    """For each box, the value that it fits, and that no other box fits better; or 0."""
    if not len(boxes) or not around:
        return [0] * len(boxes)
    own, others = boxes[:, None], np.array(list(around.values()))
    sides = np.minimum(own[..., 2:], others[:, 2:]) - np.maximum(own[..., :2], others[:, :2])
    shared = sides.clip(0).prod(-1)
    areas = sum((each[..., 2:] - each[..., :2]).prod(-1) for each in (own, others))
    overlap = shared / np.maximum(areas - shared, 1e-12)
    best, most = overlap.argmax(1), overlap.max(1)
    fits = (most >= _LEAST_OVERLAP) & (most == overlap.max(0)[best])
    return list((np.array(list(around))[best] * fits).tolist())
