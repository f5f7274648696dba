import gzip
import re

import numpy as np
import pytest
import tensorflow as tf

from tests.support import foreign
from tests.support.foreign import assert_same_records, example, pixels, png, tensor, write
from tests.support.rich import write_rich_dataset
from tests.support.videos import frame_numbers


def printed_dataset(output):
    names = {}
    exec(output[output.index("import tensorflow as tf") :], names)
    return names["dataset"]


def row_of(key, output):
    (line,) = (line for line in output.splitlines() if line.startswith(f"  {key}  "))
    return re.split(r"\s{2,}", line.strip())[1:]


@pytest.mark.parametrize("write_layout", foreign.LAYOUTS)
def test_the_printed_function_parses_the_file(write_layout, tmp_path, command):
    rows = write_layout(tmp_path / "it's [1].tfrecord")
    result = command("inspect", tmp_path / "it's [1].tfrecord")
    dataset = printed_dataset(result.out)
    assert result.status == 0
    assert dataset.element_spec.keys() == rows[0].keys()
    assert_same_records(dataset, rows)
    assert "\x1b" not in result.out


@pytest.mark.parametrize(
    ("write_layout", "key", "row"),
    [
        (foreign.write_trial, "image_raw", ["bytes", "1", "serialized tensor, uint8 [60, 80, 1]"]),
        (foreign.write_trial, "timestamp", ["float", "1", "0 to 1.25"]),
        (foreign.write_lips, "frames", ["bytes", "3 to 8 steps of 1", "JPEG, 112 x 112 x 1"]),
        (foreign.write_lips, "label", ["int64", "2 to 4 steps of 1", "3 to 9"]),
        (foreign.write_matrices, "feats", ["bytes", "1", "serialized tensor, float64 [4, 4]"]),
        (
            foreign.write_raw_videos,
            "video",
            ["bytes", "1", "raw bytes, uint8 [2 to 7, 6, 8, 3], going by height, width, depth"],
        ),
        (foreign.write_gaps, "name", ["bytes", "1", "text, such as 'a'; absent from 1 record"]),
    ],
)
def test_each_key_is_explained(write_layout, key, row, tmp_path, command):
    write_layout(tmp_path / "a")
    assert row_of(key, command("inspect", tmp_path / "a").out) == row


def test_the_message_type_and_the_count_are_given(tmp_path, command):
    foreign.write_trial(tmp_path / "trial")
    foreign.write_lips(tmp_path / "lips")
    assert "6 records: tf.train.Example\n" in command("inspect", tmp_path / "trial").out
    assert "3 records: tf.train.SequenceExample\n" in command("inspect", tmp_path / "lips").out


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
def test_compression_is_told_from_the_bytes(compression, tmp_path, command):
    rows = foreign.write_trial(tmp_path / "a.tfrecord", 30, compression=compression)
    result = command("inspect", tmp_path / "a.tfrecord")
    assert f"30 records, {compression}" in result.out
    assert_same_records(printed_dataset(result.out), rows)


def test_gzip_files_joined_end_to_end_are_read_whole(tmp_path, command):
    foreign.write_trial(tmp_path / "a")
    (tmp_path / "b").write_bytes(gzip.compress((tmp_path / "a").read_bytes()) * 2)
    assert "12 records, GZIP" in command("inspect", tmp_path / "b").out


@pytest.mark.parametrize("pattern", ["*.rec", ""])
def test_a_glob_or_a_folder_is_surveyed_as_one(pattern, tmp_path, command):
    rows = foreign.write_trial(tmp_path / "a.rec", 2) + foreign.write_trial(tmp_path / "b.rec", 3)
    (tmp_path / "notes.txt").write_text("x^ starts as a ZLIB stream would")
    result = command("inspect", tmp_path / pattern, "--code")
    assert result.out.startswith("import tensorflow")
    assert_same_records(printed_dataset(result.out), rows)


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda data, at: data[: at + 40], "the file ends inside it"),
        (lambda data, at: data[: at + 40] + b"?" + data[at + 41 :], "its bytes fail"),
        (lambda data, at: data[:at] + b"?" + data[at + 1 :], "its length fails"),
        (lambda data, at: gzip.compress(data)[: at + 2000], "the GZIP stream is damaged"),
    ],
)
def test_damage_is_given_by_record_and_offset(damage, problem, tmp_path, command):
    foreign.write_trial(tmp_path / "a")
    data = (tmp_path / "a").read_bytes()
    offset = len(data) // 6 * 4
    (tmp_path / "a").write_bytes(damage(data, offset))
    result = command("inspect", tmp_path / "a")
    assert result.status == 1
    assert f"record 4, at byte {offset}: {problem}" in result.err
    assert "4 records: tf.train.Example" in result.out


