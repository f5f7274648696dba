"""A video that changes after the plan was made gives no clip of its new version."""

import os

import numpy as np
import pytest

from clipshard.media.decode.runs import decode_run
from tests.media.making import Kind, numbered, save_images, write
from tests.media.running import gather, local_files, request_for, seconds

RAW = Kind("rawvideo", pix_fmt="bgr24")  # so that both versions have one size


@pytest.fixture
def versions(tmp_path):
    old = write(tmp_path / "a.avi", numbered(200), RAW)
    os.utime(old, (1000, 1000))
    return old, write(tmp_path / "b.avi", numbered(200, first=500), RAW)


def overwrite(source, target):
    target.write_bytes(source.read_bytes())


@pytest.mark.parametrize("replace", [os.replace, overwrite])
def test_a_run_after_the_change_is_rejected(versions, replace):
    old, new = versions
    request = request_for(old, seconds(0, 1))
    replace(new, old)
    (fault,) = gather(decode_run(request, local_files()), 1)
    assert fault.kind == "mismatch"


def test_a_run_stops_when_its_video_is_overwritten(versions):
    old, new = versions
    answers = decode_run(request_for(old, seconds(0, 1), seconds(7, 8)), local_files())
    first = next(answers)
    overwrite(new, old)
    early, late = gather([first, *answers], 2)
    assert (early.numbers, late.kind) == (list(range(25)), "mismatch")


def test_an_array_that_is_overwritten_midway_is_rejected(tmp_path):
    np.save(path := tmp_path / "a.npy", np.stack(numbered(50)))
    os.utime(path, (1000, 1000))
    answers = decode_run(request_for(path, seconds(0, 0.2), seconds(1, 2)), local_files())
    first = next(answers)
    np.save(path, np.stack(numbered(50, first=500)))
    assert gather([first, *answers], 2)[1].kind == "mismatch"


def test_a_folder_that_gained_an_image_is_rejected(tmp_path):
    save_images(tmp_path, ["1.png", "2.png"], numbered(2))
    os.utime(tmp_path, (1000, 1000))
    request = request_for(tmp_path)
    save_images(tmp_path, ["0.png"], numbered(1))
    assert gather(decode_run(request, local_files()), 1)[0].kind == "mismatch"


def test_a_folder_with_another_time_but_the_same_images_is_kept(tmp_path):
    save_images(tmp_path, ["1.png", "2.png"], numbered(2))
    os.utime(tmp_path)
    request = request_for(tmp_path)
    os.utime(tmp_path, (request.video.modified + 60,) * 2)  # as a mounted bucket may
    assert gather(decode_run(request, local_files()), 1)[0].numbers == [0, 1]
