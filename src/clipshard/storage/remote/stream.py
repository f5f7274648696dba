"""A remote file as a seekable stream, fetched in ranges that follow how it is read."""

import errno
import io
from collections.abc import Callable
from typing import Any

FIRST_RANGE = 256 << 10
LARGEST_RANGE = 8 << 20
_BLOCK_BYTES = 128 << 10
_CACHED_BLOCKS = 384
_SMALL_FILE = 1 << 20  # costs less to fetch whole than a second request does

# Blocks by file name and offset, the least recently used first.
BlockCache = dict[tuple[str, int], bytes]


class RangeReader(io.RawIOBase):
    """A jump fetches little, and each range that follows on from another is twice as long.

    So a short clip of a long video costs about its own bytes, and a whole file few requests.
    `fetch(offset, length)` returns a range, which is short only where the file ends.
    Readers that share a `cache` do not repeat each other's requests. An `eager` reader fetches a
    small file, or a large read, in one request.
    """

    def __init__(
        self,
        name: str,
        size: int,
        fetch: Callable[[int, int], bytes],
        *,
        cache: BlockCache | None = None,
        eager: bool = True,
    ) -> None:
        self.name, self._size, self._fetch, self._is_eager = name, size, fetch, eager
        self._cache = {} if cache is None else cache
        self._position = 0
        self._last_range = range(0)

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
        start = self._position - self._position % _BLOCK_BYTES
        if (key := (self.name, start)) not in self._cache:
            self._read_ahead(start, self._position + len(buffer))
        block = self._cache[key] = self._cache.pop(key)
        piece = memoryview(block)[self._position - start :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def close(self) -> None:
        self._cache = {}
        super().close()

    def _read_ahead(self, start: int, wanted_end: int) -> None:
        # A demuxer steps over the streams that it does not want, so a short gap is no jump.
        follows_on = 0 <= start - self._last_range.stop < FIRST_RANGE
        length = max(FIRST_RANGE, 2 * len(self._last_range) if follows_on else 0)
        if self._is_eager:
            length = max(length, self._size if self._size <= _SMALL_FILE else wanted_end - start)
        length = min(length + -length % _BLOCK_BYTES, LARGEST_RANGE)
        self._last_range = range(start, start + length)
        cached = (at for at in self._last_range[::_BLOCK_BYTES] if (self.name, at) in self._cache)
        length = min(next(cached, start + length), self._size) - start
        content = self._fetch(start, length)
        for offset in range(0, length, _BLOCK_BYTES):
            self._cache[self.name, start + offset] = content[offset : offset + _BLOCK_BYTES]
        while len(self._cache) > _CACHED_BLOCKS:
            del self._cache[next(iter(self._cache))]
