"""Everything that a record holds except its pixels, as the tf.data reader takes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from clipshard.graphs import Take, Tensors
from clipshard.lazy import tf
from clipshard.records import keys
from clipshard.records.fields.base import Field
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.names import Names
from clipshard.records.schema import Schema


class Column(NamedTuple):
    """Parses `features`, loads them into a form that can be buffered, and `give`s a sample `keys`.

    One that `is_per_frame` parses feature lists, and loads an item a frame, to be cut and joined.
    """

    keys: tuple[str, ...]
    features: dict[str, Any]
    load: Callable[[Tensors], Any]
    give: Callable[[Any, Take], Sequence[tf.Tensor]]
    is_per_frame: bool = False

    @property
    def name(self) -> str:
        return self.keys[0]


def columns_of(schema: Schema, names: Names, horizon: int | None = None) -> list[Column]:
    """Every column of a dataset. Those with an item a frame need `timestamps` to be loaded too."""

    def column(names: tuple[str, ...], key: str, feature: Any, give: Any) -> Column:
        return Column(names, {key: feature}, itemgetter(key), give, key == keys.TIMESTAMPS)

    label = partial(_label, len(names.classes) if schema.multi_label else None)
    columns = [
        column(("id",), keys.ID, tf.io.FixedLenFeature([], tf.string), lambda id, _: [id]),
        column(("label",), keys.LABEL_INDEX, tf.io.RaggedFeature(tf.int64), label),
    ]
    if schema.streams:
        times = tf.io.FixedLenSequenceFeature([], tf.int64)
        columns.append(column(("timestamps", "length", "mask"), keys.TIMESTAMPS, times, _times))
    for each in schema.fields:
        ahead = horizon if each.name == FrameLabels.name else None
        columns.append(_field_column(each, names, schema.length_key(each), ahead))
    return columns


def _label(classes: int | None, labels: tf.Tensor, _: Take) -> list[tf.Tensor]:
    """An index, or -1; or multi-hot over `classes`, if that is given."""
    if classes is None:
        return [tf.concat([labels, [-1]], 0)[0]]
    is_given = tf.range(classes, dtype=tf.int64)[:, None] == labels
    return [tf.cast(tf.reduce_any(is_given, 1), tf.int64)]


def _times(times: tf.Tensor, take: Take) -> list[tf.Tensor]:
    mask = take.fit(tf.fill([take.count], True), False)
    return [take.fit(take.pick(times)), tf.convert_to_tensor(take.count), mask]


def _field_column(field: Field, names: Names, length: str | None, horizon: int | None) -> Column:
    """With a `horizon` it also gives `target`: its value so many frames after the sample's last."""

    def give(loaded: Any, take: Take) -> list[tf.Tensor]:
        given = [field.graph_value(loaded, take, names)]
        given += [tf.shape(given[0])[0]] if length else []
        if horizon is not None:
            one = Take(take.stop + horizon - 1, take.stop + horizon, stride=1, size=1, pads=False)
            given.append(field.graph_value(loaded, one, names)[0])
        return given

    gives = tuple(filter(None, (field.name, length, None if horizon is None else "target")))
    return Column(gives, field.graph_features(), field.graph_load, give, field.is_per_frame)
