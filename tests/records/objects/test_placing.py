"""Key frames come to lie on the right frames and pixels."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

from clipshard.errors import FaultError
from clipshard.pictures.geometry import Geometry
from clipshard.records import keys
from clipshard.records.example import SequenceExample, ints, strings
from clipshard.records.fields.objects import Objects
from clipshard.records.objects.regions import Regions
from clipshard.records.objects.tracks import Clock, Interpolation
from clipshard.records.spans import Span
from tests.support.objects import (
    clip_objects,
    corners,
    part_of,
    regions_of,
    source_video,
    tracks_of,
)

VIDEO = source_video()
NAN = float("nan")


def box(at, left, track="1", **more):
    return at, track, {"box": (left, 10, left + 20, 30), **more}


def lefts(regions, video=VIDEO):
    """By frame, for a single object."""
    found = corners(regions, video.size)[:, 0].round(2).tolist()
    return dict(zip(regions.frames.tolist(), found, strict=True))


def remarks(tracks, frames=None, video=VIDEO, **options):
    clip, part = clip_objects(tracks, **options), part_of(video, frames)
    clip.regions(part)
    return " ".join(clip.remarks(part))


def test_a_frame_without_objects_differs_from_one_that_nobody_labelled():
    regions = regions_of(tracks_of(box(2, 5), box(2, 50, "7"), annotated=[4]), VIDEO)
    assert np.flatnonzero(regions.is_annotated).tolist() == [2, 4]
    assert (regions.frames.tolist(), regions.ids.tolist()) == ([2, 2], [1, 7])
    assert_allclose(corners(regions, VIDEO.size), [[5, 10, 25, 30], [50, 10, 70, 30]], atol=1e-4)


def test_a_video_with_no_objects_has_no_regions():
    regions = regions_of(tracks_of(annotated=None), VIDEO, interpolates=True, min_score=0.5)
    assert regions.is_annotated.all()
    assert regions.counts.tolist() == [0] * 10


def test_links_lead_to_the_next_key_frame_and_the_last_holds():
    tracks = tracks_of(
        box(1, 0, link=Interpolation.LINEAR),
        box(3, 20, is_absent=True),
        box(5, 40, link=Interpolation.HOLD),
        box(7, 90, link=Interpolation.LINEAR),
        annotated=None,
        states_gaps=True,
    )
    expected = {1: 0, 2: 10, 5: 40, 6: 40, 7: 90, 8: 90, 9: 90}
    assert lefts(regions_of(tracks, VIDEO)) == expected
    assert lefts(regions_of(tracks, VIDEO, interpolates=True)) == expected
    assert regions_of(tracks, VIDEO).is_generated.tolist() == [0, 1, 0, 1, 0, 1, 1]


def test_repeated_frames_each_have_the_object():
    assert lefts(regions_of(tracks_of(box(2, 5)), VIDEO, [1, 2, 2, 3])) == {1: 5, 2: 5}


def test_interpolate_fills_a_gap_by_the_real_times():
    video = source_video(times_us=[0, 100_000, 900_000, 1_000_000, 1_100_000])
    regions = regions_of(tracks_of(box(0, 0), box(3, 100)), video, interpolates=True)
    assert lefts(regions) == {0: 0, 1: 10, 2: 90, 3: 100}
    assert regions.is_annotated.tolist() == [True] * 4 + [False]


def test_objects_without_a_track_are_not_interpolated():
    tracks = tracks_of(box(0, 0, None), box(0, 50, None), box(3, 100, None))
    regions = regions_of(tracks, VIDEO, interpolates=True)
    assert (regions.frames.tolist(), regions.ids.tolist()) == ([0, 0, 3], [-1, -2, -1])


def test_key_frames_between_frames_are_interpolated_at_the_frames_times():
    keys = (
        box(0, 0, link=Interpolation.LINEAR),
        box(0.24, 24, link=Interpolation.LINEAR),
        box(0.4, 8),
    )
    tracks = tracks_of(*keys, clock=Clock.NEAREST, annotated=None, states_gaps=True)
    assert lefts(regions_of(tracks, VIDEO)) == {0: 0, 1: 10, 2: 20, 3: 18, 4: 8}


@pytest.mark.parametrize(("clock", "frame"), [(Clock.NEAREST, 3), (Clock.SHOWN, 2)])
def test_a_time_is_on_the_frame_that_its_clock_says(clock, frame):
    assert lefts(regions_of(tracks_of(box(0.28, 5), clock=clock), VIDEO)) == {frame: 5}


def test_of_several_times_on_one_frame_the_nearest_counts():
    tracks = tracks_of(box(0.17, 1), box(0.21, 2), box(0.24, 3), clock=Clock.NEAREST)
    assert lefts(regions_of(tracks, VIDEO)) == {2: 2}


def test_a_trimmed_copy_is_recognised_and_said():
    tracks = tracks_of(box(900.5, 5), clock=Clock.SHOWN, trimmed_start=900)
    assert lefts(regions_of(tracks, VIDEO)) == {5: 5}
    assert "from 900 s on" in remarks(tracks)
    assert lefts(regions_of(tracks, source_video(9010))) == {9005: 5}


def test_rows_that_differ_in_their_labels_are_one_object():
    tracks = tracks_of(box(1, 5, labels=("sit",)), box(1, 5, labels=("eat",)), box(2, 5))
    regions = regions_of(tracks, VIDEO)
    assert (len(tracks), regions.labels.tolist(), regions.ids.tolist()) == (2, [0, 1, -1], [1] * 3)


def test_points_take_the_datasets_order_and_give_the_box():
    given = {"points": (10, 20, NAN, 5, 50, 40, 300, 40), "point_scores": (0.9, 1, 0.8, 0.1)}
    tracks = tracks_of((0, "a", given), keypoint_names=tuple("cabd"))
    regions = regions_of(tracks, VIDEO, keypoint_names=tuple("abcde"), min_score=0.8)
    assert_allclose(
        regions.points[0] * [200, 100], [[NAN] * 2, [50, 40], [10, 20], *[[NAN] * 2] * 2]
    )
    assert_allclose(regions.point_scores, [[0, 0.8, 0.9, 0, 0]])
    assert_allclose(corners(regions, VIDEO.size), [[10, 20, 50, 40]], atol=1e-4)


def test_boxes_are_clipped_to_the_picture_and_not_to_its_padding():
    tracks = tracks_of((0, "1", {"box": (-10, -10, 40, 200)}), box(0, 150, "2"))
    part = part_of(VIDEO, [0], stored=(120, 100), geometry=Geometry.crop(-10, 20))
    regions = clip_objects(tracks).regions(part)
    assert_allclose(corners(regions, (120, 100)), [[0, 10, 20, 110]], atol=1e-4)


def test_a_stated_size_scales_and_may_count_pixels_that_are_not_square():
    tracks = tracks_of(box(0, 50), size=(50, 100))
    assert lefts(regions_of(tracks, VIDEO)) == {0: 100}
    assert "another size" in remarks(tracks)
    wide = source_video(pixels=(100, 100))
    assert lefts(regions_of(tracks_of(box(0, 50), size=(100, 100)), wide)) == {0: 100}
    assert "not square" in remarks(tracks_of(box(0, 50)), video=wide)


def test_sparse_annotations_that_sampling_passes_over_are_reported():
    every_third, dense = [0, 3, 6, 9], [box(n, n) for n in range(10)]
    assert "passed over" in remarks(tracks_of(box(4, 5)), every_third)
    assert "passed over" in remarks(tracks_of(annotated=[4]), every_third)
    assert "passed over" in remarks(tracks_of(*dense, box(4, 5, "2")), every_third)
    assert not remarks(tracks_of(*dense), every_third)
    assert not remarks(tracks_of(box(3, 5), box(6, 5)), every_third)
    assert not remarks(tracks_of(box(2, 5), box(4, 5)), every_third, interpolates=True)
    assert not remarks(tracks_of(box(8, 5)), [0, 3], span=Span(Fraction(0), Fraction(1, 2)))


def test_a_short_track_across_a_cut_is_lost_and_the_tip_of_a_long_one_is_not():
    first_half = Span(Fraction(0), Fraction(1, 2))
    assert "passed over" in remarks(tracks_of(box(4, 5), box(5, 5)), [0, 3], span=first_half)
    assert not remarks(tracks_of(box(5, 5), box(6, 5)), [0, 3], span=first_half)
    assert not remarks(tracks_of(*(box(n, 5) for n in range(4, 10))), [0, 3], span=first_half)


def test_what_cannot_be_filled_or_shares_a_frame_is_reported():
    untracked = tracks_of(box(1, 5, None), box(4, 5, None))
    assert "cannot fill" in remarks(untracked, interpolates=True)
    assert not remarks(untracked)
    assert "several times" in remarks(tracks_of(box(0.1, 5), box(0.12, 6), clock=Clock.NEAREST))


def test_more_objects_than_a_record_holds_are_refused():
    held = tracks_of(*(box(0, 5, str(n), link=Interpolation.HOLD) for n in range(900)))
    with pytest.raises(FaultError, match="9,000,000 objects on the frames of one record"):
        regions_of(held, source_video(10_000, size=(40, 40)))


@pytest.mark.parametrize(
    ("keys", "setting", "words"),
    [
        ([box(1, 0), box(11, 0)], {}, "a.csv:2 is on frame 11"),
        ([box(1.3, 0)], {"clock": Clock.NEAREST}, "a.csv:1 is at 1.300 s"),
        ([box(1, 0), box(2, 400)], {}, "a.csv:2 has an object far outside"),
        ([], {"size": (200, 100)}, "100 by 200 pixels"),
        ([], {"length": 20}, "20 frames"),
        ([], {"frame_rate": 25}, "25 frames a second"),
        ([box(-1, 0)], {}, "a.csv:1 lies before"),
        ([box(0.5, 0)], {}, "not whole"),
        ([box(NAN, 0)], {}, "no usable frame"),
        ([box(1, NAN)], {}, "part of a box"),
        ([(1, "1", {"box": (9, 0, 5, 5)})], {}, "ends before it starts"),
        ([box(1, 0), box(1, 5)], {}, "a.csv:1 and a.csv:2"),
    ],
)
def test_a_bad_annotation_is_named(keys, setting, words):
    with pytest.raises(FaultError, match=words):
        regions_of(tracks_of(*keys, **setting), VIDEO)


def test_images_are_matched_by_their_names():
    tracks = tracks_of(box(48, 5), box(7, 9), images={48: "img048", 7: "img007"})
    assert lefts(regions_of(tracks.on_images(["img002", "img007", "img048"]), VIDEO)) == {
        1: 9,
        2: 5,
    }
    with pytest.raises(FaultError, match="img048, which its folder lacks"):
        tracks.on_images(["img007"])


def test_regions_come_back_from_a_record_and_from_their_slices():
    first = box(1, 5, "cat", labels=("a", "b"), points=(6, 12), score=0.5, is_ignored=True)
    regions = regions_of(tracks_of(first, box(6, 7, "dog"), keypoint_names=("nose",)), VIDEO)
    field = Objects(keypoints=1, has_scores=True)
    context = {keys.ID: strings("x"), keys.PART_FIRST_FRAME: ints(0)}
    example = SequenceExample(context, {keys.TIMESTAMPS: [ints(n) for n in range(10)]})
    field.write(Regions.join([regions[:4], regions[4:]]), example)
    np.testing.assert_equal(
        vars(field.read(SequenceExample.from_bytes(example.to_bytes()))), vars(regions)
    )
