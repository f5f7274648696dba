"""The videos of a COCO-style file, and which frame each of their images is."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from clipshard.errors import ManifestError
from clipshard.manifests import cells
from clipshard.pictures.geometry import Size

Json = dict[str, Any]

_LAST_NUMBER = re.compile(r".*?0*([0-9]{1,7})[^0-9]*", re.DOTALL)
_LONG_NUMBER = re.compile(r"[1-9][0-9]{7}[^0-9]*$")  # a time, or an id
_MOST_FRAMES = 10**7


@dataclass(frozen=True)
class CocoVideo:
    """A video's `entry` in the file, if it has one, and its `images` in the file's order.

    The properties raise `ValueError` for values that cannot be right.
    """

    entry: Json
    images: list[Json]

    @property
    def folder(self) -> str:
        return posixpath.dirname(_path_of(self._first))

    def names(self, has_own_folder: bool) -> list[str]:
        """Its paths, best first. A folder that other videos share may lie within its name."""
        given = [self.entry.get(key) for key in ("name", "file_name")]
        names = [name for name in given if name and isinstance(name, str)]
        folders = [self.folder] if has_own_folder else [f"{n}/{self.folder}" for n in names]
        return list(dict.fromkeys([*folders, *names] if self.folder else names))

    @property
    def stems(self) -> list[str]:
        return [posixpath.splitext(posixpath.basename(_path_of(i)))[0] for i in self.images]

    @property
    def size(self) -> Size | None:
        stating = [each for each in self.images if each.get("width") and each.get("height")]
        stating = stating or [self.entry] * bool(self.entry.get("width"))
        sizes = {(whole(each, "height"), whole(each, "width")) for each in stating}
        if len(sizes) > 1 or min(map(min, sizes), default=1) < 1:
            listed = " and ".join(f"{width} by {height}" for height, width in sorted(sizes)[:2])
            raise ValueError(f"its images are {listed} pixels; give all the frames' one size")
        return min(sizes, default=None)

    @property
    def frame_rate(self) -> Fraction | None:
        rate = self.entry.get("fps")
        is_usable = isinstance(rate, int | float) and 0 < rate <= 10**6
        return Fraction(str(rate)) if is_usable else None

    @property
    def length(self) -> int | None:
        """PoseTrack's. YouTube-VIS's counts only the frames that it lists."""
        return whole(self._first, "nframes") if self._first.get("nframes") else None

    @property
    def frames(self) -> list[int]:
        """Each image's place in the whole video, from 0.

        A `frame_id` mostly counts the listed images alone, so a number in the name comes first.
        """
        if all("frame_index" in image for image in self.images) and "vid_id" not in self._first:
            return _distinct([whole(image, "frame_index") for image in self.images])
        ids = [whole(image, "frame_id") for image in self.images if "frame_id" in image]
        if len(ids) < len(self.images) or max(ids, default=0) >= _MOST_FRAMES:
            ids = []
        named = _numbers_in(self.stems)
        numbers = named or ids or list(range(len(self.images)))
        is_one_ahead = bool(named) and named == [number + 1 for number in ids]
        starts_at_one = min(numbers, default=0) == 1 and "vid_id" not in self._first
        is_from_one = is_one_ahead or starts_at_one or "mot_frame_id" in self._first
        return _distinct([number - is_from_one for number in numbers])

    @property
    def _first(self) -> Json:
        return self.images[0] if self.images else {}


def list_videos(file: str, document: Any) -> dict[str, CocoVideo]:
    """By their ids. Images that name no video are grouped by their folders."""
    if not isinstance(document, dict) or not document.keys() & {"videos", "images"}:
        raise ManifestError(f'{file} has no "videos" and no "images"; give a COCO-style file')
    images = defaultdict(list)
    for image in entries(file, document, "images"):
        given = image.get("video_id", image.get("vid_id"))
        images[posixpath.dirname(_path_of(image)) if given is None else id_of(given)].append(image)
    videos: dict[str, CocoVideo] = {}
    for entry in entries(file, document, "videos"):
        if (key := id_of(entry.get("id"))) in videos:
            raise ManifestError(f"{file} has two videos with the id {key}; give each its own")
        names = entry.get("file_names")
        listed = [{"file_name": name} for name in names] if isinstance(names, list) else []
        videos[key] = CocoVideo(entry, images.pop(key, listed))
    return videos | {key: CocoVideo({}, each) for key, each in images.items()}


def entries(file: str, document: Json, key: str) -> list[Json]:
    found = document.get(key) or []
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise ManifestError(f'{file}: "{key}" is no list of objects, as it is in a COCO-style file')
    return found


def id_of(value: Any) -> str:
    """`7`, `7.0` and `"7"` are one id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def whole(entry: Json, key: str) -> int:
    try:
        return int(cells.frame_number(entry.get(key)))
    except ValueError as error:
        raise ValueError(f"its {key} is {cells.show(entry.get(key))}; {error}") from None


def _path_of(image: Json) -> str:
    return str(image.get("file_name") or "").replace("\\", "/")


def _numbers_in(stems: Sequence[str]) -> list[int]:
    """The last number of each, or none unless they tell the images apart."""
    found = [_LAST_NUMBER.fullmatch(stem) for stem in stems if not _LONG_NUMBER.search(stem)]
    numbers = [int(each[1]) for each in found if each]
    return numbers if len(set(numbers)) == len(stems) else []


def _distinct(frames: list[int]) -> list[int]:
    if len(set(frames)) < len(frames):
        raise ValueError("two of its images are one frame; give each its own name and frame_id")
    return frames
