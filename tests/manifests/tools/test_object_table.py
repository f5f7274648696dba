import json

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from clipshard.errors import ManifestError
from clipshard.records.objects.tracks import Clock
from tests.manifests.helpers import has_note, read, touch, write
from tests.support.objects import corners
from tests.support.videos import write_video
from .annotated import built_regions, ids_of, labels_of, lone_tracks, read_tracks
from .helpers import reasons

BOX = "frame,xmin,ymin,xmax,ymax"
NAMES = ["frame", "track", "label", "xmin", "ymin", "xmax", "ymax"]
ROWS = [[0, 7, "cat", 1.5, 2, 30, 40], [2, 7, "cat", 3, 4, 32, 42]]


def table(tmp_path, text, name="a.csv"):
    return lone_tracks("object-table", write(tmp_path / name, text))


def as_parquet(path):
    rows = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)


def as_excel(path):
    book = openpyxl.Workbook()
    for row in (["Boxes of day 1"], NAMES, *ROWS):
        book.active.append(row)
    book.save(path)


@pytest.mark.parametrize(
    "content",
    [
        "frame,track,label,xmin,ymin,xmax,ymax\n0,7,cat,1.5,2,30,40\n2,7,cat,3,4,32,42\n",
        "\ufeffDay 1\r\nFrame Number;Track ID;Class;X Min;Y Min;X Max;Y Max\r\n"
        "0;7,0;cat;1,5;2;30;40\r\n;;\r\n2,0;7;cat ;3;4;32;42",
        "x1\ty1\tx2\ty2\tframeIdx\ttrack\tlabel\n3\t4\t32\t42\t2\t7\tcat\n1.5\t2\t30\t40\t0\t7\tcat",
        json.dumps([dict(zip(NAMES, row, strict=True)) for row in ROWS]),
        json.dumps(dict(zip(NAMES, zip(*ROWS, strict=True), strict=True))),
        "\n".join(json.dumps(dict(zip(NAMES, row, strict=True))) for row in ROWS),
        as_parquet,
        as_excel,
    ],
)
def test_every_kind_of_table_gives_the_same_tracks(tmp_path, content):
    content(tmp_path / "a") if callable(content) else write(tmp_path / "a", content)
    tracks = lone_tracks("object-table", tmp_path / "a")
    assert tracks.boxes.tolist() == [row[3:] for row in ROWS]
    assert (tracks.at.tolist(), ids_of(tracks), labels_of(tracks)) == ([0, 2], [7, 7], ["cat"] * 2)


@pytest.mark.parametrize(
    "text",
    [
        "Frame,wristL_x,wristL_y,Left Eye X,left eye y\n0,5,6,7,8\n",
        '[{"frame": 0, "wristL.x": 5, "wristL.y": 6, "Left Eye_x": 7, "Left Eye_y": 8}]',
    ],
)
def test_points_keep_their_spelling(tmp_path, text):
    assert table(tmp_path, text).setting.keypoint_names == ("wristL", "Left Eye")


def test_points_have_scores_and_may_be_missing(tmp_path):
    header = "time,score,nose_x,nose_y,nose_score,tail.x,tail.y\n"
    tracks = table(tmp_path, header + "0.5,0.75,10,20,0.5,NA,\n00:01.5,,11,21,,5,6\n")
    assert (tracks.setting.clock, tracks.at.tolist()) == (Clock.NEAREST, [0.5, 1.5])
    assert tracks.setting.keypoint_names == ("nose", "tail")
    np.testing.assert_equal(tracks.points, [[[10, 20], [np.nan] * 2], [[11, 21], [5, 6]]])
    np.testing.assert_equal(tracks.scores, [0.75, np.nan])
    assert tracks.point_scores[0, 0] == 0.5


def test_half_a_point_is_refused(tmp_path):
    assert table(tmp_path, "frame,nose_x,nose_y\n0,5,5\n1,6,\n").startswith("a.csv:3: a point has")


def test_a_table_without_objects_annotates_only_its_rows(tmp_path):
    assert len(table(tmp_path, f"{BOX}\n")) == 0
    assert list(table(tmp_path, "frame\n4\n").setting.annotated) == [4]


def test_rows_from_several_sheets_or_with_lists_of_labels_are_read(tmp_path):
    book = openpyxl.Workbook()
    for sheet, row in zip((book.active, book.create_sheet("late")), ROWS, strict=True):
        sheet.append(NAMES), sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert lone_tracks("object-table", tmp_path / "a.xlsx").source_of(1) == "a.xlsx:late!2"
    row = {"frame": 0, "nose_x": 5, "nose_y": 5, "labels": ["sit", "talk"]}
    assert labels_of(table(tmp_path, json.dumps([row]), "a.json")) == ["sit+talk"]


