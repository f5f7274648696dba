"""The options that every view takes, and the steps from samples to what a model is fed.

Nothing here knows what a record holds, so any source of dicts of tensors can use it.
"""

from __future__ import annotations

import inspect
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from clipshard.errors import OptionError
from clipshard.graphs import Tensors, no_autograph
from clipshard.lazy import tf
from clipshard.pictures.geometry import Geometry
from clipshard.reader.core import checks
from .augment import Augment
from .batching import Buckets, batch

Keys = str | Sequence["Keys"] | Mapping[str, "Keys"]

# By key, what moves a value when the first image is cropped, resized or flipped.
Movers = Mapping[str, Callable[[Any, Geometry], Any]]

_MAX_BUFFERED = 10_000  # elements: each costs memory and start-up time beyond its own bytes
_PREFETCHED_BYTES = 64_000_000
_MIN_PREFETCHED, _MAX_PREFETCHED = 2, 32


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions`'s fields, as a view's keyword arguments."""

    batch_size: int | None
    """Stack this many samples, padded to the largest. By default there are no batches."""
    drop_remainder: bool
    """Leave out a last batch that is short."""
    repeat: bool | int
    """`True` to go on for ever, or a number of epochs."""
    shuffle: bool
    """Mix files, clips and windows, differently in each epoch."""
    shuffle_buffer_mb: int
    """The encoded megabytes to shuffle through; 256 by default."""
    seed: int | None
    """Makes the order and every random choice repeat from run to run. Epochs still differ."""
    augment: Callable[..., Any] | None
    """An `Augment`, or a function from one sample's `video` to a new one. If the function requires
    a `seed`, that is given two integers for `tf.random.stateless_*`."""
    shard: tuple[int, int] | None
    """`(index, count)`, to read one of `count` disjoint and equal shares of the split."""
    keys: Keys | None
    """The keys to yield in place of the dict, nested in tuples or dicts as the result is to be.
    What is left out is not decoded."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How samples are ordered, changed, batched and shaped. `ReadKeywords` explains each."""

    batch_size: int | None = None
    drop_remainder: bool = False
    repeat: bool | int = False
    shuffle: bool = False
    shuffle_buffer_mb: int = 256
    seed: int | None = None
    augment: Callable[..., Any] | None = None
    shard: tuple[int, int] | None = None
    keys: Keys | None = None

    def __new__(cls, **options: object) -> Self:
        """Is given the keywords that a view does not take itself."""
        known = ReadKeywords.__annotations__
        if unknown := [name for name in options if name not in known]:
            raise OptionError(
                f"this view has no option {unknown[0]!r}; besides its own, it takes "
                + ", ".join(sorted(known))
            )
        return super().__new__(cls)

    def __post_init__(self) -> None:
        if self.batch_size is not None:
            checks.whole("batch_size", self.batch_size)
        if not isinstance(self.repeat, bool):
            checks.whole("repeat", self.repeat)
        if self.seed is not None:
            checks.whole("seed", self.seed, 0)
        checks.whole("shuffle_buffer_mb", self.shuffle_buffer_mb)
        checks.share_of(0, self.shard)
        if self.augment is not None and (
            isinstance(self.augment, type) or not callable(self.augment)
        ):
            raise OptionError(f"augment is {self.augment!r}; give Augment(...) or a function")

    @property
    def buffer_bytes(self) -> int:
        return self.shuffle_buffer_mb * 1_000_000

    def wanted(self, available: Collection[str]) -> set[str]:
        """The keys to compute. Raises `OptionError` if `keys` has one that is not `available`."""
        if self.keys is None:
            return set(available)
        names = list(_names(self.keys))
        unknown = [name for name in names if not isinstance(name, str) or name not in available]
        if unknown or not names:
            problem = f"there is no key {unknown[0]!r} in this view" if unknown else "keys is empty"
            raise OptionError(f"{problem}; there are {', '.join(sorted(available))}")
        return set(names)

    def seed_for(self, purpose: str) -> int | None:
        """A seed that differs between purposes and between readers; `None` without `seed`."""
        if self.seed is None:
            return None
        entropy = [self.seed, zlib.crc32(purpose.encode()), self.shard[0] if self.shard else 0]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)

    def draws(self, purpose: str) -> tf.data.Dataset:
        """Endless random int64s, which differ in each epoch and repeat with the same `seed`."""
        return tf.data.Dataset.random(self.seed_for(purpose), rerandomize_each_iteration=True)

    def mix(self, elements: tf.data.Dataset, count: int, purpose: str) -> tf.data.Dataset:
        """With `shuffle`, shuffles through a buffer of `count` elements, anew in each epoch."""
        if not self.shuffle or count < 2:
            return elements
        return elements.shuffle(count, self.seed_for(purpose), reshuffle_each_iteration=True)

    def deliver(
        self,
        samples: tf.data.Dataset,
        *,
        count: int | None,
        images: Collection[str] = (),
        movers: Movers | None = None,
        padding: Mapping[str, Any] | None = None,
        buckets: Buckets | None = None,
        has_short_strings: bool = False,
    ) -> tf.data.Dataset:
        """Augments, batches, shapes and repeats one epoch of this reader's `count` samples.

        `samples` are dicts. `images` are the view's keys that `augment` changes, `[T, H, W, C]` or
        `[H, W, C]`; in a view that has none, a function is given the whole dict. With
        `has_short_strings`, shapes tell a sample's size.
        """
        if self.augment is not None:
            samples = self._augmented(samples, self.augment, images, movers or {})
        if (size := self.batch_size) is not None:
            stack = partial(
                batch, size=size, drop_remainder=self.drop_remainder, padding=padding or {}
            )
            samples = buckets.batch(samples, size, stack) if buckets else stack(samples)
        if (keys := self.keys) is not None:
            samples = samples.map(
                no_autograph(lambda sample: _select(keys, sample)), synchronous=True
            )
        if count is not None:
            elements = sum(map(self._elements, buckets.counts if buckets else [count]))
            samples = samples.apply(tf.data.experimental.assert_cardinality(elements))
        if self.repeat:
            samples = samples.repeat(None if self.repeat is True else self.repeat)
        # A tuned buffer may grow to half of the machine's memory, so this one is fixed.
        depth = _prefetched(samples.element_spec) if has_short_strings else _MIN_PREFETCHED
        return samples.prefetch(depth).with_options(self._options())

    def _elements(self, samples: int) -> int:
        size = self.batch_size or 1
        return samples // size if self.drop_remainder else -(-samples // size)

    def _augmented(
        self, samples: tf.data.Dataset, augment: Any, images: Collection[str], movers: Movers
    ) -> tf.data.Dataset:
        if not images and isinstance(augment, Augment):
            raise OptionError("Augment changes frames, and this view has none; leave it out")
        change = _with_seed(augment)

        def apply(sample: Tensors, seed: tf.Tensor) -> Any:
            if not images:
                return change(sample, seed)
            changed = {key: _change(sample[key], change, seed) for key in images if key in sample}
            if isinstance(augment, Augment) and augment.brightness and "mask" in sample:
                changed = {key: _blank(video, sample["mask"]) for key, video in changed.items()}
            if isinstance(augment, Augment) and movers:
                _, geometry = augment._apply(sample[next(iter(images))], seed)
                changed |= {key: move(sample[key], geometry) for key, move in movers.items()}
            return sample | changed

        seeds = self.draws("augment").batch(2, drop_remainder=True)
        return tf.data.Dataset.zip(samples, seeds).map(no_autograph(apply), tf.data.AUTOTUNE)

    def _options(self) -> tf.data.Options:
        options, policies = tf.data.Options(), tf.data.experimental.AutoShardPolicy
        # tf.distribute must not divide a share again, and cannot divide these graphs by file.
        policy = policies.OFF if self.shard else policies.DATA
        options.experimental_distribute.auto_shard_policy = policy
        options.threading.max_intra_op_parallelism = 1  # the cores are busy with other samples
        return options


def fitting(sizes: ArrayLike, budget: int) -> int:
    """How many elements of these `sizes`, whichever they are, fit in `budget` bytes; 1 or more."""
    largest = np.sort(sizes)[::-1][:_MAX_BUFFERED]
    return max(1, int(np.searchsorted(np.cumsum(largest), budget, side="right")))


def _prefetched(element_spec: Any) -> int:
    """Small elements get a longer queue, or its two ends keep waiting for each other to wake."""
    size = 1
    for spec in tf.nest.flatten(element_spec):
        if not isinstance(spec, tf.TensorSpec) or not spec.shape.is_fully_defined():
            return _MIN_PREFETCHED
        size += spec.shape.num_elements() * spec.dtype.size
    return max(_MIN_PREFETCHED, min(_PREFETCHED_BYTES // size, _MAX_PREFETCHED))


def _names(keys: Any) -> Iterator[Any]:
    if isinstance(keys, str) or not isinstance(keys, Sequence | Mapping):
        yield keys
        return
    for each in keys.values() if isinstance(keys, Mapping) else keys:
        yield from _names(each)


def _select(keys: Keys, sample: Tensors) -> Any:
    if isinstance(keys, str):
        return sample[keys]
    if isinstance(keys, Mapping):
        return {name: _select(each, sample) for name, each in keys.items()}
    return tuple(_select(each, sample) for each in keys)


def _with_seed(augment: Callable[..., Any]) -> Callable[[Any, tf.Tensor], Any]:
    """`augment` as a function of a value and a seed, whether or not it has a `seed` parameter."""
    if isinstance(augment, Augment):
        return augment
    parameter = inspect.signature(augment).parameters.get("seed")
    # `seed=None` or `seed=7`, as in `tf.image.random_*`, wants one Python number and not a tensor.
    takes_seed = parameter is not None and not isinstance(parameter.default, int | None)

    def change(value: Any, seed: tf.Tensor) -> Any:
        return augment(value, seed=seed) if takes_seed else augment(value)

    converted: Callable[[Any, tf.Tensor], Any] = tf.function(change)  # for `if` on a tensor
    return converted


def _change(image: tf.Tensor, change: Callable[[Any, tf.Tensor], Any], seed: tf.Tensor) -> Any:
    is_still = image.shape.rank == 3
    changed = change(image[None] if is_still else image, seed)
    if not isinstance(changed, tf.Tensor):
        raise OptionError(
            f"augment returned a {type(changed).__name__}; it is given the frames, as one "
            "[T, H, W, C] tensor, and must return a tensor"
        )
    if changed.shape.rank is None:  # as from `tf.numpy_function`; batching needs the rank
        changed = tf.ensure_shape(changed, [None] * 4)
    return changed[0] if is_still else changed


def _blank(video: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """`video` with its padding black again."""
    if (video.shape.rank, mask.shape.rank, mask.dtype) != (4, 1, tf.bool):  # some other mask
        return video
    keep = tf.cast(mask, video.dtype)[:, None, None, None]
    return tf.cond(tf.reduce_all(mask), lambda: video, lambda: video * keep)
