"""Outlines become masks that stay on their pixels, and are void where nobody knows."""

from fractions import Fraction

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from clipshard.errors import FaultError
from clipshard.pictures.geometry import Geometry
from clipshard.records.objects.outlines import decode_runs
from clipshard.records.objects.tracks import Interpolation, Polygons, RunLengths
from clipshard.records.spans import Span
from tests.support.masks import decoded, runs_of
from tests.support.objects import clip_objects, corners, part_of, source_video, tracks_of

SIZE = (20, 30)
VIDEO = source_video(4, SIZE)


def rectangle(left, top, right, bottom):
    return Polygons([np.float32([(left, top), (right, top), (right, bottom), (left, bottom)])])


def outlined(*edges, **others):
    return {"outline": rectangle(*edges), **others}


def painted(tracks, part=None, **options):
    return decoded(clip_objects(tracks, **options).masks(part or part_of(VIDEO)))


def packed(pixels):
    return coco_mask.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()


@pytest.mark.parametrize("size", [(1, 1), (7, 5), (300, 700)])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 1])
def test_every_form_of_run_lengths_gives_the_pixels(size, share):
    pixels = np.random.default_rng(0).random(size) < share
    for runs in (
        RunLengths(packed(pixels), size),
        RunLengths(runs_of(pixels.T), size),
        RunLengths(runs_of(pixels), size, is_column_major=False),
    ):
        assert np.array_equal(decode_runs(runs), pixels)


def test_a_patch_lies_at_its_corner_and_gives_the_box():
    patch = np.array([[0, 0, 0], [0, 1, 1], [0, 1, 0], [0, 1, 0]], bool)
    tracks = tracks_of((0, "a", {"outline": RunLengths(runs_of(patch), (4, 3), (5, 11), False)}))
    assert np.argwhere(painted(tracks)[0]).tolist() == [[6, 12], [6, 13], [7, 12], [8, 12]]
    regions = clip_objects(tracks).regions(part_of(VIDEO))
    assert corners(regions, SIZE).round(3).tolist() == [[12, 6, 14, 9]]


@pytest.mark.parametrize(
    ("outline", "problem"),
    [
        (RunLengths(np.int64([5, 5]), SIZE), "do not add up"),
        (RunLengths(np.int64([700, -100]), SIZE), "do not add up"),
        (RunLengths(np.int64([2**62] * 4 + [600]), SIZE), "do not add up"),
        (RunLengths(packed(np.ones((30, 30))), SIZE), "do not add up"),
        (RunLengths("5oo", SIZE), "not COCO's packed text"),
        (RunLengths("5é", SIZE), "not COCO's packed text"),
        (RunLengths("", SIZE), "not COCO's packed text"),
        (RunLengths(np.int64([0]), (0, 30)), "30 by 0 pixels"),
        (rectangle(0, 0, np.nan, 5), "no number"),
        (rectangle(0, 0, 1e8, 5), "far outside"),
    ],
)
def test_an_unsound_outline_is_a_fault_with_its_line(outline, problem):
    with pytest.raises(FaultError, match=f"a.csv:1 has .*{problem}"):
        painted(tracks_of((0, "a", {"outline": outline, "box": (0, 0, 5, 5)})))


def test_later_tracks_cover_earlier_ones_and_frames_nobody_annotated_are_void():
    tracks = tracks_of(
        (0, "9", outlined(2, 2, 10, 10)), (0, "4", outlined(6, 6, 14, 12)), annotated=[1]
    )
    expected = np.zeros((4, *SIZE), np.uint8)
    expected[0, 2:10, 2:10], expected[0, 6:12, 6:14], expected[2:] = 1, 2, 255
    assert np.array_equal(painted(tracks), expected)
    regions = clip_objects(tracks).regions(part_of(VIDEO))
    assert (regions.ids.tolist(), regions.mask_values.tolist()) == ([9, 4], [1, 2])


def test_values_follow_the_clip_s_span_and_not_its_parts():
    tracks = tracks_of(*[(at, str(at), outlined(0, 0, 5, 5)) for at in range(4)])
    span = Span(Fraction(1), None, "frames")
    assert painted(tracks, part_of(VIDEO, [1, 2, 3]), span=span)[:, 0, 0].tolist() == [1, 2, 3]
    assert painted(tracks, part_of(VIDEO, [3]), span=span)[:, 0, 0].tolist() == [3]


def test_more_tracks_than_values_is_a_fault():
    keys = [(0, str(track), outlined(0, 0, 5, 5)) for track in range(255)]
    assert painted(tracks_of(*keys[:254]))[0, 0, 0] == 254
    with pytest.raises(FaultError, match="outlines 255 tracks"):
        painted(tracks_of(*keys))


def test_crowds_and_bare_boxes_are_void_beneath_the_objects():
    tracks = tracks_of(
        (0, "a", outlined(2, 2, 6, 6)),
        (0, "crowd", outlined(0, 0, 10, 4, is_ignored=True)),
        (0, "box", {"box": (4.5, 5, 20, 8.5)}),
    )
    expected = np.zeros(SIZE, np.uint8)
    expected[:4, :10] = expected[5:9, 4:20] = 255
    expected[2:6, 2:6] = 1
    assert np.array_equal(painted(tracks)[0], expected)
    assert clip_objects(tracks).regions(part_of(VIDEO)).mask_values.tolist() == [1, 0, 0]


def test_nothing_is_background_while_an_outlined_track_is_only_interpolated():
    tracks = tracks_of(
        (0, "a", outlined(0, 0, 4, 4, link=Interpolation.LINEAR)),
        (2, "a", outlined(8, 0, 12, 4)),
        (1, "b", outlined(20, 10, 24, 14)),
    )
    assert [np.unique(mask).tolist() for mask in painted(tracks)[:3]] == [[0, 1], [2, 255], [0, 1]]


def test_a_video_with_boxes_alone_has_no_masks():
    assert painted(tracks_of((0, "a", {"box": (0, 0, 4, 4)}))).min() == 255


@pytest.mark.parametrize("is_polygon", [False, True])
@pytest.mark.parametrize("shift", [(0, 0), (3, 0), (0, -4)])
def test_an_outline_stays_on_its_pixels_through_shrinking_padding_and_cropping(is_polygon, shift):
    """The file was made at twice the video's size, and the frames are stored at a fifth of it."""
    pixels = np.zeros((200, 300), bool)
    pixels[43:117, 87:203] = True
    outline = rectangle(87, 43, 203, 117) if is_polygon else RunLengths(packed(pixels), (200, 300))
    stored = (20 + 2 * shift[0], 30 + 2 * shift[1])
    part = part_of(source_video(1, (100, 150)), stored=stored, geometry=Geometry(0.2, 0.2, *shift))
    expected = np.pad(
        np.uint8(pixels[5::10, 5::10]), [(shift[0],) * 2, (0, 0)], constant_values=255
    )
    (mask,) = painted(tracks_of((0, "a", {"outline": outline}), size=(200, 300)), part)
    assert np.array_equal(mask, expected[:, -shift[1] : 30 + shift[1]])
