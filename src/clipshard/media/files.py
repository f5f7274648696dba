"""How the decoder's process reaches bytes: local ones by itself, remote ones through its parent."""

import contextlib
import functools
import io
import os
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from clipshard import storage
from clipshard.errors import FaultError, StorageError
from clipshard.storage.remote.stream import BlockCache, RangeReader
from .messages import ListFolder, ReadRange, StatFile


class Files:
    """The files of one job. What is wrong with one raises `FaultError` or `StorageError`.

    `ask` sends a read request to the parent process and returns the reply. `beat` sends it a
    heartbeat.
    """

    def __init__(self, *, ask: Callable[[object], Any], beat: Callable[[], None]) -> None:
        self._ask = ask
        self.beat = beat
        self._cache: BlockCache = {}  # shared, since a video is opened several times
        self._unconfirmed: set[str] = set()

    def confirm(self, file: storage.File) -> None:
        """Raises unless all that was read of `file` is of the version that the plan saw.

        A remote file costs a request, but only if more of it was fetched since the last.
        """
        with _file_faults():
            if not storage.is_remote(file.path):
                found = storage.stat(file.path)
                if not _is_only_redated(file, found):
                    _check_version(file, found)
            elif file.path in self._unconfirmed:
                _check_version(file, self._fetch(StatFile(file.path)))
                self._unconfirmed.remove(file.path)

    def list_folder(self, path: str) -> list[storage.File]:
        with _file_faults():
            if storage.is_remote(path):
                return list(self._fetch(ListFolder(path)))
            return storage.list_folder(path)

    def open(self, file: storage.File) -> "OpenFile":
        if not storage.is_remote(file.path):
            with _file_faults():
                stream = storage.open_read(file.path)
            check = functools.partial(_check_open_file, file, stream)
            return OpenFile(stream, file.size, self.beat, check)
        fetch = functools.partial(self._read_range, file)
        reader = RangeReader(file.path, file.size, fetch, cache=self._cache, eager=False)
        return OpenFile(io.BufferedReader(reader), file.size, self.beat)

    def _read_range(self, file: storage.File, offset: int, length: int) -> bytes:
        data: bytes = self._fetch(ReadRange(file.path, offset, length))
        self._unconfirmed.add(file.path)
        if len(data) != length:
            self.confirm(file)
            raise StorageError(f"{storage.redact(file.path)} got shorter while it was being read")
        return data

    def _fetch(self, request: object) -> Any:
        answer = self._ask(request)
        if isinstance(answer, OSError):
            raise answer
        return answer


class OpenFile:
    """A file for FFmpeg. It has no name, so FFmpeg probes its content and expands no pattern.

    FFmpeg would report a failed read as bad data. So `read` keeps the failure and reports the
    end of the file, and whoever called FFmpeg must `check` before trusting the outcome.
    `after_read` may raise to disown what was read.
    """

    def __init__(
        self,
        file: BinaryIO,
        size: int,
        beat: Callable[[], None],
        after_read: Callable[[], None] = lambda: None,
    ) -> None:
        self.size = size
        self._file = file
        self._beat, self._after_read = beat, after_read
        self._position = 0
        self._failure: Exception | None = None
        self._credit = 16 * size  # bytes that count as progress, so a read loop times out

    def read_at(self, offset: int, length: int) -> bytes:
        """Up to `length` bytes at `offset`. Unlike `read`, it raises, and keeps the position."""
        length = min(length, self.size - offset)
        if length <= 0:
            return b""
        with _file_faults():
            self._file.seek(offset)
            data = self._file.read(length)
            self._after_read()
        self._credit -= length
        if self._credit > 0:
            self._beat()
        return data

    def read(self, length: int) -> bytes:
        try:
            data = b"" if self._failure else self.read_at(self._position, length)
        except Exception as error:
            self._failure, data = error, b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if not 0 <= position < 1 << 62:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def check(self) -> None:
        if self._failure is not None:
            raise self._failure

    def close(self) -> None:
        self._file.close()


def _check_open_file(expected: storage.File, stream: BinaryIO) -> None:
    status = os.fstat(stream.fileno())
    _check_version(expected, storage.File(expected.path, status.st_size, status.st_mtime))


def _is_only_redated(folder: storage.File, found: storage.File | None) -> bool:
    """Whether a folder has another time, but nothing newer. Mounted buckets make such times up."""
    if found is None or not (folder.is_folder and found.is_folder) or found == folder:
        return False
    return all(each.modified <= folder.modified for each in storage.list_folder(folder.path))


def _check_version(expected: storage.File, found: storage.File | None) -> None:
    if found is None:
        raise FileNotFoundError
    if not found.is_same_version(expected):
        raise FaultError(
            "mismatch",
            "its size or time of change is not what it was when the build began; "
            "build again with --overwrite once it has stopped changing, or if workers have "
            "their own copies, make those with rsync -t",
        )


@contextlib.contextmanager
def _file_faults() -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise FaultError("missing", "the file is no longer there") from None
    except storage.FILE_FAULTS as error:
        raise FaultError("unreadable", f"it cannot be opened: {error.strerror}") from None
