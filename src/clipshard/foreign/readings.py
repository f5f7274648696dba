"""Chooses among the arrays that fit a key's size, where the other keys leave it open."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import evidence
from .arrays import GuessedArray, SizeKey
from .contents import Shape


class Readings(NamedTuple):
    """The one to take, if any is likelier than the rest; and the others that nothing rules out."""

    best: GuessedArray | None
    others: list[GuessedArray]


def choose_reading(key: str, value: Any, shapes: Mapping[GuessedArray, Shape]) -> Readings:
    """`shapes` has the arrays that fit all records, the usual first, each as `value` has it."""
    first = next(iter(shapes))
    dtype = first.dtype
    if isinstance(value, bytes) and not dtype.startswith("float"):
        dtype = evidence.integer_type(value)
    if not (fitting := [array for array in shapes if array.dtype == dtype]):
        return Readings(None, _distinct(list(shapes), shapes))
    usual = fitting[0]
    if isinstance(usual.channels, SizeKey):
        return Readings(usual, [])
    if counted := [array for array in fitting if array.is_counted]:
        if counted[0].channels != 2 or dtype != "uint8":
            return Readings(counted[0], [])
        return Readings(None, _distinct([each for each in shapes if each.is_counted], shapes))
    item = np.dtype(dtype).newbyteorder("<")
    values = np.frombuffer(value, item) if isinstance(value, bytes) else np.asarray(value)
    channels = evidence.channels_in(values, shapes[usual][usual.width_axis])
    if channels is None and dtype.startswith("float") and re.search(r"(?i)flow(_raw)?$", key):
        channels = 2
    if seen := [array for array in fitting if array.channels == channels]:
        return Readings(seen[0], [])
    if usual.dimensions[0] == -1 and any(array.dimensions[0] != -1 for array in fitting):
        # Two frames are no likelier than two channels, or one picture of wider integers.
        return Readings(None, _distinct(list(shapes), shapes))
    return Readings(usual, _distinct(fitting, shapes)[1:])


def _distinct(
    arrays: list[GuessedArray], shapes: Mapping[GuessedArray, Shape]
) -> list[GuessedArray]:
    """Without those that differ from an earlier one only in axes of length 1."""
    found: dict[object, GuessedArray] = {}
    for array in arrays:
        found.setdefault((array.dtype, *(size for size in shapes[array] if size != 1)), array)
    return list(found.values())
