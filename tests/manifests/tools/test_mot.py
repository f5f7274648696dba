import cv2
import numpy as np
import pytest

from clipshard.errors import ManifestError
from tests.manifests.helpers import has_note, read, touch, write
from tests.support.builds import records_of
from tests.support.objects import corners
from .annotated import built_regions, ids_of, labels_of, link, lone_tracks, read_tracks
from .helpers import labels, reasons

ROW = "1,1,11,21,30,40,1,1,1\n"


def write_frames(folder, count, height, width):
    image = write(
        folder / "000001.jpg",
        cv2.imencode(".jpg", np.zeros((height, width)).astype("u1"))[1].tobytes(),
    )
    for number in range(2, count + 1):
        link(folder / f"{number:06d}.jpg", image)


def sequence(folder, file="gt/gt.txt", images="img1"):
    touch(folder, f"{images}/000001.jpg")
    return write(folder / file, ROW)


@pytest.fixture(scope="module")
def real(shared, tmp_path_factory):
    """Both sequences, built from their folder. MOT17's frames are a tenth of their size."""
    root = tmp_path_factory.mktemp("mot")
    for name, shape in {"TUD-Campus": (71, 480, 640), "MOT17-02-FRCNN": (600, 108, 192)}.items():
        for file in ("gt/gt.txt", "seqinfo.ini"):
            link(root / "train" / name / file, shared / "annotations/mot" / name / file)
        write_frames(root / "train" / name / "img1", *shape)
    return built_regions(root / "train", root / "out")


def test_tud_campus_has_its_boxes_and_no_class(real):
    regions = real["TUD-Campus/img1"]
    assert (len(regions), regions.counts.sum(), len(set(regions.ids))) == (71, 359, 8)
    first = corners(regions, (480, 640))[(regions.ids == 6) & (regions.frames == 0)]
    np.testing.assert_allclose(first, [[161, 207, 161 + 55, 207 + 145]], atol=1e-3)
    assert set(regions.labels) == {-1}
    assert not regions.is_ignored.any()


def test_mot17_has_its_ignored_boxes_and_its_classes(real):
    regions = real["MOT17-02-FRCNN/img1"]
    assert (regions.counts.sum(), regions.is_ignored.sum()) == (40, 20)
    assert set(regions.label_names[~regions.is_ignored]) == {"pedestrian"}
    assert set(regions.label_names[regions.ids == 1]) == {"static person"}
    np.testing.assert_allclose(corners(regions, (1080, 1920))[0], [911, 483, 1008, 592], atol=1e-3)
    assert regions.is_annotated.all()


def test_a_sequence_plays_at_its_own_rate(tmp_path):
    write_frames(tmp_path / "a" / "left", 3, 100, 100)
    write(tmp_path / "a/seqinfo.ini", "\ufeff[Sequence]\r\nimDir = left\r\nframeRate=12.5\r\n")
    assert list(built_regions(write(tmp_path / "a/gt/gt.txt", ROW), tmp_path / "out")) == ["a/left"]
    (record,) = records_of(tmp_path / "out")
    assert list(record.part.timestamps_us) == [0, 80_000, 160_000]


@pytest.mark.parametrize(
    ("name", "rows", "scores", "ignored", "classes"),
    [
        ("gt.txt", ["0,3,1", "1,1,1"], None, [True, False], ["car", "pedestrian"]),
        ("gt.txt", ["0,3,1,0", "1,1,1,0"], None, [True, False], ["", ""]),
        ("gt.txt", ["1,0,1", "1,1,1"], None, [False, False], ["0", "1"]),
        ("det.txt", ["0", "1"], [0, 1], [False, False], ["", ""]),
        ("det.txt", ["-1,-1,-1,-1", "2.5,-1,-1,-1"], [-1, 2.5], [False, False], ["", ""]),
        ("run.txt", ["-1,-1,-1,-1", "-1,-1,-1,-1"], None, [False, False], ["", ""]),
        ("run.txt", ["0.5,2,-1", "0,1,-1"], [0.5, 0], [False, False], ["2", "1"]),
    ],
)
def test_the_last_columns_go_by_their_number_and_the_file(
    tmp_path, name, rows, scores, ignored, classes
):
    text = "".join(f"1,-1,11,21,30,40,{row}\n" for row in rows)
    tracks = lone_tracks("mot", write(tmp_path / name, text))
    np.testing.assert_equal(tracks.scores, scores or [np.nan] * 2)
    assert (tracks.is_ignored.tolist(), labels_of(tracks)) == (ignored, classes)
    assert ids_of(tracks) == [-1, -2]


@pytest.mark.parametrize(
    "text",
    [
        "1 4 11.5 21 30 40",
        "1, 4, 11.5, 21, 30, 40, 1,\r\n\r\n",
        "1;4;11,5;21;30;40;1\n;;;;;;\n",
        'frame,id,bb_left,bb_top,bb_width,bb_height\n"1.0","4.0","11.5","21","30","40"',
    ],
)
def test_a_file_saved_otherwise_gives_the_same_box(tmp_path, text):
    touch(tmp_path, "img1/000001.jpg")
    tracks = lone_tracks("mot", write(tmp_path / "gt.txt", text))
    assert (tracks.at.tolist(), ids_of(tracks)) == ([0], [4])
    assert tracks.boxes.tolist() == [[10.5, 20, 40.5, 60]]
    assert read(tmp_path / "gt.txt").rows[0].objects


