"""Encoded frames to `[T, H, W, C]` tensors: only the frames, and the pixels, that are wanted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from clipshard.graphs import Box, Tensors, as_floats, random_below, resize
from clipshard.lazy import tf
from clipshard.pictures.geometry import Geometry
from clipshard.records import keys
from clipshard.records.schema import Stream


@dataclass(frozen=True, kw_only=True)
class Framing:
    """A resize, to a short side or to (height, width), then a crop: at the centre, or `random`."""

    resize: int | tuple[int, int] | None = None
    crop: tuple[int, int] | None = None
    random: bool = False

    def scaled(self, height: Any, width: Any) -> tuple[Any, Any]:
        """The size before the crop: resized, then enlarged if the crop would not fit."""
        least, most = (min, max) if _are_known(height, width) else (tf.minimum, tf.maximum)
        if isinstance(self.resize, tuple):
            height, width = self.resize
        elif self.resize is not None:
            short = least(height, width)
            height, width = ((side * self.resize + short // 2) // short for side in (height, width))
        if self.crop is None:
            return height, width
        rows, columns = self.crop
        return (
            most(most(height, rows), -(-height * columns // width)),
            most(most(width, columns), -(-width * rows // height)),
        )

    def box(self, height: Any, width: Any, seed: tf.Tensor | None) -> Box | None:
        """The crop of a frame that has been scaled to this size."""
        if self.crop is None:
            return None
        slack = height - self.crop[0], width - self.crop[1]
        if not self.random:
            return Box(slack[0] // 2, slack[1] // 2, *self.crop)
        seeds = tf.random.split(seed)
        return Box(
            random_below(slack[0] + 1, seeds[0]), random_below(slack[1] + 1, seeds[1]), *self.crop
        )

    def geometry(self, height: Any, width: Any, seed: tf.Tensor) -> Geometry:
        scaled = self.scaled(height, width)
        resized = Geometry.resize(as_floats(height, width), as_floats(*scaled))
        return resized.then(box.geometry) if (box := self.box(*scaled, seed)) else resized

    def shape(self, height: int | None, width: int | None) -> tuple[int | None, int | None]:
        """The final size, as far as it is known while tracing."""
        if self.crop is not None:
            return self.crop
        if isinstance(self.resize, tuple):
            return self.resize
        if self.resize is None:
            return height, width
        return self.scaled(height, width) if _are_known(height, width) else (None, None)


@dataclass(frozen=True, kw_only=True)
class StreamReader:
    """Loads and decodes one stream's frames.

    An *image* is what the codec holds of a frame until it is decoded. `parts` stacks what the
    images need of each of their records.
    """

    stream: Stream
    framing: Framing
    dtype: tf.DType

    def features(self) -> dict[str, Any]:
        sides = dict.fromkeys(self._size_keys, tf.io.FixedLenFeature([], tf.int64))
        return sides | self.stream.codec.graph_features(self.stream.prefix)

    def load(self, parsed: Tensors) -> tuple[tf.Tensor, Tensors]:
        """The places of a record's images, for the codec to fetch, and its item of `parts`."""
        places, part = self.stream.codec.graph_load(parsed, self.stream.prefix)
        part["size"] = tf.cast(tf.stack([parsed[key] for key in self._size_keys]), tf.int32)
        return places, {name: value[None] for name, value in part.items()}

    def size(self, parts: Tensors) -> tuple[Any, Any]:
        """The stored height and width: each an `int` if it is the same in every clip."""
        return self.stream.height or parts["size"][0, 0], self.stream.width or parts["size"][0, 1]

    def decode(self, images: tf.Tensor, parts: Tensors, seed: tf.Tensor | None = None) -> tf.Tensor:
        """One or more `images` as framed `[T, H, W, C]` pixels. `seed` places a random crop."""
        size = self.size(parts)
        scaled = self.framing.scaled(*size)
        box = self.framing.box(*scaled, seed)
        codec, stored = self.stream.codec, (images, parts, (*size, self.stream.channels))

        def as_stored() -> tf.Tensor:
            return codec.graph_decode(*stored) if box is None else codec.graph_crop(*stored, box)

        def resized() -> tf.Tensor:
            video = resize(codec.graph_decode(*stored), *scaled)
            return video if box is None else box.cut(video)

        if self.framing == Framing(random=self.framing.random):
            video = as_stored()
        elif _are_known(*size, *scaled):
            video = as_stored() if scaled == size else resized()
        else:
            video = tf.cond(tf.reduce_all(tf.equal(scaled, size)), as_stored, resized)
        sides = self.framing.shape(self.stream.height, self.stream.width)
        video = tf.ensure_shape(video, [images.shape[0], *sides, self.stream.channels])
        return video if self.dtype == tf.uint8 else tf.cast(video, self.dtype) / 255

    @property
    def _size_keys(self) -> list[str]:
        return [self.stream.prefix + key for key in (keys.HEIGHT, keys.WIDTH)]


def _are_known(*sides: Any) -> bool:
    return all(isinstance(side, int) for side in sides)
