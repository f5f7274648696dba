import json

import pytest

from clipshard.errors import ManifestError
from tests.manifests.helpers import has_note, read, touch, write
from .helpers import labels, reasons, spans


def timeline(label, start=25, end=48):
    value = {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]}
    return {"from_name": "acts", "to_name": "video", "type": "timelinelabels", "value": value}


def choice(*names):
    return {"from_name": "kind", "type": "choices", "value": {"choices": names}}


def task(*results, video="a.mp4", **more):
    return {"data": {"video": video, "fps": 12}, "annotations": [{"result": results}], **more}


@pytest.fixture
def export(tmp_path):
    touch(tmp_path, "a.mp4", "b.mp4")
    return lambda *tasks: write(tmp_path / "tasks.json", json.dumps(tasks))


def test_the_real_payload_counts_frames_at_its_configs_rate(shared, tmp_path):
    touch(tmp_path, name := "opossum_snow_short.mp4")
    path = shared / "annotations/label_studio/test_timeline_labels_1.json"
    found = read(path, video_root=tmp_path)
    assert spans(found) == [(name, 0, 10 / 25), (name, 4 / 25, 15 / 25)]
    assert labels(found) == ["Car", "croquet_ball"]


def test_the_rate_is_the_options_the_configs_or_24(export, tmp_path):
    path = export(task(timeline("run")))
    assert spans(read(path)) == [("a.mp4", 1, 2)]
    assert has_note(read(path), "24 a second", "--label-fps")
    write(tmp_path / "config.xml", '<View><Video value="$video" frameRate="$fps"/></View>')
    assert spans(read(path)) == [("a.mp4", 2, 4)]
    assert spans(read(path, label_fps=48)) == [("a.mp4", 0.5, 1)]


def test_several_controls_are_asked_about(export):
    path = export(task(timeline("run"), choice("day", "rain")), task(timeline("x"), video="b.mp4"))
    with pytest.raises(ManifestError, match="--tier acts or --tier kind"):
        read(path)
    found = read(path, tier="kind")
    assert (spans(found), labels(found)) == ([("a.mp4", 0, None)], ["day+rain"])
    assert has_note(found, "1 task with only other results")


def test_one_annotation_is_taken_and_the_rest_are_counted(export):
    annotations = [
        {"result": [choice("late")], "updated_at": "2024-02"},
        {"result": [choice("early")], "updated_at": "2024-01"},
        {"result": [choice("skipped")], "updated_at": "2024-03", "was_cancelled": True},
    ]
    guessed = task(video="b.mp4", annotations=[], predictions=[{"result": [choice("guess")]}])
    found = read(export(task(annotations=annotations), guessed))
    assert labels(found) == ["late"]
    for words in ("1 annotation marked", "1 task with several", "1 prediction", "1 task without"):
        assert has_note(found, words)
    annotations[1]["ground_truth"] = True
    assert labels(read(export(task(annotations=annotations)))) == ["early"]


def test_a_bad_range_is_rejected(export):
    found = read(export(task(timeline("run", 0, 3), timeline("hop", 5, 5))))
    assert spans(found) == [("a.mp4", 4 / 24, 5 / 24)]
    assert "in frames from 1" in reasons(found)[0]


def test_json_min_gives_the_same(export):
    row = {"video": "a.mp4", "id": 1, "annotator": 1, "annotation_id": 1}
    ranged = read(export({**row, "label": [timeline("run")["value"]]}))
    assert (spans(ranged), labels(ranged)) == ([("a.mp4", 1, 2)], ["run"])
    assert labels(read(export({**row, "choice": {"choices": ["a", "b"]}}))) == ["a+b"]
    assert labels(read(export({**row, "kind": "day"}), tier="kind")) == ["day"]


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("label", {}),
        ("caption", {}),
        ("other", {}),
        ("choice", {"column": "label=choice"}),
        ("choice", {"feature": "choice"}),
    ],
)
def test_json_min_that_is_a_plain_manifest_stays_one(export, key, options):
    path = export({"video": "a.mp4", "id": 7, "annotator": 1, "annotation_id": 1, key: "day"})
    (row,) = read(path, **options).rows
    assert row.id == "7"


