"""Which fingerprints are worth comparing."""

import numpy as np
import pytest

from clipshard.media.scan.fingerprints import unpack_steps
from clipshard.planning.duplicates.index import FingerprintIndex
from tests.support.footage import film, fingerprint


def candidates(videos, *, among):
    """Those of the last video."""
    index = FingerprintIndex([1] * among)
    return [index.add(n, unpack_steps(fingerprint(each))) for n, each in enumerate(videos)][-1]


@pytest.mark.parametrize(("among", "expected"), [(3, [1, 0]), (100_000, [1])])
def test_among_many_videos_a_few_shared_keys_make_no_candidate(among, expected):
    other, original = (np.concatenate([film(99, 0.6), film(seed, 8)]) for seed in range(2))
    assert candidates([other, original, original[:-9]], among=among) == expected


def test_a_fast_copy_whose_steps_fall_between_the_originals_is_a_candidate():
    videos = [film(0, 2, speed=5), film(0, 2, speed=5, start=0.05)]
    assert candidates(videos, among=100_000) == [0]


def test_a_still_video_has_no_candidates():
    assert candidates([film(0, speed=0)] * 2, among=2) == []


def test_a_busy_cameras_picture_alone_makes_one_candidate():
    recordings = [film(seed, 1, scene=0) // 8 + film(0, 1, speed=0) // 4 * 3 for seed in range(12)]
    assert len(candidates(recordings[:5], among=100_000)) == 4
    assert len(candidates(recordings, among=100_000)) == 1
