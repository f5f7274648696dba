"""The TensorFlow side of everything that a record holds, except its pixels.

A column names the features that it needs, loads them into a form that can be cut, joined and
buffered whatever its type, and gives a sample its keys. A new kind of `Field` is one class here.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import tensorflow as tf

from clipshard.errors import OptionError
from clipshard.reader.core.length_keys import length_key
from clipshard.records import fields, keys
from clipshard.records.schema import Names, Schema
from clipshard.records.spans import sample_at

from .graphs import Tensors, pad_to

# What pads these keys, in a sample and in a batch. All others are padded with zeros.
PADDING = {"frame_labels": -1}


class Take(NamedTuple):
    """The frames `start:stop:stride` of an excerpt, padded to `size` if the view `pads`.

    `target` is the frame whose label is to be predicted.
    """

    start: tf.Tensor
    stop: tf.Tensor
    stride: int
    size: int | None
    pads: bool
    target: tf.Tensor | None = None

    @property
    def count(self) -> Any:
        """The number of real frames: an `int` if it is known while tracing."""
        if self.size is not None and not self.pads:
            return self.size
        return tf.cast((self.stop - self.start + self.stride - 1) // self.stride, tf.int32)

    def pick(self, values: tf.Tensor) -> tf.Tensor:
        return values[self.start : self.stop : self.stride]

    def fit(self, picked: tf.Tensor, fill: Any = 0) -> tf.Tensor:
        if self.size is not None and self.pads:
            return pad_to(picked, self.size, fill)
        return tf.ensure_shape(picked, [self.size, *picked.shape[1:]])


@dataclass(frozen=True)
class Column(ABC):
    """`scope` says whether the loaded value is one a clip, or has an item a frame."""

    scope: ClassVar[Literal["clip", "frames"]] = "clip"
    name: str

    @property
    def gives(self) -> tuple[str, ...]:
        """The keys that it adds to a sample."""
        return (self.name,)

    @abstractmethod
    def features(self) -> dict[str, Any]:
        """What to parse: features of the context, or for the scope `frames` feature lists."""

    def load(self, parsed: dict[str, Any]) -> tf.Tensor:
        (key,) = self.features()
        return parsed[key]

    def give(self, loaded: tf.Tensor, take: Take) -> Tensors:
        return {self.name: loaded}


@dataclass(frozen=True)
class _Scalar(Column):
    key: str
    dtype: str = "string"

    def features(self) -> dict[str, Any]:
        return {self.key: tf.io.FixedLenFeature([], tf.as_dtype(self.dtype))}


@dataclass(frozen=True)
class _Label(Column):
    """An index, or -1; or multi-hot over `classes`, if that is given."""

    classes: int | None

    def features(self) -> dict[str, Any]:
        return {keys.LABEL_INDEX: tf.io.RaggedFeature(tf.int64)}

    def give(self, loaded: tf.Tensor, take: Take) -> Tensors:
        if self.classes is None:
            return {self.name: tf.concat([loaded, [-1]], 0)[0]}
        is_given = tf.range(self.classes, dtype=tf.int64)[:, None] == loaded
        return {self.name: tf.cast(tf.reduce_any(is_given, 1), tf.int64)}


class _Tokens(Column):
    gives = ("tokens", "token_length")

    def features(self) -> dict[str, Any]:
        return {keys.TOKENS: tf.io.RaggedFeature(tf.int64)}

    def give(self, loaded: tf.Tensor, take: Take) -> Tensors:
        return {"tokens": tf.cast(loaded, tf.int32), "token_length": tf.size(loaded)}


@dataclass(frozen=True)
class _Tensor(Column):
    """Loaded as its bytes and its first dimension. If that varies, `NAME_length` gives it."""

    field: fields.Tensor
    length_key: str | None

    @property
    def gives(self) -> tuple[str, ...]:
        return (self.name, self.length_key) if self.length_key else (self.name,)

    def features(self) -> dict[str, Any]:
        return {
            self.field.key: tf.io.FixedLenFeature([], tf.string),
            self.field.dimensions_key: tf.io.FixedLenFeature([len(self.field.shape)], tf.int64),
        }

    def load(self, parsed: dict[str, Any]) -> Any:
        return parsed[self.field.key], parsed[self.field.dimensions_key]

    def give(self, loaded: Any, take: Take) -> Tensors:
        data, shape = loaded
        array = tf.reshape(_unpack(data, self.field), shape)
        given = {self.name: tf.ensure_shape(array, self.field.shape)}
        if self.length_key:
            given[self.length_key] = tf.cast(shape[0], tf.int32)
        return given


class _Timestamps(Column):
    scope = "frames"
    gives = ("timestamps", "length", "mask")

    def features(self) -> dict[str, Any]:
        return {keys.TIMESTAMPS: tf.io.FixedLenSequenceFeature([], tf.int64)}

    def give(self, loaded: tf.Tensor, take: Take) -> Tensors:
        picked = take.pick(loaded)
        return {
            "timestamps": take.fit(picked),
            "length": tf.convert_to_tensor(take.count),
            "mask": take.fit(tf.fill([take.count], True), False),
        }


@dataclass(frozen=True)
class _FrameLabels(Column):
    """An index a frame; or multi-hot over `classes`, if that is given."""

    scope = "frames"
    classes: int | None
    has_target: bool

    @property
    def gives(self) -> tuple[str, ...]:
        return (self.name, "target") if self.has_target else (self.name,)

    def features(self) -> dict[str, Any]:
        if self.classes is None:
            return {keys.FRAME_LABELS: tf.io.FixedLenSequenceFeature([], tf.int64)}
        return {keys.FRAME_LABELS: tf.io.RaggedFeature(tf.int64)}

    def load(self, parsed: dict[str, Any]) -> tf.Tensor:
        labels = parsed[keys.FRAME_LABELS]
        if self.classes is None:
            return labels
        # Indices are counted from 1 here, since joining parts pads them with 0. It also needs a
        # column, which a record with no label on any frame would not have.
        return tf.pad((labels + 1).to_tensor(), [[0, 0], [0, 1]])

    def give(self, loaded: tf.Tensor, take: Take) -> Tensors:
        given = {self.name: take.fit(self._spread(take.pick(loaded)), PADDING[self.name])}
        if self.has_target:
            given["target"] = self._spread(loaded[take.target])
        return given

    def _spread(self, labels: tf.Tensor) -> tf.Tensor:
        if self.classes is None:
            return labels
        is_given = labels[..., None] == tf.range(1, self.classes + 1, dtype=tf.int64)
        return tf.cast(tf.reduce_any(is_given, -2), tf.int64)


@dataclass(frozen=True)
class _FrameTensor(Column):
    scope = "frames"
    field: fields.FrameTensor

    def features(self) -> dict[str, Any]:
        return {self.field.key: tf.io.FixedLenSequenceFeature([], tf.string)}

    def give(self, loaded: tf.Tensor, take: Take) -> Tensors:
        # Padded as bytes, which works alike for every dtype and rank.
        zeros = bytes(math.prod(self.field.shape) * np.dtype(self.field.dtype).itemsize)
        steps = take.fit(take.pick(loaded), zeros)
        array = tf.reshape(_unpack(steps, self.field), [tf.shape(steps)[0], *self.field.shape])
        return {self.name: tf.ensure_shape(array, [take.size, *self.field.shape])}


@dataclass(frozen=True)
class _Audio(Column):
    """Loaded as the bytes of each frame's own samples, to be cut and joined with the frames."""

    scope = "frames"
    gives = ("audio", "audio_length")
    sample_rate: int

    def features(self) -> dict[str, Any]:
        return {keys.AUDIO: tf.io.RaggedFeature(tf.float32)}

    def load(self, parsed: dict[str, Any]) -> tf.Tensor:
        samples = parsed[keys.AUDIO].values
        count = tf.size(samples, tf.int64)
        starts = sample_at(parsed[keys.TIMESTAMPS], self.sample_rate)
        edges = 4 * _sample_edges(starts - starts[0], count)
        data = tf.io.serialize_tensor(samples)  # ends with the samples' own bytes
        header = tf.cast(tf.strings.length(data), tf.int64) - 4 * count
        return tf.strings.substr(data, header + edges[:-1], tf.maximum(edges[1:] - edges[:-1], 0))

    def give(self, loaded: tf.Tensor, take: Take) -> Tensors:
        last = take.start + tf.cast(take.count - 1, tf.int64) * take.stride
        audio = tf.io.decode_raw(tf.strings.reduce_join(loaded[take.start : last + 1]), tf.float32)
        return {"audio": audio, "audio_length": tf.size(audio)}


