import numpy as np
import pytest
import tensorflow as tf

from clipshard import reader
from clipshard.reader import Augment

FRAME = np.random.default_rng(0).integers(60, 180, size=(6, 8, 3), dtype=np.uint8)
VIDEO = np.stack([FRAME] * 3)


def draws(augment, count=24, video=VIDEO):
    results = [augment(video, (seed, 7)).numpy() for seed in range(count)]
    for result in results:
        assert result.dtype == video.dtype
        assert (result == result[0]).all(), "one draw serves all frames"
    return [result[0] for result in results]


def test_pad_and_crop_shifts_the_frame_by_up_to_the_padding():
    padded = np.pad(FRAME, [(1, 1), (1, 1), (0, 0)])
    shifts = {padded[y : y + 6, x : x + 8].tobytes() for y in range(3) for x in range(3)}
    assert {frame.tobytes() for frame in draws(Augment(pad=1), 60)} == shifts


def test_the_flips_are_drawn_apart():
    frames = draws(Augment(flip_horizontal=True, flip_vertical=True))
    flips = {FRAME[::y, ::x].tobytes() for y in (1, -1) for x in (1, -1)}
    assert {frame.tobytes() for frame in frames} == flips


def test_a_resized_crop_takes_a_box_of_the_asked_area_and_aspect():
    rows, columns = np.mgrid[:40, :80].astype(np.float32)
    video = np.stack([rows, columns], -1)[None]
    augment = Augment(resized_crop=(50, 60), area=(0.125, 0.125), aspect=(4, 4))
    frames = draws(augment, 6, video)
    assert {frame.shape for frame in frames} == {(50, 60, 2)}
    assert {tuple(np.ptp(frame, axis=(0, 1)).round()) for frame in frames} == {(9, 39)}
    assert len({tuple(frame[0, 0]) for frame in frames}) > 3


@pytest.mark.parametrize(("video", "white"), [(VIDEO, 255), (VIDEO / np.float32(255), 1)])
def test_brightness_adds_a_share_of_the_range(video, white):
    changes = [
        (f - video[0].astype(float)) / white for f in draws(Augment(brightness=0.2), 24, video)
    ]
    assert max(map(np.ptp, changes)) < 0.005
    assert -0.203 < np.min(changes) < -0.1
    assert 0.1 < np.max(changes) < 0.203


def test_brightness_stops_at_white_and_does_not_wrap():
    assert np.min(draws(Augment(brightness=0.2), 8, np.full_like(VIDEO, 250))) >= 199


def test_contrast_scales_about_the_mean():
    frames = draws(Augment(contrast=0.5))
    factors = [frame.std() / FRAME.std() for frame in frames]
    assert 0.49 < min(factors) < 0.75
    assert 1.25 < max(factors) < 1.51
    assert max(abs(frame.mean() - FRAME.mean()) for frame in frames) < 0.5


def test_adding_a_change_leaves_the_other_draws_alone():
    alone, both = draws(Augment(pad=2)), draws(Augment(pad=2, flip_vertical=True))
    assert all((b == a).all() or (b == a[::-1]).all() for a, b in zip(alone, both, strict=True))


def test_a_small_frame_among_many_sizes_is_padded_to_the_crop():
    spec = tf.TensorSpec([3, None, None, 3], tf.uint8)
    crop = tf.function(lambda video: Augment(crop=10)(video, (0, 0)), [spec], autograph=False)
    assert crop(VIDEO).shape == (3, 10, 10, 3)
    assert crop(VIDEO).numpy().sum() == VIDEO.sum()
    with pytest.raises(reader.OptionError, match=r"crop is 10.*6 pixels"):
        Augment(crop=10)(VIDEO, (0, 0))


@pytest.mark.parametrize(
    "options",
    [{"pad": -1}, {"crop": 0}, {"brightness": 32}, {"contrast": (0.8, 1.2)}, {"area": (0.5, 2)}],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(reader.OptionError, match=f"{next(iter(options))} is"):
        Augment(**options)
