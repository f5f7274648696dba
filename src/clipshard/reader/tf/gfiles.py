"""Files as TensorFlow reaches them, so that what opens is also what tf.data can read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from clipshard import storage
from clipshard.errors import DatasetError
from clipshard.lazy import tf
from clipshard.reader.core.shards import FileAccess


@contextmanager
def _open(path: str) -> Iterator[BinaryIO]:
    check_scheme(storage.parent(path))
    try:
        with tf.io.gfile.GFile(path, "rb") as file:
            yield file
    except (tf.errors.NotFoundError, tf.errors.FailedPreconditionError):  # or not in a folder
        raise FileNotFoundError(path) from None
    except tf.errors.OpError as error:
        raise DatasetError(f"cannot read {path}: {error.message}") from None


def _read(path: str) -> bytes:
    with _open(path) as file:
        return file.read()


def _size(path: str) -> int | None:
    try:
        return int(tf.io.gfile.stat(path).length)
    except tf.errors.NotFoundError:
        return None
    except tf.errors.OpError as error:
        raise DatasetError(f"cannot read {path}: {error.message}") from None


def check_scheme(folder: str) -> None:
    scheme = folder.partition("://")[0]
    if not storage.is_remote(folder) or scheme in tf.io.gfile.get_registered_schemes():
        return
    tools = " (aws s3 sync, or mount-s3)" if scheme == "s3" else ""
    raise DatasetError(
        f"TensorFlow cannot open {scheme}:// paths such as {storage.redact(folder)}. "
        f"Copy or mount the folder{tools} and give its local path, import a TensorFlow plugin for "
        f"{scheme}:// first, or read it in place with clipshard.open, without pure_graph"
    )


GFILES = FileAccess(_read, _size, _open)


def read_records(path: tf.Tensor, offset: tf.Tensor, count: tf.Tensor) -> tf.data.Dataset:
    """Exactly `count` records, from byte `offset` on, as (number from 0, bytes).

    A record that cannot be read comes as empty bytes, for `checked` to name its file: TensorFlow's
    own error does not. Call it inside a tf.data function; the op cannot stand at the top level.
    """
    file = tf.raw_ops.TFRecordDatasetV2(
        filenames=[path], compression_type="", buffer_size=0, byte_offsets=[offset]
    )
    records = tf.data.experimental.from_variant(file, tf.TensorSpec([], tf.string))
    # tf.data's optimizer crashes on a `take` whose count is one of an op's several outputs.
    count = tf.maximum(count, 0)
    # Zipped first, so that a file that fails to open is tried `count` times and not for ever.
    numbers = tf.data.Dataset.range(count)
    readable = tf.data.Dataset.zip(numbers, records.take(count)).ignore_errors(log_warning=True)
    failure = tf.data.Dataset.from_tensors((count, ""))
    return readable.concatenate(failure).take(count)


def checked(record: tf.Tensor, path: tf.Tensor) -> tf.Tensor:
    """A record from `read_records`, or an error that names its file."""
    message = [path, "is damaged or cannot be read; run clipshard verify on its folder"]
    is_read = tf.strings.length(record) > 0  # `!=` would copy the record
    with tf.control_dependencies([tf.raw_ops.Assert(condition=is_read, data=message)]):
        return tf.identity(record)
