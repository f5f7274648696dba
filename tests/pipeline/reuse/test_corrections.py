import json
import os
import shutil

import apache_beam as beam
import cv2
import numpy as np
import pytest

import clipshard
from clipshard import transforms
from clipshard.errors import ManifestError, OptionError, OutputError
from clipshard.records.dataset import load_info
from clipshard.records.provenance import load_clips
from tests.exporting.helpers import export, read_rows
from tests.support.builds import (
    numbers_by_id,
    records_of,
    rejected_rows,
    shard_digests,
    write_manifest,
)
from tests.support.videos import numbered_frame, write_video
from .helpers import Project, counts, labels_of, record_digests, said, splits_of


def test_a_correction_without_the_videos_gives_the_very_shards_of_a_fresh_build(project, command):
    project.build(fps=10, short_side=24, shards=2)
    before = {path: path.stat().st_mtime_ns for path in project.old.rglob("*")}
    project.rows[1]["label"] = "ant"
    project.build("fresh", fps=10, short_side=24, shards=2)
    project.remove_videos()
    manifest = project.folder / "labels.csv"
    done = command("build", manifest, "--reuse", project.old, "-o", project.new, "--shards", 2)
    assert "4 clips copied, 0 decoded, 1 relabelled, 0 dropped" in done.out
    assert "The video is gone for 4 copied clips" in done.out
    assert "'cat' was 0 and is now 1" in done.out
    assert shard_digests(project.new) == shard_digests(project.folder / "fresh")
    assert {path: path.stat().st_mtime_ns for path in project.old.rglob("*")} == before
    assert command("verify", project.new, "--decode").status == 0
    again = command("build", manifest, "--reuse", project.old, "-o", project.new, "--shards", 2)
    assert "is up to date" in again.out


def test_only_what_is_new_or_has_changed_is_decoded(project):
    project.build(rows=project.rows[:3])
    write_video(project.folder / "v1.mp4", first=700)
    result = project.reuse(project.rows[1:])
    assert result.reused == counts(copied=1, decoded=2, dropped=1)
    assert said(result, "Did not copy 1 clip, as the video has changed since: v1.mp4")
    assert [numbers[0] for _, numbers in sorted(numbers_by_id(project.new).items())] == [
        700,
        200,
        300,
    ]


def test_other_frame_options_copy_nothing_and_a_gone_video_says_why(project):
    project.build()
    (project.folder / "v0.mp4").unlink()
    result = project.reuse(fps=5)
    assert result.reused == counts(decoded=3, dropped=1)
    (rejection,) = result.rejections
    assert rejection.kind == "missing"
    assert rejection.reason.endswith("old has another --fps")


def test_a_video_that_was_moved_to_another_class_folder_is_relabelled(tmp_path):
    for n, label in enumerate(["cat", "cat", "dog"]):
        write_video(tmp_path / "videos" / label / f"v{n}.mp4", first=100 * n)
    clipshard.build(tmp_path / "videos", tmp_path / "old")
    (tmp_path / "videos/cat/v1.mp4").rename(tmp_path / "videos/dog/v1.mp4")
    result = clipshard.build(tmp_path / "videos", tmp_path / "new", reuse=tmp_path / "old")
    assert result.reused == counts(copied=3, relabelled=1)
    assert numbers_by_id(tmp_path / "new")["dog/v1.mp4"][0] == 100


@pytest.mark.parametrize("has_videos", [True, False])
def test_datasets_are_joined_though_their_videos_have_the_same_names(tmp_path, has_videos):
    first, second = Project(tmp_path / "a", 2), Project(tmp_path / "b", 2)
    write_video(second.folder / "v0.mp4", first=700)
    for each in first, second:
        each.build()
        if not has_videos:
            each.remove_videos()
    sources = [first.folder / "labels.csv", second.folder / "labels.csv"]
    result = clipshard.build(sources, tmp_path / "both", reuse=[second.old, first.old])
    assert result.reused == counts(copied=4)
    numbers = numbers_by_id(tmp_path / "both")
    assert (numbers["v0.mp4"][0], numbers["v0.mp4#2"][0]) == (0, 700)


def test_a_missing_video_is_never_taken_for_another_of_its_name(project, tmp_path):
    project.build()
    other = Project(tmp_path / "other", 2)
    (other.folder / "v1.mp4").unlink()
    result = other.reuse(reuse=project.old)
    assert [(each.kind, each.source) for each in result.rejections] == [("missing", "labels.csv:3")]


