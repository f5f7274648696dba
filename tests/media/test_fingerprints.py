"""What a fingerprint holds."""

import numpy as np

from clipshard.media.scan.fingerprints import Fingerprinter, count_steps, unpack_steps
from tests.support.footage import film, fingerprint


def test_ten_seconds_take_three_and_a_half_kilobytes_at_any_rate():
    assert {len(fingerprint(film(0, 10, rate=rate), rate)) for rate in (5, 25)} == {3502}


def test_rounding_does_not_add_up():
    frames = film(0, 20)
    last, alone = (unpack_steps(fingerprint(each))[-5] for each in (frames, frames[-25:]))
    assert np.linalg.norm(last - alone) < 0.05 * np.linalg.norm(alone)


def test_the_sharpest_cuts_fit():
    bars = np.tile(np.repeat([0, 255], 8), (64, 4)).astype(np.uint8)
    steps = unpack_steps(fingerprint(np.repeat([bars, 255 - bars], 25, axis=0)))
    np.testing.assert_allclose(steps[-1], -steps[0], atol=0.1)
    assert np.linalg.norm(steps[0]) > 50


def test_a_frame_that_is_shown_for_a_day_counts_for_a_second():
    assert count_steps(fingerprint(film(0)[:3], rate=1 / 86_400)) == 31


def test_damaged_frames_keep_the_later_ones_at_their_times():
    fingerprinter, frames = Fingerprinter(), film(0, 4)
    for number, frame in enumerate(frames):
        fingerprinter.add(number * 40_000, None if 20 <= number < 70 else (frame,))
    steps = unpack_steps(fingerprinter.finish(4 * 10**6))
    gaps = np.linalg.norm(unpack_steps(fingerprint(frames)) - steps[35], axis=1)
    assert gaps.argmin() == 35
