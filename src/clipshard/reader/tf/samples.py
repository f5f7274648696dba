"""A pure graph's excerpts to decoded samples."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from clipshard.graphs import Take, Tensors, no_autograph
from clipshard.lazy import tf
from clipshard.reader.core.draws import Draw
from clipshard.reader.core.memory import fitting
from clipshard.reader.core.options import ReadOptions
from clipshard.reader.core.sampling import WindowSampler
from clipshard.reader.core.view import TARGET
from .columns import give
from .delivery import DRAW
from .epochs import Epoch
from .excerpts import Excerpt, ExcerptReader, arange
from .pixels import decode_padded
from .sliding import Block, Sliding

# A shuffled batch of windows is drawn from this many excerpts: as many as fit, within these limits.
_LEAST_OPEN_EXCERPTS = 20
_MOST_OPEN_EXCERPTS = 256


@dataclass(frozen=True)
class Samples:
    """Makes dicts with the view's wanted keys from what `source` reads."""

    source: ExcerptReader

    def stream(self, epoch: Epoch) -> tf.data.Dataset:
        """Each sample is shuffled while it is still encoded, and decoded by itself."""
        view = self.source.view
        if view.slides:
            return self._slide(epoch, Sliding(view))
        parallel = view.whole_clips_at_once() or tf.data.AUTOTUNE
        if not view.sampler.is_single:
            return self._numbered(epoch).map(no_autograph(self._sample), parallel)
        excerpts = self.source.excerpts(epoch, view.options.buffer_bytes)
        return excerpts.map(no_autograph(lambda each: self._sample(each, each.first)), parallel)

    def _sample(self, excerpt: Excerpt, number: tf.Tensor) -> Tensors:
        view, sample = self.source.view, self._values(excerpt, number)
        for key, reader in self.source.streams.items():
            take, parts = self._take(excerpt, number, key), excerpt.parts[key]
            decode = partial(reader.decode, parts=parts, number=number, draw=Draw(excerpt.key))
            video = decode_padded(decode, take.pick(excerpt.frames[key]), take.size, take.pads)
            sample[key] = video[0] if view.is_one_frame(key) else video
        return sample

    def _values(self, excerpt: Excerpt, number: tf.Tensor) -> Tensors:
        """The clip's sample `number`, but for its pixels."""
        view, draw = self.source.view, Draw(excerpt.key)
        takes = partial(self._take, excerpt, number)
        loaded = excerpt.clip | excerpt.frames
        sample = give(view, self.source.columns, loaded, takes, number, draw)
        if "view" in view.wanted:
            sample["view"] = tf.cast(number, tf.int32)
        return sample | ({DRAW: draw.at(number).key} if view.options.is_augmented else {})

    def _take(self, excerpt: Excerpt, number: tf.Tensor, key: str) -> Take:
        view, sampler = self.source.view, self.source.view.sampler
        frames = sampler.frames(number, excerpt.length, Draw(excerpt.key), arange)
        if isinstance(sampler, WindowSampler) and (key == TARGET or view.takes_target(key)):
            target = sampler.target_frames(number, arange)
            frames = target if key == TARGET else tf.concat([frames, target], 0)
        return Take(frames - excerpt.origin, view.size_of(key), sampler.pads)

    def _numbered(self, epoch: Epoch) -> tf.data.Dataset:
        """(excerpt, number) for each sample. An excerpt's samples share its tensors."""
        source, options = self.source, self.source.view.options
        excerpts = source.excerpts(epoch, options.buffer_bytes // 4)
        if not options.shuffle:
            return excerpts.flat_map(no_autograph(lambda each: _pairs(each, self._numbers(each))))
        at_once = fitting(source.plan.held_bytes, options.buffer_bytes * 3 // 4)
        at_once = min(max(at_once, _LEAST_OPEN_EXCERPTS), _MOST_OPEN_EXCERPTS)
        # Taking turns is too regular an order, so a small buffer follows.
        pairs = excerpts.interleave(no_autograph(self._shuffled_pairs), at_once)
        return epoch.mix(pairs, at_once // 2, "turns")

    def _numbers(self, excerpt: Excerpt) -> tf.Tensor:
        """Those of the excerpt's samples."""
        if (kept := self.source.view.kept) is None:
            return tf.range(excerpt.first, excerpt.last)
        first, count = (tf.gather(each, excerpt.place) for each in (kept.firsts, kept.counts))
        own = tf.constant(kept.numbers)[first : first + count]
        return own[(own >= excerpt.first) & (own < excerpt.last)]

    def _shuffled_pairs(self, excerpt: Excerpt) -> tf.data.Dataset:
        numbers = self._numbers(excerpt)
        ranks = Draw(excerpt.key).at("order").at(numbers).key
        return _pairs(excerpt, tf.gather(numbers, tf.argsort(ranks)))

    def _slide(self, epoch: Epoch, sliding: Sliding) -> tf.data.Dataset:
        def firsts(excerpt: Excerpt) -> tf.data.Dataset:
            return _pairs(excerpt, tf.range(excerpt.first, excerpt.last, sliding.block_windows))

        def block(excerpt: Excerpt, first: tf.Tensor) -> Block:
            last = tf.minimum(first + sliding.block_windows, excerpt.last)
            shared, start, stop = sliding.sampler.block(
                first, last, excerpt.opening, excerpt.length
            )
            taken = slice(start - excerpt.origin, stop - excerpt.origin, sliding.sampler.step)
            decoded = {}
            for key, reader in self.source.streams.items():
                decode = partial(reader.decode, parts=excerpt.parts[key], number=0, draw=Draw(0))
                decoded[key] = sliding.decode(key, decode, excerpt.frames[key][taken])
            return Block((excerpt, first), last - first, shared, decoded)

        def values(rest: tuple[Excerpt, tf.Tensor], index: tf.Tensor) -> Tensors:
            return self._values(rest[0], rest[1] + index)

        excerpts = self.source.excerpts(epoch, 0).flat_map(no_autograph(firsts))
        return sliding.windows(excerpts.map(no_autograph(block), tf.data.AUTOTUNE), values)


def excerpt_limit(options: ReadOptions) -> int:
    """The bytes of an excerpt at which enough of them can be open to shuffle windows well."""
    return options.buffer_bytes * 3 // 4 // _LEAST_OPEN_EXCERPTS


def _pairs(excerpt: Excerpt, numbers: tf.Tensor) -> tf.data.Dataset:
    same = tf.data.Dataset.from_tensors(excerpt).repeat()
    return tf.data.Dataset.zip(same, tf.data.Dataset.from_tensor_slices(numbers))
