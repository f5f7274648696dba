"""Tells clipshard's files in an output folder from anyone else's."""

import json
import re

from . import layout, storage
from .errors import OutputError

_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


def names_in(folder: str) -> list[str]:
    """The names in `folder`, less those that an operating system leaves about."""
    found = None if storage.is_remote(folder) else storage.stat(folder)
    if found is not None and not found.is_folder:
        raise OutputError(f"{folder} is a file; give a folder as the output")
    names = (storage.name_of(file.path) for file in storage.list_folder(folder))
    return [name for name in names if name not in _CLUTTER]


def refuse_unless_empty(folder: str) -> None:
    if names := names_in(folder):
        held = "a dataset" if layout.INFO_FILE in names else f"other files, such as {names[0]}"
        raise OutputError(
            f"{folder} already holds {held}. Choose another output folder, or add --overwrite, "
            "which removes only clipshard's own files"
        )


def clear_folder(folder: str) -> None:
    """Removes a dataset, finished or not, and leaves all other files and the lock."""
    indexes = [
        file.path
        for file in storage.list_folder(storage.join(folder, layout.INDEX_FOLDER))
        if layout.is_index_name(storage.name_of(file.path))
    ]
    work = _work_files(folder)
    names = names_in(folder)
    listed = _listed_shards(folder) if layout.INFO_FILE in names else set()
    if listed is None and not indexes:
        raise OutputError(
            f"{storage.join(folder, layout.INFO_FILE)} is not clipshard's, and a dataset would "
            "replace it. Move it, or choose another output folder"
        )
    # Other tools name their shards as we do. Ours are listed, or have an index or a receipt.
    ours = (listed or set()) | {layout.shard_of(storage.name_of(path)) for path in indexes + work}
    ours |= {layout.REJECTED_FILE} if listed or indexes or work else set()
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


def _listed_shards(folder: str) -> set[str] | None:
    try:
        data = json.loads(storage.read_bytes(storage.join(folder, layout.INFO_FILE)))
        if "format_version" not in data:
            return None
        return {shard["name"] for split in data["splits"].values() for shard in split["shards"]}
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
