"""The options that every view takes, in any framework."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypedDict, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clipshard.errors import OptionError
from clipshard.records.fields.samples import BoxFormat
from . import checks

Keys = str | Sequence["Keys"] | Mapping[str, "Keys"]
Change = Callable[..., Any]
Normalize = Literal["imagenet"] | tuple[ArrayLike, ArrayLike]
Weights = Literal["balanced"] | ArrayLike

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions`'s fields, as a view's keyword arguments."""

    batch_size: int | None
    """Stack this many samples, padded to the largest. By default there are no batches."""
    drop_remainder: bool
    """Leave out a last batch that is short, and give every `shard` the same number of steps."""
    repeat: bool | int
    """`True` to go on for ever, or a number of epochs."""
    epoch: int
    """The epoch to begin at, from 0. With `repeat=N`, the last is still N - 1."""
    start_step: int
    """Begin at this batch of the run, counted through `repeat`. Nothing before it is read."""
    shuffle: bool
    """Mix clips and windows, differently in each epoch."""
    shuffle_buffer_mb: int
    """The encoded megabytes to shuffle through in a pure graph, or to read ahead in `arrays`."""
    weights: Weights | None
    """Draw at random: `"balanced"` for each class equally often, or a number for each clip."""
    seed: int | None
    """Makes the order and every random choice repeat from run to run. Epochs still differ."""
    augment: Change | Sequence[Change] | None
    """An `Augment`, a function from one sample's `video` to a new one, or a list of those. If a
    function requires a `seed`, that is given two integers."""
    augment_sample: Change | None
    """A function from one sample's dict to a new one, after `augment`. It may require a `seed`."""
    normalize: Normalize | None
    """`"imagenet"` or `(mean, std)`, on values from 0 to 1, after augmenting. Gives floats."""
    shard: tuple[int, int] | None
    """`(index, count)`, to read one of `count` disjoint and equal shares of the split."""
    keys: Keys | None
    """The keys to yield in place of the dict, nested in tuples or dicts as the result is to be.
    What is left out is not read."""
    box_format: BoxFormat
    """The order and the unit of `boxes`, by Keras's names. `keypoints` have the same unit."""
    max_objects: int | None
    """Give every sample this many slots. Raises `OptionError` if one could have more objects."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How samples are ordered, changed, batched and shaped. `ReadKeywords` explains each."""

    batch_size: int | None = None
    drop_remainder: bool = False
    repeat: bool | int = False
    epoch: int = 0
    start_step: int = 0
    shuffle: bool = False
    shuffle_buffer_mb: int = 256
    weights: Weights | None = None
    seed: int | None = None
    augment: Change | Sequence[Change] | None = None
    augment_sample: Change | None = None
    normalize: Normalize | None = None
    shard: tuple[int, int] | None = None
    keys: Keys | None = None
    box_format: BoxFormat = "rel_yxyx"
    max_objects: int | None = None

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
        for name, smallest in (("batch_size", 1), ("seed", 0), ("max_objects", 1)):
            if getattr(self, name) is not None:
                checks.whole(name, getattr(self, name), smallest)
        for name, smallest in (("epoch", 0), ("start_step", 0), ("shuffle_buffer_mb", 1)):
            checks.whole(name, getattr(self, name), smallest)
        if not isinstance(self.repeat, bool) and checks.whole("repeat", self.repeat) < self.epoch:
            raise OptionError(f"epoch is {self.epoch}, past the end of repeat={self.repeat}")
        checks.share_of(0, self.shard)
        checks.choice("box_format", self.box_format, get_args(BoxFormat))
        if not all(map(_is_function, self.changes)):
            raise OptionError(
                f"augment is {self.augment!r}; give Augment(...), a function, or a list of those"
            )
        if self.augment_sample is not None and not _is_function(self.augment_sample):
            raise OptionError(f"augment_sample is {self.augment_sample!r}; give a function")

    @property
    def buffer_bytes(self) -> int:
        return self.shuffle_buffer_mb * 1_000_000

    @property
    def changes(self) -> Sequence[Change]:
        """`augment`, as a list."""
        if isinstance(self.augment, list | tuple):
            return self.augment
        return [] if self.augment is None else [self.augment]  # type: ignore[list-item]

    @property
    def epochs(self) -> int | None:
        """How many one pass over the view has; `None` if it has no end."""
        if self.repeat is True:
            return None
        return int(self.repeat - self.epoch) if self.repeat else 1

    @property
    def is_random(self) -> bool:
        """Whether samples come in a random order."""
        return self.shuffle or self.weights is not None

    @property
    def is_augmented(self) -> bool:
        return bool(self.changes or self.augment_sample)

    @cached_property
    def seed_key(self) -> int:
        """The key of the view's first `Draw`. Without `seed` it is drawn, once."""
        return int(np.random.SeedSequence(self.seed).generate_state(1)[0])

    @cached_property
    def mean_and_std(self) -> NDArray[np.float32] | None:
        """`normalize` as `[2, 1]`, or as `[2, channels]`."""
        if self.normalize is None:
            return None
        given: Any = self.normalize
        try:
            mean, std = _IMAGENET if isinstance(given, str) and given == "imagenet" else given
            both = np.array(np.broadcast_arrays(mean, std), np.float32).reshape(2, -1)
            if both.size and (abs(both[0]) <= 1).all() and ((both[1] > 0) & (both[1] <= 1)).all():
                return both
        except (TypeError, ValueError):
            pass
        raise OptionError(
            f'normalize is {given!r}; give "imagenet", or (mean, std) for values from 0 to 1, '
            "each one number or one for each channel"
        )

    def refuse_objects(self, reason: str) -> None:
        """Raises `OptionError` if an option about objects was given."""
        for name in ("box_format", "max_objects"):
            if getattr(self, name) != getattr(ReadOptions, name):
                raise OptionError(f"{name} is about objects, and {reason}; leave it out")

    def steps(self, samples: int) -> int:
        """The batches that so many samples make, or without batches the samples."""
        size = self.batch_size or 1
        return int(samples // size if self.drop_remainder else -(-samples // size))

    def length(self, steps: int) -> int | None:
        """The steps of the first pass, if an epoch has `steps`; `None` if it has no end."""
        if self.epochs is None:
            return None if steps else 0
        if self.start_step > self.epochs * steps:
            raise OptionError(
                f"start_step is {self.start_step:,}, and this run has {self.epochs * steps:,} "
                f"steps, {steps:,} an epoch; give repeat for more epochs"
            )
        return int(self.epochs * steps - self.start_step)

    def takes_samples(self, *, has_images: bool) -> bool:
        """Whether a user's function is given whole samples, and so needs every key."""
        return bool(self.augment_sample or (self.changes and not has_images))

    @property
    def named(self) -> set[str]:
        """The keys in `keys`."""
        return {name for name in _names(self.keys) if isinstance(name, str)}

    def wanted(self, available: Collection[str]) -> set[str]:
        """The keys to yield. Raises `OptionError` if `keys` has one that is not `available`."""
        if self.keys is None:
            return set(available)
        names = list(_names(self.keys))
        unknown = [name for name in names if not isinstance(name, str) or name not in available]
        if unknown or not names:
            problem = f"there is no key {unknown[0]!r} in this view" if unknown else "keys is empty"
            raise OptionError(f"{problem}; there are {', '.join(sorted(available))}")
        return set(names)

    def shaped(self, sample: Mapping[str, Any]) -> Any:
        """A sample or a batch, as `keys` asks for it."""
        return sample if self.keys is None else _select(self.keys, sample)


def _is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, type)


def _names(keys: Any) -> Iterator[Any]:
    if isinstance(keys, str) or not isinstance(keys, Sequence | Mapping):
        yield keys
        return
    for each in keys.values() if isinstance(keys, Mapping) else keys:
        yield from _names(each)


def _select(keys: Keys, sample: Mapping[str, Any]) -> Any:
    if isinstance(keys, str):
        return sample[keys]
    if isinstance(keys, Mapping):
        return {name: _select(each, sample) for name, each in keys.items()}
    return tuple(_select(each, sample) for each in keys)