@pytest.mark.parametrize("order", [1, -1])
def test_two_missing_videos_are_never_both_taken_for_one(project, tmp_path, order):
    project.build()
    project.remove_videos()
    (tmp_path / "other").mkdir()
    sources = [
        project.folder / "labels.csv",
        write_manifest(tmp_path / "other/l.csv", project.rows),
    ]
    with pytest.raises(ManifestError, match="give --reuse for the dataset of each"):
        clipshard.build(sources[::order], project.new, reuse=project.old)


def test_an_image_that_was_overwritten_is_decoded_again(project):
    for name in "ab":
        (project.folder / name).mkdir()
        cv2.imwrite(str(project.folder / name / "1.png"), numbered_frame(1))
    rows = [{"video": "a"}, {"video": "b"}]
    project.build(rows=rows, source_fps=10)
    cv2.imwrite(str(project.folder / "b/1.png"), numbered_frame(7))
    assert project.reuse(rows).reused == counts(copied=1, decoded=1)
    assert numbers_by_id(project.new) == {"a": [1], "b": [7]}


def test_a_clip_that_fails_in_the_job_counts_as_dropped(project):
    project.build()
    (project.folder / "v1.mp4").write_text("no video")
    assert project.reuse().reused == counts(copied=3, dropped=1)


def test_a_clip_with_an_id_keeps_its_split_when_its_video_is_renamed(project):
    rows = [row | {"id": f"c{n}"} for n, row in enumerate(project.rows)]
    project.build(rows=rows, split="train=0.5,val=0.5")
    for row in rows:
        row["video"] = (project.folder / row["video"]).rename(project.folder / row["id"]).name
    assert project.reuse(rows).reused == counts(decoded=4)
    assert splits_of(project.new) == splits_of(project.old)


def test_rows_with_no_video_or_id_never_all_fall_into_train(tmp_path):
    rows = [{"pose": [n]} for n in range(4)]
    clipshard.build(rows, tmp_path / "old", tensor="pose", split="train=0.5,val=0.5", workers=1)
    with pytest.raises(OptionError, match="cannot tell which split"):
        clipshard.build(rows[1:], tmp_path / "new", reuse=tmp_path / "old")


def test_what_the_new_dataset_would_lack_is_said(project):
    rows = [row | {"age": 3} for row in project.rows]
    project.build("base", rows[:2], feature="age")
    project.build(rows=rows, like=project.folder / "base")
    bare = [{"video": row["video"]} for row in rows]
    with pytest.raises(ManifestError, match="To drop a column"):
        project.reuse(bare)
    (config := project.folder / "drop.yaml").write_text("feature: []")
    result = project.reuse(bare, config=config)
    assert said(result, f"old extends {project.folder / 'base'}, and the new dataset does not")
    assert said(result, "The new dataset has no age, label")


def test_a_manifest_that_lies_elsewhere_finds_the_videos_where_they_were(project, tmp_path):
    project.build()
    write_video(project.folder / "v1.mp4", first=700)
    (tmp_path / "desk").mkdir()
    manifest = write_manifest(tmp_path / "desk" / "mended.csv", project.rows)
    assert clipshard.build(manifest, project.new, reuse=project.old).reused == counts(3, 1)


def test_known_clips_keep_their_splits_and_new_ones_follow_their_groups(project):
    rows = [{**row, "group": f"g{n}"} for n, row in enumerate(project.rows)]
    project.build(rows=rows, split="train=0.5,val=0.5")
    were = splits_of(project.old)
    held, moved = (next(n for n in range(4) if were[f"v{n}.mp4"] == s) for s in ("val", "train"))
    rows[moved]["split"] = "test"
    write_video(project.folder / "more.mp4")
    extra = [{"video": "more.mp4", "group": f"g{held}"}, {"video": f"v{held}.mp4", "end": 0.2}]
    assert said(project.reuse(rows + extra), "Moved 1 clip to another split")
    new = {"more.mp4": "val", f"v{held}.mp4@0-200000": "val", f"v{moved}.mp4": "test"}
    assert splits_of(project.new) == were | new
    project.reuse(name="dealt", split="train=0.75,test=0.25")
    assert sorted(splits_of(project.folder / "dealt").values()) == ["test", *["train"] * 3]


def test_a_division_of_train_outlasts_corrections_of_the_manifest_that_says_train(project):
    rows = [{**row, "split": "train" if n else "test"} for n, row in enumerate(project.rows)]
    project.build(rows=rows, split="train=0.67,val=0.33")
    assert said(project.reuse(rows), "Clips of train stay in val")
    project.reuse(rows, "newer", reuse=project.new)
    assert splits_of(project.folder / "newer") == splits_of(project.old)
    project.reuse(rows, "undone", split="train=1")
    assert set(splits_of(project.folder / "undone").values()) == {"train", "test"}


