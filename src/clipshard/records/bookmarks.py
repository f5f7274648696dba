"""How the parts of a long clip fit together when several legs decode it, each a range of them."""

import hashlib
from typing import NamedTuple

from clipshard.errors import Fault

# Of a leg that does not find its first frame. No row is rejected for it: either an earlier leg has
# met the cause, or the video is decoded again without a seek.
ASTRAY = Fault("damaged", "a seek in it does not find the frame that comes there")


class Bookmark(NamedTuple):
    """Where a clip stands between two parts, or after its last.

    Attributes:
        parts: How many parts come before, with so many `frames` and `samples` of sound.
        trail: A checksum of the times of all those frames.
        start_us: Where the next part starts.
        time_us: When its first frame is shown.
        source_frame: That frame's number in the video, if the frames are being counted.
        is_entry: Whether a leg can begin here. It cannot between two copies of one frame.
    """

    parts: int
    frames: int
    samples: int
    trail: int
    start_us: int
    time_us: int
    source_frame: int | None
    is_entry: bool

    def seam(self, pixels: str = "") -> str:
        """A name for this place. `pixels` is a checksum of the frame that follows it."""
        digest = hashlib.blake2b(repr(tuple(self)).encode(), digest_size=8).hexdigest()
        return f"{digest}/{pixels}" if pixels else digest


def without_pixels(seam: str) -> str:
    return seam.partition("/")[0]


class ClipLeg(NamedTuple):
    """A clip's parts from `start`, or from its first. Each should reach its one of `endings`."""

    start: Bookmark | None
    endings: tuple[Bookmark, ...]

    @property
    def first_part(self) -> int:
        return self.start.parts if self.start else 0


class Seams(NamedTuple):
    """A part follows another if its `opening` is that one's `closing`. A clip's ends are "".

    Attributes:
        ending: The bookmark that the part has reached.
        is_foreseen: Whether its leg expected that one. If so, the part comes without its sound,
            which was decoded when the bookmarks were found.
        ends_leg: Whether the clip goes on in another leg.
    """

    opening: str
    closing: str
    ending: Bookmark
    is_foreseen: bool
    ends_leg: bool
