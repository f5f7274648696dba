"""`class_counts` and `class_weights` count frames where only frames have labels."""

import json
import shutil

import numpy as np
import pytest

from clipshard import pipeline, reader
from clipshard.cli.main import main
from clipshard.errors import DatasetError
from clipshard.reader.core.collection import Collection
from tests.formats.test_finished_builds import KEPT
from tests.support.videos import write_video


@pytest.fixture(scope="module")
def timeline(tmp_path_factory):
    """Twenty frames in several parts: ten of `run`, five of `sit` and five of nothing."""
    folder = tmp_path_factory.mktemp("timeline")
    video = str(write_video(folder / "a.mp4", 20, rate=10))
    spans = [("run", 0, 1), ("sit", 1.5, 2)]
    rows = [{"video": video, "label": label, "start": a, "end": b} for label, a, b in spans]
    pipeline.build(rows, folder / "out", timeline=True, part_size=0.1, workers=1)
    return folder / "out"


def with_counts(timeline, folder, counts):
    """A copy whose `dataset.json` states those counts."""
    shutil.copytree(timeline, folder)
    info = json.loads((folder / "dataset.json").read_text())
    info["splits"]["train"]["frame_class_counts"] = counts
    (folder / "dataset.json").write_text(json.dumps(info))
    return folder


def test_a_timeline_counts_and_weighs_its_labelled_frames(timeline):
    assert Collection.open(timeline).class_counts("train") == [10, 5]
    assert reader.open_dataset(timeline).class_weights() == {0: 0.75, 1: 1.5}


def test_stated_and_unstated_counts_add_up(timeline, tmp_path):
    both = [with_counts(timeline, tmp_path / n, c) for n, c in (("a", [10, 5]), ("b", []))]
    assert Collection.open(both).class_counts("train") == [20, 10]


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_multi_label_timeline_of_the_first_release_is_counted(split):
    hot = np.concatenate([c["frame_labels"] for c in reader.open_arrays(KEPT / "timeline", split)])
    assert hot.any()
    assert Collection.open(KEPT / "timeline").class_counts(split) == hot.sum(axis=0).tolist()


def test_clips_are_counted_where_they_have_labels_too():
    data = Collection.open(KEPT / "clips")
    assert data.names.frame_classes
    assert data.class_counts("train") == list(data.infos.popitem()[1].splits["train"].class_counts)


def test_counting_a_damaged_shard_names_it(timeline, tmp_path):
    (shard,) = with_counts(timeline, tmp_path / "out", []).glob("*.tfrecord")
    shard.write_bytes(bytes(shard.stat().st_size))
    with pytest.raises(DatasetError, match=f"{shard.name} is damaged"):
        Collection.open(tmp_path / "out").class_counts("train")


def test_verify_finds_wrong_counts(timeline, tmp_path, capsys):
    assert main(["verify", str(with_counts(timeline, tmp_path / "a", [10, 5]))]) == 0
    assert main(["verify", str(with_counts(timeline, tmp_path / "b", [10, 6]))]) == 1
    assert "5 frames of class 1, and dataset.json says 6" in "".join(capsys.readouterr())


def test_the_counts_go_by_the_names_of_frame_classes(timeline):
    assert reader.open_dataset(timeline).class_counts() == {"run": 10, "sit": 5}
