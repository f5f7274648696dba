"""YouTube-VIS, CocoVID, TAO and PoseTrack."""

import json

import numpy as np
import pytest

import clipshard
from clipshard.errors import ManifestError
from clipshard.manifests.object_files import load_tracks
from clipshard.manifests.read import read_manifest
from clipshard.options import Options
from tests.support.builds import records_of
from tests.support.masks import decoded, runs_of, save_frames
from tests.support.objects import corners
from tests.support.videos import write_video

CATEGORIES = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]


@pytest.fixture
def real(shared):
    return shared / "annotations/coco_video"


def built(source, output, **options):
    result = clipshard.build(source, output, **{"size": "source", **options})
    (record,) = records_of(output)
    return record.values, " ".join(result.notes)


def cocovid(images, annotations):
    """Of one video, `v`. Each image is its name, and what else it says."""
    return {
        "categories": CATEGORIES,
        "videos": [{"id": 1, "name": "v"}],
        "images": [
            {"id": n, "video_id": 1, "file_name": f"v/{name}.jpg", **others}
            for n, (name, others) in enumerate(images)
        ],
        "annotations": [{"id": 7, "image_id": 0, "bbox": [1, 2, 3, 4], **a} for a in annotations],
    }


def read(folder, document):
    (folder / "v.mp4").write_bytes(b"video")
    (folder / "a.json").write_text(json.dumps(document))
    return read_manifest(folder / "a.json", Options())


def tracks_in(folder, document):
    (row,) = read(folder, document).rows
    return load_tracks(row.objects, Options())


def test_the_real_run_length_mask(real, tmp_path):
    save_frames(tmp_path / "JPEGImages/0043f083b5", ["00000", "00005"], (720, 1280))
    values, _ = built(real / "youtube_vis_as_cocovid.json", tmp_path / "out", video_root=tmp_path)
    first, second = decoded(values["masks"])
    rows, columns = np.nonzero(first == 1)
    assert (len(rows), np.count_nonzero(first)) == (6377, 6377)
    assert (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1) == (
        1174,
        335,
        104,
        79,
    )
    assert second.min() == 255
    assert values["boxes"].label_names.tolist() == ["sedan"]


@pytest.mark.parametrize("is_folder", [True, False])
def test_real_tao_lies_on_every_thirtieth_frame_and_has_no_masks(real, tmp_path, is_folder):
    video = tmp_path / "train/YFCC100M/v_f69ebe5b731d3e87c1a3992ee39c3b7e"
    if is_folder:
        save_frames(video, [f"frame{n:04}" for n in range(381, 423)], (48, 64))
    else:
        video.parent.mkdir(parents=True)
        write_video(video.with_suffix(".mp4"), 422, height=72, width=96)
    values, notes = built(real / "tao.json", tmp_path / "out", video_root=tmp_path)
    regions, frames = values["boxes"], [10, 40] if is_folder else [390, 420]
    assert np.flatnonzero(regions.is_annotated).tolist() == frames
    assert regions.frames.tolist() == sorted(frames * 2)
    assert regions.ids.tolist() == [1, 3, 1, 3]
    assert corners(regions, (480, 640))[0] == pytest.approx([156, 97, 306, 398], abs=0.01)
    assert "masks" not in values
    assert "got their ids: 95" in notes
    assert "only repeat the boxes" in notes


def test_real_posetrack_finds_its_frames(real, tmp_path):
    source = real / "posetrack18/annotations/val/009473_mpii_test.json"
    regions = built(source, tmp_path, size=None)[0]["boxes"]
    assert regions.is_ignored.tolist() == [False, False, True, True]
    assert np.count_nonzero(~np.isnan(regions.points[..., 0])) == 29
    assert regions.points[0, 0] * (1920, 1080) == pytest.approx([750, 297.5], abs=0.01)


def test_youtube_vis_has_a_track_an_annotation(tmp_path):
    stems = ["00000", "00005", "00010"]
    save_frames(tmp_path / "train/JPEGImages/v", stems)
    pixels = np.zeros((16, 24), bool)
    pixels[2:5, 10:20] = True
    runs = {"size": [16, 24], "counts": runs_of(pixels.T).tolist()}
    names = [f"v/{stem}.jpg" for stem in stems]
    track = {"video_id": 1, "category_id": 2, "bboxes": [None] * 3}
    document = {
        "categories": CATEGORIES,
        "videos": [{"id": 1, "width": 24, "height": 16, "length": 3, "file_names": names}],
        "annotations": [
            {**track, "id": 8, "segmentations": [None, runs, None], "score": 0.5},
            {**track, "id": 9, "segmentations": [runs, None, None], "iscrowd": 1},
        ],
    }
    (tmp_path / "train.json").write_text(json.dumps(document))
    values, _ = built(tmp_path / "train.json", tmp_path / "out")
    assert np.array_equal(decoded(values["masks"]), [pixels * 255, pixels, pixels * 0])
    regions = values["boxes"]
    assert (regions.ids.tolist(), regions.scores.tolist()) == ([9, 8], [1, 0.5])
    assert (regions.is_ignored.tolist(), regions.is_annotated.all()) == ([True, False], True)
    assert corners(regions, (16, 24))[1] == pytest.approx([10, 2, 20, 5])


