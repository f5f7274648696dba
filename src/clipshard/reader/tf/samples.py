"""Excerpts to decoded samples."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from clipshard.graphs import Take, Tensors, no_autograph
from clipshard.lazy import tf
from clipshard.records.fields.base import Field
from .excerpts import Excerpt, ExcerptReader
from .options import ReadOptions, fitting
from .pixels import StreamReader

# A shuffled batch of windows is drawn from this many excerpts: as many as fit, within these limits.
_LEAST_OPEN_EXCERPTS = 20
_MOST_OPEN_EXCERPTS = 256


@dataclass(frozen=True, kw_only=True)
class Samples:
    """Makes dicts with the `wanted` keys from what `source` reads.

    The `spatial` fields follow the framing of the first stream.
    """

    source: ExcerptReader
    wanted: Collection[str]
    spatial: Sequence[Field]

    def stream(self, options: ReadOptions, parallel: int | None = None) -> tf.data.Dataset:
        """One epoch. Each sample is shuffled while it is still encoded, and decoded by itself."""
        parallel = parallel or tf.data.AUTOTUNE
        if not self.source.sampler.is_single:
            return self._numbered(options).map(no_autograph(self.sample), parallel)
        excerpts = self.source.excerpts(options, options.buffer_bytes)
        return excerpts.map(
            no_autograph(lambda excerpt: self.sample(excerpt, excerpt.first)), parallel
        )

    def sample(
        self, excerpt: Excerpt, number: tf.Tensor, decoded: Tensors | None = None
    ) -> Tensors:
        """The clip's sample `number`. `decoded` has its real frames, if they are at hand."""
        take = self._take(excerpt, number)
        seed = tf.stack([excerpt.draw, -1 - number])  # the sample's start has (draw, number)
        sample = {"view": tf.cast(number, tf.int32)}
        for column in self.source.columns:
            loaded = excerpt.frames if column.is_per_frame else excerpt.clip
            sample |= zip(column.keys, column.give(loaded[column.name], take), strict=True)
        for reader in self.source.streams:
            name = reader.stream.name
            sample[name] = (
                take.fit(decoded[name]) if decoded else _decode(reader, excerpt, take, seed)
            )
        for each in self.spatial:
            first = self.source.streams[0]
            geometry = first.framing.geometry(*first.size(excerpt.parts[first.stream.name]), seed)
            sample[each.name] = each.move(sample[each.name], geometry)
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
        start = self.source.start(number, excerpt.length, excerpt.draw) - excerpt.origin
        stop = tf.minimum(start + sampler.span, excerpt.length - excerpt.origin)
        return Take(start, stop, sampler.stride, sampler.size, sampler.pads)


def _decode(reader: StreamReader, excerpt: Excerpt, take: Take, seed: tf.Tensor) -> tf.Tensor:
    images, parts = take.pick(excerpt.frames[reader.stream.name]), excerpt.parts[reader.stream.name]

    def full() -> tf.Tensor:
        return reader.decode(tf.ensure_shape(images, [take.size]), parts, seed)

    def short() -> tf.Tensor:
        return take.fit(reader.decode(images, parts, seed))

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
