"""Objects through a build: cut, grown, corrected, exported and checked."""

import json

import apache_beam as beam
import numpy as np
import pytest
from PIL import Image

import clipshard
from clipshard import transforms
from clipshard.errors import ManifestError, OutputError
from clipshard.manifests.tools.common import tracks_cache
from clipshard.media.worker import pool
from clipshard.planning.config import resolve_options
from clipshard.planning.job import Job
from clipshard.records.dataset import load_info
from clipshard.records.writing.assembling import assemble_run
from tests.manifests.helpers import catalog
from tests.support.builds import records_of, rejected_rows, shard_digests, write_manifest
from tests.support.objects import corners
from tests.support.videos import write_video
from tests.transforms.test_graph import engine
from .reuse.helpers import Project, counts, record_digests, said
from .reuse.test_first_release import forget_provenance

SIZE = (48, 96)
FRAMES = {"size": (24, 24), "fit": "pad", "fps": 12.5}


def write_track(path, label="cat", frames=range(10), shift=0):
    """Its box's left edge is at five times the frame's number."""
    boxes = ({"frame": n, "xmin": 5 * n + shift, "xmax": 5 * n + 20} for n in frames)
    fixed = {"track": 7, "label": label, "ymin": 8, "ymax": 24, "eye_x": 50, "eye_y": 12}
    return write_manifest(path, [box | fixed for box in boxes])


def annotate(project):
    for n, row in enumerate(project.rows):
        row["ann"] = write_track(project.folder / f"v{n}.csv", row["label"]).name


def left_edges(folder):
    found = {}
    for record in records_of(folder):
        edges = corners(record.values["boxes"], SIZE)[:, 0].round().tolist()
        found.setdefault(record.id, []).extend(edges)
    return found


@pytest.fixture
def project(tmp_path):
    annotate(project := Project(tmp_path, videos=2))
    return project


def test_only_a_dataset_with_objects_is_of_version_two(project):
    project.build("plain")
    project.build(objects="ann")
    plain, old = (
        json.loads((project.folder / n / "dataset.json").read_text()) for n in ("plain", "old")
    )
    assert (plain["format_version"], old["format_version"]) == (1, 2)
    assert old.keys() - plain.keys() == {"object_classes", "keypoint_names"}
    assert old["options"].keys() - plain["options"].keys() == {"objects"}
    write_track(project.folder / "v1.csv", "dog", shift=1)
    with pytest.raises(OutputError, match="the objects or masks differ"):
        project.build(objects="ann")
    with pytest.raises(OutputError, match='--objects was "ann" and is now not given'):
        project.build()


def test_the_windows_of_a_cut_timeline_have_the_boxes_of_their_frames(project):
    rows = [{"video": "v0.mp4", "label": "a", "start": 0, "end": 0.3}, project.rows[0]]
    rows[1] = rows[1] | {"start": 0.3, "end": 0.4}
    project.build(rows=rows, objects="ann", timeline=True, cut=0.2)
    assert sorted(left_edges(project.old).values()) == [[0, 5, 10, 15, 20], [25, 30, 35, 40, 45]]


def test_a_folder_of_frames_has_the_rate_of_its_annotations(tmp_path):
    sequence = tmp_path / "walk"
    for name in ("img1", "gt"):
        (sequence / name).mkdir(parents=True)
    for n in range(1, 5):
        Image.new("RGB", SIZE[::-1]).save(sequence / "img1" / f"{n:06d}.jpg")
    (sequence / "seqinfo.ini").write_text("[Sequence]\nname=walk\nimDir=img1\nframeRate=2\n")
    lines = (f"{n},1,{5 * n + 1},9,20,16,1,1,1\n" for n in range(1, 5))
    (sequence / "gt" / "gt.txt").write_text("".join(lines))
    clipshard.build(sequence, tmp_path / "old", cut=1, workers=1)
    assert sorted(left_edges(tmp_path / "old").values()) == [[5, 10], [15, 20]]
    (sequence / "seqinfo.ini").write_text("[Sequence]\nname=walk\nimDir=img1\nframeRate=4\n")
    result = clipshard.build(sequence, tmp_path / "new", cut=1, reuse=tmp_path / "old", workers=1)
    assert said(result, "another rate")
    assert list(left_edges(tmp_path / "new").values()) == [[5, 10, 15, 20]]


