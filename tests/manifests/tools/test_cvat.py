import math
import zipfile
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

import clipshard
from clipshard.errors import FaultError, ManifestError
from clipshard.manifests.tools.cvat import following
from clipshard.records.dataset import load_info
from tests.manifests.helpers import has_note, read, touch, write
from tests.support.builds import numbers_by_id, write_manifest
from tests.support.objects import clip_objects, corners, part_of, regions_of, source_video
from tests.support.videos import write_video
from .helpers import built_regions, reasons, tracks_in

SIZE = (100, 200)
CYCLIST = "Viral Video UK_ Supercyclist is here to save the day.mp4"


def task(id=1, video="a.mp4", start=0, stop=9, step=1, subset="default"):
    return (
        f"<task><id>{id}</id><subset>{subset}</subset><start_frame>{start}</start_frame>"
        f"<stop_frame>{stop}</stop_frame><frame_filter>step={step}</frame_filter>"
        "<original_size><width>200</width><height>100</height></original_size>"
        f"<source>{video}</source></task>"
    )


def project(*tasks):
    return f"<project><tasks>{''.join(tasks)}</tasks></project>"


def shape(kind, frame, *parts, **given):
    given = {"frame": frame, "outside": 0, "keyframe": 1, **given}
    attributes = " ".join(f'{name}="{value}"' for name, value in given.items())
    return f"<{kind} {attributes}>{''.join(parts)}</{kind}>"


def box(frame, x=0, **given):
    return shape("box", frame, **{"xtl": x, "ytl": 40, "xbr": x + 40, "ybr": 60, **given})


def point(label, at, outside=0):
    return f'<points label="{label}" outside="{outside}" points="{at}"/>'


def track(*shapes, id=0, label="car", task=1):
    return "\n".join([f'<track id="{id}" label="{label}" task_id="{task}">', *shapes, "</track>"])


@pytest.fixture
def export(tmp_path):
    def make(*tracks, meta=None):
        lines = [f"<annotations><meta>{meta or task()}</meta>", *tracks, "</annotations>"]
        return write(tmp_path / "annotations.xml", "\n".join(lines))

    touch(tmp_path, "a.mp4", "b.mp4", "c.mp4")
    return make


def placed(path, length=10, **options):
    (tracks,) = tracks_in(path)
    return regions_of(tracks, source_video(length), **options)


def lefts(regions):
    xs = corners(regions, SIZE)[:, 0].round(2).tolist()
    return dict(zip(regions.frames.tolist(), xs, strict=True))


def test_the_stepped_task_has_one_box_on_frame_10(shared, tmp_path):
    write_video(tmp_path / "t.mp4", 20, height=80, width=100)
    path = shared / "annotations/cvat/stepped/annotations.xml"
    clipshard.build(path, tmp_path / "out", video_root=tmp_path)
    regions = built_regions(tmp_path / "out")
    assert list(numbers_by_id(tmp_path / "out").values()) == [list(range(10, 20))]
    assert np.flatnonzero(regions.is_annotated).tolist() == [0, 3, 6, 9]
    assert (regions.frames.tolist(), regions.is_occluded.tolist()) == ([0], [True])
    assert corners(regions, (20, 25)) == pytest.approx(np.array([[3, 4, 10, 5]]), abs=1e-4)
    found = read(path, video_root=tmp_path)
    assert has_note(found, "1 annotation", "polyline")
    assert has_note(found, "1 annotation", "unnamed point set")


def test_the_cyclists_project_has_its_boxes_and_skeletons(shared, tmp_path):
    write_video(tmp_path / CYCLIST, 2434, height=18, width=32)
    path = shared / "annotations/cvat/cyclist/annotations.xml"
    clipshard.build(path, tmp_path / "out", video_root=tmp_path)
    regions = built_regions(tmp_path / "out")
    assert np.bincount(regions.ids).tolist() == [200, 265, 62]
    assert np.isfinite(regions.points).all(2).sum(1).tolist() == (9 * (regions.ids == 0)).tolist()
    assert regions.points[0, 0] * (1280, 720) == pytest.approx([711.95, 325.6])
    (found,) = corners(regions, (720, 1280))[(regions.ids == 1) & (regions.frames == 1)]
    assert found == pytest.approx([177.51, 316, 436.23, 567.2])
    assert regions.is_annotated.tolist() == [True] * 2434
    assert list(load_info(str(tmp_path / "out")).splits) == ["test"]


