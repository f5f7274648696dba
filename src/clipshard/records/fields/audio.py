"""A clip's sound: mono float32 `[S]`, which is empty for a video without any, unless filled.

A record's sound starts at `sample_at` of its first timestamp. It ends where the next part's starts
or, in the last part, where the last frame ends. If the copies of one frame fill several records,
those hold no other frame, and each has its copies' share of the sound.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.graphs import Take, Tensors
from clipshard.lazy import tf
from clipshard.records import keys
from clipshard.records.example import Feature, SequenceExample, floats
from clipshard.records.names import Names
from clipshard.records.parts import DecodedPart
from clipshard.records.spans import sample_at
from clipshard.records.stored import StoredRecord
from clipshard.text import format_duration
from .base import Field


@dataclass(frozen=True, kw_only=True)
class Audio(Field):
    kind = "audio"
    is_per_frame = True
    is_unbroken = True
    length_key = "audio_length"
    name: str = "audio"
    sample_rate: int

    @property
    def bytes_a_second(self) -> int:
        return 4 * self.sample_rate

    def cut(self, loaded: None, part: DecodedPart) -> NDArray[np.float32]:
        return np.empty(0, np.float32) if part.audio is None else part.audio

    def remarks(self, loaded: None, last: DecodedPart) -> list[str]:
        if last.audio is not None:
            return []
        return ["{clips} had no sound, and got empty audio; --fill-silence stores silence instead"]

    def write(self, value: NDArray[np.float32], example: SequenceExample) -> None:
        example.context[keys.SAMPLE_RATE] = floats(self.sample_rate)
        example.lists[keys.AUDIO] = [Feature("float", value.data)]

    def read(self, example: SequenceExample) -> NDArray[np.float32]:
        values = example.lists[keys.AUDIO][0].values
        return np.fromiter(values, np.float32, len(values))  # np.array would make a list first

    def fetch(self, record: StoredRecord, numbers: Sequence[int]) -> NDArray[np.float32]:
        """Cuts where `_sample_edges` does, but reads only the timestamps near the two ends."""
        frames, count = record.place.frames, record.count_floats(keys.AUDIO)
        ends = numbers[0], numbers[-1] + 1
        near = sorted(
            {0, *(n for end in ends for n in range(max(end - 1, 0), min(end + 2, frames)))}
        )
        times = dict(zip(near, record.timestamps(near), strict=True))

        def start_of(frame: int) -> int:
            time = times[frame] if frame in times else record.timestamps([frame])[0]
            return int(sample_at(time, self.sample_rate))

        def edge(number: int) -> int:
            origin, start, first, stop = start_of(0), start_of(number), number, number + 1
            while first > 0 and start_of(first - 1) == start:
                first -= 1
            while stop < frames and start_of(stop) == start:
                stop += 1
            low = min(start - origin, count)
            high = min(start_of(stop) - origin, count) if stop < frames else count
            return low + (high - low) * (number - first) // (stop - first)

        return record.floats(keys.AUDIO, *(edge(end) if end < frames else count for end in ends))

    def check(self, value: NDArray[np.float32], frames: int) -> None:
        """It has a step a sample, and not a frame."""

    @property
    def meaning(self) -> str:
        return f"mono sound at {self.sample_rate:,} Hz"

    def describe(self, value: NDArray[np.float32]) -> str:
        if not len(value):
            return "none"
        seconds = format_duration(len(value) / self.sample_rate)
        return f"{seconds} at {self.sample_rate:,} Hz, peak {np.abs(value).max():.2f}"

    def graph_features(self) -> dict[str, Any]:
        return {keys.AUDIO: tf.io.RaggedFeature(tf.float32)}

    def graph_load(self, parsed: Tensors) -> Any:
        """The bytes of each frame's own samples."""
        samples = parsed[keys.AUDIO].values
        count = tf.size(samples, tf.int64)
        starts = sample_at(parsed[keys.TIMESTAMPS], self.sample_rate)
        edges = 4 * _sample_edges(starts - starts[0], count)
        data = tf.io.serialize_tensor(samples)  # ends with the samples' own bytes
        header = tf.cast(tf.strings.length(data), tf.int64) - 4 * count
        return tf.strings.substr(data, header + edges[:-1], tf.maximum(edges[1:] - edges[:-1], 0))

    def graph_value(self, loaded: Any, take: Take, names: Names) -> Any:
        return tf.io.decode_raw(tf.strings.reduce_join(loaded[take.extent]), tf.float32)


def _sample_edges(starts: Any, count: Any) -> Any:
    """Where each frame's samples begin, and then `count`.

    The copies of a repeated frame have one timestamp, and share its samples equally.
    """
    edges = tf.concat([tf.clip_by_value(starts, 0, count), [count]], 0)
    first, stop = (tf.searchsorted(starts, starts, side, tf.int64) for side in ("left", "right"))
    low, high = tf.gather(edges, first), tf.gather(edges, stop)
    copy = tf.range(tf.size(starts, tf.int64)) - first
    return tf.concat([low + (high - low) * copy // tf.maximum(stop - first, 1), [count]], 0)
