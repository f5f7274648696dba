"""Tells clipshard's files in an output folder from anyone else's."""

import os
import re
from collections.abc import Collection
from pathlib import PurePath

from clipshard import storage
from clipshard.errors import DatasetError, OptionError, OutputError
from clipshard.options import Options
from clipshard.records import layout
from clipshard.records.dataset import like_chain, load_info
from clipshard.text import printable

_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


def output_folder(output: str | os.PathLike[str]) -> str:
    if not os.fspath(output):
        raise OptionError("the output is empty; give a folder")
    folder = storage.absolute(output)
    _refuse_unless_utf8(folder)
    # A finished dataset may be up to date, and then nothing is written.
    if not os.path.exists(os.path.join(folder, layout.INFO_FILE)):
        refuse_if_read_only(folder)
    return folder


def refuse_if_read_only(folder: str) -> None:
    """Raises `OutputError` if a local folder can be neither written to nor made."""
    if storage.is_remote(folder):
        return
    _refuse_if_file(folder)
    if not os.access(nearest := _nearest(folder), os.W_OK | os.X_OK):
        raise OutputError(
            f"cannot write to {folder}: {'it' if nearest == folder else nearest} is "
            "read-only, or another user's. Choose another output folder"
        )


def names_in(folder: str) -> list[str]:
    """The names in `folder`, less those that an operating system leaves about."""
    try:
        if not storage.is_remote(folder):
            _refuse_if_file(folder)
        names = [storage.name_of(file.path) for file in storage.list_folder(folder)]
    except PermissionError as error:
        raise OutputError(f"cannot look into {folder}: {error.strerror}") from None
    return [name for name in names if name not in _CLUTTER]


def refuse_if_unusable(folder: str, options: Options) -> None:
    """Raises `OutputError` unless a job that does not resume may write there. Changes nothing."""
    _refuse_unless_utf8(folder)
    refuse_if_read_only(folder)
    refuse_if_built_on(folder, options)
    if options.overwrite:
        _own_files(folder, None)
    else:
        refuse_unless_empty(folder)


def refuse_unless_empty(folder: str) -> None:
    names, work = names_in(folder), names_in(layout.work_path(folder))
    if names == [layout.WORK_FOLDER] and all(name.endswith(layout.PLAN_SUFFIX) for name in work):
        return  # a job failed before it wrote anything
    if names:
        held = f"other files, such as {names[0]}"
        held = "an unfinished build" if layout.WORK_FOLDER in names else held
        held = "a dataset" if layout.INFO_FILE in names else held
        raise OutputError(
            f"{folder} already holds {held}. Choose another output folder, or add --overwrite, "
            "which removes only clipshard's own files"
        )


def refuse_if_built_on(folder: str, options: Options) -> None:
    """A build may not touch a dataset that it reuses or extends, nor one that that one extends."""
    for reused in options.reuse:
        if PurePath(_identity(folder)).is_relative_to(_identity(reused)):
            raise OutputError(
                f"--reuse reads the dataset in {reused}, and never changes it; "
                "give an output folder outside it"
            )
    if any(_identity(each) == _identity(folder) for each, _ in like_chain(options.like)):
        raise OutputError(f"--like builds on the dataset in {folder}; give a new output folder")


def clear_folder(
    folder: str, splits: Collection[str] | None = None, *, keep_work: bool = False
) -> None:
    """Removes a dataset, finished or not, and leaves all other files and the lock.

    Removes nothing if a new dataset, of these `splits` if they are known, could take the name of
    one of those other files. `keep_work` is for a job that has begun: it leaves plans and pieces.
    """
    files = _own_files(folder, splits)
    work = [layout.work_path(folder, layout.BUILD_FILE)] if keep_work else _work_files(folder)
    # In this order, so that what an interruption leaves is no dataset and can still be cleared.
    storage.delete([storage.join(folder, layout.INFO_FILE)])
    for paths in (*files, work):
        storage.delete(paths)


def _own_files(folder: str, splits: Collection[str] | None) -> tuple[list[str], list[str]]:
    """Our files at the top of the folder, and our indexes."""
    indexes = [f.path for f in index_files(folder) if layout.is_index_name(storage.name_of(f.path))]
    indexes += [layout.scans_path(folder)] if indexes else []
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
    return [storage.join(folder, n) for n in names if n in ours or _is_draft(n)], indexes


def remove_work(folder: str) -> None:
    """Removes the work files but for the lock, and then their folder if it is empty."""
    storage.delete([*_work_files(folder), layout.work_path(folder)])


def remove_leftovers(folder: str) -> None:
    """Removes what a finished dataset does not need: the work files, and killed writes."""
    files = storage.list_folder(folder) + index_files(folder)
    storage.delete([file.path for file in files if _is_draft(file.path)] + _work_files(folder))


def index_files(folder: str) -> list[storage.File]:
    """The indexes, and the files of provenance that are named like them."""
    names = layout.INDEX_FOLDER, layout.SOURCES_FOLDER
    return [file for name in names for file in storage.list_folder(storage.join(folder, name))]


def _work_files(folder: str) -> list[str]:
    files = storage.list_folder(layout.work_path(folder))
    return [file.path for file in files if storage.name_of(file.path) != layout.LOCK_FILE]


def _is_draft(name: str) -> bool:
    return re.search(r"\.[0-9a-f]{32}\.draft$", name) is not None


def _could_be_written(name: str, splits: Collection[str] | None) -> bool:
    if layout.is_shard_name(name):
        return splits is None or name.rsplit("-", 3)[0] in splits
    return name in (layout.INFO_FILE, layout.REJECTED_FILE)


def _listed_shards(folder: str) -> set[str]:
    try:
        return {shard.name for shard in load_info(folder).shards}
    except DatasetError:
        return set()


def _refuse_if_file(path: str) -> None:
    if not os.path.isdir(nearest := _nearest(path)):
        raise OutputError(f"{nearest} is a file; give a folder as the output")


def _nearest(path: str) -> str:
    """The local `path`, or the first folder above it that is there."""
    while not os.path.exists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path


def _refuse_unless_utf8(folder: str) -> None:
    """Beam passes the folder's name between steps as UTF-8."""
    try:
        folder.encode()
    except UnicodeEncodeError:
        raise OutputError(
            f"the name of {printable(folder)} is not UTF-8; choose another output folder"
        ) from None


def _identity(folder: str) -> str:
    return folder if storage.is_remote(folder) else os.path.normcase(os.path.realpath(folder))
