"""A video's own packets, in an MP4 a record. Frames that have none are stored as `video` does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.graphs import Tensors
from clipshard.lazy import tf
from clipshard.pictures.packets.table import (
    FILE_TYPE,
    MARK,
    MARK_START,
    Extent,
    PacketTable,
    has_table,
)
from clipshard.pictures.ycbcr import Pixels
from clipshard.records import keys
from clipshard.records.stored import StoredRecord
from .base import EncodedFrames, read_shape
from .video import Video

_ADVICE = "if it was built with --trust-videos, build it again without, to reject damaged videos"


@dataclass(frozen=True)
class _FetchedFrames(EncodedFrames):
    """In place of `data`, the `table` reads the MP4's bytes as they are needed."""

    table: PacketTable


class Source(Video):
    """In a graph, a record's `movie` may be only the MP4's bytes from `origin` on."""

    format_version = 2
    graph_parts = ("movie", "table", "origin")

    def decode(self, frames: EncodedFrames, indices: list[int]) -> Iterator[tuple[int, Pixels]]:
        if (table := _table_of(frames)) is None:
            yield from super().decode(frames, indices)
            return
        from clipshard.pictures.packets.reading import read_pixels  # loads FFmpeg

        if table.frames != frames.count:
            raise ValueError(f"its MP4 holds {table.frames} frames, not {frames.count}")
        try:
            if indices:
                yield from read_pixels(table, sorted(indices), is_gray=frames.shape[2] == 1)
        except ValueError as error:
            raise ValueError(f"{error}; {_ADVICE}") from None

    def fetch(
        self, record: StoredRecord, numbers: Sequence[int], prefix: str
    ) -> tuple[EncodedFrames, Sequence[int]]:
        """The record keeps the blocks that it has read, so decoding seldom waits for storage."""
        from clipshard.pictures.packets.reading import needed_extents

        if not has_table(read := partial(record.slices, prefix + keys.MEDIA)):
            return super().fetch(record, numbers, prefix)
        table = PacketTable(read, record.place)
        read(needed_extents(table, numbers))
        shape = read_shape(record.example(()), prefix)
        return _FetchedFrames(self, (), record.place.frames, shape, table), numbers

    def graph_load(self, parsed: Tensors, prefix: str) -> tuple[Any, Tensors]:
        numbers, kept = super().graph_load(parsed, prefix)
        cut = partial(tf.strings.substr, kept["movie"])
        size = tf.io.decode_raw(cut(len(FILE_TYPE), 4), tf.int32, little_endian=False)[0]
        end = tf.where(cut(MARK_START, len(MARK)) == MARK, len(FILE_TYPE) + size, 0)
        return numbers, kept | {"table": cut(0, end), "origin": tf.constant(0, tf.int64)}

    def graph_trim(self, images: Any, parts: Tensors) -> Tensors:
        """A part may be far larger than the frames' packets, and Python is handed a copy."""
        inputs = [images, parts["span"], parts["table"], parts["origin"]]
        extents = tf.numpy_function(_extents_of, inputs, tf.int64, stateful=False)
        starts, stops = tf.unstack(tf.reshape(extents, [-1, 2]), axis=1)
        movies = tf.strings.substr(parts["movie"], starts - parts["origin"], stops - starts)
        shape = parts["origin"].shape
        trimmed = {"movie": movies, "origin": starts}
        return parts | {name: tf.ensure_shape(each, shape) for name, each in trimmed.items()}

    def graph_decode(self, images: Any, parts: Tensors, shape: tuple[Any, Any, int]) -> Any:
        return super().graph_decode(images, self.graph_trim(images, parts), shape)

    def frames_of(self, count: int, shape: tuple[int, ...], kept: Sequence[Any]) -> EncodedFrames:
        movie, table, origin = kept
        if not table:
            return super().frames_of(count, shape, kept)

        def read(extents: list[Extent]) -> list[bytes]:
            return [
                table[start:stop] if start < len(table) else movie[start - origin : stop - origin]
                for start, stop in extents
            ]

        return _FetchedFrames(self, (), count, shape, PacketTable(read))


def is_original(frames: EncodedFrames) -> bool:
    """Whether they are the source's own packets, and were not encoded again."""
    return _table_of(frames) is not None


def _table_of(frames: EncodedFrames) -> PacketTable | None:
    if isinstance(frames, _FetchedFrames):
        return frames.table
    read = partial(_slices, frames.data[0] if len(frames.data) == 1 else b"")
    return PacketTable(read) if has_table(read) else None


def _slices(data: bytes, extents: list[Extent]) -> list[bytes]:
    return [data[start:stop] for start, stop in extents]


def _extents_of(numbers: Any, spans: Any, tables: Any, origins: Any) -> NDArray[np.int64]:
    """For each record, the bytes of its MP4 that those frames of the clip may need."""
    from clipshard.pictures.packets.reading import widest_extent

    extents = []
    for (first, stop), table, origin in zip(spans, tables, origins, strict=True):
        own = (numbers[(first <= numbers) & (numbers < stop)] - first).tolist()
        if not own:
            extents.append((origin, origin))
        elif table:
            extents.append(widest_extent(PacketTable(partial(_slices, table)), min(own), max(own)))
        else:
            extents.append((0, np.iinfo(np.int32).max))
    return np.array(extents, np.int64)


CODEC = Source()
