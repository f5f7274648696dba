"""Which fingerprints are the same footage."""

import numpy as np
import pytest

from clipshard.planning.duplicates import matching
from clipshard.planning.duplicates.matching import match_fingerprints
from tests.support.footage import film, fingerprint
from tests.support.videos import numbered_frame


def matched(*videos):
    return match_fingerprints([fingerprint(frames) for frames in videos])


def noisy(frames, seed, amount=3):
    noise = np.random.default_rng(seed).normal(0, amount, frames.shape)
    return (frames + noise).clip(0, 255).astype(np.uint8)


def numbered(first, end):
    return [numbered_frame(number, 64, 64)[..., 1] for number in range(first, end)]


def joined(*parts):
    return np.concatenate(parts)


@pytest.mark.parametrize("first", range(1, 6))
def test_a_copy_is_found_at_whichever_frame_it_starts(first):
    assert matched(film(0), film(1), noisy(film(0)[first:-9], first)) == [[0, 2]]


@pytest.mark.parametrize("rate", [8, 24, 60])
def test_a_copy_at_another_frame_rate_is_found(rate):
    assert match_fingerprints([fingerprint(film(0)), fingerprint(film(0, rate=rate), rate)]) == [
        [0, 1]
    ]


def test_copies_trimmed_at_opposite_ends_are_found():
    assert matched(film(0, 4), film(0, 4, start=1.32)) == [[0, 1]]


def test_a_video_and_its_overlapping_excerpts_are_one_list():
    whole = film(0, 6)
    assert matched(whole[:100], whole, whole[40:], whole[60:90]) == [[0, 1, 2, 3]]


def test_a_short_excerpt_is_found_among_a_fixed_cameras_long_recordings():
    recordings = [film(seed, 20, scene=0) for seed in range(8)]
    assert matched(*recordings, noisy(recordings[2][333:370], 0)) == [[2, 8]]


def test_a_fixed_cameras_recordings_are_not_duplicates():
    assert matched(*(film(seed, 2, scene=0) for seed in range(40))) == []


@pytest.mark.parametrize(("row", "speed"), [(5, 0.66), (7, 0.575)], ids=["faster", "beside"])
def test_what_passes_a_fixed_camera_in_nearly_the_same_way_is_no_duplicate(row, speed):
    def passing(row, speed):
        frames = film(0, 2.4, speed=0)
        for number, frame in enumerate(frames):
            frame[row : row + 8, int(speed * number) :][:, :8] = 255
        return frames

    assert matched(passing(5, 0.575), passing(row, speed), noisy(passing(5, 0.575), 0)) == [[0, 2]]


def test_long_videos_that_differ_in_one_bar_of_their_numbers_are_no_duplicates():
    assert matched(numbered(0, 1024), numbered(2048, 3072), numbered(7, 1024)) == [[0, 2]]


@pytest.mark.parametrize("first", range(1, 7))
@pytest.mark.parametrize("frames", [50, 300])
def test_a_fast_motion_that_repeats_is_found_at_whichever_frame_it_starts(first, frames):
    assert matched(numbered(0, frames), numbered(first, 44)) == [[0, 1]]


@pytest.mark.parametrize(
    "light", [1, np.linspace(0.2, 1, 75), 1 + 0.1 * np.sin(np.arange(75) / 2)], ids=range(3)
)
def test_an_empty_scene_is_no_duplicate_even_if_it_fades_or_flickers(light):
    scene = film(0, speed=0) * np.reshape(light, (-1, 1, 1))
    assert matched(noisy(scene, 0), noisy(scene, 1)) == []


def test_a_still_picture_that_pulses_at_its_key_frames_is_no_duplicate():
    encodings = [noisy(film(0, speed=0)[:1], seed, 4) for seed in range(4)]
    frames = np.repeat(joined(*encodings), 25, axis=0)
    assert matched(frames, frames[:80]) == []


def test_black_videos_and_those_of_a_few_frames_are_not_matched():
    black = np.zeros((50, 64, 64), np.uint8)
    assert matched(black, black[:40], black[:0], film(0)[:1], film(0)[:3], film(0)[:3]) == []


@pytest.mark.parametrize(
    "rest",
    [{}, {"scene": 0}, {"scene": 0, "speed": 0.05}, {"scene": 0, "speed": 0}],
    ids=["other scenes", "one camera", "slow", "slides"],
)
def test_a_shared_intro_makes_no_duplicates(rest):
    intro = film(99, 3)
    assert matched(*(joined(intro, film(seed, 2, **rest)) for seed in range(4))) == []


def test_a_copy_is_found_among_videos_with_its_intro():
    videos = [joined(film(99, 2), film(seed, 2)) for seed in range(12)]
    assert matched(*videos, noisy(videos[5], 0)[:-10]) == [[5, 12]]


def test_a_compilation_does_not_join_its_sources():
    compilation = joined(film(0), film(1), film(2))
    found = matched(film(0), film(1), compilation, noisy(compilation, 0), film(3))
    assert found == [[0, 2, 3], [1, 2, 3]]


def test_the_order_of_the_videos_changes_nothing():
    videos = [film(0, 4), film(0, 2), film(0, 2, start=2), film(1), noisy(film(1), 0)]
    backwards = sorted(sorted(4 - number for number in each) for each in matched(*videos[::-1]))
    assert matched(*videos) == backwards == [[0, 1], [0, 2], [3, 4]]


def test_many_copies_of_one_video_cost_a_few_comparisons_each(monkeypatch):
    align, calls = matching.align, []
    monkeypatch.setattr(matching, "align", lambda *pair: calls.append(1) or align(*pair))
    assert match_fingerprints([fingerprint(film(0))] * 300) == [list(range(300))]
    assert len(calls) <= 4 * 300