def test_key_frames_alone_give_what_cvat_worked_out_between_them(shared, tmp_path):
    touch(tmp_path, CYCLIST)
    path = shared / "annotations/cvat/cyclist/annotations.xml"
    tree = ElementTree.parse(path)
    for each in tree.iterfind("track"):
        each[:] = [s for s in each if any(part.get("keyframe") == "1" for part in s.iter())]
    tree.write(tmp_path / "keys.xml")
    video = source_video(2434, (720, 1280))
    full, keys = (
        regions_of(tracks_in(each, video_root=tmp_path)[0], video, range(150))
        for each in (path, tmp_path / "keys.xml")
    )
    assert keys.is_generated.sum() > 100
    assert keys.is_generated.tolist() == full.is_generated.tolist()
    np.testing.assert_allclose(keys.boxes, full.boxes, atol=1e-4)
    np.testing.assert_allclose(keys.points, full.points, atol=1e-4)


def test_long_tracks_of_boxes_are_read_as_short_ones_are(shared, tmp_path, monkeypatch):
    touch(tmp_path, CYCLIST)
    path = shared / "annotations/cvat/cyclist/annotations.xml"
    (at_once,) = read(path, video_root=tmp_path).rows
    monkeypatch.setattr(following, "_FEW", math.inf)
    assert read(path, video_root=tmp_path).rows[0].objects == at_once.objects


def test_a_box_moves_towards_an_outside_one_and_the_last_holds(export):
    path = export(track(box(0), box(2, 20, outside=1), box(5, 50), box(7, 70)))
    assert lefts(placed(path)) == {0: 0, 1: 10, 5: 50, 6: 60, 7: 70, 8: 70, 9: 70}
    assert lefts(placed(path, 15, interpolates=True)) == lefts(placed(path))


def test_a_step_leaves_frames_unannotated_unless_they_are_interpolated(export):
    path = export(track(box(1, 10), box(7, 70)), meta=task(start=1, stop=7, step=3))
    assert lefts(placed(path)) == {1: 10, 4: 40, 7: 70}
    assert lefts(placed(path, interpolates=True)) == {n: 10 * n for n in range(1, 8)}


def test_frames_that_a_full_export_skips_were_deleted(export):
    regions = placed(export(track(box(0), box(1, 10, keyframe=0), box(4, 40, keyframe=0))))
    assert lefts(regions) == {0: 0, 1: 10, 4: 40}
    assert np.flatnonzero(~regions.is_annotated).tolist() == [2, 3]


def test_a_project_numbers_frames_on_within_a_subset(export):
    meta = project(
        task(1, "a.mp4", start=2, stop=8, step=3, subset="Train"),
        task(2, "b.mp4", subset="Train"),
        task(3, "c.mp4", subset="Validation"),
    )
    # CVAT ends no single shape of a later task.
    path = export(track(box(8)), track(box(14), id=1, task=2), track(box(8), task=3), meta=meta)
    assert [each.at.tolist() for each in tracks_in(path)] == [[8], [3], [8]]
    assert [(row.video, row.split, row.span.start, row.span.end) for row in read(path).rows] == [
        ("a.mp4", "train", 2, 9),
        ("b.mp4", "train", 0, 10),
        ("c.mp4", "validation", 0, 10),
    ]


def test_a_projects_task_without_tracks_is_not_taken_for_empty(export):
    path = export(track(box(0)), meta=project(task(), task(2, "b.mp4")))
    assert not regions_of(tracks_in(path)[1], source_video()).is_annotated.any()
    assert has_note(read(path), "1 task", "without any track")