def test_moves_in_a_divided_dataset_move_those_clips_and_no_others(tmp_path):
    project = Project(tmp_path, 7)
    rows = [{**row, "split": "train" if n else "test"} for n, row in enumerate(project.rows)]
    project.build(rows=rows, split="train=0.5,val=0.5")
    were = splits_of(project.old)
    moves = {"v0.mp4": "train", next(n for n in were if were[n] == "train"): "val"}
    project.reuse([row | {"split": moves.get(row["video"], row["split"])} for row in rows])
    assert splits_of(project.new) == were | moves
    exported = read_rows(export(project.old, tmp_path / "clips.csv"))
    project.reuse([row | {"split": "train"} for row in exported], "merged")
    assert set(splits_of(tmp_path / "merged").values()) == {"train"}


def test_indices_from_a_class_file_stay_through_two_corrections(project):
    (project.folder / "classes.txt").write_text("dog\nemu\ncat\n")
    project.build(classes=project.folder / "classes.txt")
    project.rows[0]["label"] = "ant"
    project.reuse()
    project.reuse(name="newer", reuse=project.new)
    assert load_info(str(project.folder / "newer")).names.classes == ("dog", "emu", "cat", "ant")


@pytest.mark.parametrize(
    ("span", "has_video", "numbers"),
    [
        ({}, False, [0, 2, 4, 6, 8]),
        ({"start_frame": 3, "end_frame": 7}, False, [3, 5]),
        ({"start": 0.12}, True, [3, 5, 7, 9]),
        ({"start": 0.12}, False, None),
    ],
)
def test_a_frame_tensor_is_added_where_frame_numbers_are_known(tmp_path, span, has_video, numbers):
    project = Project(tmp_path, 2)
    project.rows[0] |= span
    project.build(fps=12.5)
    if not has_video:
        project.remove_videos()
    np.save(tmp_path / "numbers.npy", np.arange(10))
    result = project.reuse([{**row, "n": "numbers.npy"} for row in project.rows], frame_tensor="n")
    found = {record.data_path: record.values["n"].tolist() for record in records_of(project.new)}
    assert (found.get("v0.mp4"), result.reused["decoded"]) == (numbers, 0)
    assert numbers or "does not keep which of its frames" in result.rejections[0].reason


def test_a_column_that_is_named_anew_replaces_the_others_and_the_summary_says_so(project):
    rows = [row | {"age": 3, "site": "north"} for row in project.rows]
    project.build(rows=rows, feature="age")
    result = project.reuse(rows, feature="site")
    assert result.reused == counts(copied=4)
    assert said(result, "The new dataset has no age")
    assert next(records_of(project.new)).values == {"site": "north"}


def test_stored_values_stay_and_their_frame_classes_are_numbered_anew(project):
    given = {"frame_labels": json.dumps(["sit"] * 4 + ["run"] * 6), "pose": "[1, 2]"}
    project.build(rows=[row | given for row in project.rows], tensor="pose")
    stored = {"frame_labels": "(stored)", "pose": "(stored)"}
    rows = [row | stored for row in project.rows]
    rows[1] |= {"frame_labels": json.dumps(["eat"] * 10), "pose": "[3]"}
    rows[2] |= {"end": 0.2}
    result = project.reuse(rows)
    assert result.reused == counts(copied=3, relabelled=1, dropped=1)
    assert "is (stored), but --reuse has no clip of this" in result.rejections[0].reason
    values = {record.id: record.values for record in records_of(project.new)}
    assert values["v0.mp4"]["frame_labels"] == [(2,)] * 4 + [(1,)] * 6
    assert [values[name]["pose"].tolist() for name in ("v0.mp4", "v1.mp4")] == [[1, 2], [3]]
    with pytest.raises(clipshard.pipeline.ManifestError, match="add --reuse with the dataset"):
        project.build("fresh", [row | stored for row in project.rows], tensor="pose")


@pytest.mark.parametrize("encoding", ["jpeg", "video"])
def test_a_clip_is_divided_into_the_parts_of_a_fresh_build(project, encoding):
    project.build(encoding=encoding, part_size=0.06)
    project.build("fresh", encoding=encoding, part_size=0.045)
    result = project.reuse(part_size=0.045)
    assert result.reused == (counts(copied=4) if encoding == "jpeg" else counts(decoded=4))
    assert shard_digests(project.new) == shard_digests(project.folder / "fresh")


