"""A dataset with objects, points and masks, built from `v2/inputs`. Never rewrite those files."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import clipshard
from clipshard.cli.main import main
from .test_finished_builds import TIME_OF_CHANGE

KEPT = Path(__file__).parent / "v2"
OPTIONS = {"objects": "tracks", "masks": "cut_outs", "shards": 1, "part_size": 0.005}


def test_it_opens_whole():
    data = clipshard.open(KEPT / "objects")
    assert (*data.object_classes, *data.keypoint_names) == ("cat", "dog", "nose", "tail")
    read = {c["id"]: c for c in data.videos("train", box_format="xyxy").as_numpy_iterator()}
    a, b = read[b"a"], read[b"b"]  # the first is stored in two parts
    assert a["annotated"].tolist() == [True, False, True]
    assert a["object_ids"].tolist() == [[7, 9], [-1, -1], [7, -1]]
    assert a["object_labels"][0].tolist() == [0, 1]
    assert a["object_scores"][0].tolist() == [0.5, 0.75]
    boxes = [[6, 4, 24, 12], [24, 0, 48, 16], [12, 4, 30, 12]]
    assert a["boxes"][a["object_mask"]].round(3).tolist() == boxes
    assert a["keypoints"][a["keypoint_mask"]].round(3).tolist() == [[12, 8], [36, 4], [18, 8]]
    assert a["keypoint_scores"][a["keypoint_mask"]].tolist() == [0.25, 1, 0.25]
    assert (a["masks"] == 255).all()
    assert np.array_equal(b["masks"], np.load(KEPT / "inputs" / "b.npy"))
    assert b["boxes"].round(3).tolist() == [[[6, 4, 18, 8]], [[12, 8, 24, 16]]]
    assert main(["verify", str(KEPT / "objects"), "--decode"]) == 0


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(KEPT, tmp_path, dirs_exist_ok=True)
    for path in (tmp_path / "inputs").iterdir():
        os.utime(path, (TIME_OF_CHANGE, TIME_OF_CHANGE))
    return tmp_path


def test_building_it_again_does_no_work(copy):
    result = clipshard.build(copy / "inputs" / "clips.csv", copy / "objects", **OPTIONS)
    assert result.resumed == result.clips == 2


def test_new_records_parse_with_the_keys_of_media_sequence(copy):
    clipshard.build(copy / "inputs" / "clips.csv", copy / "new", workers=1, **OPTIONS)
    one, any_number = tf.io.FixedLenSequenceFeature, tf.io.VarLenFeature
    sides = [f"region/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax")]
    lists = {
        **dict.fromkeys([*sides, "region/point/x", "region/point/y"], any_number(tf.float32)),
        **dict.fromkeys(["region/track/index", "region/label/index"], any_number(tf.int64)),
        "region/label/string": any_number(tf.string),
        "region/timestamp": one([], tf.int64),
        "region/num_regions": one([], tf.int64),
        "region/is_annotated": one([], tf.int64),
        "INSTANCE_SEGMENTATION/image/encoded": one([], tf.string),
    }
    context = {"example/id": tf.io.FixedLenFeature([], tf.string)}
    firsts = {}
    for record in tf.data.TFRecordDataset(list(map(str, copy.glob("new/*.tfrecord")))):
        own, steps = tf.io.parse_single_sequence_example(record, context, lists)
        firsts.setdefault(own["example/id"].numpy(), steps)
    a = {key: getattr(it, "values", it).numpy().tolist() for key, it in firsts[b"a"].items()}
    assert [a[side][0] for side in sides] == [0.25, 0.125, 0.75, 0.5]
    assert (a["region/point/x"], a["region/point/y"]) == ([0.25, 0, 0, 0.75], [0.5, 0, 0, 0.25])
    assert (a["region/track/index"], a["region/label/index"]) == ([7, 9], [0, 1])
    assert a["region/label/string"] == [b"cat", b"dog"]
    assert (a["region/num_regions"], a["region/is_annotated"]) == ([2, 0], [1, 0])
    assert a["region/timestamp"] == [0, 40_000]
    mask = tf.io.decode_png(firsts[b"b"]["INSTANCE_SEGMENTATION/image/encoded"][1])
    assert np.array_equal(mask[..., 0], np.load(copy / "inputs" / "b.npy")[1])
