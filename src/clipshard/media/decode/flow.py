"""`--flow`: the optical flow between the frames that a run's clips take."""

from typing import NamedTuple

import cv2
import numpy as np

from clipshard.media.convert.motion import estimate_flow
from clipshard.media.sizes import scaled_size, stored_size
from clipshard.options import Options
from clipshard.pictures.convert.display import centred
from clipshard.pictures.geometry import Size
from clipshard.pictures.ycbcr import Picture, Plane
from clipshard.records.codecs.base import Tick
from clipshard.records.fields.flow import encode_flow


class GrayFrame(NamedTuple):
    """The brightness of a stored frame, without the bars of `--fit pad`."""

    time_us: int
    pixels: Plane


class SharedFlow:
    """Works out the flow between two frames once, however many clips take them in a row.

    `shown` is the video's size in a player, and `still` the flow of a frame where nothing moves.
    """

    def __init__(self, shown: Size, options: Options, beat: Tick) -> None:
        self._size, self._beat = stored_size(*shown, options), beat
        sides = map(centred, scaled_size(*shown, options), self._size)
        self._filled = tuple(filled for _, filled in sides)
        self.still = encode_flow(np.zeros((*self._size, 2), np.float32))
        self._latest: GrayFrame | None = None
        self._to_latest: dict[int, bytes] = {}  # by the earlier frame's time

    def gray(self, time_us: int, picture: Picture) -> GrayFrame:
        """Frames must come in order of time."""
        if self._latest is None or self._latest.time_us != time_us:
            pixels = picture[0][self._filled]
            gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
            self._latest, self._to_latest = GrayFrame(time_us, gray), {}
        return self._latest

    def to_latest(self, earlier: GrayFrame) -> bytes:
        """The encoded flow from a frame to the one that `gray` gave last."""
        assert self._latest is not None
        if earlier.time_us not in self._to_latest:
            flow = np.zeros((*self._size, 2), np.float32)
            flow[self._filled] = estimate_flow(earlier.pixels, self._latest.pixels)
            self._to_latest[earlier.time_us] = encode_flow(flow)
            self._beat()
        return self._to_latest[earlier.time_us]


class ClipFlow:
    """The flow of one clip's frames that are in no part yet.

    The latest frame stands still until another follows, so only a clip's last part may take it.
    """

    def __init__(self, shared: SharedFlow) -> None:
        self._shared = shared
        self._latest: GrayFrame | None = None
        self._waiting: list[bytes] = []

    def add(self, time_us: int, picture: Picture, copies: int) -> None:
        earlier, self._latest = self._latest, self._shared.gray(time_us, picture)
        if earlier is not None:
            self._waiting[-1] = self._shared.to_latest(earlier)
        self._waiting += [self._shared.still] * copies

    def take(self, frames: int) -> list[bytes]:
        taken, self._waiting = self._waiting[:frames], self._waiting[frames:]
        return taken