def test_points_without_a_track_are_one_only_if_no_frame_has_two(tmp_path):
    assert ids_of(table(tmp_path, "frame,nose_x,nose_y\n0,5,5\n1,6,6\n")) == [0, 0]
    assert ids_of(table(tmp_path, "frame,nose_x,nose_y\n0,5,5\n0,6,6\n")) == [-1, -2]
    assert ids_of(table(tmp_path, f"{BOX}\n0,1,1,5,5\n1,1,1,6,6\n")) == [-1, -1]


def test_a_row_without_coordinates_is_an_empty_frame_and_a_lost_label_is_noted(tmp_path):
    path = write(tmp_path / "a.csv", f"{BOX},label,speed\n3\n4,,,,,cat\n5,1,1,5,5,cat,9\n")
    found, remarks = read_tracks("object-table", path)
    assert (list(found[""].setting.annotated), found[""].at.tolist()) == ([3, 4], [5])
    assert list(remarks.values()) == [1, 1]
    assert "not used: speed" in " ".join(remarks)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("frame,x,y,w,h", "could be a corner or the centre"),
        ("frame,x,y", "NAME_x and NAME_y"),
        ("frame,center_x,center_y,width,height", "could be a corner or the centre"),
        ("frame,ball_x,ball_y,ball_w,ball_h", "could be a corner or the centre"),
        ("frame,xmin,ymin,width,height", "corners xmin, ymin, xmax and ymax"),
        ("frame,nose_x,nose_z", "only one of the columns nose_x and nose_y"),
        ("Time (ms),xmin,ymin,xmax,ymax", "needs a column named frame"),
        ("frame,frame,nose_x,nose_y", "two columns named frame"),
        ("frame,class,category,nose_x,nose_y", "could each be the label"),
        ("0,10,10,20,20", "has no header"),
    ],
)
def test_columns_in_doubt_are_asked_about(tmp_path, header, message):
    with pytest.raises(ManifestError, match=message):
        table(tmp_path, f"{header}\n0,10,10,20,20\n")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,0.1,0.2,0.5,1.02", "seem to be fractions"),
        ("1,wide,2,30,40", "its xmin is 'wide'"),
        ('1,"1,234",2,3000,40', "could be 1.234 or 1234"),
        ("1.5,1,2,30,40", "its frame is '1.5'"),
        ("-1", "its frame is '-1'"),
        (",1,2,30,40", "its frame is empty"),
        ("1,1,2,30", "only a part of a box"),
        ("1,1,2,30,40,50", "7 values under 6 column names"),
    ],
)
def test_a_bad_row_costs_only_its_video(tmp_path, row, message):
    path = write(tmp_path / "a.csv", f"video,{BOX}\na,0,1,2,30,40\nb,{row}\n")
    found, _ = read_tracks("object-table", path)
    assert len(found["a"]) == 1
    assert found["b"].startswith("a.csv:3")
    assert message in found["b"]


def test_a_table_with_a_video_column_serves_only_the_videos_that_it_names(tmp_path):
    touch(tmp_path, "day1/a.mp4", "day2/a.mp4", "b.mp4")
    write(tmp_path / "o.csv", f"video,{BOX}\nday1/a,0,1,2,30,40\n")
    rows = "video,boxes\nday1/a.mp4,o.csv\nday2/a.mp4,o.csv\nb.mp4,o.csv\n"
    found = read(write(tmp_path / "m.csv", rows), objects="boxes")
    assert [row.video for row in found.rows] == ["day1/a.mp4"]
    unnamed, namesake = reasons(found)
    assert "has no video named" in unnamed
    assert "are those of" in namesake


def test_as_a_source_it_stays_a_manifest(tmp_path):
    touch(tmp_path, "a.mp4")
    found = read(write(tmp_path / "m.csv", f"video,{BOX}\na.mp4,0,1,2,30,40\n"))
    assert found.rows[0].objects is None
    assert has_note(found, "Columns not used", "xmin")


def test_one_table_is_built_onto_two_videos(tmp_path):
    for name in "ab":
        write_video(tmp_path / f"{name}.mp4", 4)
    rows = "a.mp4,0.05,1,2,30,40\nb.mp4,0.11,5,6,90,44\nb.mp4,0\n"
    write(tmp_path / "o.csv", f"video,time,xmin,ymin,xmax,ymax\n{rows}")
    manifest = write(tmp_path / "m.tsv", "film\tboxes\na.mp4\to.csv\nb.mp4\to.csv\n")
    options = {"objects": "boxes", "format": "tsv", "column": {"video": "film"}}
    a, b = dict(sorted(built_regions(manifest, tmp_path / "out", **options).items())).values()
    assert (a.counts.tolist(), b.counts.tolist()) == ([0, 1, 0, 0], [0, 0, 0, 1])
    assert b.is_annotated.tolist() == [True, False, False, True]
    np.testing.assert_allclose(corners(b, (48, 96)), [[5, 6, 90, 44]], atol=1e-3)
