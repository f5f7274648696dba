"""`--cut`, from videos to records."""

import shutil

import apache_beam as beam
import numpy as np
import pytest

from clipshard import pipeline
from clipshard.cli.main import main
from clipshard.transforms import (
    BuildDataset,
    DecodeClips,
    PlanShards,
    ReadManifest,
    SerializeClips,
    WriteShards,
)
from tests.media.making import numbered, save_images, write
from tests.support.builds import numbers_by_id, records_of, shard_digests
from tests.support.videos import frame_numbers, write_shots, write_video


def named(video, *bounds):
    return f"{video}@" + "-".join(str(round(seconds * 1e6)) for seconds in bounds)


def frame_labels(folder):
    return {r.id: [n for (n,) in r.values["frame_labels"]] for r in records_of(folder)}


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    write_shots(folder / "a.mp4", [20, 8, 22])
    write_shots(folder / "b.mkv", [31, 29], rate=30)
    return folder


@pytest.fixture(scope="module")
def shots(footage, tmp_path_factory):
    output = tmp_path_factory.mktemp("shots")
    pipeline.build(footage, output, cut="shots", workers=2)
    return output


def test_every_kind_of_video_is_cut_with_each_frame_in_one_clip(tmp_path):
    for rate in (24, 30, 60):
        write_video(tmp_path / f"{rate}.mkv", 2 * rate, rate=rate)
    np.save(tmp_path / "cube.npy", np.stack(numbered(60)))
    (tmp_path / "stills").mkdir()
    save_images(tmp_path / "stills", [f"{n}.png" for n in range(50)], numbered(50))
    write(tmp_path / "uneven.mkv", numbered(7), times=[0, 40, 80, 900, 1000, 1500, 2000])
    rates = {"24.mkv": 24, "30.mkv": 30, "60.mkv": 60, "cube.npy": 25, "stills": 25}
    rows = [{"video": name} for name in [*rates, "uneven.mkv"]]
    result = pipeline.build(rows, tmp_path / "out", video_root=tmp_path, cut=1)
    assert numbers_by_id(tmp_path / "out") == {
        named(name, second, second + 1): list(range(second * rate, (second + 1) * rate))
        for name, rate in rates.items()
        for second in (0, 1)
    } | {named("uneven.mkv", 0, 1): [0, 1, 2, 3], named("uneven.mkv", 1, 2): [4, 5]}
    assert [note[:15] for note in result.notes] == ["Dropped 2 rests"]


def test_no_shot_has_a_frame_of_the_next(shots):
    tops = (record.streams["video"].decode()[:, :4] for record in records_of(shots))
    bounds = [(0, 20), (0, 31), (20, 28), (28, 50), (31, 60)]
    assert sorted(map(frame_numbers, tops)) == [list(range(*each)) for each in bounds]


@pytest.mark.parametrize("is_one_transform", [pytest.param(False, marks=pytest.mark.slow), True])
def test_the_transforms_scan_in_their_own_job(footage, shots, tmp_path, is_one_transform):
    with beam.Pipeline("FnApiRunner") as job:
        if is_one_transform:
            job | BuildDataset(footage, tmp_path, cut="shots")
        else:
            planned = job | ReadManifest(footage, cut="shots") | PlanShards()
            planned | DecodeClips() | SerializeClips() | WriteShards(tmp_path)
    assert shard_digests(tmp_path) == shard_digests(shots)


def test_check_counts_the_clips_that_a_build_makes(footage):
    report = pipeline.check(footage, cut="shots", min_seconds=0.5)
    assert (report.ok, report.splits, report.past_end) == (True, {"train": 4}, [])
    assert "Dropped 1 shot shorter than 0.5 s, 0.32 s in all" in report.notes


def test_the_estimate_includes_the_scan(footage, monkeypatch):
    monkeypatch.setattr("clipshard.pipeline.checking.perf_counter", iter([0, 1e6]).__next__)
    assert pipeline.check(footage, cut="shots").estimated_seconds > 1e6


