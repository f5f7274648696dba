"""How the decoder's process reaches bytes: local ones by itself, remote ones through its parent."""

import contextlib
import io
import os
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from clipshard import storage
from clipshard.errors import FaultError, StorageError
from clipshard.storage.filesystem import FILE_FAULTS, File

from .messages import ListFolder, ReadRange

_BLOCK_BYTES = 128 << 10
_MOST_READ_AHEAD = 64  # blocks
_CACHED_BLOCKS = 384


class Files:
    """The files of one job. What is wrong with one raises `FaultError` or `StorageError`.

    `ask` takes a wish to the parent and returns its answer. `beat` tells it of progress.
    """

    def __init__(self, *, ask: Callable[[object], Any], beat: Callable[[], None]) -> None:
        self._ask = ask
        self.beat = beat
        self._blocks: dict[tuple[str, int], bytes] = {}  # the least recently used first

    def refresh(self, file: File) -> File:
        """`file` as it is now, where looking costs no request."""
        if storage.is_remote(file.path):
            return file
        with _file_faults():
            if (found := storage.stat(file.path)) is None:
                raise FileNotFoundError
        return found

    def list_folder(self, path: str) -> list[File]:
        with _file_faults():
            if storage.is_remote(path):
                return list(self._fetch(ListFolder(path)))
            return storage.list_folder(path)

    def open(self, file: File) -> "OpenFile":
        if storage.is_remote(file.path):
            return OpenFile(io.BufferedReader(_RemoteFile(file, self)), file.size, self.beat)
        with _file_faults():
            return OpenFile(storage.open_read(file.path), file.size, self.beat)

    def block(self, file: File, number: int, read_ahead: Callable[[], int]) -> bytes:
        """A block of a remote file. If it must be fetched, `read_ahead()` blocks are."""
        if (file.path, number) not in self._blocks:
            self._fetch_blocks(file, number, read_ahead())
        block = self._blocks[file.path, number] = self._blocks.pop((file.path, number))
        return block

    def _fetch_blocks(self, file: File, first: int, count: int) -> None:
        count = next((n for n in range(count) if (file.path, first + n) in self._blocks), count)
        offset = first * _BLOCK_BYTES
        length = min(count * _BLOCK_BYTES, file.size - offset)
        data = self._fetch(ReadRange(file.path, offset, length))
        if len(data) != length:
            raise StorageError(f"{storage.redact(file.path)} got shorter while it was being read")
        for number, start in enumerate(range(0, length, _BLOCK_BYTES), first):
            self._blocks[file.path, number] = data[start : start + _BLOCK_BYTES]
        while len(self._blocks) > _CACHED_BLOCKS:
            del self._blocks[next(iter(self._blocks))]

    def _fetch(self, wish: object) -> Any:
        answer = self._ask(wish)
        if isinstance(answer, OSError):
            raise answer
        return answer


class OpenFile:
    """An open file. It has no name, so FFmpeg goes by its content and takes no path for a pattern.

    FFmpeg would pass a failed read off as bad data. So `read` keeps the failure and reports the
    end of the file, and whoever called FFmpeg must `check` before trusting the outcome.
    """

    def __init__(self, file: BinaryIO, size: int, beat: Callable[[], None]) -> None:
        self.size = size
        self._file = file
        self._beat = beat
        self._position = 0
        self._failure: Exception | None = None
        self._credit = 16 * size  # reading counts as progress, but not reading in circles

    def read_at(self, offset: int, length: int) -> bytes:
        """Bytes at a place, fewer at the end of the file. Raises at once, and moves nothing."""
        length = min(length, self.size - offset)
        if length <= 0:
            return b""
        with _file_faults():
            self._file.seek(offset)
            data = self._file.read(length)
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


class _RemoteFile(io.RawIOBase):
    """Fetches twice as much each time while reading goes straight on, and little after a jump."""

    def __init__(self, file: File, files: Files) -> None:
        self._file, self._files = file, files
        self._position = 0
        self._fetched = range(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file.size:
            return 0
        number, start = divmod(self._position, _BLOCK_BYTES)
        block = self._files.block(self._file, number, lambda: self._read_ahead(number))
        data = memoryview(block)[start : start + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _read_ahead(self, number: int) -> int:
        goes_on = self._fetched.stop <= number <= self._fetched.stop + 1
        count = min(2 * len(self._fetched), _MOST_READ_AHEAD) if goes_on else 0
        self._fetched = range(number, number + max(count, 2))
        return len(self._fetched)


@contextlib.contextmanager
def _file_faults() -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise FaultError("missing", "the file is no longer there") from None
    except FILE_FAULTS as error:
        raise FaultError("unreadable", f"it cannot be opened: {error.strerror}") from None
