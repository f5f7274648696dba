"""Frames to stored bytes and back."""

import dataclasses
import io
from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import pytest

from clipshard.pictures import Pictures
from clipshard.pictures.mp4 import KEY_FRAME_INTERVAL
from clipshard.pictures.ycbcr import to_planes
from clipshard.records.codecs import codec_of
from tests.media.making import numbered
from tests.support.videos import frame_numbers

every_encoding = pytest.mark.parametrize("encoding", ["jpeg", "png", "raw", "video"])
FRAMES = np.stack(numbered(70, 49, 97))


def encode(array, encoding, quality=90, rate=25):
    pictures = Pictures.from_array(array)
    return codec_of(encoding).encode(pictures, quality=quality, frame_rate=rate)


@every_encoding
@pytest.mark.parametrize("array", [FRAMES, FRAMES[..., :1], FRAMES[:1, :1, :1], FRAMES[:3, 1:, 1:]])
def test_frames_come_back_at_any_size_in_colour_or_gray(encoding, array):
    back = encode(array, encoding).decode()
    assert (back.shape, back.dtype) == (array.shape, np.uint8)
    assert np.abs(back - array.astype(int)).mean() <= (0 if encoding in ("png", "raw") else 2)


@every_encoding
def test_frames_can_be_picked_in_any_order_from_many_threads(encoding):
    stored = encode(FRAMES, encoding)
    picks = [[69, 0, 33, 33, 31], [], *np.random.default_rng(0).integers(0, 70, (8, 4))]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda indices: stored.decode(indices), picks))
    whole = stored.decode()
    for indices, pixels in zip(picks, found, strict=True):
        np.testing.assert_array_equal(pixels, whole[list(indices)])
    with pytest.raises(IndexError, match="no frame 70"):
        stored.decode([70])


@every_encoding
def test_damaged_frames_raise_value_error(encoding):
    stored = encode(FRAMES, encoding)
    changes = [
        {"data": [data[: len(data) // 2] for data in stored.data]},
        {"data": [b""] * len(stored.data)},
        {"data": []},
        {"count": 71},
        {"shape": (10**6, 97, 3)},
    ]
    for change in changes:
        with pytest.raises(ValueError, match=r"frame|MP4|images"):
            dataclasses.replace(stored, **change).decode()


def test_a_video_is_decoded_only_from_the_key_frame_that_is_needed():
    stored = encode(FRAMES, "video")
    data = bytearray(stored.data[0])
    with av.open(io.BytesIO(data)) as container:
        packets = [each for each in container.demux(video=0) if each.size]
    keys = [number for number, packet in enumerate(packets) if packet.is_keyframe]
    assert keys == list(range(0, 70, KEY_FRAME_INTERVAL))
    data[packets[1].pos : packets[keys[1]].pos] = bytes(packets[keys[1]].pos - packets[1].pos)
    spoiled = dataclasses.replace(stored, data=[bytes(data)])
    assert frame_numbers(spoiled.decode([0, 40])) == [0, 40]
    with pytest.raises(ValueError, match="MP4"):
        spoiled.decode([20])


def test_any_player_shows_a_stored_video_in_its_true_colours():
    with av.open(io.BytesIO(encode(FRAMES, "video").data[0])) as container:
        shown = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode()])
    assert shown.shape == (70, 50, 98, 3)
    assert np.abs(shown[:, :49, :97] - FRAMES.astype(int)).mean() < 2


def test_a_video_has_one_encoder_thread_and_the_same_bytes_each_time():
    stored = encode(FRAMES, "video")
    assert b" threads=1 lookahead_threads=1 " in stored.data[0]
    assert stored == encode(FRAMES, "video")


def test_quality_sets_the_fidelity_of_a_video_at_any_frame_rate():
    noise = np.random.default_rng(0).integers(0, 256, (20, 64, 64, 1), np.uint8)

    def fidelity(quality, rate):
        return cv2.PSNR(encode(noise, "video", quality, rate).decode(), noise)

    assert fidelity(1, 25) < fidelity(50, 25) < fidelity(90, 25) < fidelity(100, 25)
    for rate in (0.001, 2, 60, 5000):
        assert fidelity(90, rate) == pytest.approx(fidelity(90, 25), abs=1.5)


def test_a_jpeg_of_odd_size_owes_nothing_to_the_memory_around_it():
    def encode_within(fill):
        luma, blue, red = to_planes((FRAMES[5],))
        within = np.pad(luma, 8, constant_values=fill)[8:-8, 8:-8]
        pictures = Pictures([(within, blue, red)])
        return codec_of("jpeg").encode(pictures, quality=90, frame_rate=1)

    assert encode_within(0) == encode_within(255)


def test_an_array_from_pictures_is_fresh_and_writable():
    pictures = Pictures.from_array(FRAMES)
    pictures.to_array()[:] = 0
    assert (len(pictures), *pictures.shape) == (70, 49, 97, 3)
    assert frame_numbers(pictures.to_array()) == list(range(70))


@pytest.mark.parametrize("array", [FRAMES / 255, FRAMES[0], FRAMES[..., :2], FRAMES[:, :0]])
def test_an_array_that_is_not_frames_is_refused(array):
    with pytest.raises(ValueError, match="the frames are"):
        Pictures.from_array(array)
