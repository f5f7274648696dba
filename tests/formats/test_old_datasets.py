"""Datasets of every format version open, whole. Add a folder for a new one; never rewrite one."""

from pathlib import Path

import numpy as np
import pytest

from clipshard import reader
from clipshard.cli.main import main
from clipshard.records.dataset import FORMAT_VERSION
from tests.support.videos import frame_numbers

HERE = Path(__file__).parent
DATASETS = sorted(path.parent for path in HERE.glob("v1/*/dataset.json"))

# The first clip is stored in two parts.
CLIPS = {
    b"a": {
        "label": 0,
        "timestamps": [0, 40_000, 80_000, 120_000, 160_000],
        "tokens": [2, 3],
        "frame_labels": [0, 0, 1, 1, 0],
        "speed": 1.5,
        "pose": [[1, 2], [3, 4]],
        "time": [0.1, 0.2, 0.3, 0.4, 0.5],
        "audio": [],
        "frames": [0, 1, 2, 3, 4],
    },
    b"b": {
        "label": 1,
        "timestamps": [0, 40_000],
        "tokens": [3],
        "frame_labels": [1, 0],
        "speed": 2.5,
        "pose": [[5, 6]],
        "time": [0.6, 0.7],
        "audio": [],
        "frames": [100, 101],
    },
}


def test_every_version_has_a_dataset_and_the_first_has_every_encoding():
    assert all(any(HERE.glob(f"v{n + 1}/*/dataset.json")) for n in range(FORMAT_VERSION))
    assert len(DATASETS) == 4


@pytest.mark.parametrize("folder", DATASETS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_it_opens_whole(folder):
    data = reader.open_dataset(folder)
    assert list(data.classes) == ["cat", "dog"]
    read = {}
    for clip in data.videos("train").as_numpy_iterator():
        clip["frames"] = frame_numbers(clip["video"])
        read[clip["id"]] = {key: np.asarray(clip[key]).tolist() for key in CLIPS[b"a"]}
    assert read == CLIPS
    assert main(["verify", str(folder), "--decode"]) == 0
