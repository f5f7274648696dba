"""A folder of videos: `[split/][class/]video`."""

import os
import posixpath
import re
from collections.abc import Iterator

from clipshard import storage
from clipshard.errors import ManifestError
from clipshard.manifests.columns import list_names
from clipshard.manifests.finder import COMPANION_SUFFIXES, VIDEO_SUFFIXES, suffix_of
from clipshard.records import layout
from .table import SPLIT_NAMES, Origin, Table, TableRow

_NUMBERED_IMAGE = re.compile(r".*\d.*\.(jpe?g|png|bmp|webp|tiff?|p[bgpn]m|jp2|avif)", re.IGNORECASE)

Parts = tuple[str, ...]


def read_folder(origin: Origin) -> Table:
    videos = list(_walk(origin, origin.path, (), frozenset()))
    if not videos:
        raise ManifestError(
            f"there are no videos in {origin.path}; give a folder with a subfolder of videos for "
            "each class, or a manifest"
        )
    has_splits = origin.options.format != "folders" and _has_splits(origin, videos)
    records = []
    for parts in videos:
        folders = list(parts[:-1])
        split = folders.pop(0).lower() if has_splits and folders else None
        path = "/".join(parts)
        if len(folders) > 1:
            origin.remarks["Took the top folder as the label of {videos} in deeper folders"] += 1
        records.append(TableRow(path, {"video": path, "label": folders[:1], "split": split}))
    return Table(columns=("video", "label", "split"), records=records)


def _walk(origin: Origin, folder: str, parts: Parts, above: frozenset[str]) -> Iterator[Parts]:
    real = folder if storage.is_remote(folder) else os.path.realpath(folder)
    if real in above:  # a link to a folder that holds it
        return
    if trouble := origin.finder.trouble_with(folder):
        raise ManifestError(f"cannot list {folder}: {trouble}")
    named = {storage.name_of(file.path): file for file in origin.finder.files_in(folder)}
    if parts and any(map(layout.is_shard_name, named)):
        return  # a dataset that was built here
    videos = {name for name in named if suffix_of(name) in VIDEO_SUFFIXES}
    videos -= _companions(videos)
    is_leaf = not videos and not any(file.is_folder for file in named.values())
    if parts and is_leaf and any(map(_NUMBERED_IMAGE.fullmatch, named)):
        yield parts
        return
    for name, file in named.items():
        if file.is_folder:
            yield from _walk(origin, file.path, (*parts, name), above | {real})
        elif name in videos:
            yield (*parts, name)
        else:
            origin.remarks["Ignored {files} other than videos"] += 1


def _companions(names: set[str]) -> set[str]:
    """The arrays and previews that lie beside a video of the same stem."""
    doubtful = {name for name in names if suffix_of(name) in COMPANION_SUFFIXES}
    stems = {posixpath.splitext(name)[0] for name in names - doubtful}
    return {name for name in doubtful if posixpath.splitext(name)[0] in stems}


def _has_splits(origin: Origin, videos: list[Parts]) -> bool:
    tops = {parts[0] for parts in videos if len(parts) > 1}
    splits = {top for top in tops if top.lower() in SPLIT_NAMES}
    holds_classes = splits and all(len(parts) > 2 for parts in videos if parts[0] in splits)
    if (len(splits) > 1 or holds_classes) and splits != tops:
        raise ManifestError(
            f"{origin.path} has folders that look like splits ({list_names(sorted(splits))}) "
            f"beside {list_names(sorted(tops - splits))}; give each split as a source, such as "
            f"train={storage.join(origin.path, max(splits))}, "
            "or --format folders if all are classes"
        )
    return bool(splits) and splits == tops
