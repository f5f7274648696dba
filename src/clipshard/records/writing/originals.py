"""`--encoding source` with a user's step: packets are kept unless the step changes their frames."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from clipshard.pictures import Pictures
from clipshard.pictures.ycbcr import Pixels
from clipshard.records.codecs.base import EncodedFrames
from clipshard.records.parts import REENCODED
from clipshard.records.schema import FIRST_STREAM


@dataclass
class Original:
    """A stream's own `packets`. Checksums stand for its frames, which would double the memory."""

    packets: EncodedFrames
    _checksums: list[int] = field(default_factory=list)

    def lend(self, pixels: Pixels) -> None:
        """Takes its frames before the step gets them, which may change them in place."""
        self._checksums = _checksums(pixels)

    def shows(self, frames: EncodedFrames | Pictures | Pixels) -> bool:
        """Whether these, which the step has left, are still its frames."""
        if not isinstance(frames, np.ndarray):
            return True
        is_comparable = bool(self._checksums) and frames.shape[1:] == self.packets.shape
        return is_comparable and _checksums(frames) == self._checksums


def changed_remark(stream: str) -> str:
    subject = "" if stream == FIRST_STREAM else f"Stream {stream}: "
    return f"{subject}{{clips}} {REENCODED}, since the step changed the frames"


def _checksums(pixels: Pixels) -> list[int]:
    return [zlib.crc32(np.ascontiguousarray(frame).data) for frame in pixels]
