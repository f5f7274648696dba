"""Encoded frames to `[T, H, W, C]` tensors: only the frames, and the pixels, that are wanted."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from clipshard.records import keys
from clipshard.records.record import EncodedFrames
from clipshard.records.schema import VideoSpec

from .graphs import Tensors, no_autograph, random_below, resize, size_of

_MAX_UNROLLED = 32  # frames; an op a frame is faster than a loop, and slower to trace
_PLACE_KEYS = (keys.IMAGE_STARTS, keys.IMAGE_SIZES)
_JPEG_MARGIN = 2  # pixels
_DCT = "INTEGER_ACCURATE"  # as every other JPEG library decodes; TensorFlow's default is rougher


class Box(NamedTuple):
    top: Any
    left: Any
    height: int
    width: int

    def cut(self, video: tf.Tensor) -> tf.Tensor:
        return tf.slice(video, [0, self.top, self.left, 0], [-1, self.height, self.width, -1])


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
class Pixels:
    """Loads and decodes one dataset's frames.

    An *image* is a frame's encoded bytes or, in the `video` encoding, its number in the clip. That
    goes with `parts`, which then has each record's MP4.
    """

    spec: VideoSpec
    framing: Framing
    dtype: tf.DType

    def features(self) -> dict[str, Any]:
        """What to parse of the context. Parsing the frames would copy every one of them."""
        context = {key: tf.io.FixedLenFeature([], tf.int64) for key in (keys.HEIGHT, keys.WIDTH)}
        if self.spec.encoding == "video":
            return context | {keys.MEDIA: tf.io.FixedLenFeature([], tf.string)}
        return context | dict.fromkeys(_PLACE_KEYS, tf.io.RaggedFeature(tf.int64))

    def load(self, parsed: dict[str, Any]) -> tuple[tf.Tensor, Tensors]:
        """The places of a record's images, for `fetch`, and its item of `parts`."""
        size = tf.cast(tf.stack([parsed[keys.HEIGHT], parsed[keys.WIDTH]]), tf.int32)
        if self.spec.encoding != "video":
            return tf.stack([parsed[key] for key in _PLACE_KEYS], 1), {"size": size[None]}
        first, count = parsed[keys.PART_FIRST_FRAME], tf.size(parsed[keys.TIMESTAMPS], tf.int64)
        part = {"size": size, "movie": parsed[keys.MEDIA], "span": tf.stack([first, first + count])}
        return tf.range(first, first + count), {name: value[None] for name, value in part.items()}

    def fetch(self, record: tf.Tensor, places: tf.Tensor, is_taken: tf.Tensor) -> tf.Tensor:
        """The images at some of the record's places. Those that are not taken may be left empty."""
        if self.spec.encoding == "video":
            return places
        starts, sizes = tf.unstack(places, axis=1)
        return tf.strings.substr(record, -starts, sizes * tf.cast(is_taken, tf.int64))

    def size(self, parts: Tensors) -> tuple[Any, Any]:
        """The stored height and width: each an `int` if it is the same in every clip."""
        return self.spec.height or parts["size"][0, 0], self.spec.width or parts["size"][0, 1]

    def decode(self, images: tf.Tensor, parts: Tensors, seed: tf.Tensor | None = None) -> tf.Tensor:
        """One or more `images` as framed `[T, H, W, C]` pixels. `seed` places a random crop."""
        size = self.size(parts)
        scaled = self.framing.scaled(*size)
        box = self.framing.box(*scaled, seed)

        def as_stored() -> tf.Tensor:
            return self._decode(images, parts, box)

        def resized() -> tf.Tensor:
            video = resize(self._decode(images, parts, None), *scaled)
            return video if box is None else box.cut(video)

        if self.framing == Framing(random=self.framing.random):
            video = as_stored()
        elif _are_known(*size, *scaled):
            video = as_stored() if scaled == size else resized()
        else:
            video = tf.cond(tf.reduce_all(tf.equal(scaled, size)), as_stored, resized)
        sides = self.framing.shape(self.spec.height, self.spec.width)
        video = tf.ensure_shape(video, [images.shape[0], *sides, self.spec.channels])
        return video if self.dtype == tf.uint8 else tf.cast(video, self.dtype) / 255

    def _decode(self, images: tf.Tensor, parts: Tensors, box: Box | None) -> tf.Tensor:
        channels = self.spec.channels
        if self.spec.encoding == "jpeg":
            return _decode_jpegs(images, channels, self.size(parts)[1], box)
        if self.spec.encoding == "png":
            video = _each(images, lambda image: tf.io.decode_png(image, channels))
        elif self.spec.encoding == "raw":
            video = tf.io.decode_raw(images, tf.uint8)
        else:
            inputs = [images, parts["movie"], parts["span"], parts["size"]]
            video = tf.numpy_function(self._decode_movies, inputs, tf.uint8, stateful=False)
        video = tf.reshape(video, [size_of(images), *self.size(parts), channels])
        return video if box is None else box.cut(video)

    def _decode_movies(
        self, numbers: NDArray[np.int64], movies: Any, spans: Any, sizes: Any
    ) -> NDArray[np.uint8]:
        from clipshard.media.stored import decode_frames  # only this encoding needs PyAV

        pieces = []
        for movie, (first, stop), (height, width) in zip(movies, spans, sizes, strict=True):
            if len(wanted := numbers[(numbers >= first) & (numbers < stop)]):
                frames = EncodedFrames(
                    encoding="video",
                    count=int(stop - first),
                    height=int(height),
                    width=int(width),
                    channels=self.spec.channels,
                    data=[movie],
                )
                pieces.append(decode_frames(frames, (wanted - first).tolist()))
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _decode_jpegs(images: tf.Tensor, channels: int, width: Any, box: Box | None) -> tf.Tensor:
    if box is None:
        return _each(images, partial(tf.io.decode_jpeg, channels=channels, dct_method=_DCT))
    # libjpeg takes a window's sides for the picture's, and gets the colour there a little wrong.
    left = tf.maximum(box.left - _JPEG_MARGIN, 0)
    right = tf.minimum(box.left + box.width + _JPEG_MARGIN, width)
    window = tf.stack([box.top, left, box.height, right - left])
    decode = partial(
        tf.io.decode_and_crop_jpeg, crop_window=window, channels=channels, dct_method=_DCT
    )
    return box._replace(top=0, left=box.left - left).cut(_each(images, decode))


def _each(images: tf.Tensor, decode: Any) -> tf.Tensor:
    count = images.shape[0]
    if count is not None and count <= _MAX_UNROLLED:
        frames: list[tf.Tensor] = []
        for image in tf.unstack(images):
            # One after the other: samples run in parallel, and handing frames to threads costs.
            with tf.control_dependencies(frames[-1:]):
                frames.append(decode(image))
        return tf.stack(frames)
    return tf.map_fn(no_autograph(decode), images, fn_output_signature=tf.uint8)


def _are_known(*sides: Any) -> bool:
    return all(isinstance(side, int) for side in sides)
