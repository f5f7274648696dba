"""DAVIS and YouTube-VOS: a folder of frames and a folder of masks for each video."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from clipshard import storage
from clipshard.errors import Fault, FaultError, ManifestError
from clipshard.manifests import cells
from clipshard.manifests.columns import list_names
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import SPLIT_NAMES, Origin
from clipshard.manifests.text import parse_json
from clipshard.options.values import is_split_name
from clipshard.records.objects.builder import TracksBuilder
from clipshard.records.objects.mask_files import describe_masks
from clipshard.records.objects.tracks import Setting, Tracks
from clipshard.storage import File
from .common.annotated import AnnotatedVideo
from .common.tool import Tool

# In lower case, the usual one first.
_FRAMES = ("jpegimages", "images")
_MASKS = ("annotations", "annotations_unsupervised", "masks")
_USUAL_RESOLUTION = "480p"
_UNIONS = ("trainval", "all")  # lists that repeat the others


class _VosFolder(NamedTuple):
    """`frames` and `masks` hold a folder for each video. `unread` are others like `masks`."""

    root: str
    frames: str
    masks: str
    unread: list[str]
    split: str | None = None


def _fits(source: SourceFile) -> bool:
    found, path = _find(source.origin), source.origin.path
    if storage.name_of(path).lower() == "masks" and any(each.masks != path for each in found):
        return False  # masks/CLASS/NAME, more likely than masks/RESOLUTION/NAME
    return bool(found) and not any(_has_classes(source.origin, each.root) for each in found)


def _has_classes(origin: Origin, root: str) -> bool:
    """Whether `images` and `masks` may be two classes, as other folders of videos lie by them."""
    named = {name.lower(): folder.path for name, folder in _folders(origin, root).items()}
    others = (path for name, path in named.items() if name not in (*_FRAMES, *_MASKS))
    return _FRAMES[0] not in named and any(map(origin.finder.has_footage, others))


def _read_objects(source: SourceFile) -> list[AnnotatedVideo]:
    origin = source.origin
    if not (found := _find(origin)):
        raise ManifestError(
            f"{origin.path} is not laid out as DAVIS is; give the folder that holds "
            "JPEGImages/NAME and Annotations/NAME for each video, or images/NAME and masks/NAME"
        )
    if unread := [_relative_to(origin.path, path) for each in found for path in each.unread]:
        note = f"Did not read the masks in {list_names(unread)}; give such a folder as the source"
        origin.remarks[note] += 1
    return [video for each in found for video in _videos(origin, each)]


def _find(origin: Origin) -> list[_VosFolder]:
    """The source is the dataset, one of its folders of masks, or a folder of its splits."""
    path, above = origin.path, storage.parent(origin.path)
    for root in (path, above, storage.parent(above)):
        if found := _layout(origin, root):
            return [found]
    below = [f for n, f in _folders(origin, path).items() if n.lower() in SPLIT_NAMES]
    return [
        found._replace(split=storage.name_of(folder.path).lower())
        for folder in below
        if (found := _layout(origin, folder.path))
    ]


def _layout(origin: Origin, root: str) -> _VosFolder | None:
    """Unless the source lies in `root`'s masks, the usual resolution of those is taken."""
    is_within = not f"{root}/".startswith(f"{origin.path}/")
    if is_within and _relative_to(root, origin.path).split("/")[0].lower() not in _MASKS:
        return None
    named = {name.lower(): folder.path for name, folder in _folders(origin, root).items()}
    if not (frames := next((named[name] for name in _FRAMES if name in named), None)):
        return None
    pairs = [
        pair
        for name in _MASKS
        if name in named
        for pair in _pairs(origin, frames, named[name])
        if f"{pair[1]}/".startswith(f"{origin.path}/")
    ]
    return _VosFolder(root, *pairs[0], [masks for _, masks in pairs[1:]]) if pairs else None


