"""Overlapping windows in order, with each frame decoded once.

A clip's windows are taken in blocks. Blocks decode their new frames in parallel, each then takes
over the frames that it shares with the block before, and a window is a slice of its block.
"""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from clipshard.reader.core.sampling import WindowSampler

from .excerpts import Excerpt
from .graphs import Tensors, no_autograph
from .options import ReadOptions
from .pixels import Pixels
from .samples import Samples

_BLOCK_BYTES = 8_000_000  # of newly decoded pixels
_MAX_BLOCK_FRAMES = 256


class _Block(NamedTuple):
    """Windows `first` to `last - 1`. Their frames are `shared` earlier ones and then `video`."""

    excerpt: Excerpt
    first: tf.Tensor
    last: tf.Tensor
    shared: tf.Tensor
    video: tf.Tensor


@dataclass(frozen=True, kw_only=True)
class Sliding:
    """`frame_bytes` is the decoded size of the largest frame."""

    samples: Samples
    sampler: WindowSampler
    pixels: Pixels
    frame_bytes: int

    def stream(self, options: ReadOptions) -> tf.data.Dataset:
        excerpts = self.samples.source.excerpts(options, 0)
        blocks = excerpts.flat_map(no_autograph(self._firsts)).map(
            no_autograph(self._decode), tf.data.AUTOTUNE
        )
        nothing = tf.zeros(
            [side or 0 for side in blocks.element_spec.video.shape], self.pixels.dtype
        )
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
        images = excerpt.frames["video"][start - excerpt.origin : stop - excerpt.origin : step]
        shape = [0, *self.pixels.size(excerpt.parts), self.pixels.spec.channels]
        video = tf.cond(
            tf.size(images) > 0,  # padded windows at a clip's end may bring no new frame
            lambda: self.pixels.decode(images, excerpt.parts),
            lambda: tf.zeros(shape, self.pixels.dtype),
        )
        return _Block(excerpt, first, last, shared, video)

    def _windows(self, block: _Block) -> tf.data.Dataset:
        step = self.sampler.step  # a block holds one frame in this many
        shift, stride = self.sampler.shift // step, self.sampler.stride // step
        span = (self.sampler.span - 1) // step + 1

        def window(number: tf.Tensor) -> Tensors:
            start = (number - block.first) * shift
            video = block.video[start : start + span : stride]
            return self.samples.sample(block.excerpt, number, video)

        return tf.data.Dataset.range(block.first, block.last).map(no_autograph(window))


def _take_over(before: tf.Tensor, block: _Block) -> tuple[tf.Tensor, _Block]:
    # Between clips nothing is shared, and the reshape gives that nothing the new clip's size.
    shape = tf.concat([[block.shared], tf.shape(block.video, tf.int64)[1:]], 0)
    shared = tf.reshape(before[tf.shape(before, tf.int64)[0] - block.shared :], shape)
    video = tf.ensure_shape(tf.concat([shared, block.video], 0), block.video.shape)
    return video, block._replace(video=video)
