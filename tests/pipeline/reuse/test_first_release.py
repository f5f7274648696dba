"""Its datasets keep no spans, frame numbers or versions of their videos."""

import json
import shutil

import pytest

import clipshard
from clipshard.errors import ManifestError
from clipshard.records.dataset import load_info
from tests.formats.test_finished_builds import BUILDS, copy  # noqa: F401
from tests.support.builds import numbers_by_id, records_of
from tests.support.videos import write_video
from .helpers import Project, counts, said, splits_of


def forget_provenance(folder):
    shutil.rmtree(folder / "sources")
    info = json.loads((folder / "dataset.json").read_text())
    del info["history"]
    (folder / "dataset.json").write_text(json.dumps(info))


def contents(folder):
    """Each clip's encoded frames, times and fields, however its parts are cut."""
    clips, schema = {}, load_info(str(folder)).schema
    for record in records_of(folder):
        clips.setdefault(record.id, []).append(record)
    return {
        name: (
            [image for part in parts for each in part.streams.values() for image in each.data],
            [time for part in parts for time in part.part.timestamps_us],
            parts[0].label_names,
            [repr(f.join([part.values[f.name] for part in parts])) for f in schema.fields],
        )
        for name, parts in clips.items()
    }


@pytest.mark.parametrize("name", ["clips", "timeline"])
def test_its_datasets_are_copied_whole(copy, name):  # noqa: F811
    result = clipshard.build(copy / "inputs" / BUILDS[name][0], copy / "new", reuse=copy / name)
    assert result.reused == counts(copied=result.clips)
    assert said(result, "It cannot be told whether the video has changed")
    assert contents(copy / "new") == contents(copy / name)
    assert splits_of(copy / "new") == splits_of(copy / name)


def test_a_timeline_is_mended_by_its_stored_times_alone(copy):  # noqa: F811
    manifest = copy / "inputs" / "timeline.csv"
    manifest.write_text(manifest.read_text().replace("0.08,0.2,wave", "0.16,0.2,wink"))
    clipshard.build(manifest, copy / "fresh", **BUILDS["timeline"][1])
    for video in copy.glob("inputs/*.mov"):
        video.unlink()
    result = clipshard.build(manifest, copy / "new", reuse=copy / "timeline")
    assert result.reused == counts(copied=2, relabelled=1)
    new, fresh = contents(copy / "new"), contents(copy / "fresh")
    assert {name: clip[1:] for name, clip in new.items()} == {n: c[1:] for n, c in fresh.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("was", "now", "has_video", "way"),
    [
        ({"end": 0.2}, {"end": 0.2}, False, "copied"),
        ({"end": 0.2}, {"end": 0.3}, False, None),
        ({"end": 0.2}, {}, True, "decoded"),
        ({"end": 9}, {"end": 9}, False, "copied"),
        ({"end": 9}, {"end": 9}, True, "copied"),
        ({}, {}, True, "copied"),
        ({}, {}, False, "copied"),
        ({}, {"end": 0.2}, True, "decoded"),
        ({"start_frame": 2, "end_frame": 5}, {"start_frame": 2, "end_frame": 5}, False, "copied"),
        ({"start_frame": 2, "end_frame": 5}, {"start_frame": 3, "end_frame": 6}, False, None),
        ({"start_frame": 2, "end_frame": 5}, {"start_frame": 3, "end_frame": 6}, True, "decoded"),
    ],
)
def test_the_span_of_a_clip_with_its_own_id_is_told_by_its_times(project, was, now, has_video, way):
    rows = [{"id": "own", "video": "v0.mp4"}, {"video": "v1.mp4"}]
    project.build(rows=[rows[0] | was, rows[1]])
    forget_provenance(project.old)
    if not has_video:
        project.remove_videos()
    result = project.reuse([rows[0] | now, rows[1]])
    assert (result.reused["copied"], result.reused["decoded"]) == (
        1 + (way == "copied"),
        int(way == "decoded"),
    )


def test_a_video_that_is_newer_than_the_dataset_is_decoded(project):
    project.build()
    forget_provenance(project.old)
    write_video(project.folder / "v1.mp4", first=700)
    assert project.reuse().reused == counts(copied=3, decoded=1)
    assert numbers_by_id(project.new)["v1.mp4"][0] == 700


def twins(folder):
    """Two projects whose one video has the same name, and their manifests."""
    projects = Project(folder / "a", 1), Project(folder / "b", 1)
    write_video(folder / "b/v0.mp4", first=700)
    for project in projects:
        project.build()
    return projects, [project.folder / "labels.csv" for project in projects]


def test_the_order_of_rows_or_datasets_never_chooses_among_videos_of_one_name(tmp_path):
    (first, second), sources = twins(tmp_path)
    clipshard.build(sources, tmp_path / "both", workers=1)
    for folder in first.old, second.old, tmp_path / "both":
        forget_provenance(folder)
    joined = clipshard.build(sources, tmp_path / "joined", reuse=[second.old, first.old], workers=1)
    assert said(joined, "may mean another clip by that name")
    assert numbers_by_id(tmp_path / "joined") == numbers_by_id(tmp_path / "both")
    clipshard.build(sources[1], tmp_path / "less", reuse=tmp_path / "both", workers=1)
    assert numbers_by_id(tmp_path / "less")["v0.mp4"][0] == 700


def test_its_missing_video_is_not_taken_for_a_newer_datasets_of_that_name(tmp_path):
    (first, second), sources = twins(tmp_path)
    forget_provenance(second.old)
    first.remove_videos()
    second.remove_videos()
    with pytest.raises(ManifestError, match="build from an export of each dataset"):
        clipshard.build(sources[1], tmp_path / "new", reuse=[first.old, second.old])


def test_rows_with_the_same_frames_are_all_copied_and_none_is_dropped(project):
    row = project.rows[0]
    rows = [row, row, row | {"end": 0.4}, row | {"start": 0.2}, row | {"start": 0.2, "id": "own"}]
    project.build(rows=rows)
    forget_provenance(project.old)
    assert project.reuse(rows).reused == counts(copied=5)


def test_videos_of_one_name_are_told_apart_when_one_is_dropped(tmp_path):
    for split, first in ("train", 0), ("val", 100):
        write_video(tmp_path / split / "a.mp4", first=first)
        (tmp_path / split / "list.csv").write_text("video,label\na.mp4,cat\n")
    sources = {split: tmp_path / split / "list.csv" for split in ("train", "val")}
    clipshard.build(sources, tmp_path / "old")
    forget_provenance(tmp_path / "old")
    assert clipshard.build(sources, tmp_path / "both", reuse=tmp_path / "old").reused == counts(2)
    clipshard.build({"val": sources["val"]}, tmp_path / "new", reuse=tmp_path / "old")
    assert numbers_by_id(tmp_path / "new")["a.mp4"][0] == 100
