"""`--objects`: which annotations a row gets, and how often their file is read."""

import json
import pickle
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from clipshard import storage
from clipshard.errors import FaultError, ManifestError
from clipshard.manifests import side_columns
from clipshard.manifests.object_files import load_tracks
from clipshard.manifests.tools import TOOLS
from clipshard.manifests.tools.common import tracks_cache
from clipshard.options import Options
from .helpers import has_note, read, touch, write

HEADER = "video,frame,label,xmin,ymin,xmax,ymax\n"


def table(*videos):
    """Each video has one object, whose label is the video's name."""
    return HEADER + "".join(f"{video},0,{video},1,2,3,4\n" for video in videos)


@pytest.fixture
def rows_of(tmp_path):
    def make(videos, content, **options):
        touch(tmp_path, *videos)
        write(tmp_path / "all.csv", content)
        rows = [{"video": video, "ann": "all.csv"} for video in videos]
        return read(rows, video_root=tmp_path, objects="ann", **options)

    return make


def taken(found):
    return {row.video: row.objects.traits.classes[0] for row in found.rows}


def test_each_row_gets_the_video_whose_name_ends_most_like_its_own(rows_of):
    names = ["D:/lab/day1/cam.avi", "D:/lab/day2/cam.avi", "b"]
    found = rows_of(["day2/cam.mp4", "day1/cam.mp4", "x/b.mp4"], table(*names))
    assert taken(found) == {"day1/cam.mp4": names[0], "day2/cam.mp4": names[1], "x/b.mp4": "b"}


@pytest.mark.parametrize(
    ("video", "words"),
    [("c.mp4", "all.csv has no video named c.mp4"), ("cam.mp4", "several videos that could be")],
)
def test_a_name_that_fits_none_or_several_is_rejected(rows_of, video, words):
    (rejected,) = rows_of([video], table("day1/cam", "day2/cam")).rejections
    assert (rejected.kind, words in rejected.reason) == ("mismatch", True)
    assert rejected.row["objects_file"].endswith("/all.csv")


@pytest.mark.parametrize("others", [(), ("z",)])
def test_a_row_never_takes_the_objects_of_another_rows_video(rows_of, tmp_path, others):
    found = rows_of(["day2/cam.mp4", "day1/cam.mp4"], table("day1/cam", *others))
    assert list(taken(found)) == ["day1/cam.mp4"]
    (rejected,) = found.rejections
    assert "are those of" in rejected.reason
    line = {**rejected.row, "source": "", "reason": "", "reason_kind": ""}
    assert not read(write(tmp_path / "rejected.jsonl", json.dumps(line))).rows


@pytest.mark.parametrize(
    "content",
    [
        table("a"),
        "a,902,0.1,0.2,0.5,0.9,1,0\n",
        '{"categories": [], "videos": [{"id": 7, "file_names": ["a/0.jpg"]}]}',
    ],
)
def test_a_file_whose_rows_name_another_video_rejects_the_row(rows_of, content):
    (rejected,) = rows_of(["7.mp4"], content).rejections
    assert "all.csv has no video named 7.mp4 (it has a)" in rejected.reason


def test_an_export_of_one_video_that_was_renamed_is_taken_with_a_note(rows_of):
    task = "<task><size>5</size><source>a.mp4</source></task>"
    found = rows_of(["renamed.mp4"], f"<annotations><meta>{task}</meta></annotations>")
    assert found.rows[0].objects.paths == ("a.mp4",)
    assert has_note(found, "names another video")


def test_a_bad_annotation_rejects_its_video_alone(rows_of):
    found = rows_of(["a.mp4", "b.mp4"], table("a") + "b,0,cat,9,2,3,4\n")
    assert list(taken(found)) == ["a.mp4"]
    assert found.rejections[0].reason.startswith("all.csv:3 has a box that ends before")


