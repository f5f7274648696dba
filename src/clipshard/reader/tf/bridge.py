"""Values from Python into a graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from clipshard.graphs import Tensors
from clipshard.lazy import tf
from clipshard.numeric import Values
from clipshard.reader.arrays.batching import stack

_SHAPE = "/shape"


def from_python(function: Callable[..., Any], inputs: Sequence[Any], specs: Any) -> Any:
    """Calls `function` with `int`s. It gives arrays that are nested as `specs` are."""
    flat = tf.nest.flatten(specs)

    def call(numbers: Any) -> Any:
        return tf.nest.flatten(function(*numbers.tolist()))

    given = tf.numpy_function(call, [tf.stack(inputs)], [it.dtype for it in flat], stateful=False)
    given = tf.nest.flatten(given)
    for tensor, spec in zip(given, flat, strict=True):
        tensor.set_shape(spec.shape)
    return tf.nest.pack_sequence_as(specs, given)


class Stacking:
    """Carries many samples at once: stacked, and with their shapes where those vary."""

    def __init__(self, specs: Mapping[str, tf.TensorSpec]) -> None:
        self._specs = specs
        self._varying = [key for key, spec in specs.items() if not spec.shape.is_fully_defined()]

    @property
    def specs(self) -> dict[str, tf.TensorSpec]:
        stacked = {
            key: tf.TensorSpec([None, *it.shape], it.dtype) for key, it in self._specs.items()
        }
        ranks = {key + _SHAPE: self._specs[key].shape.rank for key in self._varying}
        return stacked | {key: tf.TensorSpec([None, rank], tf.int64) for key, rank in ranks.items()}

    def pack(self, samples: Sequence[Values]) -> Values:
        packed = {key: stack([each[key] for each in samples]) for key in self._specs}
        for key in self._varying:
            packed[key + _SHAPE] = np.array([each[key].shape for each in samples], np.int64)
        return packed

    def trim(self, row: Tensors) -> Tensors:
        """One sample, from its row of each stack."""
        sample = {key: row[key] for key in self._specs}
        for key in self._varying:
            shape = row[key + _SHAPE]
            sample[key] = tf.ensure_shape(
                tf.slice(row[key], 0 * shape, shape), self._specs[key].shape
            )
        return sample

    @property
    def pads(self) -> bool:
        return bool(self._varying)
