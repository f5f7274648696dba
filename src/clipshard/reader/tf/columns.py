"""Everything that a record holds except its pixels, as a pure graph takes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from clipshard.graphs import Take, Tensors
from clipshard.lazy import tf
from clipshard.reader.core.view import TARGET, View
from clipshard.records import keys
from clipshard.records.fields.base import Field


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


def columns_of(view: View) -> list[Column]:
    """Those that the view wants. Where it has frames there are `timestamps`, which count them."""

    def column(names: tuple[str, ...], key: str, feature: Any, give: Any) -> Column:
        return Column(names, {key: feature}, itemgetter(key), give, key == keys.TIMESTAMPS)

    collection, times = view.collection, tf.io.FixedLenSequenceFeature([], tf.int64)
    label = partial(
        _label, len(collection.names.classes) if collection.schema.multi_label else None
    )
    columns = [
        column(("id",), keys.ID, tf.io.FixedLenFeature([], tf.string), lambda id, _: [id]),
        column(("label",), keys.LABEL_INDEX, tf.io.RaggedFeature(tf.int64), label),
        *(_field_column(view, key, each) for key, each in view.fields.items()),
    ]
    if view.target == "timestamps":
        columns.append(column((TARGET,), keys.TIMESTAMPS, times, lambda *it: _times(*it)[:1]))
    columns = [each for each in columns if each.name in view.wanted]
    if view.has_frames:
        columns.append(column(("timestamps", "length", "mask"), keys.TIMESTAMPS, times, _times))
    return columns


def parse(record: tf.Tensor, columns: Sequence[Column], context: dict[str, Any]) -> Tensors:
    """The features of the columns, and those of the `context`."""
    context, lists = dict(context), dict[str, Any]()
    for column in columns:
        (lists if column.is_per_frame else context).update(column.features)
    in_context, in_lists = tf.io.parse_single_sequence_example(record, context, lists or None)
    parsed: Tensors = in_context | in_lists
    return parsed


def give(
    view: View, columns: Sequence[Column], loaded: Tensors, takes: Callable[[str], Take]
) -> Tensors:
    """A sample's wanted values. `takes` says which frames each key has."""
    sample: Tensors = {}
    for column in columns:
        values = column.give(loaded[column.name], takes(column.name))
        sample |= zip(column.keys, values, strict=True)
    return {key: value for key, value in sample.items() if key in view.wanted}


def specs_of(view: View) -> dict[str, tf.TensorSpec]:
    """The types and shapes of what the view's columns give."""
    columns = columns_of(view)

    def sample(record: tf.Tensor, frames: tf.Tensor) -> Tensors:
        parsed = parse(record, columns, {keys.ID: tf.io.FixedLenFeature([], tf.string)})
        loaded = {each.name: each.load(parsed) for each in columns}
        given = give(view, columns, loaded, lambda key: Take(frames, view.size_of(key), False))
        return {key: it[0] if view.is_one_frame(key) else it for key, it in given.items()}

    inputs = tf.TensorSpec([], tf.string), tf.TensorSpec([None], tf.int64)
    traced = tf.function(sample, autograph=False).get_concrete_function(*inputs)
    return {key: tf.TensorSpec.from_tensor(it) for key, it in traced.structured_outputs.items()}


def _label(classes: int | None, labels: tf.Tensor, _: Take) -> list[tf.Tensor]:
    """An index, or -1; or multi-hot over `classes`, if that is given."""
    if classes is None:
        return [tf.concat([labels, [-1]], 0)[0]]
    is_given = tf.range(classes, dtype=tf.int64)[:, None] == labels
    return [tf.cast(tf.reduce_any(is_given, 1), tf.int64)]


def _times(times: tf.Tensor, take: Take) -> list[tf.Tensor]:
    mask = take.fit(tf.fill([take.count], True), False)
    return [take.fit(take.pick(times)), tf.convert_to_tensor(take.count), mask]


def _field_column(view: View, key: str, field: Field) -> Column:
    lengths = [length for length, of in view.length_keys.items() if of == key]

    def give(loaded: Any, take: Take) -> list[tf.Tensor]:
        value = field.graph_value(loaded, take, view.collection.names)
        return [value, *(tf.shape(value)[0] for _ in lengths)]

    return Column(
        (key, *lengths), field.graph_features(), field.graph_load, give, field.is_per_frame
    )
