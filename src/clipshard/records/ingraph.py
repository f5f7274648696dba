"""Writes `tf.train.Example`s from inside a TensorFlow graph: no `py_function`, no `.numpy()`.

`clipshard.open_records` reads them back. Importing this module imports TensorFlow.
"""

import os
from collections.abc import Mapping
from typing import Any, Literal

import tensorflow as tf

from clipshard.errors import OptionError

__all__ = ["serialize_example", "write_records"]

# The types that an `Example` holds as they are: its name for their list, and the list's message.
_LISTS = {
    tf.string: ("bytes_list", "BytesList"),
    tf.float32: ("float_list", "FloatList"),
    tf.int64: ("int64_list", "Int64List"),
}


def serialize_example(features: Mapping[str, Any]) -> tf.Tensor:
    """A scalar string: the serialized `tf.train.Example` of a dict of dense tensors.

    An int64, float32 or string scalar is stored as that one value; a Python `int` counts as an
    int64. Anything else is stored by `tf.io.serialize_tensor`, which keeps its dtype and shape.
    """
    if not isinstance(features, Mapping) or not features:
        raise OptionError(f"features is {features!r}; give a dict of one or more tensors, by name")
    for name in features:
        if not isinstance(name, str):
            raise OptionError(f"a feature is named {name!r}; give each a string for its name")
    entries = [
        _message("Features.FeatureEntry", key=[name], value=[_feature(name, features[name])])
        for name in sorted(features)
    ]
    return _message("Example", features=[_message("Features", feature=entries)])


def write_records(
    path: str | os.PathLike[str] | tf.Tensor,
    dataset: tf.data.Dataset,
    *,
    compression: Literal["GZIP", "ZLIB"] | None = None,
) -> None:
    """Writes a dataset of scalar strings as one TFRecord file, replacing any that is there.

    Its folder is made if need be. A dataset that fails leaves the records that came before.
    """
    spec = getattr(dataset, "element_spec", None)
    if not (
        isinstance(spec, tf.TensorSpec) and tf.TensorSpec([], tf.string).is_compatible_with(spec)
    ):
        raise OptionError(
            f"the dataset yields {spec or type(dataset).__name__}; give a tf.data.Dataset of "
            "scalar strings, such as dataset.unbatch().map(serialize_example)"
        )
    if compression not in (None, "GZIP", "ZLIB"):
        raise OptionError(f"compression is {compression!r}; give 'GZIP', 'ZLIB' or None")
    filename = os.fspath(path) if isinstance(path, os.PathLike) else path
    tf.io.write_file(filename, "")  # the only op that makes a file's folders
    tf.raw_ops.DatasetToTFRecord(
        input_dataset=tf.data.experimental.to_variant(dataset),
        filename=filename,
        compression_type=compression or "",
    )


def _feature(name: str, value: Any) -> tf.Tensor:
    try:
        tensor = tf.convert_to_tensor(value, tf.int64 if type(value) is int else None)
    except (TypeError, ValueError) as error:
        raise OptionError(
            f"the feature {name!r} is a {type(value).__name__}; give a dense tensor"
        ) from error
    if tensor.shape.rank != 0 or tensor.dtype not in _LISTS:
        tensor = tf.io.serialize_tensor(tensor)
    field, message = _LISTS[tensor.dtype]
    return _message("Feature", **{field: [_message(message, value=[tensor])]})


def _message(name: str, **fields: list[Any]) -> tf.Tensor:
    """The serialized message `tensorflow.<name>`, from each field's list of scalars."""
    batch_of_one = tf.io.encode_proto(
        sizes=[[len(values) for values in fields.values()]],
        values=[tf.stack(values)[None] for values in fields.values()],
        field_names=list(fields),
        message_type=f"tensorflow.{name}",
    )
    return batch_of_one[0]
