import itertools
import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from clipshard import pipeline
from clipshard.cli.main import main
from clipshard.pipeline.checking import Spread, check
from tests.support.builds import write_manifest
from tests.support.videos import write_video

ROWS = [
    {"video": "a.mp4", "label": "Cat", "split": "train", "id": "x", "group": "g"},
    {"video": "a.mp4", "label": "cat", "split": "val", "start": 0.5, "end": 5},
    {"video": "b.mp4", "label": "cat", "split": "train", "group": "h"},
    {"video": "b.mp4", "label": "cat", "split": "train", "id": "x"},
    {"video": "b.mp4", "label": "cat", "split": "train", "start": 99},
    {"video": "junk.mp4", "label": "cat", "split": "train"},
    {"video": "gone.mp4", "label": "cat", "split": "train"},
    {"video": "a.mp4", "label": "cat", "split": "train", "frame_labels": "0 1"},
]


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    write_video(folder / "a.mp4", 25)
    write_video(folder / "b.mp4", 200, rate=10, height=32)
    (folder / "junk.mp4").write_text("not a video")
    return write_manifest(folder / "m.csv", ROWS)


@pytest.fixture(scope="module")
def report(manifest):
    before = sorted(manifest.parent.rglob("*"))
    found = check(manifest, workers=2)
    assert sorted(manifest.parent.rglob("*")) == before
    return found


def test_it_finds_each_row_that_a_build_would_reject(report):
    assert {each.source: each.kind for each in report.rejections} == {
        "m.csv:5": "bad_row",
        "m.csv:6": "empty_span",
        "m.csv:7": "unreadable",
        "m.csv:8": "missing",
        "m.csv:9": "mismatch",
    }
    assert (report.ok, report.rows, report.splits) == (True, 8, {"train": 2, "val": 1})


def test_it_warns_of_what_would_build_but_looks_wrong(report):
    assert (report.past_end, report.repeated_ids) == (["m.csv:3"], ["x"])
    assert report.similar_labels == [["Cat", "cat"]]
    assert report.absent_classes == {"val": ["Cat"]}
    assert report.leaks == [("video", "a.mp4", ("train", "val"))]


def test_it_gives_the_spread_of_the_videos(report):
    assert report.durations == Spread(0.5, 1.0, 20.0)
    assert (report.sizes, report.frame_rates) == ({"48x96": 1, "32x96": 1}, {"25": 1, "10": 1})


def test_a_build_agrees_with_it(manifest, report, tmp_path):
    result = pipeline.build(manifest, tmp_path / "out", workers=1)
    assert {each.source for each in result.rejections} == {
        each.source for each in report.rejections
    }
    assert report.estimated_bytes == pytest.approx(result.bytes, rel=0.1)
    assert report.estimated_seconds > 0


@pytest.mark.parametrize(("part_size", "busy"), [(256, 1), (0.2, 4)])
def test_workers_share_the_time_of_a_clip_in_many_parts(tmp_path, monkeypatch, part_size, busy):
    clock = SimpleNamespace(perf_counter=itertools.count(step=120).__next__)
    monkeypatch.setattr(sys.modules["clipshard.pipeline.checking.estimate"], "time", clock)
    video = write_video(tmp_path / "long.mp4", 120, rate=2)
    found = check([{"video": video}], part_size=part_size, workers=4)
    # By that clock the sample, which is a fifth of the clip, takes two minutes.
    assert found.estimated_seconds == pytest.approx(600 / busy, rel=0.1)


def test_tensors_without_video_are_loaded_and_sized(tmp_path):
    np.save(tmp_path / "good.npy", np.zeros(10_000, np.uint8))
    np.save(tmp_path / "odd.npy", np.zeros(3))
    rows = [{"x": "good.npy"}] * 40 + [{"x": "odd.npy"}]
    found = check(rows, video_root=tmp_path, tensor="x")
    assert [(each.source, each.kind) for each in found.rejections] == [("rows:41", "mismatch")]
    assert found.estimated_bytes == pytest.approx(400_000, rel=0.05)


def test_the_command_takes_a_builds_flags_and_exits_1_if_it_would_fail(manifest, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["check", str(manifest), "-o", str(out), "--max-rejected=4", "--workers=1"]) == 1
    printed = capsys.readouterr().out
    assert "1 row would be rejected as missing:\n  m.csv:8: there is no video at" in printed
    assert "would fail: 5 rows rejected, and --max-rejected allows 4" in printed
    assert not out.exists()


def test_the_command_prints_json(tmp_path, capsys):
    path = write_manifest(tmp_path / "m.csv", [{"x": 1}, {"x": "n/a"}])
    assert main(["check", str(path), "--feature", "x", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["ok"], printed["clips"]) == (True, 1)
    assert printed["rejections"][0]["source"] == "m.csv:3"


def test_with_no_clip_left_a_build_would_fail(tmp_path):
    found = check([{"video": "gone.mp4"}], video_root=tmp_path)
    assert (found.ok, found.estimated_bytes) == (False, None)


def test_a_path_cannot_drive_the_terminal(tmp_path, capsys):
    path = write_manifest(tmp_path / "m.csv", [{"video": "\x1b[2Jgone.mp4"}])
    assert main(["check", str(path)]) == 1
    assert "/\\x1b[2Jgone.mp4" in capsys.readouterr().out
