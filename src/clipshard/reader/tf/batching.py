"""Batches of dicts, padded to their largest member and perhaps grouped by length."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from clipshard.errors import OptionError
from clipshard.graphs import Tensors, no_autograph, size_of
from clipshard.lazy import tf
from clipshard.reader.core.buckets import Buckets

# The key of a clip's stored length, which `augment_sample` cannot change.
LENGTH = "clipshard/length"

_MAX_PADDED_RANK = 5  # of what tf.data can pad


def batch_by_length(
    samples: tf.data.Dataset, buckets: Buckets, size: int, stack: Any
) -> tf.data.Dataset:
    """Has `stack` make batches of each group's samples, in the order of `Buckets.batches`."""

    def group(sample: Tensors) -> tf.Tensor:
        length = sample[LENGTH if LENGTH in sample else "length"]
        is_past = length >= tf.constant(buckets.boundaries, tf.int32)
        return tf.reduce_sum(tf.cast(is_past, tf.int64))

    def own(batched: Tensors) -> Tensors:
        return {key: value for key, value in batched.items() if key != LENGTH}

    each = no_autograph(lambda _, members: stack(members))
    batches = samples.group_by_window(no_autograph(group), each, window_size=size)
    return batches.map(no_autograph(own), synchronous=True)


def batch(
    samples: tf.data.Dataset, size: int, drop_remainder: bool, padding: Mapping[str, Any]
) -> tf.data.Dataset:
    """Pads each axis at its end, with `padding[key]` or else with zero, `False` or `""`."""
    specs = samples.element_spec
    if all(spec.shape.is_fully_defined() for spec in specs.values()):
        return samples.batch(size, drop_remainder)
    if unranked := [key for key, spec in specs.items() if spec.shape.rank is None]:
        raise OptionError(
            f"{unranked[0]} has no known shape, so it cannot be batched; "
            "give it one with tf.ensure_shape in the augment function"
        )
    fills = {key: _fill(spec.dtype, padding.get(key)) for key, spec in specs.items()}
    deep = {key: spec.shape[1:] for key, spec in specs.items() if _is_too_deep(spec.shape)}
    if not deep:
        return samples.padded_batch(size, padding_values=fills, drop_remainder=drop_remainder)
    flat = {key: [math.prod(shape)] for key, shape in deep.items()}
    return (
        samples.map(no_autograph(lambda sample: _reshape(sample, 1, flat)))
        .padded_batch(size, padding_values=fills, drop_remainder=drop_remainder)
        .map(no_autograph(lambda batched: _reshape(batched, 2, deep)))
    )


def _fill(dtype: tf.DType, value: Any) -> tf.Tensor:
    return tf.zeros([], dtype) if value is None else tf.constant(value, dtype)


def _is_too_deep(shape: tf.TensorShape) -> bool:
    return bool(shape.rank > _MAX_PADDED_RANK and shape[1:].is_fully_defined())


def _reshape(tensors: Tensors, kept: int, shapes: Mapping[str, Sequence[int]]) -> Tensors:
    """Gives the named tensors new `shapes` after their first `kept` axes."""
    for key, shape in shapes.items():
        leading = [size_of(tensors[key], axis) for axis in range(kept)]
        tensors = tensors | {key: tf.reshape(tensors[key], [*leading, *shape])}
    return tensors
