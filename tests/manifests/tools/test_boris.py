import csv
import json

import openpyxl
import pytest

import clipshard
from clipshard.errors import ManifestError
from tests.manifests.helpers import catalog, has_note, read, touch, write
from tests.support.builds import numbers_by_id, rejected_rows
from tests.support.videos import write_video
from .helpers import labels, reasons, spans

AGGREGATED = "annotations/boris/test_export_aggregated_events_test_full_1.tsv"
TABULAR = "annotations/boris/test_export_events_tabular.csv"
FIRST, SECOND = "video_test_25fps_180s.mp4", "video_test_25fps_360s.mp4"
HEADER = "Observation id,Source,Time offset (s),Media duration (s),Group,Subject,Behavior,"
HEADER += "Modifier #1,Behavior type,{},Media file name"
QUEUE = "player #1:C:\\lab\\a.mp4;C:\\lab\\b.mp4|player #2:side.mp4,{},10.000;20.000|30.000"


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """Of 179.96 s and 359.96 s."""
    folder = tmp_path_factory.mktemp("boris")
    write_video(folder / FIRST, 11, rate="25/409")
    write_video(folder / SECOND, 2, rate="50/8999")
    return folder


@pytest.fixture
def export(tmp_path):
    """Writes a current export of events such as `m1,run,,STATE,1,2`."""
    touch(tmp_path, "a.mp4", "b.mp4")

    def write_export(*events, offset=0, times="Start (s),Stop (s)"):
        rows = [f"day 1,{QUEUE.format(offset)},treated,{event},a.mp4" for event in events]
        return write(tmp_path / "events.csv", "\n".join([HEADER.format(times), *rows]))

    return write_export


def test_the_real_aggregated_export_runs_on_into_its_second_video(shared, stand_ins):
    found = read(shared / AGGREGATED, video_root=stand_ins)
    assert [row.span.is_instant for row in found.rows] == [name == "p" for name in labels(found)]
    assert (labels(found).count("s"), labels(found).count("p")) == (10, 8)
    assert spans(found)[0] == (FIRST, 1.8, 8.125)
    assert spans(found)[6] == (SECOND, 47.805, 73.53)
    assert {row.group for row in found.rows} == {None}
    assert has_note(found, "all subjects", "--tier")


def test_tier_takes_one_subject_and_counts_the_rest(shared, stand_ins):
    found = read(shared / AGGREGATED, video_root=stand_ins, tier="subject1")
    assert spans(found) == [(SECOND, 86.205, 96.73), (SECOND, 101.005, 114.255)]
    assert has_note(found, "Left out 4 rows", "subject2")


def test_events_after_a_video_of_unknown_length_are_rejected(shared, stand_ins, tmp_path):
    (tmp_path / SECOND).symlink_to(stand_ins / SECOND)
    found = read(shared / AGGREGATED, video_root=tmp_path)
    assert [each.kind for each in found.rejections] == ["missing"] * 6 + ["bad_row"] * 12
    assert f"the length of {FIRST}" in reasons(found)[-1]


def test_a_queued_video_that_is_never_named_rejects_the_events_after_it(stand_ins, tmp_path):
    header = "Media file,Total length,Subject,Behavior,Behavior type,Start (s),Stop (s)"
    rows = [f"{FIRST},600,,s,STATE,1,2", f"{SECOND},600,,s,STATE,300,301"]
    found = read(write(tmp_path / "e.csv", "\n".join([header, *rows])), video_root=stand_ins)
    assert spans(found) == [(FIRST, 1, 2)]
    assert "do not fit its times" in reasons(found)[0]


@pytest.mark.parametrize("form", ["csv", "xlsx", "with --column"])
def test_the_real_tabular_export_gives_four_spans(shared, stand_ins, tmp_path, form):
    path, options = shared / TABULAR, {}
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in csv.reader(path.read_text().splitlines()):
            book.active.append([float(c) if c.replace(".", "").isdecimal() else c for c in row])
        book.save(path := tmp_path / "events.xlsx")
    elif form == "with --column":
        options = {"column": {"video": "Media file path", "label": "Behavior", "start": "Time"}}
    found = read(path, video_root=stand_ins, **options)
    assert (len(found.rows), spans(found)[0]) == (4, (SECOND, 3.3, 7.75))
    assert float(sum(row.span.end - row.span.start for row in found.rows)) == 24.55


