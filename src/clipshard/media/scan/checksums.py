"""Tells identical files, without reading them a second time."""

import hashlib
from contextlib import closing

from clipshard.media.files import Files
from clipshard.pictures.ycbcr import Picture
from clipshard.storage import File

_END_BYTES = 1 << 16


class Checksummer:
    """A `FrameWatcher`. A file's size and ends count too: two with one picture may sound unlike."""

    def __init__(self, video: File, files: Files) -> None:
        self._hash = hashlib.blake2b(digest_size=16)
        if not video.is_folder:
            self._hash.update(b"%d" % video.size)
            with closing(files.open(video)) as stream:
                for offset in (0, max(0, video.size - _END_BYTES)):
                    self._hash.update(stream.read_at(offset, _END_BYTES))

    def add(self, time_us: int, thumbnail: Picture | None) -> None:
        self._hash.update(b"%d" % time_us)
        for plane in thumbnail or ():
            self._hash.update(plane.tobytes())

    def finish(self) -> bytes:
        return self._hash.digest()