def test_a_job_goes_by_the_zips_name_or_by_a_manifest(export, tmp_path):
    job = "<job><start_frame>4</start_frame><stop_frame>6</stop_frame></job>"
    with zipfile.ZipFile(tmp_path / "b.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(export(track(box(5)), meta=job), "annotations.xml")
    (row,) = read(tmp_path / "b.zip").rows
    assert (row.file.path[-5:], row.span.start, row.span.end) == ("b.mp4", 4, 7)
    assert has_note(read(tmp_path / "annotations.xml"), "names no video", "--objects")
    manifest = write_manifest(tmp_path / "m.csv", [{"video": "c.mp4", "boxes": "b.zip"}])
    regions = regions_of(tracks_in(manifest, objects="boxes")[0], source_video())
    assert np.flatnonzero(regions.is_annotated).tolist() == [4, 5, 6]


def test_a_shorter_video_is_refused_and_a_longer_one_noted(export):
    (tracks,) = tracks_in(export(track(box(0))))
    with pytest.raises(FaultError, match="at least 10 frames, and this one has 8"):
        regions_of(tracks, source_video(8))
    for length in (10, 20):
        remarks = clip_objects(tracks).placement(part_of(source_video(length))).remarks
        assert any("runs on" in remark for remark in remarks) == (length == 20)


def test_a_box_turns_the_short_way_about_its_centre(export):
    regions = placed(export(track(box(0, 80, rotation=315), box(2, 80, rotation=45))))
    reach = 30 / math.sqrt(2)
    turned = [100 - reach, 50 - reach, 100 + reach, 50 + reach]
    expected = np.array([turned, [80, 40, 120, 60], turned])
    assert corners(regions, SIZE)[:3] == pytest.approx(expected)


def test_an_ellipse_has_the_box_that_touches_it(export):
    path = export(track(shape("ellipse", 9, cx=100, cy=50, rx=40, ry=10, rotation=30)))
    outline = np.array(cv2.ellipse2Poly((10000, 5000), (4000, 1000), 30, 0, 360, 1)) / 100
    expected = [*outline.min(0), *outline.max(0)]
    assert corners(placed(path), SIZE)[0] == pytest.approx(expected, abs=0.02)


def test_polygons_and_masks_are_painted_on_every_frame(export):
    square = shape("polygon", 0, points="0,0;10,0;10,10;0,10")
    moved = shape("polygon", 2, points="20,0;30,0;30,10;20,10;20,9")
    mask = shape("mask", 9, rle="1, 3, 2", left=50, top=60, width=3, height=2)
    (tracks,) = tracks_in(export(track(square, moved), track(mask, id=1)))
    pngs = clip_objects(tracks).masks(part_of(source_video()))
    masks = [cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED) for png in pngs]
    for frame, left in ((0, 0), (1, 10), (2, 20), (6, 20)):
        assert masks[frame][:10, left : left + 10].sum() == masks[frame].sum() == 100
    assert np.argwhere(masks[9] == 2).tolist() == [[60, 51], [60, 52], [61, 50]]


def test_each_point_of_a_skeleton_has_its_own_outside(export):
    first = shape("skeleton", 0, point("nose", "10,10"), point("tail", "50,10"))
    last = shape("skeleton", 2, point("tail", "70,10", outside=1), point("nose", "30,10"))
    (tracks,) = tracks_in(export(track(first, last)))
    assert tracks.setting.keypoint_names == ("nose", "tail")
    xs = regions_of(tracks, source_video()).points[:3, :, 0] * 200
    np.testing.assert_allclose(xs, [[10, 50], [20, 60], [30, np.nan]], atol=1e-4)


def test_a_lone_point_is_named_by_its_label_and_the_rest_is_counted(export):
    ball = track(*(shape("points", n, points=f"{10 * n},5") for n in (0, 4)), label="ball")
    noted = track(shape("cuboid", 0, '<attribute name="a">b</attribute>'), id=1)
    (tracks,) = tracks_in(export(ball, noted, '<tag frame="1" label="rain"/>'))
    assert tracks.setting.keypoint_names == ("ball",)
    assert regions_of(tracks, source_video()).points[1, 0] * (200, 100) == pytest.approx([10, 5])
    assert tracks.setting.left_out == {"cuboid": 1, "attribute value": 1, "tag": 1}


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (box(0, xtl="1,5"), "where numbers belong"),
        (box(0, ybr="nan"), "where numbers belong"),
        (box(0.5), "whole number"),
        (box(0, outside="maybe"), "for 0 or 1"),
        (box(0, xtl=90), "ends before it starts"),
        (box(10), "frames 0 to 9"),
        (shape("box", 0), "has no xtl"),
        (shape("polygon", 0, points="1,2;3,4"), "fewer than three"),
        (shape("mask", 0, rle="1, 3", left=0, top=0, width=3, height=2), "do not fill"),
        (shape("skeleton", 0, point("a", "1,2"), point("a", "3,4")), "label of their own"),
    ],
)
def test_a_bad_shape_rejects_only_its_video(export, bad, words):
    meta = project(task(), task(2, "b.mp4"))
    found = read(export(track(bad), track(box(10), id=1, task=2), meta=meta))
    assert [row.video for row in found.rows] == ["b.mp4"]
    assert "annotations.xml:3" in reasons(found)[0]
    assert words in reasons(found)[0]


def test_too_much_to_work_out_is_refused_at_once(export):
    turning = track(box(0, rotation=10), box(6_000_000, rotation=20))
    assert "divide the task" in reasons(read(export(turning, meta=task(stop=6_000_000))))[0]


@pytest.mark.parametrize(
    ("body", "meta", "words"),
    [
        ('<image id="0" name="frame_000000"/>', task(), 'as "CVAT for video 1.1"'),
        (track(box(0)), "<dumped/>", "no <meta> with a task"),
        (track(box(0)), task(start="x"), "start_frame 'x'"),
        (track(box(0)), task(stop=10**8), "stay under"),
        (track(box(0), task=7), project(task(), task(2)), "task_id '7'"),
        ("<track>", task(), "xml:3 is not valid XML"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(export, body, meta, words):
    with pytest.raises(ManifestError, match=words):
        read(export(body, meta=meta))
