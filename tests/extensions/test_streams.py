"""`video` is only the first stream: records, `verify` and both readers take any number."""

import numpy as np
import pytest

from clipshard import reader
from clipshard.records.schema import Stream
from tests.support.datasets import Clip, write_dataset
from tests.support.videos import frame_numbers

OTHERS = [
    Stream(name="side", encoding="png", channels=1, height=20, width=60),
    Stream(name="top", encoding="video", channels=3, height=24, width=72),
]
NAMES = ("video", "side", "top")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    clips = [Clip("a", 9, 0), Clip("b", 4, 100)]
    return write_dataset(tmp_path_factory.mktemp("out"), clips, more_streams=OTHERS, part_frames=4)


def test_it_verifies(folder, command):
    assert "is sound" in command("verify", folder, "--decode").out


def test_whole_clips_have_each_stream_at_its_own_size(folder):
    clips = list(reader.open_arrays(folder))
    np.testing.assert_equal(list(reader.open_dataset(folder).videos().as_numpy_iterator()), clips)
    assert [clips[0][name].shape[1:] for name in NAMES] == [(16, 48, 3), (20, 60, 1), (24, 72, 3)]
    assert [frame_numbers(clips[1][name]) for name in NAMES] == [[100, 101, 102, 103]] * 3


@pytest.mark.parametrize("shuffle", [False, True])
def test_windows_have_the_same_frames_of_each_stream(folder, shuffle):
    view = reader.open_dataset(folder).windows(size=3, keys=NAMES, shuffle=shuffle)
    windows = sorted(list(map(frame_numbers, each)) for each in view.as_numpy_iterator())
    assert windows == [[[n, n + 1, n + 2]] * 3 for n in (*range(7), 100, 101)]
