"""Finds the few fingerprints that one may be a copy of, in a time that their number hardly changes.

A *key* is a hash of the signs of a step's features: of its picture, which finds a scene, or of its
motion, which tells one fixed camera's recordings apart.
"""

import hashlib
from collections.abc import Iterable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from clipshard.media.scan.fingerprints import Steps
from .motion import STILL, dots, motion_of

_KEY_LAG = 3  # steps
_KEY_FEATURES = 32
_PROBED_STEPS = 24
_UNSURE_SIGNS = 3  # a key is also looked up with these, its weakest, changed in every way
_NEIGHBOURS = 4  # the most fingerprints that one key gives, however many have it
_LEAST_SHARED = 0.2  # keys, for each probed step: unrelated videos share one now and then
_CANDIDATES = 4

# A key is the XOR of a random word for each positive feature, which leaves room for a number.
_NUMBERS = 1 << 24
_WORDS = np.frombuffer(hashlib.shake_128().digest(8 * _KEY_FEATURES), "<i8") & -_NUMBERS
_FLIPS = np.array(list(product((0, 1), repeat=_UNSURE_SIGNS)))

Keys = NDArray[np.int64]


class FingerprintIndex:
    """Every key of every fingerprint, with that fingerprint's number in its low bits, sorted."""

    def __init__(self, fingerprints: Iterable[Steps]) -> None:
        entries = bytearray()
        for number, steps in enumerate(fingerprints):
            keys = _keys(np.concatenate(_keyed(steps)))
            entries += (np.unique(keys) + number).tobytes()
        self._entries = np.frombuffer(entries, np.int64)
        self._entries.sort()

    def candidates(self, number: int, steps: Steps) -> list[int]:
        """The earlier fingerprints that share most of this one's rarer keys, likeliest first."""
        probed = [each[:: len(each) // _PROBED_STEPS + 1] for each in _keyed(steps)]
        keys = np.sort(_probes(np.concatenate(probed)))
        if not keys.size:
            return []
        places = self._entries.searchsorted(keys + number)[:, None] - 1 - np.arange(_NEIGHBOURS)
        found = self._entries[places.clip(0)] ^ keys[:, None]
        has_key = (found >= 0) & (found < _NUMBERS) & (places >= 0)
        rarities = 1 / has_key.sum(axis=1)[has_key.nonzero()[0]] ** 2
        others, which, shared = np.unique(found[has_key], return_inverse=True, return_counts=True)
        ranking = np.argsort(-np.bincount(which, rarities), kind="stable")
        ranking = ranking[shared[ranking] >= _LEAST_SHARED * len(probed[0])]
        return [int(other) for other in others[ranking[:_CANDIDATES]]]


def _keyed(steps: Steps) -> tuple[Steps, Steps]:
    """The pictures and the motions of the steps in which something moves."""
    motion = motion_of(steps, _KEY_LAG)
    moves = dots(motion, motion) > STILL**2
    return steps[1 : 1 - _KEY_LAG][moves, :_KEY_FEATURES], motion[moves, _KEY_FEATURES:]


def _keys(features: Steps) -> Keys:
    keys: Keys = np.bitwise_xor.reduce((features > 0) * _WORDS, axis=1)
    return keys


def _probes(features: Steps) -> Keys:
    unsure = np.abs(features).argsort(axis=1, kind="stable")[:, None, :_UNSURE_SIGNS]
    flips = np.bitwise_xor.reduce(_WORDS[unsure] * _FLIPS, axis=2)
    return np.ravel(_keys(features)[:, None] ^ flips)