def test_pixel_coordinates_are_refused_on_frames_that_differ_in_size(project):
    (project.folder / "stills").mkdir()
    for n in range(10):
        Image.new("RGB", (96, 48) if n < 8 else (192, 96)).save(project.folder / f"stills/{n}.png")
    rows = [{"video": "stills", "ann": "v0.csv", "start_frame": 0, "end_frame": n} for n in (8, 10)]
    assert said(project.build(rows=rows), "1 clip had frames of another size")
    (refused,) = project.reuse(rows, objects="ann", max_rejected=1).rejections
    assert "its frames differ in size" in refused.reason
    assert list(left_edges(project.new).values()) == [list(range(0, 40, 5))]


def test_rejected_rows_rebuild_with_their_objects_and_the_same_indices(project):
    write_track(project.folder / "v0.csv", "zebra", frames=[40])
    project.rows += [{"video": "v1.mp4", "id": "bad", "ann": "bad.csv"}]
    write_track(project.folder / "bad.csv", "ant", shift=30)
    project.build(objects="ann")
    assert [row["reason_kind"] for row in rejected_rows(project.old)] == ["bad_row", "mismatch"]
    write_track(project.folder / "v0.csv", "zebra", frames=[4])
    write_track(project.folder / "bad.csv", "ant", frames=[2])
    clipshard.build(project.old / "rejected.jsonl", project.new, like=project.old, workers=1)
    assert left_edges(project.new) == {"v0.mp4": [20], "bad": [10]}
    assert load_info(str(project.new)).names.object_classes == ("dog", "zebra", "ant")
    (project.folder / "v0.csv").write_text("frame,tail_x,tail_y\n0,1,2\n")
    report = clipshard.check(project.old / "rejected.jsonl", like=project.old, workers=1)
    assert "keypoints that the --like dataset lacks: tail" in report.rejections[0].reason


def test_the_five_transforms_give_the_same_shards_from_the_files(project):
    class Forget(beam.DoFn):
        def process(self, shard):
            tracks_cache._parsed.clear()  # as in a worker that did not plan
            yield shard

    project.build(objects="ann")
    with engine() as p:
        rows = p | transforms.ReadManifest(project.folder / "labels.csv", objects="ann")
        clips = rows | transforms.PlanShards() | beam.ParDo(Forget()) | transforms.DecodeClips()
        clips | transforms.SerializeClips() | transforms.WriteShards(project.new)
    assert shard_digests(project.new) == shard_digests(project.old)


def test_check_finds_what_does_not_fit_and_what_sampling_loses(project):
    project.rows += [{"video": "v1.mp4", "id": name, "ann": f"{name}.csv"} for name in "ab"]
    write_track(project.folder / "v0.csv", frames=[3, 10])
    write_track(project.folder / "a.csv", frames=[12])
    write_track(project.folder / "b.csv", frames=[0], shift=-900)
    manifest = write_manifest(project.folder / "labels.csv", project.rows)
    report = clipshard.check(manifest, objects="ann", fps=12.5, workers=1)
    late, far = (each.reason for each in report.rejections)
    assert "a.csv:2 is on frame 12" in late
    assert "b.csv:2 has an object far outside" in far
    assert said(report, "1 clip had annotations on the frame after the video's last")
    assert said(report, "Of a sample of 2, 1 clip lost sparse annotations")
    assert "Object classes (2): cat, dog" in repr(report)


def add_masks(project):
    values = np.zeros(SIZE, np.uint8)
    values[8:24, 10:30] = 1
    np.save(project.folder / "v0.npy", np.stack([np.roll(values, n, 1) for n in range(10)]))
    project.rows[0] |= {"ann": "", "cut_outs": "v0.npy"}


@pytest.mark.parametrize("is_gone", [False, True])
def test_reuse_corrects_objects_and_adds_masks_as_a_fresh_build_does(project, is_gone):
    project.build(objects="ann", part_size=0.005, **FRAMES)
    write_track(project.folder / "v1.csv", "ant", frames=[1, 9])
    add_masks(project)
    changes = {"masks": "cut_outs", "interpolate": True}
    project.build("fresh", objects="ann", part_size=0.005, **FRAMES, **changes)
    if is_gone:
        project.remove_videos()
    result = project.reuse(**changes)
    assert result.reused == counts(copied=2, relabelled=2)
    assert not said(result, "estimated")
    assert record_digests(project.new) == record_digests(project.folder / "fresh")


