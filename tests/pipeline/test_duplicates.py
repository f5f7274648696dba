"""`check --duplicates` and `build --group-duplicates`."""

import json
import os
import shutil
from pathlib import Path

import apache_beam as beam
import av
import numpy as np
import pytest

import clipshard
from clipshard.cli.main import main
from clipshard.planning.like import load_base
from clipshard.transforms import BuildDataset
from tests.support.builds import shard_digests, write_manifest
from tests.support.footage import film, write_film

HALVES = "train=0.5,val=0.5"


@pytest.fixture(autouse=True)
def videos(tmp_path, monkeypatch):
    """`a` and `b` are from one camera. Each has a copy, and the still video has an exact one."""
    monkeypatch.chdir(tmp_path)
    write_film("a.mp4", film(0, 2, scene=0))
    write_film("b.mp4", film(1, 2, scene=0))
    write_film("a2.mp4", film(0, 2, scene=0)[7:], size=(96, 48))
    write_film("b2.avi", film(1, 2, scene=0, rate=15), rate=15, codec="mpeg4")
    write_film("still.mp4", film(2, 2, speed=0))
    write_film("still3.mp4", film(2, 3, speed=0))
    shutil.copy("still.mp4", "still2.mp4")


def rows(**splits):
    return [
        {"video": video, "split": None if split == "free" else split}
        for split, videos in splits.items()
        for video in videos.split()
    ]


def splits_in(folder):
    return load_base(folder).videos


def has_note(result, text):
    return any(text in note for note in result.notes)


def test_check_lists_duplicates_and_those_across_splits_are_leaks(tmp_path, capsys):
    listed = rows(train="a.mp4 b.mp4 b2.avi still.mp4", val="a2.mp4 still2.mp4 still3.mp4")
    write_manifest(tmp_path / "m.csv", listed)
    assert main(["check", "m.csv", "--duplicates", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["duplicates"] == [
        ["a.mp4", "a2.mp4"],
        ["b.mp4", "b2.avi"],
        ["still.mp4", "still2.mp4"],
    ]
    assert report["leaks"] == [
        {"kind": "duplicate", "name": name, "splits": ["train", "val"]}
        for name in ("a.mp4 = a2.mp4", "still.mp4 = still2.mp4")
    ]
    assert any("of 3 videos, too still or too short" in note for note in report["notes"])


def test_a_copy_that_lost_its_colour_tag_is_found():
    chroma = np.repeat(np.random.default_rng(0).choice([40, 215], (8, 16)), 4, 1).repeat(4, 0)
    for name, colorspace in (("tagged.mp4", 1), ("untagged.mp4", 2)):
        with av.open(name, "w") as container:
            stream = container.add_stream("libx264", rate=25, width=64, height=64)
            stream.codec_context.colorspace = colorspace
            for luma in film(0, 2):
                planes = np.concatenate([luma, chroma]).astype(np.uint8)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
            container.mux(stream.encode())
    report = clipshard.check(rows(train="tagged.mp4", val="untagged.mp4"), duplicates=True)
    assert report.duplicates == [["tagged.mp4", "untagged.mp4"]]


@pytest.mark.slow
def test_the_transform_groups_duplicates_as_a_build_does():
    write_manifest(Path("m.csv"), rows(free="a.mp4 a2.mp4 b.mp4 b2.avi"))
    with beam.Pipeline() as pipeline:
        pipeline | BuildDataset("m.csv", "out", group_duplicates=True, split=HALVES, split_seed=0)
    splits = splits_in("out")
    assert splits["a.mp4"] == splits["a2.mp4"] != splits["b.mp4"] == splits["b2.avi"]


def test_a_plain_check_does_not_claim_that_there_are_none():
    assert clipshard.check(rows(train="a.mp4", val="a2.mp4")).duplicates is None


def test_a_link_is_one_leak_and_an_unreadable_video_is_counted(tmp_path):
    os.symlink("a.mp4", "link.mp4")
    for name in ("bad.mp4", "bad2.mp4"):
        (tmp_path / name).write_text("no video")
    report = clipshard.check(rows(train="a.mp4 bad.mp4", val="link.mp4 bad2.mp4"), duplicates=True)
    assert report.duplicates == [["a.mp4", "link.mp4"]]
    assert [leak.kind for leak in report.leaks] == ["video"]
    assert has_note(report, "Did not look for duplicates of 2 videos, unreadable or gone")


@pytest.mark.slow
def test_grouping_mends_the_leaks_of_a_split_on_any_number_of_workers():
    listed, options = rows(free="a.mp4 a2.mp4 b.mp4 b2.avi"), {"split": HALVES, "split_seed": 0}
    assert len(clipshard.check(listed, duplicates=True, **options).leaks) == 2
    assert clipshard.check(listed, group_duplicates=True, **options).leaks == []
    for workers in (1, 2):
        clipshard.build(listed, f"out{workers}", group_duplicates=True, workers=workers, **options)
    splits = splits_in("out1")
    assert splits["a.mp4"] == splits["a2.mp4"] != splits["b.mp4"] == splits["b2.avi"]
    assert shard_digests(Path("out1")) == shard_digests(Path("out2"))


def test_rows_that_name_two_splits_stay_and_are_a_leak():
    report = clipshard.check(rows(train="a.mp4", val="a2.mp4"), group_duplicates=True)
    assert report.splits == {"train": 1, "val": 1}
    assert has_note(report, "Splits share 1 duplicate: a.mp4 = a2.mp4 (train, val)")
    assert has_note(report, "moves no clip whose split is named")


@pytest.mark.parametrize(("named", "split"), [("free", None), ("train", "train=1")])
def test_a_row_that_is_free_to_move_follows_its_duplicate_with_a_note(named, split):
    listed = rows(**{named: "a.mp4 b.mp4"}, test="a2.mp4")
    report = clipshard.check(listed, group_duplicates=True, split=split)
    assert (report.splits, report.leaks) == ({"train": 1, "test": 2}, [])
    assert has_note(report, "Put 1 clip in the split that a duplicate is in: a.mp4 (to test)")


def test_the_clips_of_cut_duplicates_stay_together():
    listed = rows(free="a.mp4 b.mp4", val="a2.mp4")
    report = clipshard.check(listed, group_duplicates=True, cut=1)
    assert report.splits == {"train": 2, "val": 3}


def test_like_compares_the_earlier_videos_that_the_manifest_still_lists():
    clipshard.build(rows(val="a.mp4 b.mp4"), "old")
    listed = rows(free="a.mp4 a2.mp4 b2.avi")
    leaks = clipshard.check(listed, like="old", duplicates=True).leaks
    assert leaks == [("duplicate", "a.mp4 = a2.mp4", ("train", "val"))]
    result = clipshard.build(listed, "new", like="old", group_duplicates=True)
    assert splits_in("new")["a2.mp4"] == "val"
    assert has_note(result, "of 1 video that only the --like dataset has: b.mp4")


@pytest.mark.parametrize("was_grouped", [True, False])
def test_reuse_compares_a_video_that_is_gone_only_if_its_fingerprint_was_kept(was_grouped):
    clipshard.build(rows(train="b.mp4", val="a.mp4"), "old", group_duplicates=was_grouped)
    os.remove("a.mp4")
    listed = rows(free="a.mp4 b.mp4 a2.mp4")
    result = clipshard.build(listed, "new", reuse="old", group_duplicates=True)
    assert splits_in("new")["a2.mp4"] == ("val" if was_grouped else "train")
    assert has_note(result, "unreadable or gone: a.mp4") != was_grouped
    assert has_note(result, "Put 1 new clip in train or with a duplicate")
