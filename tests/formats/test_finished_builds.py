"""Datasets that the first release built from `finished_v1/inputs`. Never rewrite those files."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from clipshard import pipeline, reader
from clipshard.cli.main import main
from tests.support.builds import shard_digests

KEPT = Path(__file__).parent / "finished_v1"
TIME_OF_CHANGE = 1_700_000_000  # of the inputs when they were built; git does not keep it
BUILDS = {
    "clips": (
        "clips.jsonl",
        {
            "audio": 1000,
            "tokenizer": "chars",
            "feature": ["speed", "site", "exact"],
            "tensor": "pose",
            "frame_tensor": "time",
            "part_size": 0.01,
            "shards": 1,
        },
    ),
    "timeline": (
        "timeline.csv",
        {
            "timeline": True,
            "multi_label": "yes",
            "feature": "take",
            "encoding": "png",
            "color": "gray",
            "fps": 12.5,
            "split": "train=0.5,val=0.5",
        },
    ),
    "tensors": ("tensors.csv", {"tensor": "pose", "feature": "note", "shards": 1}),
}


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(KEPT, tmp_path, dirs_exist_ok=True)
    for path in (tmp_path / "inputs").iterdir():
        os.utime(path, (TIME_OF_CHANGE, TIME_OF_CHANGE))
    return tmp_path


@pytest.mark.parametrize("name", BUILDS)
def test_building_it_again_does_no_work(copy, name):
    manifest, options = BUILDS[name]
    before = {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    result = pipeline.build(copy / "inputs" / manifest, copy / name, **options)
    assert result.resumed == result.clips > 0
    assert {path: path.stat().st_mtime_ns for path in copy.rglob("*")} == before


def test_records_without_pixels_are_written_as_they_were(copy):
    """Those with pixels also depend on the codecs' versions and on the processor."""
    manifest, options = BUILDS["tensors"]
    pipeline.build(copy / "inputs" / manifest, copy / "again", **options)
    assert shard_digests(copy / "again") == shard_digests(KEPT / "tensors")


def test_real_audio_comes_back_through_both_readers():
    # Sample n of a.mov is 64 n, of 32,768. The clip `whole` is stored in two parts.
    expected = {b"whole": np.arange(240) / 512, b"seconds": np.arange(80, 200) / 512}
    in_graph = reader.open_dataset(KEPT / "clips").videos("train").as_numpy_iterator()
    for clips in (in_graph, reader.open_arrays(KEPT / "clips")):
        np.testing.assert_equal({clip["id"]: clip["audio"] for clip in clips}, expected)


@pytest.mark.parametrize("name", BUILDS)
def test_it_verifies(name):
    assert main(["verify", str(KEPT / name), "--decode"]) == 0
