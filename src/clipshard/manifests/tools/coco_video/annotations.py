"""The annotations of a COCO-style file, as each video's tracks."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from clipshard.errors import Fault, ManifestError
from clipshard.manifests import cells
from clipshard.manifests.tools.common.drafts import TracksDraft
from clipshard.records.objects.tracks import Outline, Setting, Tracks
from .shapes import box_of, ignore_regions, is_box_again, numbers_of, outline_of, stated_size
from .videos import CocoVideo, Json, entries, id_of

_TRACK_KEYS = ("track_id", "instance_id", "person_id")
# YouTube-VIS's lists, with the key that each item has in an annotation of one image.
_LISTS = {"bboxes": "bbox", "segmentations": "segmentation"}


class CocoAnnotations:
    """Raises `ManifestError` for what is wrong with the file, and not with one of its videos.

    `unnamed_categories` are the ids that annotations use, and the file does not declare.
    """

    def __init__(self, file: str, document: Json) -> None:
        self._file, self._entries = file, entries(file, document, "annotations")
        self.unnamed_categories: dict[str, None] = {}
        declared = {id_of(each.get("id")): each for each in entries(file, document, "categories")}
        try:
            self.categories = {
                key: cells.name(each.get("name") or key) for key, each in declared.items()
            }
            self._points = {
                key: [cells.name(name) for name in each.get("keypoints") or ()]
                for key, each in declared.items()
            }
        except (TypeError, ValueError) as error:
            raise ManifestError(f"{file} has a category with an unusable name; {error}") from None
        self._point_names = list(dict.fromkeys(n for each in self._points.values() for n in each))
        # TAO repeats each box as a polygon, which is no mask.
        self._has_masks = not all(map(is_box_again, self._entries))
        is_outlined = any(entry.get("segmentation") for entry in self._entries)
        self.has_boxes_as_polygons = is_outlined and not self._has_masks

    def tracks_of(self, videos: Mapping[str, CocoVideo]) -> dict[str, Tracks | Fault]:
        images = {
            id_of(image["id"]): (key, at)
            for key, video in videos.items()
            for at, image in enumerate(video.images)
            if "id" in image
        }
        if len(images) < sum("id" in image for video in videos.values() for image in video.images):
            raise ManifestError(f"{self._file} has two images with one id; give each its own")
        shares = defaultdict(list)
        for number, entry in enumerate(self._entries, 1):
            place = f"annotation {entry['id']}" if "id" in entry else f"annotations item {number}"
            key, at = images.get(id_of(entry.get("image_id")), (id_of(entry.get("video_id")), None))
            if key not in videos:
                reason = "it is of no image or video that the file lists; mend its id, or remove it"
                raise ManifestError(f"{self._file}:{place}: {reason}")
            shares[key].append((place, entry, at))
        return {key: self._tracks(key, video, shares[key]) for key, video in videos.items()}

    def _tracks(
        self, key: str, video: CocoVideo, share: list[tuple[str, Json, int | None]]
    ) -> Tracks | Fault:
        place = f"video {key}"
        try:
            frames, stems = video.frames, video.stems
            setting = Setting(
                file=self._file,
                size=video.size or stated_size(entry for _, entry, _ in share),
                frame_rate=float(video.frame_rate or 0) or None,
                length=video.length,
                keypoint_names=tuple(self._point_names),
                images=dict(zip(frames, stems, strict=True)) if all(stems) else {},
            )
            draft = TracksDraft(place, setting)
            for place, entry, at in share:
                for index, each in _by_image(place, entry, at, len(frames)):
                    self._add(draft, place, frames[index], each, setting)
            # A file with no annotations at all is a test set.
            for frame, image in zip(frames, video.images, strict=True):
                if self._entries and _is_set(image.get("is_labeled", True)):
                    place = f"image {image.get('id')}"
                    draft.empty.append(frame)
                    for region in ignore_regions(image):
                        outline = region if self._has_masks else None
                        box = (*region.rings[0].min(0), *region.rings[0].max(0))
                        draft.add(place, frame, box=box, outline=outline, is_ignored=True)
        except ValueError as error:
            return Fault("bad_row", f"{self._file}:{place}: {error}")
        return draft.finish()

    def _add(self, draft: TracksDraft, place: str, frame: int, entry: Json, on: Setting) -> None:
        box, (points, point_scores) = box_of(entry), self._keypoints(entry)
        outline: Outline | None = outline_of(entry, on.size) if self._has_masks else None
        if box is None and outline is None and np.isnan(points).all():
            draft.left_out["empty object"] += 1
            return
        track = next((id_of(entry[key]) for key in _TRACK_KEYS if entry.get(key) is not None), None)
        draft.add(
            place,
            frame,
            None if track == "-1" else track,
            labels=self._labels(entry),
            box=box,
            points=points,
            score=numbers_of([entry.get("score")], "score")[0],
            point_scores=point_scores,
            outline=outline,
            is_ignored=_is_set(entry.get("iscrowd")) or _is_set(entry.get("ignore")),
            is_occluded=_is_set(entry.get("occluded")),
        )

    def _labels(self, entry: Json) -> tuple[str, ...]:
        if entry.get("category_id") is None:
            return ()
        if (key := id_of(entry["category_id"])) not in self.categories:
            self.unnamed_categories[key] = None
        return (self.categories.get(key, key),)

    def _keypoints(self, entry: Json) -> tuple[list[float], list[float]]:
        """The flat coordinates and the scores of all the file's points."""
        points, scores = (
            [math.nan] * 2 * len(self._point_names),
            [math.nan] * len(self._point_names),
        )
        if not (given := numbers_of(entry.get("keypoints") or [], "keypoints")):
            return points, scores
        names = self._points.get(id_of(entry.get("category_id")), self._point_names)
        if len(given) != 3 * len(names):
            raise ValueError(
                f"it has {len(given)} numbers as keypoints, and its category names {len(names)} "
                "points; give x, y and a visibility for each"
            )
        flags = given[2::3]
        own_scores = numbers_of(entry.get("keypoint_scores") or entry.get("scores") or [], "scores")
        if len(own_scores) != len(names):  # a model writes them in place of the visibilities
            own_scores = [math.nan] * len(names) if set(flags) <= {0, 1, 2} else flags
        for own, name in enumerate(names):
            if flags[own] > 0:
                at = self._point_names.index(name)
                points[2 * at : 2 * at + 2] = given[3 * own : 3 * own + 2]
                scores[at] = own_scores[own]
        return points, scores


def _by_image(place: str, entry: Json, at: int | None, count: int) -> Iterator[tuple[int, Json]]:
    """The annotation of one image, or one for each image that a whole track is on."""
    if at is not None:
        yield at, entry
        return
    lists = {name: entry[key] for key, name in _LISTS.items() if entry.get(key) is not None}
    if not lists:
        raise ValueError("it is of no image that the file lists; mend its image_id, or remove it")
    if any(not isinstance(each, list) or len(each) != count for each in lists.values()):
        raise ValueError(
            f"its bboxes and segmentations need an item for each of the video's {count:,} "
            "file_names; write null where the object is absent"
        )
    track = {"track_id": entry.get("id", place), **entry}
    occlusion = entry.get("occlusion")  # OVIS's
    if not isinstance(occlusion, list) or len(occlusion) != count:
        occlusion = [None] * count
    for image in range(count):
        if own := {name: each[image] for name, each in lists.items() if each[image]}:
            is_occluded = occlusion[image] not in (None, "no_occlusion")
            yield image, {**track, **own, "occluded": is_occluded}


def _is_set(flag: Any) -> bool:
    return bool(flag) and str(flag).strip().lower() not in ("0", "false")
