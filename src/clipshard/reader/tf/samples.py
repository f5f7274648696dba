"""Excerpts to decoded samples."""

from collections.abc import Collection
from dataclasses import dataclass

import tensorflow as tf

from .columns import Take
from .excerpts import Excerpt, ExcerptReader
from .graphs import Tensors, no_autograph
from .options import ReadOptions, fitting

# A shuffled batch of windows is drawn from this many excerpts: as many as fit, within these limits.
_LEAST_OPEN_EXCERPTS = 20
_MOST_OPEN_EXCERPTS = 256


@dataclass(frozen=True, kw_only=True)
class Samples:
    """Makes dicts with the `wanted` keys from what `source` reads."""

    source: ExcerptReader
    wanted: Collection[str]

    def stream(self, options: ReadOptions, parallel: int = tf.data.AUTOTUNE) -> tf.data.Dataset:
        """One epoch. Each sample is shuffled while it is still encoded, and decoded by itself."""
        if not self.source.sampler.is_single:
            return self._numbered(options).map(no_autograph(self.sample), parallel)
        excerpts = self.source.excerpts(options, options.buffer_bytes)
        return excerpts.map(
            no_autograph(lambda excerpt: self.sample(excerpt, excerpt.first)), parallel
        )

    def sample(
        self, excerpt: Excerpt, number: tf.Tensor, video: tf.Tensor | None = None
    ) -> Tensors:
        """The clip's sample `number`. `video` is its real frames, if they are decoded already."""
        take = self._take(excerpt, number)
        sample = {"view": tf.cast(number, tf.int32)}
        for column in self.source.columns:
            sample |= column.give(getattr(excerpt, column.scope)[column.name], take)
        if self.source.pixels:
            sample["video"] = (
                self._video(excerpt, number, take) if video is None else take.fit(video)
            )
        return {key: value for key, value in sample.items() if key in self.wanted}

    def _numbered(self, options: ReadOptions) -> tf.data.Dataset:
        """(excerpt, number) for each sample. An excerpt's samples share its tensors."""
        source, budget = self.source, options.buffer_bytes
        excerpts = source.excerpts(options, budget // 4)
        if not options.shuffle:
            return excerpts.flat_map(
                no_autograph(lambda each: _pairs(each, tf.range(each.first, each.last)))
            )
        at_once = fitting(source.plan.held_bytes, budget * 3 // 4)
        at_once = min(max(at_once, _LEAST_OPEN_EXCERPTS), _MOST_OPEN_EXCERPTS)
        # Taking turns is too regular an order, so a small buffer follows.
        pairs = excerpts.interleave(no_autograph(_shuffled_pairs), at_once)
        return options.mix(pairs, at_once // 2, "turns")

    def _take(self, excerpt: Excerpt, number: tf.Tensor) -> Take:
        sampler = self.source.sampler
        start = sampler.start(number, excerpt.length, excerpt.draw) - excerpt.origin
        stop = tf.minimum(start + sampler.span, excerpt.length - excerpt.origin)
        target = start + (sampler.reach - 1)
        return Take(start, stop, sampler.stride, sampler.size, sampler.pads, target)

    def _video(self, excerpt: Excerpt, number: tf.Tensor, take: Take) -> tf.Tensor:
        pixels = self.source.pixels
        assert pixels is not None
        images = take.pick(excerpt.frames["video"])
        seed = tf.stack([excerpt.draw, -1 - number])  # the sample's start has (draw, number)

        def full() -> tf.Tensor:
            return pixels.decode(tf.ensure_shape(images, [take.size]), excerpt.parts, seed)

        def short() -> tf.Tensor:
            return take.fit(pixels.decode(images, excerpt.parts, seed))

        return tf.cond(take.count == take.size, full, short) if take.pads else full()


def excerpt_limit(options: ReadOptions) -> int:
    """The bytes of an excerpt at which enough of them can be open to shuffle windows well."""
    return options.buffer_bytes * 3 // 4 // _LEAST_OPEN_EXCERPTS


def _pairs(excerpt: Excerpt, numbers: tf.Tensor) -> tf.data.Dataset:
    same = tf.data.Dataset.from_tensors(excerpt).repeat()
    return tf.data.Dataset.zip(same, tf.data.Dataset.from_tensor_slices(numbers))


def _shuffled_pairs(excerpt: Excerpt) -> tf.data.Dataset:
    ranks = tf.random.stateless_uniform(
        [excerpt.last - excerpt.first], tf.stack([excerpt.draw + 2**30, excerpt.first])
    )
    return _pairs(excerpt, excerpt.first + tf.cast(tf.argsort(ranks), tf.int64))
