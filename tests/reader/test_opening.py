"""What `open_dataset` tells of a dataset, and what it refuses."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import clipshard
from clipshard import reader
from clipshard.reader.core.collection import Collection
from clipshard.records.fields.scalar import Scalar
from clipshard.records.fields.tensor import Tensor
from tests.reader.numbered import read
from tests.support.datasets import Clip, write_dataset


@pytest.fixture
def folder(tmp_path):
    clips = [Clip(str(n), labels=(int(n == 3),)) for n in range(4)]
    clips.append(Clip("v", labels=(2,), split="val"))
    return Path(write_dataset(tmp_path / "out", clips, shards=2, classes=["cat", "dog", "eel"]))


def test_a_dataset_describes_itself(folder):
    data = reader.open_dataset(folder)
    assert data.splits == {"train": 4, "val": 1}
    assert (data.classes, data.frame_classes, data.vocabulary) == (["cat", "dog", "eel"], [], [])
    assert data.class_counts("train") == {"cat": 3, "dog": 1, "eel": 0}
    assert data.class_weights("train") == pytest.approx({0: 2 / 3, 1: 2, 2: 0})


def test_an_unfinished_dataset_is_refused(folder):
    (folder / "dataset.json").unlink()
    with pytest.raises(reader.DatasetError, match="not a finished dataset"):
        reader.open_dataset(folder)


def test_a_file_is_no_dataset(folder):
    with pytest.raises(reader.DatasetError, match="not a finished dataset"):
        reader.open_dataset(folder / "dataset.json")


def test_a_newer_format_is_refused(folder):
    info = json.loads((folder / "dataset.json").read_text())
    (folder / "dataset.json").write_text(json.dumps(info | {"format_version": 99}))
    with pytest.raises(reader.DatasetError, match=r"version 99.*upgrade"):
        reader.open_dataset(folder)


def test_a_missing_or_short_shard_is_refused_by_name(folder):
    shard = folder / "train-00001-of-00002.tfrecord"
    shard.write_bytes(shard.read_bytes()[:-1])
    with pytest.raises(reader.DatasetError, match=rf"{shard.name} has .* cut short"):
        reader.open_dataset(folder)
    shard.unlink()
    with pytest.raises(reader.DatasetError, match=f"{shard.name} is missing"):
        reader.open_dataset(folder)


def test_a_shard_that_fails_while_it_is_read_is_named(folder):
    view = reader.open_dataset(folder).examples("train")
    shard = folder / "train-00001-of-00002.tfrecord"
    content = shard.read_bytes()
    flipped = content[:-50] + bytes([content[-50] ^ 1]) + content[-49:]
    for damage in (flipped, content[:-50], b"", None):
        shard.unlink() if damage is None else shard.write_bytes(damage)
        with pytest.raises(tf.errors.OpError, match=f"{shard.name}.*damaged"):
            list(view)


def test_any_file_system_of_tensorflow_is_read(folder):
    for file in filter(Path.is_file, folder.rglob("*")):
        with tf.io.gfile.GFile(f"ram://opened/{file.relative_to(folder).as_posix()}", "wb") as copy:
            copy.write(file.read_bytes())
    view = reader.open_dataset("ram://opened/").examples(keys="id")
    assert read(view) == [b"0", b"1", b"2", b"3"]


def test_a_folder_whose_name_is_not_utf8_is_streamed(folder):
    moved = Path(folder).rename(f"{folder}\udce9")
    data = clipshard.open(moved)
    np.testing.assert_equal(read(data.videos()), list(data.arrays.videos()))


def test_a_file_system_that_tensorflow_lacks_gets_advice():
    assert "s3" not in tf.io.gfile.get_registered_schemes()  # so nothing is contacted
    with pytest.raises(
        reader.DatasetError, match=r"cannot open s3://.*aws s3 sync.*clipshard.open"
    ):
        reader.open_dataset("s3://bucket/out")


@pytest.mark.parametrize(
    ("view", "options", "message"),
    [
        ("videos", {"split": "test"}, "no split 'test'; there are train, val"),
        ("videos", {"keys": ("video", ("labl",))}, "no key 'labl'.*id, label, length, mask"),
        ("videos", {"keys": ()}, "keys is empty"),
        ("examples", {"keys": "video"}, "no key 'video'.*there are id, label"),
        ("videos", {"batch_size": 0}, "batch_size is 0"),
        ("videos", {"buckets": [4]}, "batch_size"),
        ("videos", {"buckets": [4, 2], "batch_size": 2}, "rising"),
        ("videos", {"shard": (2, 2)}, r"shard is \(2, 2\)"),
        ("videos", {"dtype": tf.int32}, "uint8, float16"),
        ("videos", {"dtype": "pixels"}, "uint8, float16"),
        ("videos", {"augment": reader.Augment}, r"give Augment\(...\)"),
        ("examples", {"augment": reader.Augment()}, "this view has none"),
        ("clips", {"num_frames": 2.5}, "num_frames is 2.5"),
        ("clips", {"crop": (1, 2, 3)}, r"\(height, width\)"),
        ("clips", {"batchsize": 2}, "no option 'batchsize'.*batch_size"),
        ("examples", {"dtype": tf.float32}, "no option 'dtype'"),
        ("clips", {"views": 0}, "views is 0"),
        ("windows", {"size": 4, "stride": 2}, "needs 7 frames.* longest clip in train has 5"),
        ("windows", {"size": 2, "horizon": 1}, "needs frame labels"),
        ("windows", {"size": 2, "shift": 0}, "shift is 0"),
    ],
)
def test_a_wrong_argument_raises_at_once(folder, view, options, message):
    with pytest.raises(reader.OptionError, match=message):
        getattr(reader.open_dataset(folder), view)(**options)


FEATS = Tensor(name="feats", dtype="float32", shape=(2, 3))


def write(folder, clip_id="a", *, rows=2, width=48, label=0, split="train", **options):
    values = {"feats": np.ones((rows, 3)), "age": 1}
    clip = Clip(clip_id, labels=(label,), width=width, split=split, values=values)
    return write_dataset(folder, [clip], **{"fields": [FEATS], "classes": "xy"} | options)


def test_datasets_built_alike_are_read_as_one(tmp_path):
    longer = [replace(FEATS, shape=(4, 3))]
    data = reader.open_dataset(
        [
            write(tmp_path / "1", vocabulary="pqr"),
            write(tmp_path / "2", "b", rows=4, width=60, label=2, classes="xyz", fields=longer),
            write(tmp_path / "3", "c", split="val", vocabulary="pq"),
        ]
    )
    assert (data.splits, data.vocabulary) == ({"train": 2, "val": 1}, ["p", "q", "r"])
    assert data.class_counts("train") == {"x": 1, "y": 0, "z": 1}
    view = data.videos(batch_size=2)
    assert view.element_spec["video"].shape.as_list() == [None, None, 16, None, 3]
    (batch,) = read(view)
    assert (batch["id"].tolist(), batch["label"].tolist()) == ([b"a", b"b"], [0, 2])
    assert batch["feats_length"].tolist() == [2, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": "xzy"}, r"classes\[1\] is 'y' in the first and 'z' in the second"),
        ({"encoding": "png"}, "encoding is 'jpeg' in the first and 'png'"),
        ({"encoding": None}, "video is 'present' in the first and 'absent'"),
        ({"channels": 1}, "channels is 3 in the first and 1"),
        ({"multi_label": True}, "multi_label is False"),
        ({"fields": [FEATS, Scalar(name="age", dtype="int64")]}, r"fields is \['feats'\].*'age'"),
        ({"fields": [replace(FEATS, dtype="int8")]}, "dtype of feats is 'float32'.*'int8'"),
        ({"fields": [replace(FEATS, shape=(3, 2))]}, r"shape of feats is \(2, 3\).*\(3, 2\)"),
    ],
)
def test_datasets_that_differ_are_refused_by_name(tmp_path, options, message):
    with pytest.raises(reader.DatasetError, match=f"one and .*two cannot be read.*{message}"):
        Collection.open([write(tmp_path / "one"), write(tmp_path / "two", **options)])


def test_two_additions_that_each_took_the_same_new_index_are_refused(tmp_path):
    folders = [write(tmp_path / names, classes=names) for names in ("xy", "xyp", "xyq")]
    with pytest.raises(reader.DatasetError, match=r"xyp and .*xyq .*classes\[2\]"):
        Collection.open(folders)


def test_a_dataset_is_not_read_twice(folder):
    with pytest.raises(reader.OptionError, match="listed twice"):
        reader.open_dataset([folder, f"{folder}/"])


def test_without_tensorflow_the_reader_says_how_to_get_it():
    script = (
        "import sys; sys.modules['tensorflow'] = None\n"
        "from clipshard import reader\n"
        "reader.open_arrays, reader.DatasetError\n"
        "print('imported')\n"
        "reader.open_dataset('out')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "imported\n"
    assert "ImportError: reading with tf.data needs TensorFlow" in done.stderr
    assert "[tensorflow]" in done.stderr


def test_every_public_name_exists():
    assert [getattr(reader, name).__name__ for name in reader.__all__] == reader.__all__
