"""Cutting rows by scans that are made up. No video is opened."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clipshard.errors import Fault, ManifestError, OptionError
from clipshard.manifests.read import read_manifest
from clipshard.media.decode.selection import Selection
from clipshard.media.scan.results import VideoScan, pack_times
from clipshard.options import Options
from clipshard.planning.config import resolve_options
from clipshard.planning.cutting.windows import divide
from clipshard.planning.scanned import scanned_catalog
from clipshard.planning.scans import scan_requests
from clipshard.records.spans import Span
from tests.manifests.helpers import has_note, labels_by_id, splits_by_id, touch

TRUNCATED = Fault("truncated", "it is truncated")


def video(seconds=10, cuts=(), **more):
    """At 25 frames a second."""
    end_us = round(seconds * 1e6)
    return VideoScan(
        end_us=end_us,
        frame_rate=Fraction(25),
        cuts_us=tuple((round(t * 1e6) - 40_000, round(t * 1e6)) for t in cuts),
        frame_steps=pack_times(np.arange(0, end_us + 1, 40_000)),
        **more,
    )


@pytest.fixture
def cut(tmp_path):
    """The catalog of rows, which name `a` unless they say otherwise. `scans` are by name."""

    def cut(rows, scans=None, **options):
        rows = [{"video": "a"} | row for row in rows]
        touch(tmp_path, *(row["video"] for row in rows))
        resolved = resolve_options({"video_root": tmp_path, **options})
        manifest = read_manifest(rows, resolved)
        files = [request.video for request in scan_requests(manifest, resolved)]
        found = {file: (scans or {}).get(file.path.rpartition("/")[2], video()) for file in files}
        return scanned_catalog(manifest, found, resolved)

    return cut


def spans(found):
    return [(float(clip.span.start), float(clip.span.end)) for clip in found.clips]


def test_clips_keep_all_that_their_row_has(cut):
    row = {"start": 1, "end": 6, "label": "x", "text": "hi", "group": "g", "split": "val", "w": 2}
    found = cut([row, {"id": "own", "end": 2, "w": 1}], cut=2, feature="w")
    assert list(labels_by_id(found)) == ["a@1000000-3000000", "a@3000000-5000000", "own@0-2000000"]
    for clip in found.clips[:2]:
        kept = clip.label_names, clip.text, clip.group, clip.split, str(clip.extras["w"])
        assert kept == (("x",), "hi", "g", "val", "2")
    assert has_note(found, "Dropped 1 rest shorter than 2 s, 1.00 s in all")


@pytest.mark.parametrize(
    ("shift", "starts", "rest"),
    [(1.5, [0, 1.5, 3, 4.5, 6], "0.50"), (3.5, [0, 3.5], "1.50"), (5, [0, 5], None)],
)
def test_a_shift_overlaps_clips_or_spaces_them(cut, shift, starts, rest):
    found = cut([{"end": 8.5}], cut=2, cut_shift=shift)
    assert spans(found) == [(start, start + 2) for start in starts]
    assert has_note(found, f"{rest} s in all") if rest else not has_note(found, "Dropped")


def test_spans_in_frames_are_cut_by_the_frames_times(cut):
    found = cut([{"start_frame": 25, "end_frame": 125}, {"start_frame": 200}], cut=2)
    assert spans(found) == [(1, 3), (3, 5), (8, 10)]


def test_a_timeline_in_frames_is_cut_from_the_videos_start(cut):
    rows = [{"label": "x", "start_frame": 75, "end_frame": 125, "group": "g", "split": "val"}]
    found = cut(rows, {"a": video(12)}, cut=4, timeline=True)
    labelled = [[(r.labels, r.span.start, r.span.end) for r in clip.rows] for clip in found.clips]
    assert labelled == [[(("x",), 3, 4)], [(("x",), 4, 5)], [((), 8, 12)]]
    assert {(clip.group, clip.split) for clip in found.clips} == {("g", "val")}


def test_a_group_that_one_row_names_is_that_of_all_its_timelines_clips(cut):
    rows = [{"label": "x", "end": 1, "group": "g"}, {"label": "y", "start": 6}]
    assert [clip.group for clip in cut(rows, cut=3, timeline=True).clips] == ["g"] * 3


def shot_rows(cut, rows):
    """The rows of each shot, where the second starts at frame 64 of 29.97 a second."""
    found = cut(rows, {"a": video(4, cuts=[2.135467])}, cut="shots", timeline=True)
    return [[(row.text, row.span.is_instant) for row in clip.rows] for clip in found.clips]


@pytest.mark.parametrize("time", [2.135, 2.136, 64 * 1001 / 30000, 2.1354675])
def test_a_span_that_ends_at_a_rounded_cut_stays_out_of_the_other_shot(cut, time):
    rows = [{"label": "x", "text": "x", "end": time}, {"label": "y", "text": "y", "start": time}]
    assert shot_rows(cut, rows) == [[("x", False)], [("y", False)]]


def test_a_point_event_at_a_rounded_cut_is_in_the_shot_of_its_frame(cut):
    rows = [{"label": "x", "text": "x", "start": "2.135", "end": "2.135001"}]
    assert shot_rows(cut, rows) == [[(None, False)], [("x", True)]]


def test_the_spans_of_a_timeline_that_lie_in_no_clip_are_counted(cut):
    bounds = [(0, 1), (2.5, 3), (9.5, 10), (12, 13)]  # kept, between clips, in the rest, past it
    rows = [{"label": "x", "start": start, "end": end} for start, end in bounds]
    found = cut(rows, cut=2, cut_shift=3, timeline=True)
    assert has_note(found, "Cutting left no clip of 3 rows")
    assert not has_note(found, "only as far as")


def test_frames_past_lost_ones_are_rejected(cut):
    rows = [{"end_frame": 50}, {"start_frame": 50, "end_frame": 300}]
    found = cut(rows, {"a": video(numbering_loss=TRUNCATED)}, cut=2)
    assert (spans(found), [each.kind for each in found.rejections]) == ([(0, 2)], ["truncated"])


def test_every_row_that_gives_no_clip_is_counted_or_rejected(cut):
    rows = [{"end": 1}, {"start": 7, "end": 99}, {"start": 10}, {"video": "b"}]
    found = cut(rows, {"b": Fault("unreadable", "no")}, cut=2)
    assert spans(found) == [(7, 9)]
    assert [each.kind for each in found.rejections] == ["empty_span", "unreadable"]
    assert has_note(found, "no clip of 1 row")
    assert has_note(found, "Cut 1 span only as far as the video's end")


def test_rows_of_one_span_still_join_and_repeats_stay_apart(cut):
    rows = [{"label": name, "end": 3} for name in "xy"] + [{"start": 8, "label": "z"}] * 2
    found = cut(rows, cut=2)
    assert labels_by_id(found) == {
        "a@0-2000000": ("x", "y"),
        "a@8000000-10000000": ("z",),
        "a@8000000-10000000#2": ("z",),
    }
    assert has_note(found, "Dropped 1 rest ")


def test_shares_count_clips_and_never_divide_a_video(cut):
    names = ["long", *(f"v{n}" for n in range(8))]
    options = {"cut": 2, "split": {"train": 0.8, "val": 0.2}}
    found = cut([{"video": name} for name in names], {"long": video(120)}, **options)
    assert list(splits_by_id(found).values()).count("val") == 20
    assert len({(clip.video, clip.split) for clip in found.clips}) == len(names)


def test_shots_lie_within_the_span_and_short_ones_are_counted(cut):
    scans = {"a": video(cuts=[1, 2, 2.4, 6, 8])}
    assert spans(cut([{"start": 0.99, "end": 6}], scans, cut="shots")) == [
        (0.99, 2),
        (2, 2.4),
        (2.4, 6),
    ]
    found = cut([{}], scans, cut="shots", min_seconds=2)
    assert spans(found) == [(2.4, 6), (6, 8), (8, 10)]
    assert has_note(found, "Dropped 3 shots shorter than 2 s, 2.40 s in all")


@pytest.mark.parametrize(("by", "start"), [(4, 8), ("shots", 10)])
def test_the_lost_end_of_a_truncated_video_is_rejected(cut, by, start):
    found = cut([{}, {"end": 4}], {"a": video(loss=TRUNCATED)}, cut=by)
    (lost,) = found.rejections
    assert (lost.kind, lost.row["start"]) == ("truncated", start)
    assert max(end for _, end in spans(found)) == start


def test_many_clips_do_not_hide_that_most_videos_are_broken(cut):
    scans = dict.fromkeys("bc", Fault("unreadable", "no")) | {"a": video(1000)}
    found = cut([{"video": name} for name in "abc"], scans, cut=1)
    with pytest.raises(ManifestError, match="2 of 3 rows cannot be used"):
        found.refuse_if_hopeless(Options.parse({"max_rejected": "10%"}))


def test_too_many_clips_are_refused_before_any_is_made(cut):
    with pytest.raises(OptionError, match=r"224,999,976 clips.*larger --cut-shift"):
        cut([{}], {"a": VideoScan(end_us=9 * 10**12, frame_rate=25)}, cut=1, cut_shift=0.04)


@pytest.mark.parametrize("options", [{"cut": 0.01}, {"cut": 1, "cut_shift": 1e-9}])
def test_steps_shorter_than_a_frame_are_rejected(cut, options):
    (rejection,) = cut([{}], **options).rejections
    assert "is shorter than one of its frames, which last 0.04 s" in rejection.reason


def test_rows_without_videos_cannot_be_cut():
    options = resolve_options({"cut": 1, "feature": "w"})
    with pytest.raises(OptionError, match="--cut needs videos"):
        scanned_catalog(read_manifest([{"w": 1}], options), {}, options)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    rate=st.sampled_from([Fraction(30000, 1001), *map(Fraction, (12, 24, 25, 30, 60, 120))]),
    length=st.integers(1, 40),
    clips=st.integers(1, 9),
    tick_us=st.sampled_from([1, 1000]),
)
def test_whole_clips_take_each_frame_once_whatever_the_rounding(rate, length, clips, tick_us):
    times = [round(n / rate * 10**6 / tick_us) * tick_us for n in range(length * clips)]
    scan = VideoScan(end_us=times[-1] + 10**6 // rate // tick_us * tick_us, frame_rate=rate)
    division = divide(Span(), scan, Options(cut=length / rate))
    chosen = [Selection.of(window, None, rate) for window in division.windows]
    taken = [[time for time in times if each.low_us <= time < each.high_us] for each in chosen]
    assert taken == [times[n * length : (n + 1) * length] for n in range(clips)]
    assert division.dropped == []
