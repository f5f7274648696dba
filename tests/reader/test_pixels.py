import numpy as np
import pytest
import tensorflow as tf

from clipshard import reader
from clipshard.reader.core.framing import Framing
from tests.reader.numbered import read
from tests.support.datasets import Clip, write_dataset
from tests.support.videos import frame_numbers


@pytest.mark.parametrize(
    ("framing", "size", "scaled"),
    [
        (Framing(resize=128), (256, 340), (128, 170)),
        (Framing(resize=100), (50, 20), (250, 100)),
        (Framing(resize=(8, 9)), (256, 340), (8, 9)),
        (Framing(crop=(224, 224)), (256, 340), (256, 340)),
        (Framing(crop=(224, 224)), (112, 150), (224, 300)),
        (Framing(resize=10, crop=(20, 50)), (100, 200), (25, 50)),
    ],
)
def test_frames_keep_their_aspect_and_grow_to_fit_the_crop(framing, size, scaled):
    assert framing.scaled(*size) == scaled
    assert tuple(map(int, framing.scaled(*map(tf.constant, size)))) == scaled


def test_a_crop_has_the_pixels_of_the_whole_frame_and_moves_only_between_samples(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(2, 40, 56, 3), dtype=np.uint8)
    clip = Clip("a", 2, height=40, width=56, pixels=pixels)
    data = reader.open_dataset(write_dataset(tmp_path, [clip]))
    (whole,) = read(data.videos(keys="video"))
    (centre,) = read(data.clips(num_frames=2, crop=(20, 30), keys="video", dtype=tf.float32))
    np.testing.assert_allclose(centre, whole[:, 10:30, 13:43] / 255, atol=1e-6)

    corners = {
        whole[:, top : top + 38, left : left + 53].tobytes(): (top, left)
        for top in range(3)
        for left in range(4)
    }
    crops = data.clips(num_frames=2, crop=(38, 53), random=True, seed=0, repeat=90, keys="video")
    assert {corners[crop.tobytes()] for crop in read(crops)} == set(corners.values())


def test_among_frames_of_many_sizes_only_the_small_ones_are_enlarged(tmp_path):
    clips = [Clip("small", 2, 5, height=12, width=36), Clip("tall", 2, 9, height=32, width=72)]
    data = reader.open_dataset(write_dataset(tmp_path, clips, encoding="png"))
    small, tall = read(data.clips(num_frames=2, crop=(24, 72), keys="video"))
    assert small.shape == tall.shape == (2, 24, 72, 3)
    assert (frame_numbers(small), frame_numbers(tall)) == ([5, 6], [9, 10])
    assert set(np.unique(tall)) == {0, 96, 255}
    assert len(np.unique(small)) > 3


def test_frames_that_share_only_their_width_are_resized(tmp_path):
    clips = [Clip("low", 2, 5), Clip("high", 2, 9, height=26)]
    data = reader.open_dataset(write_dataset(tmp_path, clips, encoding="raw"))
    videos = read(data.clips(num_frames=2, resize=(20, 96), keys="video"))
    assert list(map(frame_numbers, videos)) == [[5, 6], [9, 10]]


def test_shrinking_is_antialiased(tmp_path):
    stripes = np.zeros((1, 30, 60, 3), np.uint8)
    stripes[:, :, ::2] = 255
    clip = Clip("a", 1, height=30, width=60, pixels=stripes)
    data = reader.open_dataset(write_dataset(tmp_path, [clip], encoding="raw"))
    view = data.clips(num_frames=1, resize=10, keys="video")
    assert view.element_spec.shape == (1, 10, 20, 3)
    assert np.abs(read(view)[0].astype(int) - 128).max() < 20
