"""Finds the videos under a folder: video files, cubes, stacks and folders of frames."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from clipshard import storage
from clipshard.errors import ManifestError
from clipshard.pictures import stills
from clipshard.records import layout
from clipshard.storage import npy, pointers
from .finder import FOOTAGE_SUFFIXES, VIDEO_SUFFIXES, Finder, best_of, is_hidden, suffix_of

Parts = tuple[str, ...]

_IMAGES_A_FRAME = 3  # at most, in a subfolder that goes with the frames: flow has two


class FoundVideo(NamedTuple):
    """`parts` lead to it from the top folder. `images` counts those of a folder of frames."""

    parts: Parts
    file: storage.File
    images: int = 0


@dataclass
class FolderContents:
    """The videos in order of path, and the other files, counted by suffix."""

    videos: list[FoundVideo] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)


def walk(
    finder: Finder, folder: str, parts: Parts = (), above: frozenset[str] = frozenset()
) -> FolderContents:
    """Raises `ManifestError` for a folder that cannot be listed."""
    found = FolderContents()
    real = folder if storage.is_remote(folder) else os.path.realpath(folder)
    if real in above:  # a link to a folder that holds it
        return found
    named = _list(finder, folder)
    if parts and any(map(layout.is_shard_name, named)):
        return found  # a dataset that was built here
    below = {
        name: walk(finder, file.path, (*parts, name), above | {real})
        for name, file in named.items()
        if file.is_folder
    }
    clips = {name for name in below if any(each.parts[-1] == name for each in below[name].videos)}
    videos = _video_names(named, clips)
    for name, file in named.items():
        if name in below:
            found.videos += below[name].videos
            found.ignored += below[name].ignored
        elif name in videos:
            found.videos.append(FoundVideo((*parts, name), file))
        else:
            found.ignored[suffix_of(name)] += 1
    images = [name for name in _images(named) if name not in videos]
    frames = list(filter(stills.is_numbered, images))
    if not (parts and frames and _are_frames(frames, found.videos, len(parts))):
        return found
    found.ignored -= Counter(map(suffix_of, images))
    for video in found.videos:
        files = finder.files_in(video.file.path) if video.images else [video.file]
        paths = (file.path for file in files)
        found.ignored.update(map(suffix_of, filter(_is_image, paths) if video.images else paths))
    found.videos = [FoundVideo(parts, storage.File(folder, 0, 0.0, is_folder=True), len(frames))]
    return found


def _list(finder: Finder, folder: str) -> dict[str, storage.File]:
    """Broken links too, so that a video that one stands for is rejected and not passed over."""
    if trouble := finder.trouble_with(folder):
        raise ManifestError(f"cannot list {folder}: {trouble}")
    files = (*finder.files_in(folder), *pointers.broken_links(folder))
    named = {storage.name_of(file.path): file for file in files}
    return {name: named[name] for name in sorted(named) if not is_hidden(name)}


def _images(named: dict[str, storage.File]) -> list[str]:
    return [name for name, file in named.items() if not file.is_folder and _is_image(name)]


def _is_image(path: str) -> bool:
    return stills.IMAGE_NAME.fullmatch(storage.name_of(path)) is not None


def _video_names(named: dict[str, storage.File], frame_folders: set[str]) -> set[str]:
    """Leaves out what lies beside a better video of the same stem."""
    suffixes = {name: suffix_of(name) for name, file in named.items() if not file.is_folder}
    videos = [name for name, suffix in suffixes.items() if suffix in VIDEO_SUFFIXES]
    taken = frame_folders | {_stem(name) for name in videos if suffixes[name] in FOOTAGE_SUFFIXES}
    for suffix in sorted(stills.PAGED_SUFFIXES.intersection(suffixes.values())):
        images = [name for name in suffixes if suffixes[name] == suffix]
        videos += _stacks([name for name in images if _stem(name) not in taken], named)
    by_stem = defaultdict(list)
    for name in videos:
        by_stem[_stem(name)].append(named[name])
    return {storage.name_of(file.path) for files in by_stem.values() for file in best_of(files)}


def _stacks(images: list[str], named: dict[str, storage.File]) -> list[str]:
    """Those of many pages, among images of one suffix. A folder of frames costs one look."""
    if not images or not _has_pages(named[next(filter(stills.is_numbered, images), images[0])]):
        return []
    if _has_pages(named[images[0]]) and _has_pages(named[images[-1]]):
        return images
    return [name for name in images if _has_pages(named[name])]


def _are_frames(images: Collection[str], videos: list[FoundVideo], depth: int) -> bool:
    """Whether a folder's numbered images are a clip, and the `videos` in and below it only extras.

    Otherwise the images are the extras: thumbnails, or a few pictures that have strayed there.
    """
    arrays = [video.file for video in videos if suffix_of(video.file.path) == ".npy"]
    if arrays and not _is_cube(arrays[0]):
        videos = [video for video in videos if suffix_of(video.file.path) != ".npy"]
    if not videos:
        return True
    if any(suffix_of(each.file.path) in FOOTAGE_SUFFIXES for each in videos if not each.images):
        return False
    if _are_peers({video.parts[depth] for video in videos}, images):
        return False
    names = {name for video in videos for name in video.parts[depth:]}
    count = len(set(map(_stem, images)) - names - set(map(_stem, names)))
    return count > len(videos) and all(each.images <= _IMAGES_A_FRAME * count for each in videos)


def _are_peers(names: set[str], images: Collection[str]) -> bool:
    """Whether several are numbered alike or have thumbnails, unlike `masks` and `depth`."""
    starts = {image[: cut.start()] for image in images for cut in re.finditer("[-_. ]", image)}
    patterns = {re.sub(r"\d+", "0", name) for name in names}
    return len(names) > len(patterns) == 1 or len(starts.intersection(map(_stem, names))) > 1


def _has_pages(file: storage.File) -> bool:
    try:
        with storage.open_read(file.path, file.size) as stream:
            return stills.has_pages(stream)
    except storage.FILE_FAULTS:
        return False


def _is_cube(file: storage.File) -> bool:
    try:
        header = npy.parse_header(storage.read_bytes(file.path, 0, npy.HEADER_BYTES))
    except storage.FILE_FAULTS:
        return False
    return header is not None and stills.is_cube(header[0], header[2])


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]