def test_a_reading_by_columns_is_kept(shared, stand_ins):
    column = {"video": "Media file", "label": "Behavior", "end": "Stop (s)"}
    found = read(shared / AGGREGATED, video_root=stand_ins, column=column)
    assert spans(found)[3] == (SECOND, 227.765, 253.49)
    assert has_note(found, "--format boris")


@pytest.mark.parametrize("more", ["", ",media_file,end"])
def test_a_manifest_with_some_of_its_column_names_stays_a_manifest(tmp_path, more):
    touch(tmp_path, "a.mp4")
    text = f"video,label,behavior,status,time,source{more}\na.mp4,cat,run,done,noon,zoo"
    assert labels(read(write(tmp_path / "own.csv", text))) == ["cat"]


def test_a_state_is_divided_between_queued_videos_after_the_offset(export):
    found = read(export("m1,run,,STATE,108,112", "m1,run,,STATE,99,101", offset=100))
    assert spans(found) == [("a.mp4", 8, 10), ("b.mp4", 0, 2)]
    assert "starts before the video" in reasons(found)[0]
    assert has_note(found, "Divided 1 row")
    assert has_note(found, "first player")


def test_presses_pair_by_subject_and_behaviour_and_the_rest_are_rejected(export):
    presses = ["m1,run,,START,1", "m2,run,,START,2", "m1,run,,STOP,3", "m1,eat,,STOP,4"]
    found = read(
        export(*presses, "m1,run,,START,5", "m1,run,,START,6", "m1,run,,STOP,7", times="Time")
    )
    assert spans(found) == [("a.mp4", 1, 3), ("a.mp4", 6, 7)]
    assert [reason.partition(";")[0] for reason in reasons(found)] == [
        "events.csv:3: the START of 'run' has no STOP",
        "events.csv:5: the STOP of 'eat' has no START",
        "events.csv:6: the START of 'run' has no STOP",
    ]


def test_modifiers_and_variables_are_taken_only_when_asked(export):
    path = export("m1,groom,face,STATE,1,2", "m1,groom,None,STATE,3,4")
    plain = read(path)
    assert (labels(plain), plain.rows[0].group) == (["groom"] * 2, None)
    assert has_note(plain, "modifiers of 1 row")
    asked = read(path, column={"label": "behavior_and_modifiers", "group": "Group"})
    assert (labels(asked), asked.rows[0].group) == (["groom (face)", "groom"], "treated")


def test_observations_are_told_apart_without_their_ids(export):
    path = export("m1,run,,STATE,1,2")
    header, row = path.read_text().replace("day 1", "").splitlines()
    write(path, "\n".join([header, row, row.replace("a.mp4", "b.mp4")]))
    assert spans(read(path)) == [("a.mp4", 1, 2), ("b.mp4", 1, 2)]


def test_several_observations_of_one_video_are_noted(export):
    path = export("m1,run,,STATE,1,2", "m1,run,,STATE,1,3")
    assert not has_note(read(path), "one video")
    write(path, path.read_text().replace("day 1", "second coder", 1))
    assert has_note(read(path), "observations", "one video (a.mp4")


@pytest.mark.parametrize(("time", "overlaps"), [(0.99, False), (1, True), (1.5, True), (2, False)])
def test_a_point_overlaps_only_a_state_that_holds_it(export, time, overlaps):
    found = catalog(export("m1,run,,STATE,1,2", f"m1,hop,,POINT,{time},{time}"), timeline=True)
    assert ["--multi-label yes" in reason for reason in reasons(found)] == [True] * 2 * overlaps


