"""A dataset of `--encoding source`, built from `v2/footage`. Never rewrite those files."""

import os
import shutil
from pathlib import Path

import pytest

import clipshard
from clipshard.cli.main import main
from tests.pipeline.source.helpers import forms
from tests.support.videos import frame_numbers
from .test_finished_builds import TIME_OF_CHANGE

KEPT = Path(__file__).parent / "v2"
# `a` is H.264 with B-frames, in several parts; `b` is HEVC, from the middle of an open GOP; and `c`
# is motion JPEG, which is encoded again.
CLIPS = {b"a": range(14), b"b": range(109, 114), b"c": range(200, 202)}


def build(folder, output):
    options = {"encoding": "source", "part_size": 0.001, "shards": 1, "workers": 1}
    return clipshard.build(folder / "footage/clips.csv", output, trust_videos=True, **options)


@pytest.mark.parametrize("way", ["arrays", "tf.data", "pure graph"])
def test_it_opens_whole(way):
    data = clipshard.open(KEPT / "source", pure_graph=way == "pure graph")
    clips = list(data.arrays.videos() if way == "arrays" else data.videos().as_numpy_iterator())
    assert {c["id"]: frame_numbers(c["video"]) for c in clips} == {
        k: [*v] for k, v in CLIPS.items()
    }
    for clip in clips:
        assert clip["timestamps"].tolist() == [40_000 * (n % 100) for n in CLIPS[clip["id"]]]


def test_it_has_both_kinds_of_mp4_and_is_sound():
    found = forms(KEPT / "source")
    assert {name: {*parts} for name, parts in found.items()} == {
        "a": {True}, "b": {True}, "c": {False}
    }  # fmt: skip
    assert len(found["a"]) > 1
    assert main(["verify", str(KEPT / "source"), "--decode"]) == 0


def test_its_undecoded_clips_are_known_as_such(tmp_path, command):
    assert "only --decode finds damage" in command("verify", KEPT / "source").out
    manifest = shutil.copy(KEPT / "footage/clips.csv", tmp_path)  # away from its videos
    result = clipshard.build(manifest, tmp_path / "new", reuse=KEPT / "source", workers=1)
    assert result.reused["copied"] == 1
    assert ["give --trust-videos" in each.reason for each in result.rejections] == [True, True]


def test_building_it_again_does_no_work(tmp_path):
    for name in ("footage", "source"):
        shutil.copytree(KEPT / name, tmp_path / name)
    for path in (tmp_path / "footage").iterdir():
        os.utime(path, (TIME_OF_CHANGE, TIME_OF_CHANGE))
    result = build(tmp_path, tmp_path / "source")
    assert result.resumed == result.clips == 3
