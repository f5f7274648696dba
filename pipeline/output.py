"""Decides whether a build may start, resume or skip its work in a folder."""

import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import fasteners

from ..records import layout, storage
from ..records.dataset import DatasetInfo, load_info
from ..records.errors import DatasetError, OutputError, StorageError
from ..records.folder import clear_folder, names_in, refuse_unless_empty, remove_leftovers
from ..records.options import Options, flag_of

_STEP = "resume_key"
_NO_STEP = False

_locked_here: set[str] = set()  # a file lock does not keep out this process's other threads
_locking = threading.Lock()


@dataclass(frozen=True)
class Recipe:
    """All that decides a dataset's bytes."""

    options: Mapping[str, Any]
    inputs: Mapping[str, Any]

    @classmethod
    def of(
        cls, options: Options, digests: Mapping[str, str], has_step: bool, resume_key: str | None
    ) -> Self:
        return cls(options.stored(), {**digests, _STEP: resume_key if has_step else _NO_STEP})

    def difference_from(self, old: Self) -> str | None:
        """How this build differs from `old`, in words."""
        changed = [
            f"{flag_of(name)} was {_spelled(was)} and is now {_spelled(now)}"
            for name, now in self.options.items()
            if (was := old.options.get(name)) != now
        ]
        was, now = old.inputs.get(_STEP, _NO_STEP), self.inputs[_STEP]
        if (was is _NO_STEP) != (now is _NO_STEP):
            changed.append(f"it was built {'without' if was is _NO_STEP else 'with'} a transform")
        elif was != now:
            changed.append(f"resume_key was {was!r} and is now {now!r}")
        elif now is None:
            changed.append("a transform's work is kept only under the same resume_key=")
        inputs = [name for name, now in self.inputs.items() if old.inputs.get(name) != now]
        return "; ".join(changed) or (f"{inputs[0]} differ" if inputs else None)


def is_finished(folder: str, recipe: Recipe) -> bool:
    """Whether `folder` holds this very dataset. Raises `OutputError` if it holds another."""
    names = names_in(folder)
    if layout.INFO_FILE not in names:
        return False
    try:
        info = load_info(folder)
    except DatasetError as error:
        raise OutputError(f"{error}. Choose another output folder, or add --overwrite") from None
    if difference := recipe.difference_from(Recipe(info.options, info.inputs)):
        raise _refusal(f"{folder} already holds a dataset, and {difference}")
    _refuse_if_incomplete(folder, info)
    if layout.WORK_FOLDER in names:  # the build was killed just as it finished
        with _locked(folder):
            remove_leftovers(folder)
    return True


@contextmanager
def claim_folder(folder: str, recipe: Recipe, *, overwrite: bool) -> Iterator[None]:
    """Holds `folder` for one build. Earlier work in it stays if it came from the same recipe."""
    if not overwrite and not _work_files(folder):
        refuse_unless_empty(folder)
    with _locked(folder):
        difference = _unfinished_difference(folder, recipe)
        if difference and not overwrite and _has_work(folder):
            raise _refusal(f"{folder} holds an unfinished build, and {difference}")
        if difference:
            clear_folder(folder)
            storage.write_bytes(_build_file(folder), [json.dumps(vars(recipe)).encode()])
        yield
        if storage.stat(storage.join(folder, layout.INFO_FILE)):
            remove_leftovers(folder)


def _unfinished_difference(folder: str, recipe: Recipe) -> str | None:
    if layout.INFO_FILE in names_in(folder):
        return "it has just finished"
    try:
        old = Recipe(**json.loads(storage.read_bytes(_build_file(folder))))
    except (FileNotFoundError, ValueError, TypeError):
        return "its options are not known"
    return recipe.difference_from(old)


def _has_work(folder: str) -> bool:
    """Whether starting afresh would lose anything."""
    receipts = [name for name in _work_files(folder) if name.endswith(layout.RECEIPT_SUFFIX)]
    return bool(receipts) or layout.INFO_FILE in names_in(folder)


def _work_files(folder: str) -> list[str]:
    return names_in(storage.join(folder, layout.WORK_FOLDER))


def _build_file(folder: str) -> str:
    return storage.join(folder, layout.WORK_FOLDER, layout.BUILD_FILE)


def _refuse_if_incomplete(folder: str, info: DatasetInfo) -> None:
    sizes = {storage.name_of(file.path): file.size for file in storage.list_folder(folder)}
    for shard in (shard for split in info.splits.values() for shard in split.shards):
        if sizes.get(shard.name) != shard.bytes:
            raise OutputError(
                f"{folder} holds this dataset, but {shard.name} is missing or has the wrong size. "
                "Add --overwrite to build it again"
            )


def _refusal(problem: str) -> OutputError:
    return OutputError(
        f"{problem}. Add --overwrite to replace it, or add to a finished dataset with --like and "
        "a new --output"
    )


def _spelled(value: object) -> str:
    return "not given" if value in (None, [], {}) else json.dumps(value, ensure_ascii=False)


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Object stores have no locks. The system frees a local one if its process dies."""
    if storage.is_remote(folder):
        yield
        return
    path = os.path.join(os.path.realpath(folder), layout.WORK_FOLDER, layout.LOCK_FILE)
    lock = fasteners.InterProcessLock(path)
    with _locking:
        try:
            is_free = path not in _locked_here and lock.acquire(blocking=False)
        except (OSError, threading.ThreadError) as error:
            raise StorageError(f"cannot write to {folder}: {error}") from error
        if not is_free:
            raise OutputError(f"another build is using {folder}; wait for it, or stop it")
        _locked_here.add(path)
    try:
        yield
    finally:
        lock.release()
        _locked_here.remove(path)
        if not set(_work_files(folder)) - {layout.LOCK_FILE}:
            storage.delete([path, os.path.dirname(path)])
