"""Small helpers for building TensorFlow graphs, which load it only when they are called."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from clipshard.lazy import tf

Tensors = dict[str, Any]


class Take(NamedTuple):
    """Some `frames` of an excerpt, padded to `size` if the view `pads`."""

    frames: tf.Tensor
    size: int | None
    pads: bool

    @property
    def count(self) -> Any:
        """The number of real frames: an `int` if it is known while tracing."""
        return tf.size(self.frames) if self.size is None or self.pads else self.size

    @property
    def extent(self) -> slice:
        """All the frames from the earliest that is taken to the latest."""
        return slice(tf.reduce_min(self.frames), tf.reduce_max(self.frames) + 1)

    def pick(self, values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, self.frames)

    def fit(self, picked: tf.Tensor, fill: Any = 0) -> tf.Tensor:
        if self.size is not None and self.pads:
            return pad_to(picked, self.size, fill)
        return tf.ensure_shape(picked, [self.size, *picked.shape[1:]])


def no_autograph(function: Callable[..., Any]) -> Any:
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
    count, rows, columns, channels = (size_of(video, axis) for axis in range(4))

    def convert(pixels: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.round(pixels) if video.dtype.is_integer else pixels, video.dtype)

    def enlarge() -> tf.Tensor:  # needs no antialiasing, and is several times as fast without
        return convert(tf.image.resize(video, (height, width)))

    def shrink() -> tf.Tensor:  # twice as fast with the frames as the channels of one image
        image = tf.reshape(tf.transpose(video, [1, 2, 0, 3]), [rows, columns, count * channels])
        image = convert(tf.image.resize(image, (height, width), antialias=True))
        return tf.transpose(tf.reshape(image, [height, width, count, channels]), [2, 0, 1, 3])

    return tf.cond(tf.logical_and(height >= rows, width >= columns), enlarge, shrink)