def test_reuse_adds_objects_to_a_dataset_of_the_first_release_and_drops_them(project):
    project.build(**FRAMES)
    forget_provenance(project.old)
    project.build("fresh", objects="ann", **FRAMES)
    assert project.reuse(objects="ann").reused == counts(copied=2, relabelled=2)
    assert record_digests(project.new) == record_digests(project.folder / "fresh")
    project.remove_videos()
    rows = [{"video": row["video"], "label": row["label"]} for row in project.rows]
    assert said(project.reuse(rows, "plain", reuse=project.new), "has no boxes")
    assert record_digests(project.folder / "plain") == record_digests(project.old)


def test_reuse_says_where_the_times_of_a_video_that_is_gone_are_a_guess(project):
    video = write_video(project.folder / "v0.mkv", rate=30)  # whose times are whole milliseconds
    rows = [{"video": video.name, "ann": "v0.csv"}]
    project.build(rows=rows, objects="ann", fps=10)
    video.unlink()
    assert said(project.reuse(rows), "1 clip got objects placed without the video")
    assert left_edges(project.new) == {"v0.mkv": [0, 15, 30, 45]}


def test_an_export_keeps_objects_and_masks_under_new_indices(project, command):
    project.rows += [{"video": "v1.mp4", "id": "other", "label": "dog", "ann": "other.csv"}]
    write_track(project.folder / "other.csv", "emu")
    both = (project.folder / "v1.csv").read_text()
    (project.folder / "v1.csv").write_text(both + both.partition("\n")[2].replace("dog", "cow"))
    add_masks(project)
    project.build(objects="ann", masks="cut_outs", **FRAMES)
    classes = project.folder / "classes.txt"
    classes.write_text("emu\ndog\ncow\ncat\n")
    (project.folder / "other.csv").write_text("frame,label,ear_x,ear_y\n0,emu,40,20\n")
    project.build("fresh", objects="ann", masks="cut_outs", classes=classes, **FRAMES)
    project.remove_videos()
    exported = project.folder / "clips.csv"
    assert command("export", project.old, "--output", exported).status == 0
    lines = exported.read_text().splitlines()
    lines = [n.replace("(stored)", "other.csv") if '"other"' in n else n for n in lines]
    exported.write_text("\n".join(lines))
    result = clipshard.build(exported, project.new, reuse=project.old, classes=classes, workers=1)
    assert result.reused == counts(copied=3, relabelled=1)
    assert record_digests(project.new) == record_digests(project.folder / "fresh")


def test_stored_objects_get_void_masks_in_a_dataset_that_gains_masks(project):
    write_track(project.folder / "v0.csv", "dog")
    project.build(objects="ann")
    add_masks(project)
    project.build("fresh", objects="ann", masks="cut_outs")
    project.rows[1]["ann"] = "(stored)"
    assert said(project.reuse(masks="cut_outs"), "1 clip had (stored) objects and no masks")
    assert record_digests(project.new) == record_digests(project.folder / "fresh")


def test_a_timeline_cannot_keep_its_objects_and_take_other_masks(project):
    add_masks(project)
    kept = {"video": "v0.mp4", "label": "a", "start": 0, "end": 0.2, "ann": "(stored)"}
    rows = [project.rows[0] | {"start": 0.2, "end": 0.4}, kept]
    project.build(rows=[kept | {"ann": "v0.csv"}], objects="ann", timeline=True)
    with pytest.raises(ManifestError, match="differ in their masks"):
        project.reuse(rows, masks="cut_outs")


def test_like_says_that_it_corrects_no_objects(project):
    project.build(rows=project.rows[:1], objects="ann")
    result = project.build("new", like=project.old)
    assert said(result, "The objects and masks of 1 skipped clip were not compared")


def test_a_step_sees_plain_arrays_and_may_not_resize_their_frames(project):
    add_masks(project)
    given = {"objects": "ann", "masks": "cut_outs", "video_root": project.folder}
    planned, job = catalog(project.rows, **given), Job(resolve_options(given))
    with pool.lease() as decoder:
        drafts = [next(assemble_run({0: c}, planned, decoder, job))[1] for c in planned.clips]
    masked, boxed = (transforms.Clip(draft, None) for draft in drafts)
    assert masked.fields["masks"][3, 10].nonzero()[0].tolist() == list(range(13, 33))
    assert boxed.fields["object_labels"][3].tolist() == ["dog"]
    assert (boxed.fields["boxes"][3] * np.tile(SIZE, 2)).round().tolist() == [[8, 15, 24, 35]]
    assert boxed.replace(frames=boxed.frames[..., 0]).frames.shape == (10, *SIZE, 1)
    with pytest.raises(ValueError, match="keep the height and width"):
        boxed.replace(frames=boxed.frames[:, 8:24])
