"""A video's fingerprint: 64 numbers that sum up its picture, ten times a second.

The numbers are linear in the pixels, so the difference of two *steps* sums up what moved between
them, whatever the background. They are made with integers alone, and so are the same on any worker.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from clipshard.pictures.ycbcr import Picture
from .results import THUMBNAIL_SIDE

FEATURES = 64
STEP_MS = 100

Steps = NDArray[np.float32]  # [steps, FEATURES]; a row's length is about an RMS in grey levels

_BANDS = 16  # of the cosine transform, each way
LEVEL = 256  # what one grey level is stored as
_LONGEST_FRAME_MS = 1000  # so that a time-lapse, or a wild timestamp, costs no more than its frames
# A step is stored as its change from the one before: a scale, and four bits a feature.
_CHANGE = np.dtype([("scale", "<u2"), ("codes", "u1", FEATURES // 2)])
FIRST_ROWS = 3  # the first step changes from nothing, and takes that many to be as exact
_NIBBLES = np.stack(np.divmod(np.arange(256, dtype=np.int32), 16), axis=1) - 8


def _transform() -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.intp]]:
    """The cosines; each coefficient's weight; and the coefficients that each feature adds up.

    The lowest frequencies weigh less, as they are alike in most pictures, and brightness nothing.
    """
    bands = np.arange(_BANDS)
    cosines = np.cos(np.pi * np.outer(bands, np.arange(THUMBNAIL_SIDE) + 0.5) / THUMBNAIL_SIDE)
    cosines[1:] *= np.sqrt(2)
    squares = np.add.outer(bands**2, bands**2).ravel()
    signs = np.unpackbits(np.frombuffer(hashlib.sha256().digest(), np.uint8)) * 2.0 - 1
    weights = signs * np.minimum(np.sqrt(squares) / 6, 1)
    folds = np.argsort(squares, kind="stable").reshape(-1, FEATURES)
    return np.rint(64 * cosines).astype(np.int64), np.rint(16 * weights).astype(np.int64), folds


_COSINES, _WEIGHTS, _FOLDS = _transform()
_GAIN = (64 * THUMBNAIL_SIDE) ** 2 * 16 // LEVEL


class Fingerprinter:
    """A `FrameWatcher` that holds three pictures, and 340 bytes a second.

    A step is the mean of what is on the screen within `STEP_MS` of its time, weighed by nearness.
    So it depends little on the frame rate, and a time between two steps can be interpolated.
    """

    def __init__(self) -> None:
        self._packed = bytearray()
        self._stored = np.zeros(FEATURES, np.int64)  # the last step, as it will be unpacked
        # Of the steps before and after the clock:
        self._sums = np.zeros((2, THUMBNAIL_SIDE, THUMBNAIL_SIDE), np.int64)
        self._weights = np.zeros(2, np.int64)
        self._shown: tuple[int, NDArray[np.int64]] | None = None
        self._clock_ms = 0

    def add(self, time_us: int, thumbnail: Picture | None) -> None:
        self._show_until(time_us)
        if thumbnail is not None:
            self._shown = time_us // 1000, thumbnail[0].astype(np.int64)
        elif self._shown:
            self._shown = time_us // 1000, self._shown[1]

    def finish(self, end_us: int) -> bytes:
        """The fingerprint. `end_us` is when the last frame ends."""
        self._show_until(end_us)
        if self._weights[0] >= STEP_MS**2:  # half of a whole step's
            self._store()
        return bytes(self._packed)

    def _show_until(self, time_us: int) -> None:
        if self._shown is None:
            return
        since_ms, luma = self._shown
        end_ms = self._clock_ms + min(time_us // 1000 - since_ms, _LONGEST_FRAME_MS)
        while self._clock_ms < end_ms:
            start = self._clock_ms % STEP_MS
            stop = min(STEP_MS, start + end_ms - self._clock_ms)
            later = stop**2 - start**2
            weights = np.array([2 * STEP_MS * (stop - start) - later, later])
            self._sums += weights[:, None, None] * luma
            self._weights += weights
            self._clock_ms += stop - start
            if stop == STEP_MS:
                self._store()
                for pair in (self._sums, self._weights):
                    pair[0], pair[1] = pair[1], 0

    def _store(self) -> None:
        coefficients = (_COSINES @ self._sums[0] @ _COSINES.T).ravel() * _WEIGHTS
        features = coefficients[_FOLDS].sum(axis=0) // (_GAIN * self._weights[0])
        for _ in range(1 if self._packed else FIRST_ROWS):
            packed = pack_changes((features - self._stored)[None])
            self._stored += unpack_changes(packed)[0]
            self._packed += packed


def count_steps(fingerprint: bytes) -> int:
    return max(0, len(fingerprint) // _CHANGE.itemsize - FIRST_ROWS + 1)


def unpack_steps(fingerprint: bytes) -> Steps:
    sums = unpack_changes(fingerprint).cumsum(axis=0, dtype=np.int32)
    return sums[FIRST_ROWS - 1 :].astype(np.float32) / np.float32(LEVEL)


def pack_changes(changes: NDArray[np.int64]) -> bytes:
    """Rounds `[steps, FEATURES]`, each row to a fourteenth of its largest value."""
    packed = np.empty(len(changes), _CHANGE)
    scales = np.abs(changes).max(axis=1, keepdims=True) // 7 + 1
    codes = (2 * changes + scales) // (2 * scales) + 8
    packed["scale"], packed["codes"] = scales[:, 0], codes[:, ::2] << 4 | codes[:, 1::2]
    return packed.tobytes()


def unpack_changes(fingerprint: bytes) -> NDArray[np.int32]:
    packed = np.frombuffer(fingerprint, _CHANGE)
    codes: NDArray[np.int32] = _NIBBLES.take(packed["codes"], axis=0).reshape(-1, FEATURES)
    codes *= packed["scale"][:, None]
    return codes
