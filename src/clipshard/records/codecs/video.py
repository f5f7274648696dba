"""A small H.264 MP4 a record. In a graph, a frame's *image* is its number in the clip."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from clipshard.graphs import Tensors, size_of
from clipshard.lazy import tf
from clipshard.pictures import Pictures
from clipshard.pictures.ycbcr import Pixels, to_pixels
from clipshard.records import keys
from clipshard.records.example import Feature, SequenceExample, ints
from clipshard.records.stored import StoredRecord
from .base import Codec, EncodedFrames, Tick, read_shape

_LARGEST_READ_WHOLE = 256 << 10  # bytes; reading only some packets takes two more requests


class Video(Codec):
    """`graph_parts` name what `frames_of` takes of all that `graph_load` keeps."""

    graph_parts: ClassVar[tuple[str, ...]] = ("movie",)
    format = b"MP4"
    bytes_a_pixel = 0.03
    gray_share = 0.85
    prefers_planes = True

    def pack(self, prepared: list[Any], quality: int, frame_rate: float, tick: Tick) -> list[bytes]:
        from clipshard.pictures.mp4 import write_mp4  # loads FFmpeg

        return [write_mp4(Pictures(prepared), quality=quality, frame_rate=frame_rate, tick=tick)]

    def decode(self, frames: EncodedFrames, indices: list[int]) -> Iterator[tuple[int, Pixels]]:
        from clipshard.pictures.mp4 import read_mp4

        height, width, channels = frames.shape
        if len(frames.data) != 1:
            raise ValueError(f"it holds {len(frames.data)} MP4 files, not 1")
        for index, planes in read_mp4(frames.data[0], frames.count, indices):
            pixels = to_pixels(planes if channels == 3 else planes[:1])
            rows, columns, _ = pixels.shape  # which were padded to be even
            yield index, pixels[: rows - height % 2, : columns - width % 2]

    def write_data(self, data: Sequence[bytes], example: SequenceExample, prefix: str) -> None:
        example.context[prefix + keys.MEDIA] = Feature("bytes", data)
        example.context[prefix + keys.MEDIA_START] = ints(*example.lists[keys.TIMESTAMPS][0].values)

    def read_data(self, example: SequenceExample, prefix: str) -> Sequence[bytes]:
        return [example.one(prefix + keys.MEDIA)]

    def check(self, example: SequenceExample, prefix: str, record: bytes) -> Iterator[str]:
        """Format version 1 did not always have the start."""
        key, first = prefix + keys.MEDIA_START, list(example.steps(keys.TIMESTAMPS)[:1])
        if key not in example.context:
            if self.format_version > 1:
                yield f"has no {key}"
        elif (start := list(example.context[key].values)) != first:
            yield f"has {start} as {key}, and its frames begin at {first}"

    def fetch(
        self, record: StoredRecord, numbers: Sequence[int], prefix: str
    ) -> tuple[EncodedFrames, Sequence[int]]:
        """Of a large MP4, only its tables and the packets that those frames need are read."""
        from clipshard.pictures.mp4 import read_hollow_mp4

        key, count = prefix + keys.MEDIA, record.place.frames
        if record.place.bytes <= _LARGEST_READ_WHOLE or len(numbers) == count:
            return super().fetch(record, numbers, prefix)
        data = read_hollow_mp4(record.count_bytes(key), partial(record.slices, key), count, numbers)
        shape = read_shape(record.example(numbers), prefix)
        return EncodedFrames(self, [data], count, shape), numbers

    def graph_features(self, prefix: str) -> dict[str, Any]:
        return {prefix + keys.MEDIA: tf.io.FixedLenFeature([], tf.string)}

    def graph_load(self, parsed: Tensors, prefix: str) -> tuple[Any, Tensors]:
        first = parsed[keys.PART_FIRST_FRAME]
        stop = first + tf.size(parsed[keys.TIMESTAMPS], tf.int64)
        kept = {"movie": parsed[prefix + keys.MEDIA], "span": tf.stack([first, stop])}
        return tf.range(first, stop), kept

    def graph_decode(self, images: Any, parts: Tensors, shape: tuple[Any, Any, int]) -> Any:
        inputs = [images, parts["span"], tf.stack(shape), *map(parts.get, self.graph_parts)]
        pixels = tf.numpy_function(self._decode_movies, inputs, tf.uint8, stateful=False)
        return tf.reshape(pixels, [size_of(images), *shape])

    def frames_of(self, count: int, shape: tuple[int, ...], kept: Sequence[Any]) -> EncodedFrames:
        """From one record's `graph_parts`."""
        return EncodedFrames(self, kept[:1], count, shape)

    def _decode_movies(self, numbers: Any, spans: Any, shape: Any, *parts: Any) -> Pixels:
        pieces = []
        # In runs, since a looped sample comes back to its first record.
        owners = spans[:, 0].searchsorted(numbers, "right") - 1
        edges = np.flatnonzero(np.diff(owners)) + 1
        for owner, wanted in zip(owners[[0, *edges]], np.split(numbers, edges), strict=True):
            first, stop = spans[owner].tolist()
            kept = [each[owner] for each in parts]
            frames = self.frames_of(stop - first, tuple(shape.tolist()), kept)
            pieces.append(frames.decode((wanted - first).tolist()))
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


CODEC = Video()
