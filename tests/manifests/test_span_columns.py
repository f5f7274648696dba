"""Spans in lists without a header, and in columns whose names have a unit."""

import re
import shlex
from fractions import Fraction

import pytest

from clipshard.errors import ManifestError
from clipshard.records.spans import Span
from tests.manifests.helpers import has_note, read, touch, write
from tests.support.builds import records_of


@pytest.fixture
def manifest(tmp_path):
    touch(tmp_path, "a.mp4", "raw/1.jpg")
    return lambda content: write(tmp_path / "m.txt", content)


def test_a_list_of_bounds_builds_with_the_options_that_its_message_names(shared, tmp_path, command):
    arguments = (shared / "misreads/bounds/list.txt", "--encoding", "raw", "--output", tmp_path)
    asked = command("build", *arguments)
    assert (asked.status, "--multi-label yes" in asked.err) == (2, True)
    options = re.search(r"For frames, give (.*?);", asked.err)[1].split()
    assert command("build", *arguments, *options).status == 0
    clips = [each.streams["video"].decode()[:, 0, 0, 0] for each in records_of(tmp_path)]
    assert sorted((len(clip), round(clip[0] / 5)) for clip in clips) == [(20, 8), (20, 28)]


@pytest.mark.parametrize("options", [{"multi_label": "yes"}, {"format": "list"}])
def test_three_numbers_may_be_declared_labels(manifest, options):
    assert read(manifest("a.mp4 1 5 9\n"), **options).rows[0].labels == ("1", "5", "9")


@pytest.mark.parametrize(("line", "start"), [("a.mp4 7 0.5 2", 3), ("a.mp4 0.5 2 1", 2)])
def test_the_message_has_the_places_of_the_numbers_that_rise(manifest, line, start):
    with pytest.raises(ManifestError, match=f"--column start={start} --column end={start + 1};"):
        read(manifest(f"# a comment\n{line}\n"))


@pytest.mark.parametrize("line", ["a.mp4 cat 2 3", "a.mp4,cat,2,3", "raw cat 2 3", "raw,cat,2,3"])
def test_columns_are_named_by_place_and_the_rest_are_labels(manifest, line):
    found = read(manifest(f"{line}\na.mp4 dog 2\n"), column={"start": "3", "end": "4"})
    assert [(row.labels, row.span) for row in found.rows] == [(("cat",), Span(2, 3))]
    assert [each.source for each in found.rejections] == ["m.txt:2"]


def test_a_header_of_numbers_is_still_a_header(manifest):
    rows = read(manifest("0,1\na.mp4,cat\n"), column={"video": "0", "label": "1"}).rows
    assert [row.labels for row in rows] == [("cat",)]


def test_lists_that_cannot_be_bounds_are_labels(manifest):
    assert read(manifest("a.mp4 1 5 9\na.mp4 2\n")).notes == ()
    assert has_note(read(manifest("a.mp4 0 20\na.mp4 20 40\n")), "2 numbers", "--column")


@pytest.mark.parametrize(
    ("header", "values", "span"),
    [
        ("Start (ms),End (ms)", "500,20000000", Span(Fraction(1, 2), 20_000)),
        ("start_ms,end_ms", "500,0:02", Span(Fraction(1, 2), 2)),
        ("startTimeMs,endTimeMs", "500,2000", Span(Fraction(1, 2), 2)),
        ("Start time [\N{MICRO SIGN}s],End (min)", "500000,1.5", Span(Fraction(1, 2), 90)),
        ("start_sec,end_sec", "0.5,2", Span(Fraction(1, 2), 2)),
        ("Start (frames),End (frames)", "5,9", Span(5, 9, "frames")),
        ("start_frame,end_frame,start_ms,end_ms", "5,9,1,2", Span(5, 9, "frames")),
        ("start_min,end_min", "1,2", Span(60, 120)),
        ("start_min,start_max,starts,ends", "1,2,3,4", Span()),
    ],
)
def test_a_unit_in_a_columns_name_is_followed(manifest, header, values, span):
    assert read(manifest(f"video,{header}\na.mp4,{values}\n")).rows[0].span == span


@pytest.mark.parametrize(
    ("name", "start"), [("Start (sec.ms)", 2), ("t_min", 2), ("t (min)", 120), ("onset_min", 120)]
)
def test_a_word_that_only_looks_like_a_unit_is_not_followed(manifest, name, start):
    found = read(manifest(f"video,{name}\na.mp4,2\n"), column={"start": name})
    assert found.rows[0].span == Span(start)
    assert has_note(found, "Clips are cut at") == (start != 2)


def test_seconds_are_not_taken_without_their_minutes(manifest):
    with pytest.raises(ManifestError, match="start_min and start_sec could each be"):
        read(manifest("video,start_min,start_sec,end_min,end_sec\na.mp4,1,5,1,20\n"))


def test_milliseconds_whose_point_may_mark_thousands_reject_their_row(manifest):
    found = read(manifest("video;start_ms;end_ms\na.mp4;0;2.250\na.mp4;0;2.250,5\n"))
    assert [row.span.end for row in found.rows] == [Fraction("2.2505")]
    assert ["between thousands" in each.reason for each in found.rejections] == [True]
    assert read(manifest("video,end_ms\na.mp4,66.667\n")).rows[0].span.end == Fraction("0.066667")


@pytest.mark.parametrize(
    ("header", "option", "end"),
    [
        ("Start (s),Comment stop,Stop (s)", "end=stop", 3),
        ("Start (ms),Comment stop,Stop (ms)", "end=stop_(ms)", Fraction(3, 1000)),
        ("start,stop_frame,stop_time", "end=stop_time", 3),
        ("start_frame,finish_time,stop_frame", "end_frame=stop_frame", 3),
    ],
)
def test_a_hint_names_the_column_that_is_the_other_half(manifest, header, option, end):
    path = manifest(f"video,{header}\na.mp4,1,2,3\n")
    with pytest.raises(ManifestError) as caught:
        read(path)
    assert shlex.split(re.search(r"--column (\S+),", str(caught.value))[1]) == [option]
    assert read(path, column=option).rows[0].span.end == end


@pytest.mark.parametrize("others", ["Comment stop,x", "stop_frame,x", "stop,finish"])
def test_no_column_is_hinted_at_where_none_is_clearly_right(manifest, others):
    with pytest.raises(ManifestError, match="--column end=NAME"):
        read(manifest(f"video,start,{others}\na.mp4,1,2,3\n"))


@pytest.mark.parametrize(("given", "there"), [("stop_time", "start_time"), ("label_2", "label_1")])
def test_a_close_name_with_another_meaning_is_no_hint(manifest, given, there):
    with pytest.raises(ManifestError, match="name one of those"):
        read(manifest(f"video,{there}\na.mp4,1\n"), column={"end": given})


def test_a_span_half_in_frames_and_half_in_seconds_rejects_its_row(manifest):
    found = read(manifest("video,start,end_frame\na.mp4,1,50\na.mp4,1,\na.mp4,,50\n"))
    assert [row.span for row in found.rows] == [Span(1), Span(0, 50, "frames")]
    assert ["in one unit" in each.reason for each in found.rejections] == [True]
