"""Batches of dicts of arrays, padded to their largest member."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.numeric import Values


def stack_samples(samples: Sequence[Values], padding: Mapping[str, Any]) -> Values:
    return {key: stack([each[key] for each in samples], padding.get(key)) for key in samples[0]}


def stack(values: Sequence[Any], fill: Any = None) -> NDArray[Any]:
    """Pads each axis at its end, with `fill` or else with zeros. Strings become objects."""
    if isinstance(values[0], bytes | str):
        return np.array(values, object)
    shapes = {np.shape(value) for value in values}
    if len(shapes) == 1:
        return np.array(values)
    dtype = np.asarray(values[0]).dtype
    shape = (len(values), *map(max, zip(*shapes, strict=True)))
    stacked = np.full(shape, b"" if dtype.kind == "O" else fill or 0, dtype)
    for row, value in zip(stacked, values, strict=True):
        row[tuple(map(slice, np.shape(value)))] = value
    return stacked
