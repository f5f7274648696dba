"""What a codec is. The `graph_` methods run while a tf.data view is traced."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from clipshard.graphs import Tensors, no_autograph, size_of
from clipshard.lazy import tf
from clipshard.pictures import Pictures
from clipshard.pictures.geometry import Box
from clipshard.pictures.ycbcr import Picture, Pixels
from clipshard.records import keys
from clipshard.records.example import Feature, SequenceExample, ints
from clipshard.records.stored import StoredRecord

Tick = Callable[[], None]
_PLACE_KEYS = (keys.IMAGE_STARTS, keys.IMAGE_SIZES)
_MAX_UNROLLED = 32  # frames; an op a frame is faster than a loop, and slower to trace


@dataclass(frozen=True)
class EncodedFrames:
    """`count` frames of one `shape`, `(H, W, C)`. What `data` holds is up to the codec."""

    codec: "Codec"
    data: Sequence[bytes]
    count: int
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return sum(map(len, self.data))

    def decode(self, indices: Sequence[int] | None = None, box: Box | None = None) -> Pixels:
        """`[T, H, W, C]`: all the frames, or those at `indices`, in any order.

        Only what those frames need is decoded. A `box` gives only those pixels of each. Raises
        `ValueError` if the frames are damaged, and `IndexError` for an index or a box that they
        do not have. Safe to call from several threads.
        """
        top, left, height, width = box or (0, 0, *self.shape[:2])
        if not (0 <= top <= self.shape[0] - height and 0 <= left <= self.shape[1] - width):
            raise IndexError(f"{box} is not within frames of {list(self.shape)}")
        shape = height, width, *self.shape[2:]
        places: dict[int, list[int]] = {}
        chosen = range(self.count) if indices is None else indices
        for place, index in enumerate(chosen):
            if not 0 <= index < self.count:
                raise IndexError(f"there is no frame {index} among {self.count}")
            places.setdefault(int(index), []).append(place)
        array = np.empty((0, *shape), self.codec.dtype)
        for index, pixels in self._decoded(list(places)):
            if not len(array):  # only now is the shape known to be true, and safe to allocate
                array = np.empty((len(chosen), *shape), array.dtype)
            for place in places[index]:
                array[place] = pixels[top : top + height, left : left + width]
        return array

    def decode_each(self, indices: Sequence[int]) -> Iterator[Pixels]:
        """The frames at `indices`, which must rise, one at a time and in one pass."""
        return (pixels for _, pixels in self._decoded(list(indices)))

    def _decoded(self, indices: list[int]) -> Iterator[tuple[int, Pixels]]:
        for index, pixels in self.codec.decode(self, indices):
            if pixels.shape != self.shape:
                raise ValueError(f"frame {index} is {list(pixels.shape)}, not {list(self.shape)}")
            yield index, pixels


@dataclass(frozen=True)
class Codec(ABC):
    """One way to store a stream's frames. The same pictures must always give the same bytes.

    Attributes:
        dtype: That of the pixels. Only a lossless codec is given `uint16`, with one channel.
        has_pixels: Whether frames can be decoded from it. Otherwise only their size is kept.
        format: The record's `image/format`.
        format_version: The first that has it.
        bytes_a_pixel: A usual size in colour, at the default quality; `gray_share` of it in gray.
        is_intra: Whether each item of its `data` is one frame, which can go to another record.
        prefers_planes: Whether 4:2:0 planes are cheaper to encode than RGB, and lose no more.
    """

    format: ClassVar[bytes]
    format_version: ClassVar[int] = 1
    bytes_a_pixel: ClassVar[float]
    gray_share: ClassVar[float] = 1 / 3
    is_intra: ClassVar[bool] = False
    prefers_planes: ClassVar[bool] = False
    has_pixels: ClassVar[bool] = True
    dtype: str = "uint8"

    def frame_bytes(self, height: int, width: int, channels: int) -> float:
        """The likely size of a frame."""
        share = 1 if channels == 3 else self.gray_share * np.dtype(self.dtype).itemsize
        return height * width * self.bytes_a_pixel * share

    def encode(self, pictures: Pictures, *, quality: int, frame_rate: float) -> EncodedFrames:
        prepared = [self.prepare(picture, quality) for picture in pictures.frames]
        data = self.pack(prepared, quality, frame_rate, lambda: None)
        return EncodedFrames(self, data, len(pictures), pictures.shape)

    def prepare(self, picture: Picture, quality: int) -> Any:
        """The work on one frame alone, which the clips that overlap there share."""
        return picture

    @abstractmethod
    def pack(self, prepared: list[Any], quality: int, frame_rate: float, tick: Tick) -> list[bytes]:
        """The `data` of one record's prepared frames. Long work must call `tick` now and then."""

    @abstractmethod
    def decode(self, frames: EncodedFrames, indices: list[int]) -> Iterator[tuple[int, Pixels]]:
        """Each of `indices` once, in any order, as `[H, W, C]`. Raises `ValueError` on damage."""

    def write(self, frames: EncodedFrames, example: SequenceExample, prefix: str) -> None:
        example.context[prefix + keys.FORMAT] = Feature("bytes", [self.format])
        for key, size in zip(keys.SHAPE, frames.shape, strict=True):
            example.context[prefix + key] = ints(size)
        self.write_data(frames.data, example, prefix)

    def read(self, example: SequenceExample, prefix: str) -> EncodedFrames:
        shape = read_shape(example, prefix)
        count = len(example.lists[keys.TIMESTAMPS])
        return EncodedFrames(self, self.read_data(example, prefix), count, shape)

    def fetch(
        self, record: StoredRecord, numbers: Sequence[int], prefix: str
    ) -> tuple[EncodedFrames, Sequence[int]]:
        """Frames, and the indices among them of the `numbers`. No others need be decodable."""
        example = record.example(range(record.place.frames))
        data, shape = self.read_data(example, prefix), read_shape(example, prefix)
        return EncodedFrames(self, data, record.place.frames, shape), numbers

    @abstractmethod
    def write_data(self, data: Sequence[bytes], example: SequenceExample, prefix: str) -> None: ...

    @abstractmethod
    def read_data(self, example: SequenceExample, prefix: str) -> Sequence[bytes]: ...

    def check(self, example: SequenceExample, prefix: str, record: bytes) -> Iterator[str]:
        """For `verify`: what is wrong with how the frames lie in the serialized `record`."""
        return iter(())

    @abstractmethod
    def graph_features(self, prefix: str) -> dict[str, Any]:
        """What to parse of the context."""

    @abstractmethod
    def graph_load(self, parsed: Tensors, prefix: str) -> tuple[Any, Tensors]:
        """A place for each frame, and whatever else of the record `graph_decode` will need."""

    def graph_fetch(self, record: Any, places: Any, is_taken: Any) -> Any:
        """The *images* at some places. Those that are not taken may be left empty."""
        return places

    def graph_trim(self, images: Any, parts: Tensors) -> Tensors:
        """`parts`, which may lose what those images do not need."""
        return parts

    @abstractmethod
    def graph_decode(self, images: Any, parts: Tensors, shape: tuple[Any, Any, int]) -> Any:
        """The images' pixels. `parts` stacks what `graph_load` kept of their records."""

    def graph_crop(self, images: Any, parts: Tensors, shape: tuple[Any, Any, int], box: Box) -> Any:
        """`graph_decode`, of only the pixels in `box`."""
        return box.cut(self.graph_decode(images, parts, shape))