@pytest.mark.parametrize(
    ("stored", "lies", "written"),
    [
        ("/data/upload/3/0a1b2c3d-my_clip.mp4", "my_clip.mp4", "my_clip.mp4"),
        ("/data/upload/3/0a1b2c3d-my_clip.mp4", "0a1b2c3d-my_clip.mp4", "0a1b2c3d-my_clip.mp4"),
        ("/data/local-files/?d=lab%5Cday%201/c.mp4", "day 1/c.mp4", "day 1/c.mp4"),
        ("https://example.com/v/my%20clip.mp4?key=1", "my clip.mp4", "my clip.mp4"),
        ("D:\\lab\\c.avi", "c.mp4", "c"),
        ("/gone/100%25.mp4", "100%25.mp4", "100%25.mp4"),
        ("<video src='/gone/c.mp4' controls>", "c.mp4", "c.mp4"),
        ("/gone/c.mp4", "tasks.mp4", "tasks"),
    ],
)
def test_a_stale_path_finds_its_video(export, tmp_path, stored, lies, written):
    touch(tmp_path, lies)
    (row,) = read(export(task(choice("x"), video=stored))).rows
    assert (row.file.path, row.video) == (str(tmp_path / lies), written)


def test_a_path_that_still_holds_wins_and_gives_a_short_name(export, tmp_path_factory):
    touch(far := tmp_path_factory.mktemp("far"), "a.mp4")
    (row,) = read(export(task(choice("x"), video=str(far / "a.mp4")))).rows
    assert (row.file.path, row.video) == (str(far / "a.mp4"), "a.mp4")


def test_two_videos_of_one_name_are_never_taken_for_one(export, tmp_path):
    touch(tmp_path, "day1/a.mp4", "tasks.mp4")
    found = read(export(*(task(choice("x"), video=f"/old/day{n}/a.mp4") for n in (1, 2))))
    assert spans(found) == [("day1/a.mp4", 0, None)]
    assert found.rejections[0].row["video_as_written"] == "day2/a.mp4"


def test_each_result_goes_to_the_video_that_it_was_drawn_on(export, tmp_path):
    tags = '<Video name="l" value="$x" frameRate="12"/><Video name="r" value="$y" frameRate="48"/>'
    write(tmp_path / "config.xml", f"<View>{tags}</View>")
    results = [timeline("run") | {"to_name": name} for name in "rl"]
    found = read(export(task(*results, data={"x": "a.mp4", "y": "b.mp4"})))
    assert spans(found) == [("b.mp4", 0.5, 1), ("a.mp4", 2, 4)]


def test_an_uploads_exact_name_comes_before_the_name_without_its_prefix(export, tmp_path):
    touch(tmp_path, "20240101-a.mp4")
    found = read(export(task(choice("x"), video="/data/upload/20240101-a.mp4")))
    assert spans(found) == [("20240101-a.mp4", 0, None)]


def test_addresses_that_differ_only_in_their_query_are_not_the_files_own_video(export, tmp_path):
    touch(tmp_path, "tasks.mp4")
    found = read(
        export(*(task(choice("x"), video=f"https://example.com/get?id={n}") for n in "12"))
    )
    assert [each.kind for each in found.rejections] == ["missing"] * 2


def test_unused_data_and_an_unused_rate_are_noted(export):
    path = export(task(choice("x"), data={"video": "a.mp4", "split": "test"}))
    assert has_note(read(path), "Columns not used: split.")
    assert has_note(read(path, label_fps=10), "--label-fps was not used")
    assert read(path, column="split=split").notes == ()
    assert not has_note(read(export(task(timeline("run"))), label_fps=10), "was not used")


def test_an_export_that_nobody_has_annotated_says_so(export):
    with pytest.raises(ManifestError, match="1 task without annotations"):
        read(export(task(annotations=[])))


def test_a_manifest_with_some_of_its_keys_stays_a_manifest(export):
    row = {"video": "a.mp4", "label": "cat", "task": "pets", "from_name": "shelter"}
    assert labels(read(export(row))) == ["cat"]


def test_a_folder_does_not_stand_in_for_a_video_that_is_gone(export, tmp_path):
    touch(tmp_path, "c/1.jpg", "tasks/1.jpg")
    assert read(export(task(choice("x"), video="/old/c.mp4"))).rejections[0].kind == "missing"