def test_a_column_that_no_source_has_is_an_error_and_one_that_some_lack_a_note(tmp_path):
    touch(tmp_path, "a.mp4", "b.mp4")
    write(tmp_path / "a.csv", table("a"))
    train = write(tmp_path / "train.csv", "video,file\na.mp4,a.csv\n")
    test = write(tmp_path / "test.csv", "video\nb.mp4\n")
    with pytest.raises(ManifestError, match=r"has no column files.*did you mean file"):
        read([train, test], objects="files")
    found = read([train, test], objects="file")
    assert [bool(row.objects) for row in found.rows] == [True, False]
    assert has_note(found, "no column file in test.csv")


def test_a_row_is_as_small_with_many_boxes_as_with_one(rows_of):
    many = HEADER + "".join(f"a,{frame},cat,1,2,3,4\n" for frame in range(3000))
    (row,) = rows_of(["a.mp4"], many).rows
    assert len(pickle.dumps(row)) < 1500


def test_a_process_parses_a_file_once_and_sees_that_it_has_changed(rows_of, tmp_path, monkeypatch):
    tool, calls = TOOLS["object-table"], []

    def counted(source):
        calls.append(source)
        return tool.read_objects(source)

    monkeypatch.setitem(TOOLS, "object-table", replace(tool, read_objects=counted))
    refs = [row.objects for row in rows_of(["a.mp4", "b.mp4"], table("a", "b")).rows]
    assert [load_tracks(ref, Options()).label_sets for ref in refs] == [[("a",)], [("b",)]]
    assert len(calls) == 1
    tracks_cache._parsed.clear()  # as in a worker
    write(tmp_path / "all.csv", table("a", "b").replace("b,1,2", "b,0,2"))
    assert load_tracks(refs[0], Options()).boxes.tolist() == [[1, 2, 3, 4]]
    with pytest.raises(FaultError, match="not what it was when the build began"):
        load_tracks(refs[1], Options())
    assert len(calls) == 2


def test_a_missing_folder_of_frames_is_looked_for_in_its_own_place(tmp_path):
    write(tmp_path / "walk" / "seqinfo.ini", "[Sequence]\nname=walk\nimDir=img1\n")
    write(tmp_path / "walk" / "gt" / "gt.txt", "1,1,5,9,20,16,1,1,1\n")
    (rejected,) = read(tmp_path).rejections
    assert rejected.row["video"] == str(tmp_path / "walk" / "img1")


def test_remote_files_are_read_ahead_on_threads_with_the_same_result(tmp_path, monkeypatch):
    touch(tmp_path, "a.mp4")
    write(tmp_path / "a.csv", table("a"))
    write(tmp_path / "bad.csv", "no,objects\n1,2\n")
    rows = [{"video": "a.mp4", "ann": name} for name in ("a.csv", "bad.csv", "gone.csv", "")]
    local, tool, threads = read(rows, video_root=tmp_path, objects="ann"), TOOLS["object-table"], []

    def watched(source):
        threads.append(threading.current_thread())
        return tool.read_objects(source)

    monkeypatch.setitem(TOOLS, "object-table", replace(tool, read_objects=watched))
    remote = SimpleNamespace(**vars(storage) | {"is_remote": bool})
    monkeypatch.setattr(side_columns, "storage", remote)
    assert read(rows, video_root=tmp_path, objects="ann") == local
    assert [each.kind for each in local.rejections] == ["unreadable", "missing"]
    assert len(threads) == 2
    assert threading.current_thread() not in threads


@pytest.mark.parametrize(
    "content",
    [
        "video,label,bb_left\na.mp4,cat,3\n",
        '{"categories": ["cat"], "videos": [{"video": "a", "label": "cat", "file_names": []}]}',
    ],
)
def test_a_manifest_that_has_a_word_of_a_format_stays_a_manifest(tmp_path, content):
    touch(tmp_path, "a.mp4")
    (row,) = read(write(tmp_path / "clips", content)).rows
    assert (row.labels, row.objects) == (("cat",), None)