class ImageCodec(Codec):
    """A codec of one image a frame. A subclass needs only `prepare` and `decode_image`."""

    is_intra = True

    @abstractmethod
    def prepare(self, picture: Picture, quality: int) -> bytes: ...

    @abstractmethod
    def decode_image(self, image: bytes, shape: tuple[int, ...]) -> Pixels:
        """`[H, W, C]`, which should be of `shape`. Raises `ValueError` on damage."""

    def pack(self, prepared: list[Any], quality: int, frame_rate: float, tick: Tick) -> list[bytes]:
        return prepared

    def decode(self, frames: EncodedFrames, indices: list[int]) -> Iterator[tuple[int, Pixels]]:
        if len(frames.data) != frames.count:
            raise ValueError(f"it holds {len(frames.data)} encoded images, not {frames.count}")
        for index in indices:
            try:
                yield index, self.decode_image(frames.data[index], frames.shape)
            except ValueError as error:
                raise ValueError(f"frame {index} does not decode: {error}") from error

    def write_data(self, data: Sequence[bytes], example: SequenceExample, prefix: str) -> None:
        starts = example.add_at_end(prefix + keys.FRAMES, data)
        example.context[prefix + keys.IMAGE_STARTS] = ints(*starts)
        example.context[prefix + keys.IMAGE_SIZES] = ints(*map(len, data))

    def read_data(self, example: SequenceExample, prefix: str) -> Sequence[bytes]:
        return example.steps(prefix + keys.FRAMES)

    def fetch(
        self, record: StoredRecord, numbers: Sequence[int], prefix: str
    ) -> tuple[EncodedFrames, Sequence[int]]:
        """Exactly the images that are asked for."""
        images = record.values(prefix + keys.FRAMES, numbers)
        shape = read_shape(record.example(()), prefix)
        return EncodedFrames(self, images, len(images), shape), range(len(images))

    def check(self, example: SequenceExample, prefix: str, record: bytes) -> Iterator[str]:
        images, count = self.read_data(example, prefix), len(example.lists[keys.TIMESTAMPS])
        if len(images) != count:
            yield f"has {len(images)} images for {count} timestamps"
        starts, sizes = (example.context.get(prefix + key, ints()).values for key in _PLACE_KEYS)
        is_sized = list(sizes) == list(map(len, images)) and len(starts) == len(images)
        if not is_sized or not all(map(record.startswith, images, (-start for start in starts))):
            yield f"has images that are not where {prefix}{keys.IMAGE_STARTS} says"

    def graph_features(self, prefix: str) -> dict[str, Any]:
        """Only where the images lie: parsing them would copy every one."""
        return {prefix + key: tf.io.RaggedFeature(tf.int64) for key in _PLACE_KEYS}

    def graph_load(self, parsed: Tensors, prefix: str) -> tuple[Any, Tensors]:
        return tf.stack([parsed[prefix + key] for key in _PLACE_KEYS], 1), {}

    def graph_fetch(self, record: Any, places: Any, is_taken: Any) -> Any:
        starts, sizes = tf.unstack(places, axis=1)
        return tf.strings.substr(record, -starts, sizes * tf.cast(is_taken, tf.int64))

    def graph_decode(self, images: Any, parts: Tensors, shape: tuple[Any, Any, int]) -> Any:
        """Calls into Python. A codec that TensorFlow has an op for should use that instead."""

        def decode(images: Any, shape: Any) -> Pixels:
            return EncodedFrames(self, images, len(images), tuple(shape.tolist())).decode()

        pixels = tf.numpy_function(decode, [images, tf.stack(shape)], self.dtype, stateful=False)
        return tf.reshape(pixels, [size_of(images), *shape])


def read_shape(example: SequenceExample, prefix: str) -> tuple[int, ...]:
    return tuple(example.one(prefix + key) for key in keys.SHAPE)


def map_images(decode: Callable[[Any], Any], images: Any, dtype: str = "uint8") -> Any:
    """Stacks the tensors that `decode` gives for each of a tensor's images."""
    count = images.shape[0]
    if count is None or count > _MAX_UNROLLED:
        return tf.map_fn(no_autograph(decode), images, fn_output_signature=tf.as_dtype(dtype))
    frames: list[Any] = []
    for image in tf.unstack(images):
        # One after the other: samples run in parallel, and handing frames to threads costs.
        with tf.control_dependencies(frames[-1:]):
            frames.append(decode(image))
    return tf.stack(frames)