def _pairs(origin: Origin, frames: str, masks: str) -> list[tuple[str, str]]:
    """Folders of videos' frames, with those of their masks: these, or one of each resolution."""
    shared = sorted(_folders(origin, frames).keys() & _folders(origin, masks).keys())
    if not shared:
        return []
    if _is_of_masks(origin, storage.join(masks, shared[0])):
        return [(frames, masks)]
    shared.sort(key=lambda name: name != _USUAL_RESOLUTION)
    return [
        (storage.join(frames, name), storage.join(masks, name))
        for name in shared
        if any(
            _is_of_masks(origin, video.path)
            for video in _folders(origin, storage.join(masks, name)).values()
        )
    ]


def _is_of_masks(origin: Origin, folder: str) -> bool:
    files = origin.finder.files_in(folder)
    return not files or any(file.path.lower().endswith(".png") for file in files)


def _videos(origin: Origin, found: _VosFolder) -> Iterator[AnnotatedVideo]:
    frames, masks = _folders(origin, found.frames), _folders(origin, found.masks)
    splits, labels = _splits(origin, found.root), _labels(origin, found.root)
    is_divided = any(name in splits for name in frames)
    for name in sorted(frames.keys() | masks.keys()):
        if is_divided and name not in splits:
            origin.remarks["Left out {videos} that no list in ImageSets names"] += 1
            continue
        origin.remarks["Found no masks for {videos}, whose frames are void"] += name not in masks
        key = posixpath.join(found.split or "", name)
        yield AnnotatedVideo(
            key=key,
            place=key,
            tracks=_tracks(origin, masks.get(name), labels.get(name, {})),
            paths=[storage.join(found.frames, name)],
            split=splits.get(name, found.split),
        )


def _tracks(origin: Origin, masks: File | None, labels: dict[int, str]) -> Tracks | Fault:
    try:
        given = describe_masks(masks, labels) if masks else None
    except FaultError as error:
        return error.fault
    return TracksBuilder().build(Setting(file=origin.name, masks=given))


def _splits(origin: Origin, root: str) -> dict[str, str]:
    """By video. The lists are those of the latest year, or of DAVIS 2016's usual resolution."""
    folder, splits = storage.join(root, "ImageSets"), dict[str, str]()
    editions = _folders(origin, folder)
    if editions:
        latest = max(editions, key=lambda name: (name.isdecimal(), name == _USUAL_RESOLUTION, name))
        folder = editions[latest].path
    for file in origin.finder.files_in(folder):
        split, suffix = posixpath.splitext(storage.name_of(file.path))
        if suffix.lower() != ".txt" or split.lower() in _UNIONS or not is_split_name(split):
            continue
        for name in map(_video_on, filter(str.strip, origin.texts.read(file.path).splitlines())):
            if (other := splits.setdefault(name, split)) != split:
                raise ManifestError(
                    f"{file.path} and {other}.txt both list {name}; keep each video in one list"
                )
    return splits


def _video_on(line: str) -> str:
    """DAVIS 2016 has a line for each frame: its path, and its mask's."""
    if "/" not in line:
        return cells.text(line)
    return posixpath.basename(posixpath.dirname(line.split()[0]))


def _labels(origin: Origin, root: str) -> dict[str, dict[int, str]]:
    """YouTube-VOS's categories, by video and by value."""
    if not (file := origin.finder.find(storage.join(root, "meta.json"))):
        return {}
    document = parse_json(file.path, origin.texts.read(file.path))
    try:
        return {
            name: {
                int(value): cells.name(each["category"])
                for value, each in video["objects"].items()
                if not cells.is_blank(each.get("category"))
            }
            for name, video in document["videos"].items()
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        shape = '{"videos": {NAME: {"objects": {"1": {"category": ...}}}}}'
        raise ManifestError(f"{file.path} is not YouTube-VOS's; write it as {shape}") from None


def _folders(origin: Origin, folder: str) -> dict[str, File]:
    return {storage.name_of(f.path): f for f in origin.finder.files_in(folder) if f.is_folder}


def _relative_to(folder: str, path: str) -> str:
    return path.removeprefix(folder).lstrip("/")


TOOL = Tool(fits=_fits, read_objects=_read_objects, takes_files=False, takes_folders=True)
