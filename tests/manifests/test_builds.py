"""Manifests through the whole job, with small stand-ins for their videos."""

import functools
import math
import shutil

import cv2
import numpy as np
import pytest

from clipshard import pipeline
from clipshard.records.dataset import load_info
from tests.support.builds import numbers_by_id, records_of
from tests.support.videos import numbered_frame, write_video
from .helpers import write
from .published import VIDEOS

pytestmark = pytest.mark.slow

RATE = 5
CLASSES = {
    "ucf101_trainlist01.txt": "ucf101_classInd.txt",
    "ucf101_testlist01.txt": "ucf101_classInd.txt",
    "ssv2_something_else_validation.json": "ssv2_something_else_labels.json",
}


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")

    @functools.cache
    def lasting(seconds):
        return write_video(folder / f"{seconds}.mp4", seconds * RATE, rate=RATE, height=8, width=24)

    return lambda seconds: lasting(2 ** math.ceil(math.log2(seconds)))


@pytest.mark.parametrize(
    ("name", "splits", "classes", "rejected"),
    [
        ("kinetics400_val.csv", {"val": 199}, 5, 0),
        ("kinetics400_test.csv", {"test": 199}, 0, 0),
        ("kinetics400_paddle_val.list", {"train": 128}, 2, 0),
        ("ucf101_trainlist01.txt", {"train": 200}, 101, 0),
        ("ucf101_testlist01.txt", {"test": 200}, 101, 0),
        ("hmdb51_wave_test_split1.txt", {"train": 70, "test": 30}, 1, 0),
        ("mmaction2_video_list_multi_label.txt", {"train": 1}, 5, 0),
        ("ssv2_something_else_validation.json", {"train": 100}, 174, 0),
        ("charades_v1_train.csv", {"train": 1158}, None, 2),
        ("thumos14_activitynet_format.json", {"train": 1, "test": 295}, 13, 0),
        ("activitynet_captions_val_1.json", {"train": 371}, 0, 0),
        ("epic100_validation.csv", {"train": 199}, None, 0),
        ("msrvtt_test_1k.csv", {"train": 199}, 0, 0),
    ],
)
def test_a_public_manifest_builds(shared, tmp_path, stand_in, name, splits, classes, rejected):
    path, root = shared / "manifests" / name, tmp_path / "videos"
    for video, seconds in VIDEOS[name](path).items():
        (root / video).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(stand_in(seconds), root / video)
    class_file = shared / "manifests" / CLASSES[name] if name in CLASSES else None
    result = pipeline.build(path, tmp_path / "out", video_root=root, classes=class_file, workers=1)
    assert (result.splits, len(result.rejections)) == (splits, rejected)
    assert classes in (None, len(load_info(result.output).names.classes))


def test_grid_builds_with_its_real_video(shared, tmp_path):
    pipeline.build(shared / "manifests/grid_swwp2s.align", tmp_path / "out", tokenizer="chars")
    (record,) = records_of(tmp_path / "out")
    assert record.values["text"] == "set white with p two soon"
    assert (record.streams["video"].count, len(record.values["tokens"])) == (75, 25)


def test_cubes_and_folders_of_images_build_from_class_folders(tmp_path):
    (tmp_path / "in/a/frames").mkdir(parents=True)
    for number in (1, 2, 10):
        cv2.imwrite(str(tmp_path / f"in/a/frames/{number}.png"), numbered_frame(number))
    np.save(tmp_path / "in/a/cube.npy", [numbered_frame(7), numbered_frame(8)])
    pipeline.build(tmp_path / "in", tmp_path / "out", source_fps=10, workers=1)
    assert numbers_by_id(tmp_path / "out") == {"a/frames": [1, 2, 10], "a/cube.npy": [7, 8]}


def test_frame_values_stay_on_their_frames_and_mended_rows_join_the_dataset(tmp_path):
    write_video(tmp_path / "a.mp4", 25)
    write(tmp_path / "b.mp4", b"not a video yet")
    np.save(tmp_path / "x.npy", np.arange(25, dtype=np.int16))
    write(tmp_path / "labels.txt", "".join(f"{n}\n" for n in range(25)))
    lines = "".join(f"{name}.mp4,{name},0.4,labels.txt,x.npy\n" for name in "abc")
    path = write(tmp_path / "m.csv", "video,label,start,frame_labels,x\n" + lines)
    out, more = tmp_path / "out", tmp_path / "more"
    pipeline.build(path, out, fps=5, frame_tensor="x", workers=1)
    for name in "bc":
        write_video(tmp_path / f"{name}.mp4", 25)
    pipeline.build(out / "rejected.jsonl", more, like=out, workers=1)
    assert numbers_by_id(more) == {f"{name}.mp4@400000-": [10, 15, 20] for name in "bc"}
    records = sorted([*records_of(out), *records_of(more)], key=lambda record: record.id)
    assert [record.labels for record in records] == [(0,), (1,), (2,)]
    for record in records:
        assert record.values["frame_labels"] == [(10,), (15,), (20,)]
        assert record.values["x"].tolist() == [10, 15, 20]
