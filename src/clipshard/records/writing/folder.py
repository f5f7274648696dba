"""Tells clipshard's files in an output folder from anyone else's."""

import os
import re
from collections.abc import Collection

from clipshard import storage
from clipshard.errors import DatasetError, OutputError
from clipshard.records import layout
from clipshard.records.dataset import load_info

_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


def names_in(folder: str) -> list[str]:
    """The names in `folder`, less those that an operating system leaves about."""
    try:
        if not storage.is_remote(folder):
            _refuse_if_file(folder)
        names = [storage.name_of(file.path) for file in storage.list_folder(folder)]
    except PermissionError as error:
        raise OutputError(f"cannot look into {folder}: {error.strerror}") from None
    return [name for name in names if name not in _CLUTTER]


def refuse_unless_empty(folder: str) -> None:
    if names := names_in(folder):
        held = f"other files, such as {names[0]}"
        held = "an unfinished build" if layout.WORK_FOLDER in names else held
        held = "a dataset" if layout.INFO_FILE in names else held
        raise OutputError(
            f"{folder} already holds {held}. Choose another output folder, or add --overwrite, "
            "which removes only clipshard's own files"
        )


def refuse_if_extended(folder: str, like: str | None) -> None:
    """A build may not replace the dataset that it extends, nor one that that one extends."""
    seen = set()
    while like is not None and like not in seen:
        if _identity(like) == _identity(folder):
            raise OutputError(f"--like builds on the dataset in {folder}; give a new output folder")
        seen.add(like)
        try:
            like = load_info(like).options.get("like")
        except DatasetError:
            return


def clear_folder(folder: str, splits: Collection[str] | None = None) -> None:
    """Removes a dataset, finished or not, and leaves all other files and the lock.

    Removes nothing if a new dataset, of these `splits` if they are known, could take the name of
    one of those other files.
    """
    indexes = [
        file.path
        for file in storage.list_folder(storage.join(folder, layout.INDEX_FOLDER))
        if layout.is_index_name(storage.name_of(file.path))
    ]
    work, names = _work_files(folder), names_in(folder)
    listed = _listed_shards(folder) if layout.INFO_FILE in names else set()
    # Other tools name their shards as we do. Ours are listed, or have an index or a receipt.
    ours = listed | {layout.shard_of(storage.name_of(path)) for path in indexes + work}
    ours |= {layout.INFO_FILE} if listed or indexes else set()
    ours |= {layout.REJECTED_FILE} if listed or indexes or work else set()
    for name in names:
        if name not in ours and _could_be_written(name, splits):
            raise OutputError(
                f"{storage.join(folder, name)} is not clipshard's, and the dataset could replace "
                "it. Move it, or choose another output folder"
            )
    # In this order, so that what an interruption leaves is no dataset and can still be cleared.
    storage.delete([storage.join(folder, layout.INFO_FILE)])
    storage.delete(storage.join(folder, n) for n in names if n in ours or _is_draft(n))
    storage.delete(indexes + work)


def remove_leftovers(folder: str) -> None:
    """Removes what a finished dataset does not need: the work files, and killed writes."""
    drafts = [
        file.path
        for each in (folder, storage.join(folder, layout.INDEX_FOLDER))
        for file in storage.list_folder(each)
        if _is_draft(file.path)
    ]
    storage.delete(drafts + _work_files(folder))


def _work_files(folder: str) -> list[str]:
    files = storage.list_folder(storage.join(folder, layout.WORK_FOLDER))
    return [file.path for file in files if storage.name_of(file.path) != layout.LOCK_FILE]


def _is_draft(name: str) -> bool:
    return re.search(r"\.[0-9a-f]{32}\.draft$", name) is not None


def _could_be_written(name: str, splits: Collection[str] | None) -> bool:
    if layout.is_shard_name(name):
        return splits is None or name.rsplit("-", 3)[0] in splits
    return name in (layout.INFO_FILE, layout.REJECTED_FILE)


def _listed_shards(folder: str) -> set[str]:
    try:
        return {shard.name for split in load_info(folder).splits.values() for shard in split.shards}
    except DatasetError:
        return set()


def _refuse_if_file(path: str) -> None:
    while (found := storage.stat(path)) is None and path != storage.parent(path):
        path = storage.parent(path)
    if found is not None and not found.is_folder:
        raise OutputError(f"{path} is a file; give a folder as the output")


def _identity(folder: str) -> str:
    return folder if storage.is_remote(folder) else os.path.normcase(os.path.realpath(folder))
