"""Overlapping windows in order, with each frame decoded once.

A clip's windows are taken in blocks. Blocks decode their new frames in parallel, each then takes
over the frames that it shares with the block before, and a window is a slice of its block.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from clipshard.graphs import Tensors, no_autograph
from clipshard.lazy import tf
from clipshard.reader.core.sampling import WindowSampler
from .excerpts import Excerpt
from .options import ReadOptions
from .pixels import StreamReader
from .samples import Samples

_BLOCK_BYTES = 8_000_000  # of newly decoded pixels
_MAX_BLOCK_FRAMES = 256


class _Block(NamedTuple):
    """Windows `first` to `last - 1`. The frames are `shared` earlier ones, then `decoded`."""

    excerpt: Excerpt
    first: tf.Tensor
    last: tf.Tensor
    shared: tf.Tensor
    decoded: Tensors


@dataclass(frozen=True, kw_only=True)
class Sliding:
    """`frame_bytes` is the decoded size of the largest frame."""

    samples: Samples
    sampler: WindowSampler
    frame_bytes: int

    def stream(self, options: ReadOptions) -> tf.data.Dataset:
        excerpts = self.samples.source.excerpts(options, 0)
        blocks = excerpts.flat_map(no_autograph(self._firsts)).map(
            no_autograph(self._decode), tf.data.AUTOTUNE
        )
        nothing = {
            name: tf.zeros([side or 0 for side in spec.shape], spec.dtype)
            for name, spec in blocks.element_spec.decoded.items()
        }
        return blocks.scan(nothing, no_autograph(_take_over)).flat_map(no_autograph(self._windows))

    @property
    def _block_windows(self) -> int:
        frames = min(_BLOCK_BYTES // self.frame_bytes, _MAX_BLOCK_FRAMES) * self.sampler.step
        return max(1, frames // self.sampler.shift)

    def _firsts(self, excerpt: Excerpt) -> tf.data.Dataset:
        firsts = tf.data.Dataset.range(excerpt.first, excerpt.last, self._block_windows)
        return tf.data.Dataset.zip(tf.data.Dataset.from_tensors(excerpt).repeat(), firsts)

    def _decode(self, excerpt: Excerpt, first: tf.Tensor) -> _Block:
        shift, span, step = self.sampler.shift, self.sampler.span, self.sampler.step
        last = tf.minimum(first + self._block_windows, excerpt.last)
        start, stop = first * shift, (last - 1) * shift + span
        overlap = tf.minimum(excerpt.length - start, span - shift)
        shared = tf.cast(first > excerpt.opening, tf.int64) * ((overlap + step - 1) // step)
        start += shared * step
        taken = slice(start - excerpt.origin, stop - excerpt.origin, step)
        streams = self.samples.source.streams
        decoded = {each.stream.name: _decode_frames(each, excerpt, taken) for each in streams}
        return _Block(excerpt, first, last, shared, decoded)

    def _windows(self, block: _Block) -> tf.data.Dataset:
        step = self.sampler.step  # a block holds one frame in this many
        shift, stride = self.sampler.shift // step, self.sampler.stride // step
        span = (self.sampler.span - 1) // step + 1

        def window(number: tf.Tensor) -> Tensors:
            start = (number - block.first) * shift
            frames = {k: v[start : start + span : stride] for k, v in block.decoded.items()}
            return self.samples.sample(block.excerpt, number, frames)

        return tf.data.Dataset.range(block.first, block.last).map(no_autograph(window))


def _decode_frames(reader: StreamReader, excerpt: Excerpt, taken: slice) -> tf.Tensor:
    images, parts = excerpt.frames[reader.stream.name][taken], excerpt.parts[reader.stream.name]
    shape = [0, *reader.size(parts), reader.stream.channels]
    return tf.cond(
        tf.size(images) > 0,  # padded windows at a clip's end may bring no new frame
        lambda: reader.decode(images, parts),
        lambda: tf.zeros(shape, reader.dtype),
    )


def _take_over(before: Tensors, block: _Block) -> tuple[Tensors, _Block]:
    def extend(old: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
        # Between clips nothing is shared, and the reshape gives that nothing the new clip's size.
        shape = tf.concat([[block.shared], tf.shape(new, tf.int64)[1:]], 0)
        shared = tf.reshape(old[tf.shape(old, tf.int64)[0] - block.shared :], shape)
        return tf.ensure_shape(tf.concat([shared, new], 0), new.shape)

    decoded = tf.nest.map_structure(extend, before, block.decoded)
    return decoded, block._replace(decoded=decoded)
