"""The NumPy side of everything that a clip holds, except its pixels. It mirrors `columns`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.reader.core.length_keys import length_key
from clipshard.records import fields
from clipshard.records.example import strings
from clipshard.records.index import IndexEntry
from clipshard.records.schema import Names, Schema

# Arrays, NumPy scalars, and `bytes` for strings: what `tf.data.Dataset.as_numpy_iterator` gives.
Values = dict[str, Any]


def keys_of(schema: Schema) -> list[str]:
    frame_keys = ["video", "timestamps", "length", "mask"] if schema.video else []
    field_keys = (key for field in schema.fields for key in (field.name, length_key(field, schema)))
    return ["id", "label", *frame_keys, *filter(None, field_keys)]


def values_of(
    entry: IndexEntry,
    timestamps: Sequence[int],
    parts: Sequence[Mapping[str, Any]],
    schema: Schema,
    names: Names,
) -> Values:
    """A whole clip's values, from those of its records."""
    values: Values = {
        "id": _to_bytes(entry.id),
        "label": _labels([entry.labels], len(names.classes), schema.multi_label)[0],
        "timestamps": np.array(timestamps, np.int64),
        "length": np.int32(len(timestamps)),
        "mask": np.ones(len(timestamps), np.bool_),
    }
    for field in schema.fields:
        value = field.join([part[field.name] for part in parts])
        values[field.name] = _convert(field, value, names)
        if key := length_key(field, schema):
            values[key] = np.int32(len(value))
    return values


def _convert(field: fields.Field, value: Any, names: Names) -> Any:
    match field:
        case fields.Text() | fields.Scalar(dtype="string"):
            return _to_bytes(value)
        case fields.Scalar():
            return np.dtype(field.dtype).type(value)
        case fields.Tokens():
            return np.array(value, np.int32)
        case fields.FrameLabels():
            return _labels(value, len(names.frame_classes), field.multi_label)
    return value


def _labels(rows: Sequence[tuple[int, ...]], classes: int, multi_label: bool) -> NDArray[np.int64]:
    """An index a row, -1 for none; or with `multi_label`, `[rows, classes]` of 0 and 1."""
    if not multi_label:
        return np.array([row[0] if row else -1 for row in rows], np.int64)
    hot = np.zeros((len(rows), classes), np.int64)
    for place, row in enumerate(rows):
        hot[place, [label for label in row if label >= 0]] = 1
    return hot


def _to_bytes(text: str) -> bytes:
    stored: bytes = strings(text).values[0]
    return stored