def test_rejected_rows_build_once_their_video_is_there(export, tmp_path):
    path = export("m1,run,,STATE,11,12", "m1,hop,,POINT,13,13")
    whole = catalog(path)
    (tmp_path / "b.mp4").unlink()
    lines = [
        {"source": "", "reason": "", "reason_kind": "", **r.row} for r in read(path).rejections
    ]
    touch(tmp_path, "b.mp4")
    again = catalog(write(tmp_path / "out/rejected.jsonl", "\n".join(map(json.dumps, lines))))
    assert [(c.id, c.span) for c in again.clips] == [(c.id, c.span) for c in whole.clips]
    assert again.clips[0].id == "b.mp4@1000000-2000000"


def test_a_project_gives_what_its_export_would(tmp_path):
    touch(tmp_path, "a.mp4", "b.mp4")
    observation = {
        "type": "MEDIA",
        "file": {"1": ["/old/a.mp4", "/old/b.mp4"], "2": []},
        "media_info": {"length": {"/old/a.mp4": 10.0, "/old/b.mp4": 20.0}},
        "time offset": 1.0,
        "events": [
            [2.0, "m1", "run", "", ""],
            [3.5, "", "hop", "", ""],
            [12.0, "m1", "run", "", ""],
        ],
    }
    project = {
        "project_format_version": "7.0",
        "behaviors_conf": {
            "0": {"code": "run", "type": "State event"},
            "1": {"code": "hop", "type": "Point event"},
        },
        "observations": {"one": observation, "two": {**observation, "type": "LIVE"}},
    }
    found = read(write(tmp_path / "lab.boris", json.dumps(project)))
    assert spans(found) == [("a.mp4", 1, 10), ("b.mp4", 0, 1), ("a.mp4", 2.5, 2.500001)]
    assert has_note(found, "Skipped 3 rows of live")
    with pytest.raises(ManifestError, match="not laid out as a BORIS project"):
        read(write(tmp_path / "lab.boris", json.dumps({**project, "observations": []})))


def test_a_point_is_the_frame_on_screen_as_a_clip_and_as_a_label(export, tmp_path):
    write_video(tmp_path / "a.mp4", 30, rate="30000/1001")
    times = [0, 0.033, 0.39, 0.99]  # BORIS rounds the second frame's time down
    path = export(*(f"m1,hop,,POINT,{t},{t}" for t in (*times, 1.2)))
    clipshard.build(path, tmp_path / "clips", max_rejected=1, fps=100)
    assert sorted(numbers_by_id(tmp_path / "clips").values()) == [[0], [1], [11], [29]]
    assert "past the video's end" in rejected_rows(tmp_path / "clips")[0]["reason"]

    path = export("m1,run,,STATE,0.1,0.38", "m1,hop,,POINT,0.39,0.39", "m1,hop,,POINT,0.99,0.99")
    clipshard.build(path, tmp_path / "timeline", timeline=True, fps=10, part_size=0.06)
    (video,) = clipshard.open(tmp_path / "timeline").arrays.videos("train")
    assert video["frame_labels"].tolist() == [-1, 1, 1, 0, -1, -1, -1, -1, -1, -1, 0]


def test_an_export_that_does_not_number_its_lone_player_is_no_live_observation(tmp_path):
    touch(tmp_path, "a.mp4")
    lines = [
        "Observation id,Observation type,Source,Subject,Behavior,Behavior type,Start (s),Stop (s)",
        "one,Media file,/old/a.mp4,m1,run,STATE,1,2",
        "two,Live observation,NA,m1,run,STATE,3,4",
    ]
    found = read(write(tmp_path / "events.csv", "\n".join(lines)))
    assert spans(found) == [("a.mp4", 1, 2)]
    assert has_note(found, "Skipped 1 row of live")


def test_variables_are_named_until_an_option_takes_them(export):
    path = export("m1,run,,STATE,1,2")
    assert has_note(read(path), "Columns not used: group.")
    assert not has_note(read(path, column="group=Group"), "Columns not used")


def test_an_export_without_events_is_counted_and_stops_no_other(export, tmp_path):
    empty = export().rename(tmp_path / "empty.csv")
    found = read([export("m1,run,,STATE,1,2"), empty], column="group=Group")
    assert [row.group for row in found.rows] == ["treated"]
    assert has_note(found, "1 file without events")
