"""What is done to a decoded sample before it is batched, in any framework."""

import inspect
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeGuard

from clipshard.errors import ClipshardWarning, OptionError
from clipshard.pictures.reframing import Reframing
from clipshard.text import abridge
from .augment import Augment
from .core.draws import Draw
from .core.following import Following
from .core.ops import PixelOps
from .core.options import Change, ReadOptions
from .core.view import TARGET, View
from .mirrors import mirrored, one_sided

Sample = dict[str, Any]


class Labelling(NamedTuple):
    """The names that a key indexes. `SampleKey` explains the rest."""

    names: Sequence[str]
    axis: int | None
    is_sided: bool = False


@dataclass(frozen=True, kw_only=True)
class Finishing:
    """`dtype`, `augment`, `augment_sample` and `normalize`. Raises `OptionError` if one is wrong.

    Attributes:
        images: The keys of pictures, `[T, H, W, C]` or `[H, W, C]`, whether or not they are read.
            Where there are none, an `augment` function is given the whole sample.
        varying: Those whose size differs between samples.
        following: The fields that follow when the first image is cropped, resized or flipped.
        dtype: A float type to give the images.
    """

    options: ReadOptions
    images: Sequence[str] = ()
    varying: Collection[str] = ()
    following: Following | None = None
    labels: Mapping[str, Labelling] = field(default_factory=dict)
    dtype: str | None = None

    @classmethod
    def of(cls, view: View) -> Self:
        names, streams = view.collection.names, view.all_streams
        axis = -1 if view.collection.schema.multi_label else None
        labels = {"label": Labelling(names.classes, axis)}
        for key, each in view.sample_keys.items():
            if each.names:
                labels[key] = Labelling(getattr(names, each.names), each.axis, each.is_sided)
        shapes = {key: view.framing.shape(each.height, each.width) for key, each in streams.items()}
        for stream in view.streams.values():
            _check_channels(view.options, stream.channels)
        return cls(
            options=view.options,
            images=list(streams),
            varying={key for key, shape in shapes.items() if None in shape},
            following=Following(view) if view.spatial and view.options.changes else None,
            labels=labels,
            dtype=None if view.dtype == "uint8" else view.dtype,
        )

    def __post_init__(self) -> None:
        augments = [each for each in self.options.changes if isinstance(each, Augment)]
        normalizes = self.options.mean_and_std is not None
        if not self.images and (augments or normalizes):
            subject = "Augment" if augments else "normalize"
            raise OptionError(f"{subject} changes frames, and this view has none; leave it out")
        if self.options.augment_sample and _is_augment(self.options.augment_sample):
            raise OptionError(
                "augment_sample takes a function of a sample; give an Augment as augment, "
                "where objects and masks follow it"
            )
        for each in augments:
            self._check_flips(each)
        if self.following and not all(map(_is_augment, self.options.changes)):
            moving = abridge(list(self.following.view.spatial), 4)
            warnings.warn(
                f"a function in augment sees only the frames, so {moving} "
                "will not follow if it moves them; use Augment, or augment_sample",
                ClipshardWarning,
                stacklevel=2,
            )

    @property
    def is_needed(self) -> bool:
        return (
            self.options.is_augmented
            or self.dtype is not None
            or self.options.normalize is not None
        )

    def __call__(self, sample: Sample, draw: Draw, ops: PixelOps) -> Sample:
        options, is_touched = self.options, False
        steps: list[Reframing] = []
        for number, change in enumerate(options.changes):
            own = draw.at("augment").at(number)
            if _is_augment(change):
                sample = self._augmented(sample, change, own, ops, steps)
                sample = self._relabelled(sample, self._swaps[number], change._mirrors(own), ops)
            elif self.images:
                sample = self._changed(self._typed(sample, ops), change, own, ops, steps)
                is_touched = True
            else:
                sample = self._call(change, sample, own, ops)
        if self.following:
            sample = self.following.finished(sample, steps, ops.size(sample[self.images[0]]))
        if not is_touched:  # `Augment` is quicker on whole numbers, so floats are made late
            sample = self._typed(sample, ops)
        if options.augment_sample:
            sample = self._call(options.augment_sample, sample, draw.at("augment_sample"), ops)
            if not isinstance(sample, dict):
                kind = type(sample).__name__
                raise OptionError(f"augment_sample returned a {kind}; it must return a dict")
            options.wanted(sample)
        return sample if options.normalize is None else self._normalized(sample, ops)

    def _typed(self, sample: Sample, ops: PixelOps) -> Sample:
        if (dtype := self.dtype) is None:
            return sample
        return self._each_image(sample, lambda _, video: ops.to_floats(video, dtype))

    def _augmented(
        self, sample: Sample, augment: Augment, draw: Draw, ops: PixelOps, steps: list[Reframing]
    ) -> Sample:
        """Adds to the first image's `steps`."""

        def change(key: str, video: Any) -> Any:
            new, own = augment._apply(video, draw, ops, varies=key in self.varying)
            steps.extend(own if key == self.images[0] else ())
            return _blank(key, new, video, sample, ops) if augment.brightness else new

        return self._each_image(sample, change)

    def _relabelled(
        self, sample: Sample, swaps: dict[str, list[int]], flag: Any, ops: PixelOps
    ) -> Sample:
        return sample | {
            key: ops.relabel(sample[key], new, self.labels[key].axis, flag)
            for key, new in swaps.items()
            if key in sample
        }

    @cached_property
    def _swaps(self) -> list[dict[str, list[int]]]:
        """For each change, the keys whose names it swaps in a mirror, and their new indices."""
        found = []
        for change in self.options.changes:
            new = {
                key: mirrored(each.names, change._opposites(), is_sided=each.is_sided)
                for key, each in self.labels.items()
                if _is_augment(change) and change.flip_horizontal
            }
            found.append({key: each for key, each in new.items() if each != sorted(each)})
        return found

    def _changed(
        self, sample: Sample, function: Change, draw: Draw, ops: PixelOps, steps: list[Reframing]
    ) -> Sample:
        """A function that gives the first image another size is taken to have resized it."""

        def change(key: str, video: Any) -> Any:
            given = self._call(function, video, draw, ops)
            if (changed := ops.as_video(given)) is None:
                raise OptionError(
                    f"augment returned a {type(given).__name__}; it is given the frames, "
                    "[T, H, W, C], and must return frames. For a whole sample use augment_sample"
                )
            if self.following and key == self.images[0]:
                steps.extend(Reframing.resizes(ops.size(video), ops.size(changed)))
            return changed

        return self._each_image(sample, change)

    def _normalized(self, sample: Sample, ops: PixelOps) -> Sample:
        def change(key: str, video: Any) -> Any:
            assert self.options.mean_and_std is not None
            _check_channels(self.options, video.shape[-1])
            floats = ops.to_floats(video, self.dtype or "float32")
            return _blank(key, ops.normalize(floats, self.options.mean_and_std), video, sample, ops)

        return self._each_image(sample, change)

    def _each_image(self, sample: Sample, change: Callable[[str, Any], Any]) -> Sample:
        """A still picture is changed as a video of one frame."""
        changed = dict(sample)
        for key in self.images:
            if (image := sample.get(key)) is not None:
                is_still = len(image.shape) == 3
                changed[key] = change(key, image[None])[0] if is_still else change(key, image)
        return changed

    def _call(self, function: Change, value: Any, draw: Draw, ops: PixelOps) -> Any:
        seed = (draw.key, draw.at("seed").key) if _takes_seed(function) else None
        return ops.call(function, value, seed)

    def _check_flips(self, augment: Augment) -> None:
        lists = [set(each.names) for each in self.labels.values()]
        for pair in augment._opposites().items():
            found = [len(names & {*pair}) for names in lists]
            if set(found) - {0} != {len({*pair})}:
                known = sorted(set[str]().union(*lists))
                raise OptionError(
                    f"flip_labels pairs {pair[0]!r} with {pair[1]!r}; give two classes of one "
                    f"kind. There are {abridge(known, 12) if known else 'none here'}"
                )
        sided = {each.names for each in self.labels.values() if each.is_sided}
        for names in sided if augment.flip_horizontal else ():
            if alone := one_sided(names, augment._opposites()):
                warnings.warn(
                    f"a horizontal flip finds no opposite for the keypoints {abridge(alone, 4)}, "
                    "so they keep their names in a mirror; pair them in flip_labels",
                    ClipshardWarning,
                    stacklevel=2,
                )


def _is_augment(change: Change) -> TypeGuard[Augment]:
    """A subclass with a `__call__` of its own is a function like any other."""
    return type(change).__call__ is Augment.__call__


def _takes_seed(function: Change) -> bool:
    try:
        parameter = inspect.signature(function).parameters.get("seed")
    except ValueError:  # as for a NumPy ufunc
        return False
    # `seed=None` or `seed=7`, as in `tf.image.random_*`, wants one Python number and not two.
    return parameter is not None and not isinstance(parameter.default, int | None)


def _blank(key: str, video: Any, before: Any, sample: Sample, ops: PixelOps) -> Any:
    return ops.blank(video, before, sample["mask"]) if "mask" in sample and key != TARGET else video


def _check_channels(options: ReadOptions, channels: int | None) -> None:
    given = options.mean_and_std
    if given is not None and channels is not None and given.shape[1] not in (1, channels):
        raise OptionError(
            f"normalize has values for {given.shape[1]} channels, and the frames have {channels}; "
            "give (mean, std) for those"
        )
