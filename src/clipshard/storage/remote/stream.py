"""A remote file as a seekable stream, fetched in ranges that follow how it is read."""

import collections
import errno
import io
from collections.abc import Callable
from typing import Any

FIRST_RANGE = 256 << 10
LARGEST_RANGE = 8 << 20
_SMALL_FILE = 1 << 20  # costs less to fetch whole than a second request does
_RANGES_KEPT = 4  # a demuxer goes back and forth between a header, an index and its streams


class RangeReader(io.RawIOBase):
    """A jump fetches little, and each range that follows on from another is twice as long.

    So a short clip of a long video costs about its own bytes, and a whole file few requests.
    `fetch(offset, length)` returns a range, which is short only where the file ends.
    """

    def __init__(self, name: str, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self.name = name
        self._size = size
        self._fetch = fetch
        self._position = 0
        self._ranges: collections.deque[tuple[int, bytes]] = collections.deque(maxlen=_RANGES_KEPT)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        if origin + offset < 0:
            raise OSError(errno.EINVAL, "cannot seek before the start", self.name)
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        start, content = self._range_here(len(buffer))
        piece = memoryview(content)[self._position - start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def close(self) -> None:
        self._ranges.clear()
        super().close()

    def _range_here(self, wanted: int) -> tuple[int, bytes]:
        length = max(wanted, FIRST_RANGE)
        for start, content in self._ranges:
            beyond = self._position - start - len(content)
            if -len(content) <= beyond < 0:
                return start, content
            if 0 <= beyond < FIRST_RANGE:  # a demuxer steps over the streams that it does not want
                length = max(length, 2 * len(content))
        start, length = (0, self._size) if self._size <= _SMALL_FILE else (self._position, length)
        content = self._fetch(start, min(length, LARGEST_RANGE, self._size - start))
        self._ranges.append((start, content))
        return start, content