def test_an_empty_file_has_no_records(tmp_path, command):
    result = command("inspect", write(tmp_path / "a", []))
    assert (result.status, result.out) == (0, f"{tmp_path / 'a'}: 0 records, uncompressed\n")


def test_another_kind_of_file_is_named_and_the_rest_are_explained(tmp_path, command):
    (tmp_path / "labels.csv").write_text("video,label\na.mp4,cat\n")
    foreign.write_trial(tmp_path / "trial")
    result = command("inspect", tmp_path / "*")
    assert result.status == 1
    assert re.search("labels.csv.*not a TFRecord file", result.err)
    assert "6 records: tf.train.Example" in result.out


def test_a_pattern_that_matches_nothing_is_an_error(tmp_path, command):
    result = command("inspect", tmp_path / "*.tfrecord")
    assert result.status == 1
    assert "no TFRecord file matches" in result.err


def test_a_key_of_two_types_is_left_out_of_the_function(tmp_path, command):
    write(tmp_path / "a", [example({"x": 1, "y": 1}), example({"x": 1.5, "y": 2})])
    output = command("inspect", tmp_path / "a").out
    assert row_of("x", output)[0] == "float or int64"
    assert list(printed_dataset(output).as_numpy_iterator()) == [{"y": 1}, {"y": 2}]


def test_values_that_cannot_all_be_decoded_stay_bytes_with_the_reason(tmp_path, command):
    small, large = png(pixels(0, 2, 2, 3)), png(pixels(0, 4, 4, 3))
    rows = [{"bad": small, "uneven": [small, large]}, {"bad": b"\xff?", "uneven": [small, small]}]
    output = command("inspect", write(tmp_path / "a", map(example, rows))).out
    assert "left as stored: record 1 of" in row_of("bad", output)[2]
    assert "do not stack" in row_of("uneven", output)[2]
    assert [each["bad"] for each in printed_dataset(output).as_numpy_iterator()] == [
        small,
        b"\xff?",
    ]


def test_pictures_of_mixed_formats_and_channels_become_rgb(tmp_path, command):
    gray = np.full((8, 8, 1), 77, np.uint8)
    images = [png(gray.repeat(3, axis=2)), tf.io.encode_jpeg(gray).numpy(), png(gray.repeat(2, 2))]
    output = command("inspect", write(tmp_path / "a", [example({"x": x}) for x in images])).out
    assert_same_records(printed_dataset(output), [{"x": gray.repeat(3, axis=2)}] * 3)


def test_a_sample_looks_into_the_first_records_and_counts_the_rest(tmp_path, command):
    write(tmp_path / "a", [example({"x": tensor(np.zeros(n))}) for n in (2, 2, 9)])
    output = command("inspect", tmp_path / "a", "--sample", 2).out
    assert "3 records: tf.train.Example (looked into 2)" in output
    assert row_of("x", output)[2] == "serialized tensor, float64 [2]"


@pytest.mark.parametrize(
    ("encoding", "key", "holds"),
    [
        ("jpeg", "image/encoded", "JPEG, 16 to 19 x 48 x 3"),
        ("png", "image/encoded", "PNG, 16 to 19 x 48 x 3"),
        ("raw", "image/encoded", "raw bytes, uint8 [16 to 19, 48, 3], going by image/height"),
        ("video", "clip/encoded_media_bytes", "MP4 video"),
    ],
)
def test_clipshards_own_shards_are_explained_and_parsed(encoding, key, holds, tmp_path, command):
    output = command("inspect", write_rich_dataset(tmp_path, encoding=encoding)).out
    assert row_of(key, output)[2].startswith(holds)
    *_, record, _ = printed_dataset(output).as_numpy_iterator()
    assert (record["example/id"], record["clip/part/index"]) == (b"clip3", 1)
    assert record["points/context_feature/bytes"].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert encoding == "video" or frame_numbers(record[key]) == [34, 35, 36, 37]
