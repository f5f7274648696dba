"""Arrays and folders of images as videos."""

import pickle
import struct

import cv2
import numpy as np
import pytest

from clipshard.media.decode.stills import cubes
from tests.media.making import numbered, save_images
from tests.media.running import decode, decode_all, frames, seconds

NOISE = np.random.default_rng(0).integers(0, 256, (7, 13, 17, 4), np.uint8)


def save(path, array):
    np.save(path, array)
    return path


@pytest.mark.parametrize("encoding", ["png", "raw"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_cubes_are_stored_without_loss(tmp_path, encoding, order, monkeypatch):
    monkeypatch.setattr(cubes, "_BATCH_BYTES", 2000)
    cases = [
        (NOISE[..., :3], "rgb", NOISE[..., :3]),
        (NOISE, "rgb", NOISE[..., :3]),
        (NOISE[..., :1], "gray", NOISE[..., :1]),
        (NOISE[..., 0], "gray", NOISE[..., :1]),
        (NOISE[..., :1], "rgb", NOISE[..., :1].repeat(3, axis=3)),
    ]
    for array, color, right in cases:
        path = save(tmp_path / "a.npy", np.array(array, order=order))
        np.testing.assert_array_equal(decode(path, encoding=encoding, color=color).pixels, right)


def test_a_cube_follows_the_rules_of_time_at_its_given_rate(tmp_path):
    path = save(tmp_path / "a.npy", np.stack(numbered(100)))
    assert decode(path).times[:2] == [0, 40_000]
    clip = decode(path, seconds(2, 20), source_fps=10, fps=0.5, number_frames=True)
    assert clip.numbers == clip.source_frames == [20, 40, 60, 80]
    assert (clip.parts[0].source_length, clip.parts[0].is_clamped) == (100, True)
    assert decode(path, frames(10, 20), num_frames=2, short_side=24).numbers == [12, 17]
    assert decode(path, num_frames=2, source_fps=1).numbers == [25, 75]
    assert decode(path, seconds(4, 5)).kind == "empty_span"


@pytest.mark.parametrize(
    "array", [NOISE.astype(np.float32), NOISE[0, 0], NOISE[:0], NOISE.transpose(0, 3, 1, 2)]
)
def test_an_array_that_is_no_video_is_refused_with_its_type_and_shape(tmp_path, array):
    assert f"{array.dtype} {list(array.shape)}" in decode(save(tmp_path / "a.npy", array)).reason


def test_a_cube_of_objects_is_never_unpickled(tmp_path, monkeypatch):
    path = save(tmp_path / "a.npy", np.full((1, 1, 1, 3), None))
    for name in ("load", "loads"):
        monkeypatch.setattr(pickle, name, pytest.fail)
    assert "object" in decode(path).reason


def test_a_cut_cube_keeps_the_clips_before_the_cut(tmp_path):
    path = save(tmp_path / "a.npy", np.stack(numbered(100)))
    path.write_bytes(path.read_bytes()[:700_000])
    early, whole, late = decode_all(path, seconds(0, 2), seconds(0), seconds(3, 4))
    assert early.numbers == list(range(50))
    assert whole.kind == late.kind == decode(path, frames(60, 70)).kind == "truncated"
    path.write_bytes(path.read_bytes()[:40])
    assert "header" in decode(path).reason


def test_images_are_taken_in_natural_order_and_other_files_ignored(tmp_path):
    save_images(tmp_path, [f"take2_{n}.{('jpg', 'PNG')[n % 2]}" for n in range(12)], numbered(12))
    save_images(tmp_path, ["._take2_3.jpg", "cover.jpg"], numbered(2, first=99))
    (tmp_path / "Thumbs.db").write_text("not an image")
    (tmp_path / "5.jpg").mkdir()
    clip = decode(tmp_path, source_fps=10)
    assert clip.numbers == list(range(12))
    assert clip.times == list(range(0, 1_200_000, 100_000))


def test_images_are_stored_without_loss_and_at_the_size_of_the_first(tmp_path):
    images = [*NOISE[:2, ..., :3], NOISE[2, ..., :3].repeat(2, 0).repeat(2, 1)]
    save_images(tmp_path, ["1.png", "2.bmp", "3.png"], images)
    np.testing.assert_array_equal(decode(tmp_path, encoding="png").pixels, NOISE[:3, ..., :3])


def test_a_photograph_is_turned_as_its_tag_says(tmp_path):
    data = cv2.imencode(".jpg", numbered(1)[0])[1].tobytes()
    tag = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    (tmp_path / "1.jpg").write_bytes(
        data[:2] + b"\xff\xe1\0" + bytes([len(tag) + 2]) + tag + data[2:]
    )
    assert decode(tmp_path).pixels.shape == (1, 96, 48, 3)


@pytest.mark.parametrize("name", ["0.jpg", "5.jpg", "5.png"])
@pytest.mark.parametrize("share", [0, 0.8])
def test_a_damaged_image_costs_the_clips_that_take_it(tmp_path, name, share):
    save_images(tmp_path, [f"{n}{name[1:]}" for n in range(10)], numbered(10))
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(share * len(data))])
    whole, late = decode_all(tmp_path, frames(0), frames(6))
    assert (whole.kind, whole.reason[:5]) == ("damaged", name)
    assert late.numbers == [6, 7, 8, 9]


def test_a_folder_with_no_images_is_refused(tmp_path):
    assert "no images" in decode(tmp_path).reason
