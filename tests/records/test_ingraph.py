import numpy as np
import pytest
import tensorflow as tf

from clipshard import reader
from clipshard.errors import OptionError
from clipshard.records.ingraph import serialize_example, write_records
from tests.support.foreign import example, tensor

DTYPES = "bool uint8 int8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64"


def random_bits(dtype, *shape):
    """Every pattern of bits, so NaNs with payloads and denormals too."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    data = np.random.default_rng(size).integers(0, 2 if dtype == "bool" else 256, size, np.uint8)
    return data.view(dtype).reshape(shape)


def test_scalars_are_plain_features_and_the_rest_are_serialized_tensors():
    matrix = np.eye(2, dtype=np.float32)
    features = {"id": "a", "label": 3, "score": 0.5, "matrix": matrix, "small": np.int32(1)}
    expected = features | {"id": b"a", "matrix": tensor(matrix), "small": tensor(np.int32(1))}
    parse = tf.train.Example.FromString
    assert parse(serialize_example(features).numpy()) == parse(example(expected))


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_what_a_graph_writes_is_read_back_bit_for_bit(compression, tmp_path):
    columns = {dtype: random_bits(dtype, 3, 20, 5) for dtype in DTYPES.split()} | {
        "int64 scalar": random_bits("int64", 3),
        "float32 scalar": np.float32([-0.0, np.inf, 1e-42]),
        "float64 scalar": random_bits("float64", 3),
        "one": random_bits("float32", 3, 1),
        "none": np.zeros((3, 0, 2), np.float32),
        "height": np.int64([1, 1, 1]),
        "width": np.int64([2, 2, 2]),
    }
    strings = {"id": [b"ab", b"cd", b"ef"], "words": [[b"a", b"\xff"]] * 3}

    @tf.function
    def save(path, tensors):
        records = tf.data.Dataset.from_tensor_slices(tensors).map(serialize_example)
        write_records(path, records, compression=compression)

    save(
        tf.constant(str(tmp_path / "new/a")),
        columns | {k: tf.constant(v) for k, v in strings.items()},
    )
    (batch,) = reader.open_records(tmp_path / "new").examples(batch_size=3).as_numpy_iterator()
    for key, column in columns.items():
        assert (batch[key].dtype, batch[key].shape) == (column.dtype, column.shape), key
        assert batch[key].tobytes() == column.tobytes(), key
    assert {key: batch[key].tolist() for key in strings} == strings


def test_the_graph_calls_no_python(tmp_path):
    @tf.function
    def save():
        records = tf.data.Dataset.range(2).map(lambda n: serialize_example({"n": n, "v": [n, n]}))
        write_records(tmp_path / "a", records)

    graph = save.get_concrete_function().graph.as_graph_def()
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    operations = {node.op for node in nodes}
    assert {"EncodeProto", "DatasetToTFRecord"} <= operations
    assert not any("PyFunc" in operation for operation in operations)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: serialize_example({}), "one or more tensors"),
        (lambda _: serialize_example({1: 2}), "named 1"),
        (lambda _: serialize_example({"r": tf.ragged.constant([[1], []])}), "'r' is a Ragged"),
        (lambda path: write_records(path, tf.data.Dataset.range(2)), "of scalar strings"),
        (lambda path: write_records(path, tf.data.Dataset.from_tensors(["a"])), "unbatch"),
        (lambda path: write_records(path, [b"a"]), "of scalar strings"),
        (
            lambda path: write_records(path, tf.data.Dataset.from_tensors(""), compression="xz"),
            "xz",
        ),
    ],
)
def test_wrong_arguments_are_refused_before_anything_is_written(call, message, tmp_path):
    with pytest.raises(OptionError, match=message):
        call(tmp_path / "a")
    assert not (tmp_path / "a").exists()