@pytest.mark.parametrize(
    ("images", "frames"),
    [
        ([("00000", {"frame_id": 0}), ("00005", {"frame_id": 1})], [0, 5]),
        ([("00025", {"frame_id": 0}), ("00030", {"frame_id": 1})], [25, 30]),
        ([("000011", {"frame_id": 10}), ("000021", {"frame_id": 20})], [10, 20]),
        ([("000001", {"frame_id": 1}), ("000002", {"frame_id": 2})], [0, 1]),
        ([("000302", {"frame_id": 0, "mot_frame_id": 302})], [301]),
        ([("000003", {"frame_id": 10094730003, "vid_id": "9"})], [3]),
        ([("1577836800123", {"frame_id": 4}), ("1577836800456", {"frame_id": 9})], [4, 9]),
        ([("b", {}), ("a", {})], [0, 1]),
    ],
)
def test_the_frames_of_a_video_file(tmp_path, images, frames):
    assert tracks_in(tmp_path, cocovid(images, [{}])).setting.annotated == frames


def test_unlabelled_images_and_test_sets_are_not_annotated(tmp_path):
    images = [("0", {}), ("1", {"is_labeled": False}), ("2", {})]
    assert tracks_in(tmp_path, cocovid(images, [{}])).setting.annotated == [0, 2]
    assert tracks_in(tmp_path, cocovid(images, [])).setting.annotated == []


def test_each_category_has_its_own_points_and_a_model_s_flags_are_scores(tmp_path):
    document = cocovid([("0", {})], [{"category_id": "2", "keypoints": [5, 6, 0.25, 0, 0, 0]}])
    document["categories"] = [
        {"id": 1, "name": "cat", "keypoints": ["nose"]},
        {"id": 2, "name": "dog", "keypoints": ["tail", "nose"]},
    ]
    tracks = tracks_in(tmp_path, document)
    assert tracks.setting.keypoint_names == ("nose", "tail")
    np.testing.assert_equal(tracks.points[0], [[np.nan] * 2, [5, 6]])
    np.testing.assert_equal(tracks.point_scores[0], [np.nan, 0.25])


@pytest.mark.parametrize(
    ("annotation", "problem"),
    [
        ({"bbox": [1, 2, 3]}, "its bbox has 3 numbers"),
        ({"bbox": "wide"}, "give a list of numbers"),
        ({"bbox": [1, 2, -3, 4]}, "ends before it starts"),
        ({"segmentation": [[1, 2, 3]]}, "give x and y for each corner"),
        ({"segmentation": {"size": [24, 16], "counts": [384]}}, "give the mask's size as"),
        ({"segmentation": {"size": [16, 24], "counts": [5]}}, "do not add up"),
        ({"segmentation": {"size": [16, 24], "counts": [1.5]}}, "must be whole numbers"),
        ({"keypoints": [1, 2, 2]}, "its category names 0 points"),
        ({"image_id": None, "video_id": 1, "bboxes": []}, "an item for each"),
    ],
)
def test_a_bad_annotation_rejects_its_video(tmp_path, annotation, problem):
    document = cocovid([("0", {"width": 24, "height": 16})], [annotation])
    (rejection,) = read(tmp_path, document).rejections
    assert rejection.reason.startswith("a.json:annotation 7")
    assert problem in rejection.reason


def test_an_annotation_of_no_video_stops_the_build(tmp_path):
    with pytest.raises(ManifestError, match="annotation 7: it is of no image"):
        read(tmp_path, cocovid([("0", {})], [{"image_id": 5}]))


def test_a_folder_that_videos_share_is_no_video(tmp_path):
    document = cocovid([("0", {}), ("1", {"video_id": 2})], [{}])
    document["videos"] = [{"id": 1, "name": "left"}, {"id": 2, "name": "right"}]
    save_frames(tmp_path / "v", ["0", "1"])
    save_frames(tmp_path / "left/v", ["0"])
    (tmp_path / "right.mp4").write_bytes(b"video")
    assert [row.video for row in read(tmp_path, document).rows] == ["left/v", "right"]
