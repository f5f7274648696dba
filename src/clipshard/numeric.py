"""Operations on NumPy arrays and tensors alike, so that both readers can share a piece of code.

Each gives a tensor if its first argument is one. None loads TensorFlow otherwise.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.lazy import tf

# By key: arrays, NumPy scalars and `bytes` for strings; or else tensors.
Values = dict[str, Any]

_PLAIN = np.ndarray, np.generic, int, float


def is_tensor(value: Any) -> bool:
    return not isinstance(value, _PLAIN)


def cast(values: Any, dtype: str) -> Any:
    return tf.cast(values, dtype) if is_tensor(values) else values.astype(dtype, copy=False)


def count_of(values: Any) -> Any:
    """The length of the first axis: an `int`, or an int64 tensor."""
    return tf.shape(values, tf.int64)[0] if is_tensor(values) else len(values)


def arange(count: Any) -> Any:
    return tf.range(count, dtype=tf.int64) if is_tensor(count) else np.arange(count)


def vector(numbers: Sequence[Any]) -> Any:
    """Of float32, and a tensor if any of the numbers is one."""
    if any(map(is_tensor, numbers)):
        return tf.stack([tf.cast(each, tf.float32) for each in numbers])
    return np.array(numbers, np.float32)


def reshape(values: Any, *shape: Any) -> Any:
    return tf.reshape(values, _sizes(shape)) if is_tensor(values) else values.reshape(shape)


def concat(pieces: Sequence[Any], axis: int) -> Any:
    return (tf.concat if is_tensor(pieces[0]) else np.concatenate)(pieces, axis)


def take(values: Any, indices: Any, axis: int = 0) -> Any:
    if is_tensor(values):
        return tf.gather(values, indices, axis=axis)
    return values.take(indices, axis)


def where(condition: Any, values: Any, others: Any) -> Any:
    return (tf.where if is_tensor(condition) else np.where)(condition, values, others)


def maximum(values: Any, others: Any) -> Any:
    return (tf.maximum if is_tensor(values) else np.maximum)(values, others)


def minimum(values: Any, others: Any) -> Any:
    return (tf.minimum if is_tensor(values) else np.minimum)(values, others)


def filled(like: Any, shape: Sequence[Any], fill: Any) -> Any:
    """In the framework and the dtype of `like`."""
    if is_tensor(like):
        return tf.fill(_sizes(shape), tf.constant(fill, like.dtype))
    return np.full(shape, fill, like.dtype)


def scatter(values: Any, places: Any, shape: Sequence[Any], fill: Any) -> Any:
    """`[*shape, ...]` of `fill`, with each of `values` at its place, counted through `shape`."""
    count, rest = math.prod(shape), values.shape[1:]
    if is_tensor(values):
        flat = filled(values, [count, *rest], fill)
        return reshape(tf.tensor_scatter_nd_update(flat, places[:, None], values), *shape, *rest)
    flat = np.empty((count, *rest), values.dtype)
    flat.fill(fill)
    flat[places] = values
    return flat.reshape(*shape, *rest)


def ranks(numbers: Any) -> tuple[Any, Any]:
    """Each number's place among the distinct ones in ascending order, and how many those are."""
    if not is_tensor(numbers):
        distinct = np.array(sorted(set(numbers.tolist())), np.int64)  # quicker than `np.unique`
        return distinct.searchsorted(numbers), len(distinct)
    distinct, places = tf.unique(numbers, tf.int64)
    order = tf.cast(tf.math.invert_permutation(tf.argsort(distinct)), tf.int64)
    return tf.gather(order, places), tf.size(distinct, tf.int64)


def pad_frames(values: NDArray[Any], size: int | None, fill: int = 0) -> NDArray[Any]:
    """An array lengthened along its first axis to `size`, if that is given."""
    if size is None or len(values) == size:
        return values
    return np.concatenate([values, filled(values, (size - len(values), *values.shape[1:]), fill)])


def _sizes(shape: Sequence[Any]) -> list[Any]:
    """Sizes of one type, of which those that are known while tracing stay known."""
    return [tf.cast(side, tf.int32) if is_tensor(side) else side for side in shape]
