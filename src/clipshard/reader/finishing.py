"""What is done to a decoded sample before it is batched, in any framework."""

import inspect
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

from clipshard.errors import ClipshardWarning, OptionError
from clipshard.pictures.geometry import Geometry
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.text import abridge
from .augment import Augment
from .core.draws import Draw
from .core.ops import PixelOps
from .core.options import Change, ReadOptions
from .core.view import TARGET, View

Sample = dict[str, Any]


class Labelling(NamedTuple):
    """The classes of a key that holds labels."""

    names: Sequence[str]
    is_multi_hot: bool


@dataclass(frozen=True, kw_only=True)
class Finishing:
    """`dtype`, `augment`, `augment_sample` and `normalize`. Raises `OptionError` if one is wrong.

    Attributes:
        images: The keys of pictures, `[T, H, W, C]` or `[H, W, C]`, whether or not they are read.
            Where there are none, an `augment` function is given the whole sample.
        varying: Those whose size differs between samples.
        movers: By key, what moves a value when the first image is cropped, resized or flipped.
        dtype: A float type to give the images.
    """

    options: ReadOptions
    images: Sequence[str] = ()
    varying: Collection[str] = ()
    movers: Mapping[str, Callable[[Any, Geometry], Any]] = field(default_factory=dict)
    labels: Mapping[str, Labelling] = field(default_factory=dict)
    dtype: str | None = None

    @classmethod
    def of(cls, view: View) -> Self:
        names, streams = view.collection.names, view.all_streams
        labels = {"label": Labelling(names.classes, view.collection.schema.multi_label)}
        for key, each in view.all_fields.items():
            if isinstance(each, FrameLabels):
                labels[key] = Labelling(names.frame_classes, each.multi_label)
        shapes = {key: view.framing.shape(each.height, each.width) for key, each in streams.items()}
        for stream in view.streams.values():
            _check_channels(view.options, stream.channels)
        return cls(
            options=view.options,
            images=list(streams),
            varying={key for key, shape in shapes.items() if None in shape},
            movers={
                key: partial(_move_one, each.move) if view.is_one_frame(key) else each.move
                for key, each in view.spatial.items()
            },
            labels=labels,
            dtype=None if view.dtype == "uint8" else view.dtype,
        )

    def __post_init__(self) -> None:
        augments = [each for each in self.options.changes if isinstance(each, Augment)]
        normalizes = self.options.mean_and_std is not None
        if not self.images and (augments or normalizes):
            subject = "Augment" if augments else "normalize"
            raise OptionError(f"{subject} changes frames, and this view has none; leave it out")
        for each in augments:
            self._check_flips(each)
        if self.movers and len(augments) < len(self.options.changes):
            warnings.warn(
                f"a function in augment sees only the frames, so {abridge(list(self.movers), 4)} "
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
        for number, change in enumerate(options.changes):
            own = draw.at("augment").at(number)
            if type(change).__call__ is Augment.__call__:  # a subclass's own makes it a function
                assert isinstance(change, Augment)
                sample = self._augmented(sample, change, own, ops)
            elif self.images:
                sample, is_touched = self._changed(self._typed(sample, ops), change, own, ops), True
            else:
                sample = self._call(change, sample, own, ops)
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

    def _augmented(self, sample: Sample, augment: Augment, draw: Draw, ops: PixelOps) -> Sample:
        geometries = {}

        def change(key: str, video: Any) -> Any:
            varies = key in self.varying
            new, geometries[key] = augment._apply(video, draw, ops, varies=varies)
            return _blank(key, new, video, sample, ops) if augment.brightness else new

        changed = self._each_image(sample, change)
        for key, move in self.movers.items():
            changed[key] = ops.move(move, sample[key], geometries[self.images[0]])
        for key, (names, is_multi_hot) in self.labels.items():
            if augment.flip_labels and names and key in sample:
                new, flag = augment._mirrored(names), augment._mirrors(draw)
                changed[key] = ops.relabel(sample[key], new, is_multi_hot, flag)
        return changed

    def _changed(self, sample: Sample, function: Change, draw: Draw, ops: PixelOps) -> Sample:
        def change(_: str, video: Any) -> Any:
            given = self._call(function, video, draw, ops)
            if (changed := ops.as_video(given)) is None:
                raise OptionError(
                    f"augment returned a {type(given).__name__}; it is given the frames, "
                    "[T, H, W, C], and must return frames. For a whole sample use augment_sample"
                )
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


def _move_one(move: Callable[[Any, Geometry], Any], value: Any, geometry: Geometry) -> Any:
    return move(value[None], geometry)[0]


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
