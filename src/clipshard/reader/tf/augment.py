"""Random changes to a clip's pixels, with one draw for all its frames."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from clipshard.errors import OptionError
from clipshard.graphs import Box, as_floats, random_below, resize, size_of
from clipshard.lazy import tf
from clipshard.pictures.geometry import Geometry
from clipshard.reader.core import checks


@dataclass(frozen=True, kw_only=True)
class Augment:
    """Random changes, made in the order below. One draw serves all frames of a clip or window.

    Each change has a seed of its own, so adding one leaves the others' draws as they were.

    Attributes:
        pad: Black pixels to add on every side before the random crop.
        crop: The size of a random crop; with `pad` alone, the frame's own size.
        resized_crop: The size to which a random box is resized. The box has a share of the frame's
            area within `area`, and a width over height within `aspect`, as far as it fits.
        flip_horizontal: Mirror left and right, half of the time.
        flip_vertical: Mirror top and bottom, half of the time.
        brightness: Add up to this share of the full range, or take it away.
        contrast: Scale each frame about its mean by a factor within `1 +- contrast`.
    """

    pad: int = 0
    crop: checks.Size | None = None
    resized_crop: checks.Size | None = None
    area: tuple[float, float] = (0.3, 1.0)
    aspect: tuple[float, float] = (3 / 4, 4 / 3)
    flip_horizontal: bool = False
    flip_vertical: bool = False
    brightness: float = 0.0
    contrast: float = 0.0

    def __post_init__(self) -> None:
        checks.whole("pad", self.pad, 0)
        for name in ("crop", "resized_crop"):
            if getattr(self, name) is not None:
                checks.sides(name, getattr(self, name))
        _check_range("area", self.area, 1)
        _check_range("aspect", self.aspect, 100)
        for name in ("brightness", "contrast"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) <= 1:
                raise OptionError(f"{name} is {value!r}; give a share from 0 to 1, such as 0.2")

    def __call__(self, video: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Changes `[T, H, W, C]` frames, uint8 or floats from 0 to 1. `seed` is two integers."""
        return self._apply(tf.convert_to_tensor(video), seed)[0]

    def _apply(self, video: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, Geometry]:
        crop, box, mirror, flip, brightness, contrast = tf.unstack(tf.random.split(seed, 6))
        geometry = Geometry()
        if self.pad or self.crop is not None:
            video, geometry = self._pad_and_crop(video, crop)
        if self.resized_crop is not None:
            video, step = self._crop_and_resize(video, box)
            geometry = geometry.then(step)
        if self.flip_horizontal:
            video, step = _maybe_reverse(video, 2, mirror)
            geometry = geometry.then(step)
        if self.flip_vertical:
            video, step = _maybe_reverse(video, 1, flip)
            geometry = geometry.then(step)
        if self.brightness or self.contrast:
            offset = _uniform(-self.brightness, self.brightness, brightness)
            video = _tone(video, offset, _uniform(1 - self.contrast, 1 + self.contrast, contrast))
        return video, geometry

    def _pad_and_crop(self, video: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, Geometry]:
        own = size_of(video, 1), size_of(video, 2)
        wanted = own if self.crop is None else checks.sides("crop", self.crop)
        rows, columns = map(self._margin, own, wanted)
        cropped, crop = _random_crop(_pad(video, rows, columns), wanted[0], wanted[1], seed)
        return cropped, Geometry.crop(*as_floats(-rows, -columns)).then(crop)

    def _margin(self, own: Any, wanted: Any) -> Any:
        """`pad`, or as much more as a small frame among frames of many sizes needs for the crop."""
        if not isinstance(own, int):
            return tf.maximum(self.pad, (wanted - own + 1) // 2)
        if wanted > own + 2 * self.pad:
            raise OptionError(
                f"Augment's crop is {self.crop!r}, and a side of the frames is {own} pixels; "
                "give a smaller crop, more pad, or resized_crop"
            )
        return self.pad

    def _crop_and_resize(self, video: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, Geometry]:
        area_seed, aspect_seed, place_seed = tf.unstack(tf.random.split(seed, 3))
        own = tf.cast(tf.shape(video)[1:3], tf.float32)
        area = _uniform(*self.area, area_seed) * own[0] * own[1]
        aspect = tf.exp(_uniform(math.log(self.aspect[0]), math.log(self.aspect[1]), aspect_seed))
        box = tf.sqrt(tf.stack([area / aspect, area * aspect]))
        box *= tf.minimum(1.0, tf.reduce_min(own / box))
        height, width = tf.unstack(tf.cast(tf.maximum(tf.round(box), 1.0), tf.int32))
        cropped, crop = _random_crop(video, height, width, place_seed)
        size = checks.sides("resized_crop", self.resized_crop)
        return resize(cropped, *size), crop.then(Geometry.resize(as_floats(height, width), size))


def _random_crop(
    video: tf.Tensor, height: Any, width: Any, seed: tf.Tensor
) -> tuple[tf.Tensor, Geometry]:
    top_seed, left_seed = tf.unstack(tf.random.split(seed))
    top = random_below(size_of(video, 1) - height + 1, top_seed)
    left = random_below(size_of(video, 2) - width + 1, left_seed)
    known = [side if isinstance(side, int) else None for side in (height, width)]
    box = Box(top, left, height, width)
    return tf.ensure_shape(box.cut(video), [video.shape[0], *known, video.shape[3]]), box.geometry


def _pad(video: tf.Tensor, rows: Any, columns: Any) -> tf.Tensor:
    # TensorFlow pads and reverses several times as fast with three axes as with four.
    count, height, width, channels = (size_of(video, axis) for axis in range(4))
    lines = tf.reshape(video, [count, height, width * channels])
    lines = tf.pad(lines, [[0, 0], [rows] * 2, [columns * channels] * 2])
    return tf.reshape(lines, [count, height + 2 * rows, width + 2 * columns, channels])


def _maybe_reverse(video: tf.Tensor, axis: int, seed: tf.Tensor) -> tuple[tf.Tensor, Geometry]:
    def reverse() -> tf.Tensor:
        sizes = [size_of(video, each) for each in range(4)]
        folded = tf.reshape(
            video, [math.prod(sizes[:axis]), sizes[axis], math.prod(sizes[axis + 1 :])]
        )
        return tf.reshape(tf.reverse(folded, [1]), sizes)

    draw, size = random_below(2, seed), as_floats(size_of(video, 1), size_of(video, 2))
    flip = Geometry.flip(size, *as_floats(draw * (axis == 1), draw * (axis == 2)))
    return tf.cond(draw == 1, reverse, lambda: video), flip


def _tone(video: tf.Tensor, offset: tf.Tensor, factor: tf.Tensor) -> tf.Tensor:
    white = float(video.dtype.max) if video.dtype.is_integer else 1.0
    pixels = tf.cast(video, tf.float32)
    mean = tf.reduce_mean(pixels, axis=(1, 2, 3), keepdims=True)
    pixels = pixels * factor + (mean * (1 - factor) + offset * white)
    pixels = tf.clip_by_value(pixels, 0.0, white)
    return tf.cast(tf.round(pixels) if video.dtype.is_integer else pixels, video.dtype)


def _uniform(low: float, high: float, seed: tf.Tensor) -> tf.Tensor:
    return tf.random.stateless_uniform([], seed, float(low), float(high))


def _check_range(name: str, value: Any, most: int) -> None:
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    if not (
        is_pair and all(isinstance(x, Real) for x in value) and 0 < value[0] <= value[1] <= most
    ):
        raise OptionError(f"{name} is {value!r}; give (low, high), with 0 < low <= high <= {most}")