def test_numbers_that_may_be_two_corners_are_not_taken_for_a_size(tmp_path):
    touch(tmp_path, "a.mp4")
    write(tmp_path / "a.csv", "1,1,10,10,40,40,0.9\n")
    found = read([{"video": "a.mp4", "boxes": "a.csv"}], objects="boxes", video_root=tmp_path)
    assert "has no header" in reasons(found)[0]


def test_a_bad_first_row_does_not_hide_the_format(tmp_path):
    touch(tmp_path, "a.mp4")
    found = read(write(tmp_path / "a.txt", "2,1,#REF!,21,30,40,1,1,1\n" + ROW))
    assert "a.txt:1: its left is '#REF!'" in reasons(found)[0]


def test_cvat_names_its_classes_and_counts_pixels_from_0(tmp_path):
    write(tmp_path / "labels.txt", "cat\ndog\n")
    tracks = lone_tracks("mot", write(tmp_path / "gt.txt", "1,1,11,21,30,40,1,2,0.0"))
    assert (labels_of(tracks), tracks.boxes.tolist()) == (["dog"], [[11, 21, 41, 61]])
    assert tracks.is_occluded.all()
    unknown = lone_tracks("mot", write(tmp_path / "gt.txt", "1,1,11,21,30,40,1,3,1"))
    assert "not one of the 2 in labels.txt" in unknown


def test_renaming_the_classes_of_a_benchmark_moves_no_box(tmp_path):
    write(tmp_path / "gt/labels.txt", "cat\ndog\n")
    write(tmp_path / "seqinfo.ini", "[Sequence]\nseqLength=5\n")
    tracks = lone_tracks("mot", write(tmp_path / "gt/gt.txt", "1,1,11,21,30,40,1,2,1"))
    assert (labels_of(tracks), tracks.boxes.tolist()) == (["dog"], [[10, 20, 40, 60]])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0,2,11,21,30,40,1,1,1", "add 1 to every frame"),
        ("2,1,11,21,30,4", "it has 6 values; give 9"),
        ("2,1,11,,30,40,1,1,1", "lacks a value"),
        ("2,1,left,21,30,40,1,1,1", "its left is 'left'"),
        ("2,1.5,11,21,30,40,1,1,1", "no whole number"),
        ("1,1,12,21,30,40,1,1,1", "one track in two places"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    reason = lone_tracks("mot", write(tmp_path / "gt.txt", ROW + row))
    assert "gt.txt:2" in reason
    assert message in reason


def test_a_wrong_seqinfo_costs_only_its_sequence(tmp_path):
    sequence(tmp_path / "a"), sequence(tmp_path / "b")
    write(tmp_path / "b/seqinfo.ini", "frameRate=fast")
    found = read(tmp_path)
    assert [row.video for row in found.rows] == ["a/img1"]
    assert "frameRate=fast" in reasons(found)[0]


def test_a_sequence_has_one_name_however_it_is_given(tmp_path):
    file = sequence(tmp_path / "all/a")
    tracked = write(tmp_path / "a.txt", ROW)
    for source in (file, tmp_path / "all/a", tmp_path / "all"):
        assert [row.video for row in read(source).rows] == ["a/img1"]
    assert read(tracked, video_root=tmp_path / "all").rows[0].video == "a/img1"


def test_a_benchmark_has_splits_and_says_what_lacks_the_truth(tmp_path):
    sequence(tmp_path / "train/a"), sequence(tmp_path / "test/b", "det/det.txt")
    touch(tmp_path, "train/a/det/det.txt", "test/c/seqinfo.ini")
    found = read(tmp_path)
    assert [(row.split, row.objects.file.format, row.labels) for row in found.rows] == [
        ("test", "mot", ()),
        ("train", "mot", ()),
    ]
    assert has_note(found, "det.txt in 1 video")
    assert has_note(found, "Skipped 1 video")


def test_a_sequence_without_frames_says_where_they_belong(tmp_path):
    found = read(write(tmp_path / "a/gt/gt.txt", ROW))
    assert f"no video at {tmp_path}/a/img1" in reasons(found)[0]
    with pytest.raises(ManifestError, match=r"has gt/gt\.txt or det/det\.txt"):
        read(tmp_path / "a/gt", format="mot")


def test_class_folders_and_lists_by_place_keep_their_reading(tmp_path):
    touch(tmp_path, "cat/1.mp4")
    headed = write(tmp_path / "cat/m.csv", "video,a,b,c,d,e,f,g,h\n" + ROW)
    assert read(headed).rows[0].objects is None
    sequence(tmp_path / "extra")
    assert labels(read(tmp_path)) == ["cat", "extra"]
    found = read(write(tmp_path / "cat/list.txt", "1 5 0 10 7 7 7 7 7\n"), column={"label": "2"})
    assert (labels(found), found.rows[0].objects) == (["5"], None)


def test_world_coordinates_are_noted(tmp_path):
    _, remarks = read_tracks("mot", write(tmp_path / "gt.txt", "1,1,11,21,30,40,1,4.5,5.5,0"))
    assert "columns 8 to 10" in " ".join(remarks)
