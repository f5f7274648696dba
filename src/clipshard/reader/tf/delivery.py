"""From an epoch's decoded samples to what a model is fed. Any source of dicts can use it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from clipshard.errors import OptionError
from clipshard.graphs import Tensors, no_autograph
from clipshard.lazy import tf
from clipshard.reader.core.buckets import Buckets
from clipshard.reader.core.draws import Draw
from clipshard.reader.core.options import ReadOptions
from clipshard.reader.finishing import Finishing
from .batching import LENGTH, batch, batch_by_length
from .ending import settle_at_exit
from .epochs import Epoch, seeded_epochs, with_global_seed
from .ops import TensorOps

DRAW = "clipshard/draw"  # the key of a sample's own draw, if it is to be augmented

_PREFETCHED_BYTES = 64_000_000
_MIN_PREFETCHED, _MAX_PREFETCHED = 2, 32


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """Finishes, batches, shapes and repeats a reader's samples, which make `steps` an epoch.

    Attributes:
        is_pure: Whether the graph must do without Python.
        has_short_strings: Whether shapes tell a sample's size.
        threads: The size of a pool of its own, for threads that wait for a network.
    """

    finishing: Finishing
    steps: int
    padding: Mapping[str, Any] = field(default_factory=dict)
    buckets: Buckets | None = None
    is_pure: bool = True
    has_short_strings: bool = False
    threads: int | None = None

    @property
    def options(self) -> ReadOptions:
        return self.finishing.options

    def dataset(self, samples: Callable[[Epoch], tf.data.Dataset]) -> tf.data.Dataset:
        settle_at_exit()
        options = with_global_seed(self.options)

        def epoch(each: Epoch) -> tf.data.Dataset:
            elements = self._elements(samples(each))
            return elements if options.repeat else self._prefetch(elements)

        if self.is_pure and options.seed is None:  # tf.data service can divide such an epoch
            elements = epoch(Epoch(options))
            if options.repeat:
                elements = elements.repeat(options.epochs if self.steps else 0)
        else:
            elements = seeded_epochs(options, self.steps, epoch)
        elements = self._prefetch(elements) if options.repeat else elements
        return self._counted(elements)

    def _elements(self, samples: tf.data.Dataset) -> tf.data.Dataset:
        options = self.options
        if self.finishing.is_needed:
            samples = samples.map(no_autograph(self._finish), tf.data.AUTOTUNE)
        if (size := options.batch_size) is not None:
            drops = options.drop_remainder
            stack = partial(batch, size=size, drop_remainder=drops, padding=self.padding)
            if self.buckets:
                samples = batch_by_length(samples, self.buckets, size, stack)
            else:
                samples = stack(samples)
        if options.shard and options.drop_remainder:
            samples = samples.take(self.steps)
        if options.keys is None:
            return samples
        return samples.map(no_autograph(options.shaped), synchronous=True)

    def _finish(self, sample: Tensors) -> Any:
        rest = {key: value for key, value in sample.items() if key != DRAW}
        finished = self.finishing(rest, Draw(sample.get(DRAW, 0)), TensorOps(self.is_pure))
        return finished | {LENGTH: sample["length"]} if self.buckets else finished

    def _prefetch(self, elements: tf.data.Dataset) -> tf.data.Dataset:
        """A tuned buffer may grow to half of the machine's memory, so this one is fixed."""
        depth = _prefetched(elements.element_spec) if self.has_short_strings else _MIN_PREFETCHED
        return elements.prefetch(depth)

    def _counted(self, elements: tf.data.Dataset) -> tf.data.Dataset:
        """Gives the dataset its cardinality and its options."""
        options, length = self.options, self.options.length(self.steps)
        if options.start_step and not options.repeat:
            # Later passes are longer than the first, so only Python is told the first one's length.
            elements = elements.with_options(self._options())
            elements.cardinality = lambda: tf.constant(length, tf.int64)
            return elements
        if self.is_pure:
            return _declared(elements, length).with_options(self._options())
        length = tf.data.INFINITE_CARDINALITY if length is None else length
        counted = elements.apply(tf.data.experimental.assert_cardinality(length))
        return counted.with_options(self._options())

    def _options(self) -> tf.data.Options:
        options, experimental = tf.data.Options(), tf.data.experimental
        # tf.distribute must not divide a share again, and cannot divide these graphs by file.
        policies = experimental.AutoShardPolicy
        options.experimental_distribute.auto_shard_policy = (
            policies.OFF if self.options.shard else policies.DATA
        )
        options.threading.max_intra_op_parallelism = 1  # the cores are busy with other samples
        if self.threads:
            options.threading.private_threadpool_size = self.threads
        # An iterator that is made and never used, as Keras's are, must not begin an epoch.
        options.experimental_warm_start = False
        options.experimental_optimization.inject_prefetch = False
        options.experimental_external_state_policy = experimental.ExternalStatePolicy.IGNORE
        return options


def check_pure(options: ReadOptions, instead: str) -> None:
    """Raises `OptionError` for the options that need to reach any sample at once."""
    given = {"start_step": options.start_step > 0, "weights": options.weights is not None}
    if name := next(filter(given.get, given), None):
        raise OptionError(
            f"this view is a pure graph that streams its records, so it cannot take {name}; "
            + instead
        )


def _declared(elements: tf.data.Dataset, length: int | None) -> tf.data.Dataset:
    """`elements` with that cardinality, which is not checked.

    A tf.data service worker sees only its own share, and would fail `assert_cardinality`. A choice
    that has an endless dataset to choose from counts as endless, and `take` counts what it is told.
    """
    spec, datasets = elements.element_spec, tf.data.Dataset

    def nothing(_: tf.Tensor) -> tf.data.Dataset:
        empty = tf.data.experimental.to_variant(datasets.range(0))
        return tf.data.experimental.from_variant(empty, spec)

    never = datasets.range(1).flat_map(no_autograph(nothing)).repeat()
    endless = datasets.choose_from_datasets([elements, never], datasets.range(1).repeat())
    return endless if length is None else endless.take(length)


def _prefetched(element_spec: Any) -> int:
    """Small elements get a longer queue, or its two ends keep waiting for each other to wake."""
    size = 1
    for spec in tf.nest.flatten(element_spec):
        if not isinstance(spec, tf.TensorSpec) or not spec.shape.is_fully_defined():
            return _MIN_PREFETCHED
        size += spec.shape.num_elements() * spec.dtype.size
    return max(_MIN_PREFETCHED, min(_PREFETCHED_BYTES // size, _MAX_PREFETCHED))
