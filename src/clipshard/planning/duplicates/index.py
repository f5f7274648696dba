"""Finds the few fingerprints that one may be a copy of, in a time that hardly grows with them.

A *key* is a hash of the signs of a step's features: of its picture, which finds a scene, or of its
motion, which tells one fixed camera's recordings apart.
"""

import hashlib
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from clipshard.media.scan.fingerprints import Steps
from .motion import STILL, dots, interpolate, motion_of

_KEY_LAG = 3  # steps
_KEY_FEATURES = 32
_PROBED_STEPS = 24
_PHASES = np.resize([0, 0.5], _PROBED_STEPS)
_UNSURE_SIGNS = 4  # a key is also looked up with these, its weakest, changed in every way
_ROW = 8  # the most fingerprints that one key gives, however many have it
# For each probed step's picture, and for its motion, which fewer videos share by chance.
_VOTES = np.tile([1, 3], _PROBED_STEPS)
_CANDIDATES = 4

# A key is the XOR of a random word for each positive feature, which leaves room for a number.
_KEY_BITS, _NUMBER_BITS = 39, 24
_WORDS = np.frombuffer(hashlib.shake_128().digest(8 * _KEY_FEATURES), "<i8") % (1 << _KEY_BITS)
_FLIPS = np.array(list(product((0, 1), repeat=_UNSURE_SIGNS)))

Keys = NDArray[np.int64]


class FingerprintIndex:
    """A hash table, whose rows hold the latest keys, each with its fingerprint's number."""

    def __init__(self, lengths: Sequence[int]) -> None:
        """`lengths` are the steps of each fingerprint that will be added."""
        self._rows = np.zeros((sum(lengths) // 2 + 1024, _ROW), np.int64)
        # The more videos there are, the more votes the likeliest of them gets by chance.
        self._least_votes = 3 * np.log10(len(lengths) + 1)

    def add(self, number: int, steps: Steps) -> list[int]:
        """Returns the earlier fingerprints that share enough of its keys, likeliest first."""
        features = _keyed(steps)
        if not features.size:
            return []
        candidates = self._candidates(_probes(features))
        keys = _keys(features).ravel()
        places = keys % len(self._rows)
        self._rows[places, 1:] = self._rows[places, :-1]
        self._rows[places, 0] = keys << _NUMBER_BITS | number
        return candidates

    def _candidates(self, probes: Keys) -> list[int]:
        found = self._rows.take(probes % len(self._rows), axis=0)
        found ^= probes[..., None] << _NUMBER_BITS
        hits = np.flatnonzero(found < 1 << _NUMBER_BITS)
        others, which = np.unique(found.take(hits), return_inverse=True)
        shared = np.zeros((len(others), len(_VOTES)), np.int64)
        shared[which, hits // (_ROW * len(_FLIPS))] = 1
        sharers = shared.sum(axis=0).clip(1)
        votes = shared * _VOTES
        ranking = (votes / sharers**2).sum(axis=1).argsort(kind="stable")[::-1]  # rare keys first
        # A picture that fills a row is a fixed camera's, and speaks for the likeliest video alone.
        votes[ranking[1:]] *= (sharers < _ROW) | (_VOTES > 1)
        ranking = ranking[votes.sum(axis=1)[ranking] >= self._least_votes]
        return [int(other) for other in others[ranking[:_CANDIDATES]]]


def _keyed(steps: Steps) -> Steps:
    """The picture and the motion of each step in which something moves: `[steps, 2, features]`."""
    motion = motion_of(steps, _KEY_LAG)
    moves = dots(motion, motion) > STILL**2
    motion[:, :_KEY_FEATURES] = steps[1 : 1 - _KEY_LAG, :_KEY_FEATURES]
    return motion[moves].reshape(-1, 2, _KEY_FEATURES)


def _keys(features: Steps) -> Keys:
    """Features that are all zero do not give 0, which marks an empty place."""
    keys: Keys = np.bitwise_xor.reduce((features > 0) * _WORDS, -1, initial=1)
    return keys


def _probes(features: Steps) -> Keys:
    """The keys that a copy is likeliest to have: `[probed, 2, flips]`."""
    # Every other probe is midway between two steps, where those of a trimmed copy may be.
    spaced = np.linspace(0, len(features) - 1, _PROBED_STEPS)
    features = interpolate(features, np.rint(spaced - _PHASES).clip(0) + _PHASES)
    unsure = np.abs(features).argsort(kind="stable")[..., None, :_UNSURE_SIGNS]
    probes: Keys = _keys(features)[..., None] ^ np.bitwise_xor.reduce(_WORDS[unsure] * _FLIPS, -1)
    return probes