def test_check_goes_by_the_rows_as_written_when_most_videos_are_broken(tmp_path):
    write_video(tmp_path / "a.mp4", 100)
    (tmp_path / "b.mp4").touch()
    report = pipeline.check(tmp_path, cut=0.2, max_rejected="10%")
    assert (report.ok, report.rows, report.clips) == (False, 2, 20)
    assert "would fail: 1 row rejected, and --max-rejected allows 0" in str(report)


def test_a_long_pause_is_listed_and_fails_no_build(tmp_path):
    video = write(tmp_path / "a.mkv", numbered(4), times=[0, 40, 3000, 4000])
    rows, options = [{"video": str(video)}], {"cut": 1, "max_rejected": 0}
    result = pipeline.build(rows, tmp_path / "out", **options)
    assert sorted(numbers_by_id(tmp_path / "out").values())[:2] == [[0, 1], [2]]
    paused = [(each.kind, each.row["cut_window"]) for each in result.rejections]
    assert sorted(paused) == [("paused", [1, 2]), ("paused", [2, 3])]
    video.unlink()
    again = pipeline.check(rows, reuse=result.output, **options)
    assert (again.ok, [each.kind for each in again.rejections]) == (True, ["paused"] * 2)


def test_a_resumed_build_and_a_finished_one_scan_nothing(footage, shots, tmp_path):
    def stop(progress):
        seen.append(progress)
        if not progress.is_scanning:
            raise KeyboardInterrupt

    seen = []
    with pytest.raises(KeyboardInterrupt):
        pipeline.build(footage, tmp_path, cut="shots", progress=stop)
    assert seen[-2] == pipeline.Progress(total=2, done=2, is_scanning=True)
    seen = []
    for resumed in (0, 5):
        result = pipeline.build(footage, tmp_path, cut="shots", progress=seen.append, workers=1)
        assert result.resumed == resumed
    assert {progress.is_scanning for progress in seen} == {False}
    assert shard_digests(tmp_path) == shard_digests(shots)


