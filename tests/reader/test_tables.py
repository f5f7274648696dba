"""A dataset's clips as a table, narrowed by their ids, and several splits as one."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf

import clipshard
from clipshard import reader
from clipshard.errors import DatasetError, OptionError
from clipshard.reader.core.collection import Collection
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.scalar import Scalar
from clipshard.records.fields.tensor import Tensor
from clipshard.records.fields.text import Text
from clipshard.records.ranged import RecordReader
from tests.formats.test_finished_builds import KEPT
from tests.support.datasets import Clip, write_dataset

CLIPS = [
    Clip("a", frames=5, labels=(0, 2)),
    Clip("bé", frames=2, height=32),
    Clip("c", frames=3, labels=(1,)),
    Clip("d", frames=4, labels=(2,)),
    Clip("e", frames=1, labels=(2,), split="val"),
]
FIELDS = [
    Text(),
    Scalar(name="age", dtype="int64"),
    Scalar(name="score", dtype="float32"),
    Scalar(name="site", dtype="string"),
    Tensor(name="stamp", dtype="float64", shape=()),
    Tensor(name="pose", dtype="float32", shape=(2,)),
]
either_access = pytest.mark.parametrize("opener", [clipshard.open, reader.open_dataset])


def write(folder, clips=CLIPS):
    return write_dataset(folder, clips, shards=2, part_frames=2, multi_label=True, classes="xyz")


def write_features(folder):
    """Its records are large enough to be read by range, but for those of one frame."""
    rows = [("one", 2**40, 0.5, "Oslo", np.array(0.1)), ("", -1, 2.0, "", np.array(1e300))]
    names, pose = [field.name for field in FIELDS], np.zeros(2, np.float32)
    clips = [
        Clip(str(n), frames=frames, values=dict(zip(names, (*row, pose), strict=True)))
        for n, (frames, row) in enumerate(zip((50, 1), rows, strict=True))
    ]
    return write_dataset(folder, clips, fields=FIELDS, encoding="raw", part_frames=40)


def ids(data, split=None):
    return data.table(split)["id"].to_pylist()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("tables"))


@pytest.fixture
def data(folder):
    return clipshard.open(folder)


def test_a_clip_table_has_each_clips_id_labels_and_records(folder):
    whole = Collection.open(folder)
    for source, clips in ((whole, CLIPS), (whole.subset(["a", "d", "e"]), [CLIPS[0], *CLIPS[3:]])):
        table = pickle.loads(pickle.dumps(source.table(["train", "val"])))
        assert list(table.ids) == table.ids[:] == [clip.id for clip in clips]
        assert [table.labels_of(n) for n in range(len(clips))] == [clip.labels for clip in clips]
        firsts = [first for clip in clips for first in range(0, clip.frames, 2)]
        assert table.part_first_frames.tolist() == firsts
        places = [table.place(n, p) for n, parts in enumerate(table.parts) for p in range(parts)]
        records = RecordReader(0).open(places)
        assert [record.timestamps([0])[0] // 40_000 for record in records] == firsts


def test_a_list_of_splits_is_those_splits_in_that_order(data):
    assert ids(data, ["val", "train"]) == ["e", "a", "bé", "c", "d"]
    assert data.class_counts(["train", "val"]) == {"x": 1, "y": 1, "z": 3}
    assert data.class_weights(("train", "val")) == pytest.approx({0: 5 / 3, 1: 5 / 3, 2: 5 / 9})


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ([], "the list of splits is empty; give some of train, val"),
        (["val", "val"], "'val' is listed twice"),
        (["val", "dev"], "there is no split 'dev'; there are train, val"),
        ([["val"]], r"there is no split \['val'\]"),
    ],
)
def test_a_wrong_list_of_splits_is_refused(data, split, message):
    for method in (data.table, data.class_counts):
        with pytest.raises(OptionError, match=message):
            method(split)


def test_a_table_without_text_or_features_opens_no_shard(tmp_path):
    data = clipshard.open(write(tmp_path))
    for shard in tmp_path.glob("*.tfrecord"):
        shard.unlink()
    assert data.table().to_pylist() == [
        {
            "id": clip.id,
            "split": clip.split,
            "labels": ["xyz"[label] for label in clip.labels],
            "group": None,
            "video": f"{clip.id}.mp4",
            "frames": clip.frames,
            "height": clip.height,
            "width": 48,
        }
        for clip in CLIPS
    ]
    assert data.table().schema.field("labels").type == pa.list_(pa.string())


@either_access
def test_a_table_has_text_and_features_in_their_own_types(tmp_path, opener):
    data = opener(write_features(tmp_path))
    table = data.table()
    assert table.select(range(8, table.num_columns)) == pa.table(
        {
            "text": ["one", ""],
            "age": [2**40, -1],
            "score": np.float32([0.5, 2]),
            "site": ["Oslo", ""],
            "stamp": [0.1, 1e300],
        }
    )
    assert data.subset("1").table() == table[1:]


def test_a_table_is_read_from_any_file_system_of_tensorflow(tmp_path):
    local = clipshard.open(write_features(tmp_path))
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        tf.io.gfile.copy(file, f"ram://listed/{file.relative_to(tmp_path).as_posix()}")
    assert reader.open_dataset("ram://listed").subset("0").table() == local.table()[:1]


def test_a_table_checks_its_values_and_reads_no_pixels(tmp_path):
    data = clipshard.open(write_features(tmp_path))
    (shard,) = tmp_path.glob("*.tfrecord")
    stored, table = shard.read_bytes(), data.table()
    shard.write_bytes(stored[:20_000] + b"\x55" * 20_000 + stored[40_000:])
    assert data.table() == table
    shard.write_bytes(stored.replace(b"Oslo", b"Rome"))
    with pytest.raises(DatasetError, match="is damaged at byte 0, in the clip '0'"):
        data.table()


@either_access
@pytest.mark.parametrize("name", sorted(path.parent.name for path in KEPT.glob("*/dataset.json")))
def test_a_table_of_the_first_release_agrees_with_its_clips(opener, name):
    data = opener(KEPT / name)
    for split in data.splits:
        clips = reader.open_arrays(KEPT / name, split)
        for row, clip in zip(data.table(split).to_pylist(), clips, strict=True):
            assert row["frames"] == clip.get("length", 0)
            for key in row.keys() & clip.keys() - {"video"}:
                assert clip[key] == (row[key].encode() if isinstance(row[key], str) else row[key])


def test_a_feature_with_a_columns_name_takes_another(tmp_path):
    values = {"height": 180, "feature_height": 1, "split": 2}
    fields = [Scalar(name=name, dtype="int64") for name in values]
    data = clipshard.open(write_dataset(tmp_path, [Clip("a", values=values)], fields=fields))
    (row,) = data.table().to_pylist()
    assert (row["height"], row["feature_feature_height"], row["feature_height"]) == (16, 180, 1)
    assert (row["split"], row["feature_split"]) == ("train", 2)


def test_names_that_are_not_utf8_keep_their_bytes(tmp_path):
    clips = [Clip("caf\udce9", labels=(0,)), Clip("café"), Clip("tea")]
    data = clipshard.open(write_dataset(tmp_path, clips, classes=["th\udce9"]))
    table = data.table()
    assert table["id"].to_pylist() == [b"caf\xe9", "café".encode(), b"tea"]
    assert table["labels"].to_pylist() == [[b"th\xe9"], [], []]
    assert data.subset(table["id"][:2]).table() == table[:2]


def test_pyarrow_is_loaded_only_for_a_table(folder):
    code = "import clipshard, sys; repr(clipshard.open(sys.argv[1]).subset(['a', 'c']).fold(0, 2))"
    code += "; assert not {'pyarrow', 'tensorflow'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code, folder], check=True)


@pytest.mark.parametrize(
    "form",
    [
        list,
        set,
        iter,
        np.array,
        pa.array,
        pd.Series,
        lambda names: [name.encode() for name in names],
        lambda names: np.char.encode(names, "utf-8"),
        lambda names: pa.chunked_array([names[:1], names[1:]]),
        lambda names: list(pa.array(names)),
        lambda names: pd.Series(names, dtype="category"),
        lambda names: [np.array(names[:2]), np.array(names[2:])],
    ],
)
def test_a_subset_takes_ids_in_any_form_and_keeps_the_datasets_order(data, form):
    assert ids(data.subset(form(["e", "d", "bé", "d"]))) == ["bé", "d", "e"]


def test_one_string_is_one_id(data):
    assert ids(data.subset("bé")) == ids(data.subset("bé".encode())) == ["bé"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["a", "v", "w", "x", "y"], "no clip has the id 'v', 'w', 'x' and 1 more"),
        ([], "ids is empty"),
        (np.array([0, 1]), "ids has 0; give ids as str or bytes"),
        (pd.Series([True, False]), "ids has True"),
        (pa.array(["a", None]), "ids has (None|nan)"),
        (None, "ids has None"),
    ],
)
def test_what_is_no_id_is_refused(data, given, message):
    with pytest.raises(OptionError, match=message):
        data.subset(given)


@either_access
def test_a_subset_has_its_own_counts_and_views_and_the_same_classes(folder, opener):
    data = opener(folder)
    some = data.subset(["d", "a"])
    assert (some.splits, some.classes) == ({"train": 2, "val": 0}, ["x", "y", "z"])
    assert some.class_counts() == {"x": 1, "y": 0, "z": 2}
    assert some.class_counts("val") == {"x": 0, "y": 0, "z": 0}
    windows = some.windows(size=3, keys="id")
    assert list(windows.as_numpy_iterator()) == [b"a"] * 3 + [b"d"] * 2
    assert list(some.videos("val")) == list(some.clips("val", shuffle=True, batch_size=2)) == []
    assert some.table("val") == data.table()[:0]
    assert ids(some.subset(some.examples(keys="id").skip(1))) == ["d"]
    assert data.splits == {"train": 4, "val": 1}


def test_clips_that_share_an_id_are_all_kept(folder, tmp_path):
    other = write(tmp_path, [Clip("a", frames=1), Clip("f"), Clip("a", frames=2, split="test")])
    table = clipshard.open([folder, other]).subset("a").table()
    assert table["split"].to_pylist() == ["train", "train", "test"]
    assert table["frames"].to_pylist() == [5, 1, 2]


def test_a_subset_counts_its_own_frames_and_not_those_that_are_stated(tmp_path):
    clips = [Clip(str(n), frames=3, values={"frame_labels": [(n,), (1,), (-1,)]}) for n in (0, 1)]
    write_dataset(tmp_path, clips, fields=[FrameLabels()], frame_classes="xy", part_frames=2)
    info = Path(tmp_path, "dataset.json")
    stated = '"frame_class_counts": [1, 3], "class_counts"'
    info.write_text(info.read_text().replace('"class_counts"', stated))
    data = clipshard.open(tmp_path)
    assert data.subset("1").class_counts() == {"x": 0, "y": 2}
    assert data.class_counts() == {"x": 1, "y": 3}


def test_a_subset_prints_its_own_counts(data, folder):
    some = data.subset(["a", "bé"])
    lines = repr(some).splitlines()
    assert lines[0] == f"<Dataset narrowed from {folder}>"
    assert lines[1].startswith("train    2 clips, 7 frames,")
    assert lines[2] == "val      0 clips, 0 frames, 0 B in 0 shards"
    assert [line.split() for line in lines[-3:]] == [
        ["x", "1", "0"],
        ["y", "0", "0"],
        ["z", "1", "0"],
    ]
    assert "2 clips, 7 frames" in some._repr_html_()
