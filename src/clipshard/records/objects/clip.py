"""One clip's share of its video's tracks, as the regions of each of its parts."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.pictures.geometry import Geometry
from clipshard.records.parts import DecodedPart
from clipshard.records.spans import Span
from .fitting import around_rectangles, canvas_of, check_frame_sizes, with_boxes_around
from .painting import Painter
from .placing import Placement
from .rasters import to_png
from .regions import Regions
from .sampling import PASSED_OVER, Sampling
from .tracks import Tracks

_MOST_VALUES = 10**8  # in a record, which cannot pass 2 GB
_VALUES_AN_OBJECT, _VALUES_A_POINT = 12, 4
_NO_MASKS = "{clips} had objects and no masks, in a dataset with masks; theirs are void"
_place = functools.lru_cache(maxsize=4)(Placement)  # the clips of a video come one after another


@dataclass(kw_only=True)
class ClipObjects:
    """Takes the clip's parts in order. Any method may raise `FaultError`.

    `class_index` gives a label's index, and `keypoint_names` are the dataset's. Unless it
    `paints`, outlines give only boxes.
    """

    tracks: Tracks
    span: Span
    class_index: Callable[[str], int]
    keypoint_names: tuple[str, ...] = ()
    interpolates: bool = False
    min_score: float | None = None
    paints: bool = True
    _taken: list[NDArray[np.int64]] = field(default_factory=list, init=False)
    _painter: Painter | None = field(default=None, init=False)

    def placement(self, part: DecodedPart) -> Placement:
        assert part.video
        return _place(self.tracks, part.video, self.interpolates, self.min_score)

    def regions(self, part: DecodedPart) -> Regions:
        """Without the objects that lie outside the stored picture."""
        assert part.source_frames is not None
        self._taken.append(frames := part.source_frames)
        check_frame_sizes(self.tracks, part)
        placement = self.placement(part)
        self._check_count(placement.count(frames))
        tracks, (places, keys) = placement.tracks, placement.find(frames)
        sighting, labels, label_names = self._labels(tracks, keys)
        places, keys = places[sighting], keys[sighting]
        own_boxes, own_points = (
            placement.interpolate(column, keys, frames[places])
            for column in (tracks.boxes, tracks.points)
        )
        if tracks.rectangles.size and part.video:
            rectangles = placement.interpolate(tracks.rectangles, keys, frames[places])
            own_boxes = around_rectangles(rectangles, tracks.setting, part.video)
        boxes, points = self._stored(with_boxes_around(own_boxes, own_points), own_points, part)
        points, point_scores = self._in_order(points), self._in_order(tracks.point_scores[keys])
        is_there = ~np.isnan(points[..., 0])
        return Regions(
            is_annotated=placement.is_annotated[frames],
            counts=np.bincount(places, minlength=len(frames)),
            boxes=boxes,
            points=points,
            ids=tracks.track_ids[tracks.track[keys]],
            labels=labels,
            scores=np.nan_to_num(tracks.scores[keys], nan=1),
            point_scores=np.nan_to_num(point_scores, nan=1) * is_there,
            mask_values=self._mask_values(part, keys),
            is_ignored=tracks.is_ignored[keys],
            is_occluded=tracks.is_occluded[keys],
            is_generated=tracks.is_generated[keys] | ~placement.is_key_frame(keys, frames[places]),
            track_names=np.array([tracks.track_names[n] for n in tracks.track[keys]], object),
            label_names=label_names,
        ).take(np.flatnonzero(~np.isnan(boxes).any(1)))

    def recall(self, earlier: DecodedPart) -> None:
        """Takes note of a part whose regions another leg has made."""
        assert earlier.source_frames is not None
        self._taken.append(earlier.source_frames)

    def masks(self, part: DecodedPart) -> list[bytes]:
        """A PNG for each frame."""
        return list(map(to_png, self._painter_for(part).paint(part)))

    def source_frames(self, part: DecodedPart) -> range:
        """All the frames of the clip's span, whether or not they are stored."""
        assert part.video
        return part.video.frames_in(self.span, part.slack_us)

    def remarks(self, last: DecodedPart) -> Iterator[str]:
        placement = self.placement(last)
        yield from placement.remarks
        if self._painter and len(self.tracks) and not self.tracks.outlines:
            yield _NO_MASKS
        if placement.is_passed_over(self.sampling(last, np.concatenate(self._taken))):
            may_help = not (self.interpolates or self.tracks.setting.states_gaps)
            yield PASSED_OVER + ", or add --interpolate" * may_help

    def sampling(self, last: DecodedPart, taken: NDArray[np.int64]) -> Sampling:
        assert last.video
        return Sampling(self.source_frames(last), taken, len(last.video.times_us))

    def _check_count(self, objects: int) -> None:
        most = _MOST_VALUES // (_VALUES_AN_OBJECT + _VALUES_A_POINT * len(self.keypoint_names))
        if objects > most:
            raise FaultError(
                "too_large",
                f"{self.tracks.setting.file} puts {objects:,} objects on the frames of one "
                f"record, which holds {most:,}; give a smaller --part-size",
            )

    def _painter_for(self, part: DecodedPart) -> Painter:
        if self._painter is None:
            self._painter = Painter(self.placement(part), self.source_frames(part))
        return self._painter

    def _mask_values(self, part: DecodedPart, keys: NDArray[np.int64]) -> NDArray[np.int64]:
        if not (self.paints and self.tracks.outlines):
            return np.zeros(len(keys), np.int64)
        return self._painter_for(part).values[self.placement(part).tracks.track[keys]]

    def _labels(
        self, tracks: Tracks, keys: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.object_]]:
        """For each region, the place of its key frame among `keys`, its label and the name."""
        sets = tracks.labels[keys].tolist()
        known = {
            each: sorted((self.class_index(name), name) for name in tracks.label_sets[each])
            or [(-1, "")]
            for each in set(sets)
        }
        pairs = [pair for each in sets for pair in known[each]]
        return (
            np.repeat(np.arange(len(sets)), np.array([len(known[n]) for n in sets], np.int64)),
            np.array([index for index, _ in pairs], np.int64),
            np.array([name for _, name in pairs], object),
        )

    def _stored(
        self, boxes: NDArray[np.float32], points: NDArray[np.float32], part: DecodedPart
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """From the file's coordinates to those of `Regions`. What is out of sight becomes NaN."""
        assert part.video
        canvas = canvas_of(self.tracks.setting, part.video)
        geometry = Geometry.resize(canvas, part.video.size).then(part.geometry)
        geometry = geometry.then(Geometry.resize(part.size, (1, 1)))
        scale, shift = np.array(geometry[1::-1]), np.array(geometry[:1:-1])  # x, then y
        # Padding is no part of the picture.
        low, high = shift.clip(0, 1), (canvas[::-1] * scale + shift).clip(0, 1)
        near, far, moved = (each * scale + shift for each in (boxes[:, :2], boxes[:, 2:], points))
        low_edge, high_edge = low - 1e-6, high + 1e-6
        is_flat = near == far  # as around a single point, which may lie on an edge
        overlaps = np.where(
            is_flat, (near >= low_edge) & (far <= high_edge), (near < high) & (far > low)
        )
        corners = np.concatenate([each.clip(low, high)[:, ::-1] for each in (near, far)], 1)
        is_inside = ((moved >= low_edge) & (moved <= high_edge)).all(-1, keepdims=True)
        return (
            np.where(overlaps.all(1, keepdims=True), corners, np.nan).astype(np.float32),
            np.where(is_inside, moved.clip(low, high), np.nan).astype(np.float32),
        )

    def _in_order(self, column: NDArray[np.float32]) -> NDArray[np.float32]:
        """From the file's points to the dataset's."""
        own, shape = self.tracks.setting.keypoint_names, column.shape
        ordered = np.full((shape[0], len(self.keypoint_names), *shape[2:]), np.nan, np.float32)
        ordered[:, [self.keypoint_names.index(name) for name in own]] = column
        return ordered
