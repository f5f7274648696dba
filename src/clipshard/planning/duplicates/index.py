"""Finds the few fingerprints that one may be a copy of, in a time that their number hardly changes.

A *key* is the signs of 32 features of a step: of its picture, which finds a scene, or of its motion,
which tells one fixed camera's recordings apart.
"""

from collections.abc import Iterable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from clipshard.media.scan.fingerprints import Steps
from .motion import STILL, dots, motion_of

_BITS = 32  # of a key, and of a fingerprint's number
_KEY_LAG = 3  # steps
_PROBED_STEPS = 24
_UNSURE_BITS = 3  # a key is also looked up with these, its weakest, changed in every way
_NEIGHBOURS = 4  # the most fingerprints that one key gives, however many have it
_CANDIDATES = 4

_PLACES = 1 << np.arange(_BITS, 2 * _BITS, dtype=np.uint64)
_FLIPS = np.array(list(product((0, 1), repeat=_UNSURE_BITS)), np.uint64)


class FingerprintIndex:
    """Every key of every fingerprint, with that fingerprint's number in its low bits, sorted."""

    def __init__(self, fingerprints: Iterable[Steps]) -> None:
        entries = bytearray()
        for number, steps in enumerate(fingerprints):
            keys = np.concatenate([_keys(each) for each in _keyed(steps)])
            entries += (np.unique(keys) + np.uint64(number)).tobytes()
        self._entries = np.frombuffer(entries, np.uint64)
        self._entries.sort()

    def candidates(self, number: int, steps: Steps) -> list[int]:
        """The earlier fingerprints that share most of this one's rarer keys, the likeliest first."""
        keys = np.unique(np.concatenate([_probes(each) for each in _keyed(steps)]))
        ends = self._entries.searchsorted(keys + np.uint64(number))
        places = ends[:, None] - np.arange(1, _NEIGHBOURS + 1)
        if not places.size:
            return []
        found = self._entries[places.clip(0)] ^ keys[:, None]
        has_key = (found < 1 << _BITS) & (places >= 0)
        votes = 1 / has_key.sum(axis=1)[has_key.nonzero()[0]] ** 2
        others, which = np.unique(found[has_key], return_inverse=True)
        best = np.argsort(-np.bincount(which, votes), kind="stable")[:_CANDIDATES]
        return [int(other) for other in others[best]]


def _keyed(steps: Steps) -> tuple[Steps, Steps]:
    """The features that make keys, of the steps in which something moves."""
    motion = motion_of(steps, _KEY_LAG)
    moves = dots(motion, motion) > STILL**2
    return steps[1 : 1 - _KEY_LAG][moves, :_BITS], motion[moves, _BITS:]


def _keys(features: Steps) -> NDArray[np.uint64]:
    return (features > 0) @ _PLACES


def _probes(features: Steps) -> NDArray[np.uint64]:
    features = features[:: len(features) // _PROBED_STEPS + 1]
    unsure = np.abs(features).argsort(axis=1, kind="stable")[:, :_UNSURE_BITS]
    return (_keys(features)[:, None] ^ _PLACES[unsure] @ _FLIPS.T).ravel()
