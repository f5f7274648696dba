"""Small helpers for building TensorFlow graphs."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

Tensors = dict[str, tf.Tensor]


def plain(function: Callable[..., Any]) -> Any:
    """`function` for tf.data to trace as it is. AutoGraph would spend seconds rewriting it."""
    return tf.autograph.experimental.do_not_convert(lambda *arguments: function(*arguments))


def size_of(tensor: tf.Tensor, axis: int = 0) -> Any:
    """The size of an axis: an `int` where it is known while tracing, else an int32 tensor."""
    known = tensor.shape[axis]
    return tf.shape(tensor)[axis] if known is None else known


def pad_to(values: tf.Tensor, size: int, fill: Any = 0) -> tf.Tensor:
    """`values` lengthened along its first axis, with `fill`, to a static `size`."""
    widths = [[0, size - tf.shape(values)[0]]] + [[0, 0]] * (values.shape.rank - 1)
    padded = tf.pad(values, widths, constant_values=tf.constant(fill, values.dtype))
    return tf.ensure_shape(padded, [size, *values.shape[1:]])


def resize(video: tf.Tensor, height: Any, width: Any) -> tf.Tensor:
    """`[T, H, W, C]` frames at another size, antialiased, in their own dtype."""
    resized = tf.image.resize(video, (height, width), antialias=True)
    if video.dtype.is_integer:
        return tf.saturate_cast(tf.round(resized), video.dtype)
    return tf.cast(resized, video.dtype)


def random_below(limit: Any, seed: tf.Tensor, dtype: tf.DType = tf.int32) -> tf.Tensor:
    """A whole number from 0 to `limit - 1`."""
    return tf.random.stateless_uniform([], seed, 0, limit, dtype)