def test_the_sound_parts_of_broken_videos_are_kept_and_the_rest_is_added_later(shared, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    names = ["cut_short.mp4", "damaged_middle.mp4", "web_page.mp4"]
    for name in names:
        shutil.copyfile(shared / "faults" / name, videos / name)
    first = pipeline.build(videos, tmp_path / "first", cut=1)
    assert {each.kind for each in first.rejections} == {"truncated", "damaged", "unreadable"}
    kept = numbers_by_id(tmp_path / "first")
    assert {named(names[0], 0, 1), named(names[1], 0, 1), named(names[1], 3, 4)} <= set(kept)
    for name in names:
        write_video(videos / name, 100)
    pipeline.build(tmp_path / "first/rejected.jsonl", tmp_path / "more", like=tmp_path / "first")
    assert sorted([*kept.items(), *numbers_by_id(tmp_path / "more").items()]) == [
        (named(name, n, n + 1), list(range(25 * n, 25 * n + 25)))
        for name in names
        for n in range(4)
    ]


@pytest.mark.slow
def test_like_skips_the_clips_that_it_has_and_cuts_what_it_has_whole(tmp_path):
    rows = [{"video": str(write_video(tmp_path / "a.mp4", 50)), "id": "a"}]
    pipeline.build(rows, tmp_path / "whole")
    assert pipeline.build(rows, tmp_path / "cut", like=tmp_path / "whole", cut=1).clips == 2
    rows.append({"video": str(write_video(tmp_path / "b.mp4", 30)), "id": "b"})
    pipeline.build(rows, tmp_path / "more", like=tmp_path / "cut")
    assert list(numbers_by_id(tmp_path / "more")) == [named("b", 0, 1)]


@pytest.mark.parametrize("cut", ["shots", pytest.param(0.8, marks=pytest.mark.slow)])
def test_a_correction_scans_only_changed_videos_and_needs_no_others(footage, tmp_path, cut):
    def correct(name, **options):
        seen = []
        result = pipeline.build(rows, tmp_path / name, progress=seen.append, **options)
        return result, {each.total - each.resumed for each in seen if each.is_scanning}

    videos = shutil.copytree(footage, tmp_path / "videos")
    rows = [{"video": str(video), "label": "x"} for video in sorted(videos.iterdir())]
    old, scanned = correct("old", cut=cut)
    assert scanned == {2}
    shutil.rmtree(videos)
    rows[0]["label"] = "y"
    new, scanned = correct("new", cut=cut, reuse=old.output)
    assert (new.reused["copied"], new.clips, scanned) == (old.clips, old.clips, set())
    assert pipeline.check(rows, cut=cut, reuse=old.output).splits == old.splits
    write_video(videos / "a.mp4", 7)
    changed, scanned = correct("changed", cut=cut, reuse=new.output)
    assert (scanned, changed.reused["copied"]) == ({1}, 2)
    assert changed.reused["decoded"] == (cut == "shots")


@pytest.mark.slow
def test_a_gone_video_whose_cuts_are_not_known_is_missing(tmp_path):
    rows = [{"video": str(write_video(tmp_path / "a.mp4"))}]
    pipeline.build(rows, tmp_path / "old", cut=0.2)
    (tmp_path / "a.mp4").unlink()
    (rejection,) = pipeline.check(rows, cut="shots", reuse=tmp_path / "old").rejections
    assert rejection.kind == "missing"


def test_the_kept_scans_are_verified_and_overwriting_removes_them(footage, shots, tmp_path, capsys):
    output = shutil.copytree(shots, tmp_path / "out")
    (output / "sources/scans.jsonl").write_text("")
    assert main(["verify", str(output)]) == 1
    assert "scans.jsonl is damaged" in "".join(capsys.readouterr())
    pipeline.build(footage, output, overwrite=True, num_frames=1)
    assert not (output / "sources/scans.jsonl").exists()


def test_frame_labels_and_frame_tensors_stay_on_their_frames(tmp_path):
    write_video(tmp_path / "a.mp4", 10)
    row = {"video": "a.mp4", "frame_labels": list("xxxyyyyzzz"), "n": list(range(10))}
    pipeline.build([row], tmp_path / "out", video_root=tmp_path, cut=0.2, frame_tensor="n")
    second = named("a.mp4", 0.2, 0.4)
    assert frame_labels(tmp_path / "out")[second] == [1, 1, 2, 2, 2]
    tensors = {record.id: record.values["n"].tolist() for record in records_of(tmp_path / "out")}
    assert tensors[second] == [5, 6, 7, 8, 9]


@pytest.mark.slow
def test_each_clip_of_a_timeline_has_its_frame_labels_also_when_added_later(shared, tmp_path):
    shutil.copyfile(shared / "faults/damaged_middle.mp4", tmp_path / "a.mp4")
    spans = [("x", 0.6, 1.4), ("y", 1.6, 1.8), ("y", 2.8, 3.2)]
    rows = [{"video": "a.mp4", "label": c, "start": a, "end": b} for c, a, b in spans]
    first = pipeline.build(rows, tmp_path / "first", video_root=tmp_path, timeline=True, cut=1)
    assert (first.clips, first.notes) == (3, ())
    write_video(tmp_path / "a.mp4", 100)
    pipeline.build(tmp_path / "first/rejected.jsonl", tmp_path / "more", like=tmp_path / "first")
    assert frame_labels(tmp_path / "first") | frame_labels(tmp_path / "more") == {
        named("a.mp4", 0, 1): [-1] * 15 + [0] * 10,
        named("a.mp4", 1, 2): [0] * 10 + [-1] * 5 + [1] * 5 + [-1] * 5,
        named("a.mp4", 2, 3): [-1] * 20 + [1] * 5,
        named("a.mp4", 3, 4): [1] * 5 + [-1] * 20,
    }


def test_a_job_that_is_only_prepared_is_refused_before_anything_is_written(footage, tmp_path):
    flags = ["--runner=FlinkRunner", "--dry_run=true"]
    with pytest.raises(pipeline.OptionError, match=r"--dry_run prepares one job.*BuildDataset"):
        pipeline.build(footage, tmp_path / "out", cut=1, beam_args=flags)
    assert not (tmp_path / "out").exists()