def columns_of(schema: Schema, names: Names, *, has_target: bool = False) -> list[Column]:
    """Every column of a dataset. Those of the scope `frames` need `timestamps` to be loaded too."""
    columns: list[Column] = [
        _Scalar("id", keys.ID),
        _Label("label", len(names.classes) if schema.multi_label else None),
        *([_Timestamps("timestamps")] if schema.video else []),
    ]
    return columns + [_column(field, schema, names, has_target) for field in schema.fields]


def _column(field: fields.Field, schema: Schema, names: Names, has_target: bool) -> Column:
    match field:
        case fields.Text():
            return _Scalar(field.name, keys.TEXT)
        case fields.Scalar():
            return _Scalar(field.name, field.key, field.dtype)
        case fields.Tokens():
            return _Tokens(field.name)
        case fields.Tensor():
            return _Tensor(field.name, field, length_key(field, schema))
        case fields.FrameLabels():
            classes = len(names.frame_classes) if field.multi_label else None
            return _FrameLabels(field.name, classes, has_target)
        case fields.FrameTensor():
            return _FrameTensor(field.name, field)
        case fields.Audio():
            return _Audio(field.name, field.sample_rate)
    raise NotImplementedError(f"the reader has no column for {field}")


def _sample_edges(starts: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Where each frame's samples begin, and then `count`.

    The copies of a repeated frame have one timestamp, and share its samples equally.
    """
    edges = tf.concat([tf.clip_by_value(starts, 0, count), [count]], 0)
    first, stop = (tf.searchsorted(starts, starts, side, tf.int64) for side in ("left", "right"))
    low, high = tf.gather(edges, first), tf.gather(edges, stop)
    copy = tf.range(tf.size(starts, tf.int64)) - first
    return tf.concat([low + (high - low) * copy // tf.maximum(stop - first, 1), [count]], 0)


def _unpack(data: tf.Tensor, field: fields.Tensor | fields.FrameTensor) -> tf.Tensor:
    try:
        dtype = tf.as_dtype(np.dtype(field.dtype))
    except TypeError:
        raise OptionError(
            f"{field.name} is {field.dtype}, which TensorFlow lacks; leave it out with keys=, "
            "or read it with reader.open_arrays"
        ) from None
    signed = {tf.uint32: tf.int32, tf.uint64: tf.int64}.get(dtype)  # decode_raw lacks these two
    if signed is None:
        return tf.io.decode_raw(data, dtype)
    return tf.bitcast(tf.io.decode_raw(data, signed), dtype)
