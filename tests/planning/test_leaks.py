"""Links to one video, and timelines in several groups."""

import os

import pytest

from clipshard.planning.digests import digests_of
from tests.manifests.helpers import catalog, has_note, splits_by_id, touch
from tests.planning.test_like import SHARES, publish


def rows_of(**videos):
    return [{"video": video, "split": split} for split, video in videos.items()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "train/a.mp4", "train/b.mp4")
    for name in "ab":
        os.utime(f"train/{name}.mp4", (0, 0))
    (tmp_path / "val").mkdir()
    os.symlink("../train/a.mp4", "val/soft.mp4")
    os.link("train/a.mp4", "val/hard.mp4")
    os.symlink("train", "alias")


@pytest.mark.parametrize("link", ["val/soft.mp4", "val/hard.mp4", "alias/a.mp4"])
def test_a_link_into_another_split_is_reported(link):
    found = catalog(rows_of(train="train/a.mp4", val=link))
    assert found.leaks == [("video", f"train/a.mp4 = {link}", ("train", "val"))]
    assert has_note(found, f"Splits share 1 video: train/a.mp4 = {link} (train, val)")


def test_files_of_one_size_and_time_are_no_leak():
    assert catalog(rows_of(train="train/a.mp4", val="train/b.mp4")).leaks == []


@pytest.mark.parametrize("seed", range(4))
def test_split_keeps_links_with_their_video(seed):
    videos = ["train/b.mp4", "val/soft.mp4", "val/hard.mp4", "train/a.mp4"]
    found = catalog([{"video": each} for each in videos], split=SHARES, split_seed=seed)
    other, *same = splits_by_id(found).values()
    assert {other, *same} == {"train", "val"}
    assert len(set(same)) == 1


@pytest.mark.parametrize(("link", "is_whole"), [("val/soft.mp4", False), ("val/hard.mp4", True)])
def test_a_link_into_the_like_dataset_follows_it_or_is_reported(tmp_path, link, is_whole):
    old = rows_of(test="train/a.mp4")
    out = publish(tmp_path / "out", catalog(old))
    given = old if is_whole else []
    assert splits_by_id(catalog([*given, {"video": link}], like=out)) == {link: "test"}
    (leak,) = catalog([*given, *rows_of(val=link)], like=out).leaks
    assert leak == ("video", f"{link} = train/a.mp4", ("test", "val"))


def spans(tmp_path, **subjects):
    touch(tmp_path, *(f"{video}.mp4" for video in subjects))
    return [
        {"video": f"{video}.mp4", "label": "sit", "start": n, "end": n + 1, "Subject": name.strip()}
        for video, names in subjects.items()
        for n, name in enumerate(names)
    ]


def test_a_timeline_may_show_two_subjects(tmp_path):
    found = catalog(spans(tmp_path, x="AB", y=" C"), timeline=True)
    assert found.rejections == []
    assert [(clip.group, clip.groups) for clip in found.clips] == [("A", ("A", "B")), ("C", ("C",))]


@pytest.mark.parametrize("seed", range(4))
def test_split_keeps_a_timeline_with_all_of_its_subjects(tmp_path, seed):
    rows = spans(tmp_path, x="AB", y="B", z="A", p="C", q="D", r="E")
    splits = splits_by_id(catalog(rows, timeline=True, split=SHARES, split_seed=seed))
    assert splits["x.mp4"] == splits["y.mp4"] == splits["z.mp4"]
    assert set(splits.values()) == {"train", "val"}


def test_a_second_subject_in_another_split_is_reported(tmp_path):
    sources = {"train": spans(tmp_path, x="AB"), "val": spans(tmp_path, y="B")}
    assert catalog(sources, timeline=True).leaks == [("group", "B", ("train", "val"))]


def test_like_learns_groups_that_its_dataset_was_built_without(tmp_path):
    out = publish(tmp_path / "out", catalog(rows_of(val="train/a.mp4")))
    grown = [{"video": f"train/{name}.mp4", "subject": "ann"} for name in "ab"]
    assert splits_by_id(catalog(grown, like=out)) == {"train/b.mp4": "val"}


@pytest.mark.parametrize(
    ("column", "digest"),
    [({}, "63b68e08d5fd982dbec002d7"), ({"group": "subject"}, "38c861ff03352763ecc527e0")],
)
def test_a_subject_that_is_a_feature_keeps_the_first_releases_digest(tmp_path, column, digest):
    touch(tmp_path, "a.mp4")
    rows = [{"video": "a.mp4", "subject": "p1"}]
    found = catalog(rows, video_root=tmp_path, feature="subject", column=column)
    assert found.clips[0].group == "p1"
    assert digests_of(found)["the clips or their splits"] == digest
