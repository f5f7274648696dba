"""Files on a local disk or on any Beam file system. Paths are literal: nothing here is a glob.

A file that is absent raises `FileNotFoundError`, and a local one that may not be read raises
`PermissionError`, `IsADirectoryError` or `NotADirectoryError`: those are facts about the file.
Any other failure is retried where that can help, and then raised as `StorageError`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import BinaryIO, TypeVar

from .filesystem import FILE_FAULTS, File, GoneFile, LocalFileSystem, Upload
from .paths import absolute, is_remote, join, name_of, parent, redact
from .remote import RemoteFileSystem, file_system

__all__ = [
    "FILE_FAULTS",
    "File",
    "GoneFile",
    "absolute",
    "is_remote",
    "join",
    "name_of",
    "parent",
    "redact",
]

T = TypeVar("T")
R = TypeVar("R")

_LOCAL = LocalFileSystem()


def stat(path: str) -> File | None:
    """The file or folder at `path`, or `None`."""
    return _system(path).stat(path)


def list_folder(folder: str) -> list[File]:
    """The files and folders directly in `folder`, by name; none if it is absent."""
    return list(iterate_folder(folder))


def iterate_folder(folder: str) -> Iterator[File]:
    """As `list_folder`. On a disk it holds only their names meanwhile."""
    if not is_remote(folder):
        return _LOCAL.list_folder(folder)
    return iter(sorted(_system(folder).list_folder(folder), key=lambda file: file.path))


def open_read(path: str, size: int | None = None) -> BinaryIO:
    """A seekable stream. A remote file is fetched in ranges; a known `size` saves a request."""
    return _system(path).open_read(path, size)


def read_bytes(path: str, offset: int = 0, length: int | None = None) -> bytes:
    """The whole file, or a range of it, which is short if the file ends first."""
    return _system(path).read_bytes(path, offset, length)


def read_ranges(path: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
    """`read_bytes` of each offset and length. Ranges that lie close together are one request."""
    system = _system(path)
    if len(ranges) == 1:
        return system.read_each(path, ranges)
    requests: list[tuple[int, int]] = []
    request_of, first, end = {}, 0, 0
    for offset, length in sorted(ranges):
        if requests and offset <= end + system.cheap_gap:
            end = max(end, offset + length)
            requests[-1] = first, end - first
        else:
            first, end = offset, offset + length
            requests.append((offset, length))
        request_of[offset] = len(requests) - 1, offset - first
    answers, pieces = system.read_each(path, requests), []
    for offset, length in ranges:
        request, start = request_of[offset]
        pieces.append(answers[request][start : start + length])
    return pieces


def create(path: str) -> Upload:
    """Starts a file, and its folders. Give it a name that nothing trusts until it is renamed."""
    return _system(path).create(path)


def write_bytes(path: str, chunks: Iterable[bytes]) -> None:
    """Replaces `path` with the joined `chunks`, whole or not at all."""
    _system(path).write_bytes(path, chunks)


def rename(source: str, target: str) -> None:
    """Replaces `target`, which a reader sees whole or not at all."""
    _system(source).rename(source, target)


def delete(paths: Iterable[str]) -> None:
    """Removes files and empty folders of one file system. Those already gone are no error."""
    if listed := list(paths):
        _system(listed[0]).delete(listed)


def map_threaded(load: Callable[[T], R], items: Iterable[T], threads: int = 16) -> Iterator[R]:
    """`map`, with many requests under way at once, and few results waiting at a time."""
    pool, rest = ThreadPoolExecutor(threads), iter(items)
    try:
        while some := list(islice(rest, 8 * threads)):
            yield from pool.map(load, some)
    finally:
        pool.shutdown(cancel_futures=True)


def _system(path: str) -> LocalFileSystem | RemoteFileSystem:
    return file_system(path) if is_remote(path) else _LOCAL
