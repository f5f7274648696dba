"""A sample costs only its own bytes, and those are checked."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import clipshard
from clipshard import reader, storage
from clipshard.reader.core import stretch
from clipshard.records import blocks
from clipshard.records.codecs.base import EncodedFrames
from tests.reader.numbered import expected_windows, numbered_clips, read, taken, write_numbered
from tests.support.datasets import Clip, write_dataset
from tests.support.videos import frame_numbers

FRAME_BYTES = 64 * 48 * 3


@pytest.fixture
def fetched(monkeypatch):
    """The size of each read of a shard."""
    sizes, system = [], type(storage._LOCAL)
    read_each = system.read_each

    def spy(self, path, ranges):
        sizes.extend(length for _, length in ranges)
        return read_each(self, path, ranges)

    monkeypatch.setattr(system, "read_each", spy)
    return sizes


@pytest.fixture(params=["mapped", "unmapped"])
def folder(request, tmp_path, monkeypatch):
    """One clip of 120 frames in three records; `unmapped` as the first release wrote it."""
    with monkeypatch.context() as patch:
        if request.param == "unmapped":
            patch.setattr(blocks, "LARGEST_UNMAPPED", 2**31)
        return write_numbered(
            tmp_path, numbered_clips([120], height=64), encoding="raw", part_frames=40
        )


@pytest.mark.parametrize("framework", ["tf", "arrays"])
def test_once_its_records_are_known_a_sample_reads_only_its_frames(folder, fetched, framework):
    data = clipshard.open(folder)
    view = (data if framework == "tf" else data.arrays).clips(
        num_frames=4, sampling="segments", keys="video"
    )
    list(view)
    fetched.clear()
    assert [frame_numbers(np.asarray(video)) for video in view] == [[16, 46, 76, 106]]
    assert 4 * FRAME_BYTES < sum(fetched) < 4.1 * FRAME_BYTES


def test_shuffled_windows_read_what_they_use(tmp_path, fetched):
    clips = numbered_clips([240], height=64)
    data = clipshard.open(write_numbered(tmp_path, clips, encoding="raw", part_frames=100))
    windows = list(map(taken, read(data.windows(size=8, shift=8, shuffle=True, seed=0))))
    assert windows != sorted(windows) == expected_windows(clips, 8, 8)
    assert sum(fetched) < 1.2 * sum(path.stat().st_size for path in tmp_path.glob("*.tfrecord"))


def test_ids_and_labels_come_from_the_index(folder, fetched):
    assert list(clipshard.open(folder).arrays.clips(keys=("id", "label"))) == [(b"0", 0)]
    assert not fetched


def test_a_damaged_frame_is_reported_in_both_frameworks(folder):
    (shard,) = Path(folder).glob("*.tfrecord")
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    data, message = clipshard.open(folder), rf"{shard.name} is damaged.*clip '0'"
    with pytest.raises(reader.DatasetError, match=message):
        data.arrays.clips()[0]
    with pytest.raises(tf.errors.OpError, match=message):
        read(data.clips())


@pytest.mark.parametrize("framework", ["tf", "arrays"])
@pytest.mark.parametrize(("stride", "start_step"), [(1, 0), (2, 5)])
def test_windows_in_order_decode_each_frame_once(
    tmp_path, monkeypatch, framework, stride, start_step
):
    clips = [Clip("a", 30, 0), Clip("b", 14, 100, width=60, height=24)]
    data = clipshard.open(write_dataset(tmp_path, clips, encoding="video", part_frames=11))
    decode, decoded = EncodedFrames.decode, []

    def spy(*arguments):
        decoded.extend(frame_numbers(pixels := decode(*arguments)))
        return pixels

    monkeypatch.setattr(EncodedFrames, "decode", spy)
    monkeypatch.setattr("clipshard.reader.tf.sliding._MAX_BLOCK_FRAMES", 4)
    options = {"size": 6, "stride": stride, "start_step": start_step, "keys": "video"}
    view = (data if framework == "tf" else data.arrays).windows(**options)
    windows = [frame_numbers(np.asarray(each)) for each in view]
    assert windows == expected_windows(clips, 6, stride=stride)[start_step:]
    assert sorted(decoded) == [*range(start_step, 30), *range(100, 114)]


def test_a_damaged_frame_label_is_not_counted_in_a_subset(tmp_path):
    write_numbered(tmp_path, numbered_clips([9, 9], height=64), encoding="raw")
    info = json.loads((tmp_path / "dataset.json").read_text())
    info["splits"]["train"]["frame_class_counts"] = [2, 3, 3, 3, 3, 2, 2]
    (tmp_path / "dataset.json").write_text(json.dumps(info))

    def counts():
        return clipshard.open(tmp_path).subset("0")._collection.frame_class_counts("train")

    assert counts() == [1, 2, 2, 1, 1, 1, 1]
    (shard,) = tmp_path.glob("*.tfrecord")
    step = b"\n\x05\x1a\x03\n\x01"  # of one small number
    content = shard.read_bytes()
    shard.write_bytes(content.replace(step + b"\x05", step + b"\x06", 1))
    with pytest.raises(reader.DatasetError, match="is damaged"):
        counts()


@pytest.mark.parametrize(
    ("view", "options", "parts"),
    [
        ("windows", {"size": 2, "shift": 9, "shuffle": True}, 1),
        ("clips", {"num_frames": 2, "views": 2}, 2),
    ],
)
def test_samples_with_sound_open_only_their_own_records(
    tmp_path, monkeypatch, view, options, parts
):
    folder = write_numbered(tmp_path, numbered_clips([90]), part_frames=9)
    parts_with, opened = stretch._parts_with, []
    monkeypatch.setattr(
        stretch, "_parts_with", lambda *it: opened.append(parts_with(*it)) or opened[-1]
    )
    getattr(clipshard.open(folder).arrays, view)(**options, batch_size=10)[0]
    assert set(map(len, opened)) == {parts}
