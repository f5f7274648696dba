"""Everything that a record holds except its pixels, as the tf.data reader takes it.

A column names the features that it needs, loads them into a form that can be cut, joined and
buffered whatever its type, and gives a sample its keys.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from clipshard.graphs import Take, Tensors
from clipshard.records import keys
from clipshard.records.fields.base import Field
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.names import Names
from clipshard.records.schema import Schema


@dataclass(frozen=True)
class Column(ABC):
    name: str

    @property
    def is_per_frame(self) -> bool:
        """Whether its features are feature lists, and its loaded value has an item a frame."""
        return False

    @property
    def gives(self) -> tuple[str, ...]:
        """The keys that it adds to a sample."""
        return (self.name,)

    @abstractmethod
    def features(self) -> dict[str, Any]: ...

    def load(self, parsed: Tensors) -> Any:
        (key,) = self.features()
        return parsed[key]

    def give(self, loaded: Any, take: Take) -> Tensors:
        return {self.name: loaded}


class _Id(Column):
    def features(self) -> dict[str, Any]:
        return {keys.ID: tf.io.FixedLenFeature([], tf.string)}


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


class _Timestamps(Column):
    is_per_frame = True
    gives = ("timestamps", "length", "mask")

    def features(self) -> dict[str, Any]:
        return {keys.TIMESTAMPS: tf.io.FixedLenSequenceFeature([], tf.int64)}

    def give(self, loaded: tf.Tensor, take: Take) -> Tensors:
        return {
            "timestamps": take.fit(take.pick(loaded)),
            "length": tf.convert_to_tensor(take.count),
            "mask": take.fit(tf.fill([take.count], True), False),
        }


@dataclass(frozen=True)
class _FieldColumn(Column):
    """With a `horizon` it also gives `target`: its value so many frames after the sample's last."""

    field: Field
    names: Names
    length_key: str | None
    horizon: int | None

    @property
    def is_per_frame(self) -> bool:
        return self.field.is_per_frame

    @property
    def gives(self) -> tuple[str, ...]:
        target = None if self.horizon is None else "target"
        return tuple(filter(None, (self.name, self.length_key, target)))

    def features(self) -> dict[str, Any]:
        return self.field.graph_features()

    def load(self, parsed: Tensors) -> Any:
        return self.field.graph_load(parsed)

    def give(self, loaded: Any, take: Take) -> Tensors:
        given = {self.name: self.field.graph_value(loaded, take, self.names)}
        if self.length_key:
            given[self.length_key] = tf.shape(given[self.name])[0]
        if self.horizon is not None:
            stop = take.stop + self.horizon
            one = Take(stop - 1, stop, stride=1, size=1, pads=False)
            given["target"] = self.field.graph_value(loaded, one, self.names)[0]
        return given


def columns_of(schema: Schema, names: Names, horizon: int | None = None) -> list[Column]:
    """Every column of a dataset. Those with an item a frame need `timestamps` to be loaded too."""
    columns = [_Id("id"), _Label("label", len(names.classes) if schema.multi_label else None)]
    columns += [_Timestamps("timestamps")] if schema.streams else []
    for each in schema.fields:
        ahead = horizon if each.name == FrameLabels.name else None
        columns.append(_FieldColumn(each.name, each, names, schema.length_key(each), ahead))
    return columns
