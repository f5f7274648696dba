"""Which epoch a pass over a tf.data view is, and the randomness that follows from that.

A seeded epoch is a function of its key, which travels through the graph as a tensor. So an
iterator's checkpoint holds it. tf.data's own seeded shuffles and draws count their epochs outside
the checkpoint, and a restored iterator would go on with those of epoch 0.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from clipshard.graphs import no_autograph
from clipshard.lazy import tf
from clipshard.reader.core.draws import KEYS, Draw
from clipshard.reader.core.options import ReadOptions

_ENDLESS = 2**31


@dataclass(frozen=True)
class Epoch:
    """An epoch's `key`, and its first step. Without a key, tf.data draws afresh in each epoch."""

    options: ReadOptions
    key: tf.Tensor | None = None
    first_step: Any = 0

    def keys(self) -> tf.data.Dataset:
        """Endless keys to draw from: the epoch's own, or else random ones."""
        if self.key is not None:
            return tf.data.Dataset.from_tensors(self.key).repeat()
        fresh = tf.data.Dataset.random(rerandomize_each_iteration=True)
        return fresh.map(no_autograph(lambda number: number % KEYS))

    def mix(self, elements: tf.data.Dataset, count: int, purpose: str) -> tf.data.Dataset:
        """With `shuffle`, shuffles through a buffer of `count` elements."""
        if not self.options.shuffle or count < 2:
            return elements
        if self.key is None:
            # Under tf.data service, a later `interleave` or `group_by_window` would keep a shuffle
            # from learning its worker's share, and all would read everything. `zip` hands it on.
            return tf.data.Dataset.zip(elements.shuffle(count))
        specs = tf.nest.flatten(elements.element_spec)
        shuffled = tf.raw_ops.ShuffleDataset(  # `shuffle` takes no tensor if the global seed is 0
            input_dataset=tf.data.experimental.to_variant(elements),
            buffer_size=count,
            seed=Draw(self.key).at(purpose).key,
            seed2=1 + (self.options.shard[0] if self.options.shard else 0),
            output_types=[spec.dtype for spec in specs],
            output_shapes=[spec.shape for spec in specs],
            reshuffle_each_iteration=False,
        )
        return tf.data.experimental.from_variant(shuffled, elements.element_spec)


def with_global_seed(options: ReadOptions) -> ReadOptions:
    """After `tf.random.set_seed`, a view with no `seed` takes one from that, as tf.data's do."""
    if options.seed is not None or None in (seeds := tf.compat.v1.random.get_seed(None)):
        return options
    return replace(options, seed=Draw(seeds[0] % KEYS).at(seeds[1] % KEYS).key)


def seeded_epochs(
    options: ReadOptions, steps: int, make: Callable[[Epoch], tf.data.Dataset]
) -> tf.data.Dataset:
    """A pass of epochs of `steps`, one after the other. The next pass goes on from there."""
    passed, step = (
        divmod(options.start_step, steps) if options.repeat and steps else (0, options.start_step)
    )
    count = _ENDLESS * (steps > 0) if options.epochs is None else options.epochs - passed
    is_counted = options.repeat and options.epochs is not None  # so each pass has the same length
    counter = _Counter()

    def begin() -> tf.Tensor:
        first = counter.read()
        later = tf.stack([options.seed_key, first, step if is_counted else 0])
        return tf.where(first < 0, _int64(options.seed_key, options.epoch + passed, step), later)

    def advance(state: tf.Tensor, number: tf.Tensor) -> Any:
        state = tf.cond(state[0] < 0, begin, lambda: state)
        seed, first, step = tf.unstack(state, 3)
        counter.write(first + (number + 1 if options.epochs is None else options.repeat or 1))
        return state, (
            number,
            Draw(seed).at(first + number).key,
            step * tf.cast(number == 0, tf.int64),
        )

    # One number more than there are epochs, so that a restored iterator also writes the counter.
    epochs = tf.data.Dataset.range(count + 1).scan(_int64(-1, 0, 0), no_autograph(advance))
    epochs = epochs.filter(no_autograph(lambda number, *_: number < count))
    return epochs.flat_map(no_autograph(lambda _, key, step: make(Epoch(options, key, step))))


class _Counter:
    """The first epoch of a view's next pass, or -1. It lies in a table that all graphs can name.

    A `tf.Variable` could not be made in a `tf.function`, and a strategy would mirror it.
    """

    def __init__(self) -> None:
        self._name = uuid.uuid4().hex

    def read(self) -> tf.Tensor:
        absent = tf.constant(-1, tf.int64)
        return tf.raw_ops.LookupTableFindV2(
            table_handle=_table(), keys=self._name, default_value=absent
        )

    def write(self, epoch: tf.Tensor) -> None:
        tf.raw_ops.LookupTableInsertV2(table_handle=_table(), keys=self._name, values=epoch)


def _table() -> tf.Tensor:
    return tf.raw_ops.MutableHashTableV2(
        key_dtype=tf.string, value_dtype=tf.int64, shared_name="clipshard_epochs"
    )


def _int64(*numbers: int) -> tf.Tensor:
    return tf.constant(numbers, tf.int64)