@pytest.mark.parametrize("part", [0, 2])
def test_a_damaged_copy_is_decoded_again_or_else_listed(project, part):
    project.build(part_size=0.06)
    project.build("fresh", part_size=0.06)
    for clip in load_clips(str(project.old), load_info(str(project.old))):
        if clip.entry.id in ("v0.mp4", "v1.mp4"):
            with open(clip.path, "r+b") as shard:
                shard.seek(sum(each.bytes for each in clip.entry.parts[: part + 1]) - 100)
                shard.write(b"damage")
    assert project.reuse().reused == counts(copied=2, decoded=2)
    assert shard_digests(project.new) == shard_digests(project.folder / "fresh")
    (project.folder / "v1.mp4").unlink()
    (rejection,) = project.reuse(name="newer").rejections
    assert "its copy cannot be read" in rejection.reason


def halve(clips):
    return (
        clips
        | beam.Filter(lambda clip: clip.id != "v2.mp4")
        | beam.Map(lambda clip: clip.replace(frames=clip.frames[:, :, ::2]))
    )


@pytest.mark.slow
def test_what_a_step_made_is_kept_under_its_key_or_with_no_step(project):
    step = {"transform": beam.ptransform_fn(halve)(), "resume_key": "half"}
    project.build(rows=project.rows[:3], shards=1, **step)
    project.rows[0]["label"] = "emu"
    project.build("fresh", shards=1, **step)
    assert project.reuse(shards=1, **step).reused == counts(copied=2, decoded=1, relabelled=1)
    assert shard_digests(project.new) == shard_digests(project.folder / "fresh")

    bare = project.reuse(name="bare", max_rejected=1)
    assert bare.reused == counts(copied=2, relabelled=1)
    kinds = {row["id"]: row["reason_kind"] for row in rejected_rows(project.folder / "bare")}
    assert kinds == {"v2.mp4": "filtered", "v3.mp4": "mismatch"}
    assert load_info(bare.output).history.step == "half"

    other = project.reuse(name="other", **step | {"resume_key": "new"})
    assert other.reused["copied"] == 0
    assert said(other, "was not made by a step with this resume_key")


def test_the_transforms_reuse_too_but_not_round_a_step_of_unknown_version(project):
    project.build()
    project.remove_videos()
    manifest = project.folder / "labels.csv"

    def decoded(pipeline):
        rows = pipeline | transforms.ReadManifest(manifest, reuse=project.old)
        return rows | transforms.PlanShards() | transforms.DecodeClips()

    with beam.Pipeline("FnApiRunner") as pipeline:
        _ = decoded(pipeline) | transforms.SerializeClips() | transforms.WriteShards(project.new)
    assert record_digests(project.new) == record_digests(project.old)
    with pytest.raises(OptionError, match="reuse copies encoded frames"):
        _ = decoded(beam.Pipeline()) | beam.Map(lambda clip: clip) | transforms.SerializeClips()


def test_a_stopped_correction_resumes_unless_its_dataset_was_replaced(project):
    project.build()
    (project.folder / "bad.mp4").write_text("no video")
    rows = [*project.rows, {"video": "bad.mp4"}]
    with pytest.raises(clipshard.pipeline.TooManyRejectedError):
        project.reuse(rows, max_rejected=0, shards=1)
    shutil.copytree(project.new, project.folder / "stopped")
    project.reuse(rows, shards=1)
    assert labels_of(project.new) == labels_of(project.old)
    assert load_info(str(project.new)).history.reused == counts(copied=4)
    project.build(rows=project.rows[:2], overwrite=True)
    with pytest.raises(OutputError, match="the --reuse datasets differ"):
        project.reuse(rows, shards=1)


def test_a_refusal_points_to_reuse_which_never_writes_into_its_dataset(project):
    project.build()
    project.rows[0]["label"] = "dog"
    with pytest.raises(OutputError, match="with --reuse to correct a finished dataset"):
        project.build()
    os.symlink(project.old, project.folder / "link")
    for name in "old", "link", "old/inside":
        with pytest.raises(OutputError, match="never changes it"):
            project.reuse(name=name, overwrite=True)
    with pytest.raises(OptionError, match="--reuse needs a dataset"):
        project.reuse(reuse=[project.old, project.folder / "none"])


def test_check_tells_what_would_be_copied_without_the_videos(project):
    size = project.build().bytes
    project.remove_videos()
    write_manifest(project.folder / "labels.csv", [*project.rows, {"video": "v0.mp4", "end": 0.1}])
    report = clipshard.check(project.folder / "labels.csv", reuse=project.old)
    assert (report.ok, report.estimated_bytes, len(report.rejections)) == (True, size, 1)
    assert "--reuse would copy 4 clips, and decode 0" in report.notes


def test_verify_notices_damaged_provenance(project, command):
    project.build()
    next(project.old.glob("sources/*")).write_text("{}\n")
    done = command("verify", project.old)
    assert done.status == 1
    assert "fails its checksum" in done.out + done.err
