import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from clipshard import reader
from clipshard.reader.core import memory
from clipshard.records.fields.tensor import Tensor
from tests.support.datasets import Clip, write_dataset
from tests.support.rich import write_rich_dataset
from tests.support.videos import frame_numbers

IDS = [f"clip{n:02d}".encode() for n in range(11)]


@pytest.fixture
def folder(tmp_path):
    clips = [Clip(name.decode(), frames=3, first=10 * n) for n, name in enumerate(IDS)]
    return write_dataset(tmp_path, clips, shards=3, part_frames=2)


def ids(clips):
    return [clip["id"] for clip in clips]


def assert_same_clips(arrays, view):
    for found, expected in zip(arrays, view.as_numpy_iterator(), strict=True):
        assert found.keys() == expected.keys()
        for key, value in expected.items():
            np.testing.assert_array_equal(found[key], value, err_msg=key, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "jpeg"},
        {"encoding": "png", "multi_label": True},
        {"encoding": "raw", "channels": 1},
        {"encoding": "video"},
    ],
)
def test_clips_are_those_of_the_tensorflow_reader(options, tmp_path):
    folder = write_rich_dataset(tmp_path, **options)
    assert_same_clips(reader.open_arrays(folder), reader.open_dataset(folder).videos())


def test_a_dataset_of_tensors_alone_gives_its_examples(tmp_path):
    clips = [Clip(f"row{n}", values={"x": np.full((2, 2), n)}) for n in range(3)]
    kinds = [Tensor(name="x", dtype="uint32", shape=(2, 2))]
    folder = write_dataset(tmp_path, clips, encoding=None, fields=kinds)
    assert_same_clips(reader.open_arrays(folder), reader.open_dataset(folder).examples())


def test_clips_can_be_counted_and_indexed(folder):
    arrays = reader.open_arrays(folder)
    assert len(arrays) == 11
    assert frame_numbers(arrays[np.int64(4)]["video"]) == [40, 41, 42]
    assert arrays[-1]["id"] == IDS[-1]
    with pytest.raises(IndexError):
        arrays[11]


def test_the_order_follows_from_the_seed_and_the_epoch(folder):
    def order(seed, epoch):
        return ids(reader.open_arrays(folder, shuffle=True, seed=seed, epoch=epoch, keys=["id"]))

    orders = [order(0, 0), order(0, 1), order(1, 0), order(None, 0), order(None, 0), IDS]
    assert len(set(map(tuple, orders))) == len(orders)
    assert all(sorted(each) == IDS for each in orders)
    arrays = reader.open_arrays(folder, shuffle=True, seed=0)
    arrays.set_epoch(1)
    assert ids(arrays) == ids(pickle.loads(pickle.dumps(arrays))) == order(0, 1)


@pytest.mark.parametrize("count", [2, 5, 13])
def test_shares_hold_each_clip_once_even_with_no_common_seed(folder, count):
    shares = [ids(reader.open_arrays(folder, shuffle=True, shard=(n, count))) for n in range(count)]
    assert sorted(name for share in shares for name in share) == IDS
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_processes_read_their_pickled_shares_without_tensorflow_or_beam(folder):
    worker = (
        "import pickle, sys; clips = list(pickle.load(sys.stdin.buffer));"
        "assert not {'tensorflow', 'apache_beam'} & set(sys.modules);"
        "pickle.dump(clips, sys.stdout.buffer)"
    )
    clips = []
    for index in range(2):
        share = pickle.dumps(reader.open_arrays(folder, shuffle=True, shard=(index, 2)))
        output = subprocess.check_output([sys.executable, "-c", worker], input=share)
        clips += pickle.loads(output)
    found = sorted((clip["id"], frame_numbers(clip["video"])[0]) for clip in clips)
    assert found == [(name, 10 * n) for n, name in enumerate(IDS)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "val"}, "there are train"),
        ({"keys": ["frames"]}, "give some of id, label, length"),
        ({"shard": (2, 2)}, "index < count"),
        ({"epoch": -1}, "epoch is -1"),
    ],
)
def test_a_wrong_argument_raises_at_once(folder, options, message):
    with pytest.raises(reader.OptionError, match=message):
        reader.open_arrays(folder, **options)


def test_a_damaged_record_names_its_file_and_clip(folder):
    shard = Path(folder, "train-00001-of-00003.tfrecord")
    data = bytearray(shard.read_bytes())
    data[100] ^= 1
    shard.write_bytes(data)
    with pytest.raises(reader.DatasetError, match=rf"{shard.name} is damaged.*'clip03'"):
        list(reader.open_arrays(folder))


def test_a_clip_larger_than_memory_is_refused_but_its_labels_can_be_read(folder, monkeypatch):
    monkeypatch.setattr(memory, "memory_bytes", lambda: 1000)
    with pytest.raises(reader.OptionError, match=r"6\.9 kB decoded"):
        reader.open_arrays(folder)[0]
    assert reader.open_arrays(folder, keys=["length"])[0] == {"length": 3}
