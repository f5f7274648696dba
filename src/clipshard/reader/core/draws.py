"""Random numbers that follow from a key, and whole-number arithmetic to go with them.

All of it is plain operators on values that fit in an int64. So a Python `int`, a NumPy array and a
tensor give the same numbers, in every version of their libraries.
"""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np

from .table import Ints

KEYS = 2**32
_GOLDEN = 0x61C88647
_MULTIPLIERS = (0x21F0AAAD, 0x735A2D97)
_ROUNDS = 8
_FEW = 1024


class Draw(NamedTuple):
    """One random number, `key`, below `KEYS`. Any number of others follow from it by `at`."""

    key: Any

    def at(self, label: Any) -> "Draw":
        """The draw for a purpose, or for a number below `KEYS`."""
        number = zlib.crc32(label.encode()) if isinstance(label, str) else label
        key = (self.key + (number + 1) * _GOLDEN) % KEYS
        for multiplier in _MULTIPLIERS:
            key = (key ^ key // 2**15) * multiplier % KEYS
        return Draw(key ^ key // 2**15)

    def below(self, limit: Any) -> Any:
        """A whole number from 0 to `limit - 1`."""
        return self.key * limit // KEYS

    def between(self, low: float, high: float) -> Any:
        """A float64."""
        return self.key / KEYS * (high - low) + low

    def shuffled(self, positions: Ints, count: int) -> Ints:
        """What is at `positions` in a random order of `range(count)`.

        A long order is never made whole. A Feistel network permutes a square of numbers, and is
        applied again to those that land past `count`.
        """
        if count <= _FEW:
            return np.argsort(self.at(np.arange(count)).key)[positions]
        side = math.isqrt(count) + 1
        numbers, left = positions.copy(), np.arange(len(positions))
        while len(left):
            row, column = np.divmod(numbers[left], side)
            for turn in range(_ROUNDS):
                row, column = column, (row + self.at(turn).at(column).below(side)) % side
            numbers[left] = row * side + column
            left = left[numbers[left] >= count]
        return numbers


def least(first: Any, second: Any) -> Any:
    return (first + second - abs(first - second)) // 2


def most(first: Any, second: Any) -> Any:
    return (first + second + abs(first - second)) // 2
