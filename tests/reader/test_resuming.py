"""Epochs, resuming and sharing: a run is the same however it is cut up."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import clipshard
from clipshard import Augment, storage
from tests.reader.numbered import numbered_clips, read, write_numbered
from tests.support.datasets import Clip, write_dataset

RUN = {
    "num_frames": 2,
    "crop": 12,
    "random": True,
    "shuffle": True,
    "augment": Augment(flip_horizontal=True),
    "batch_size": 4,
    "seed": 3,
    "keys": "video",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Ten clips of noise, so three batches an epoch."""
    noise = np.random.default_rng(0).integers(256, size=(10, 9, 16, 48, 3), dtype=np.uint8)
    clips = [Clip(str(n), 9, 10 * n, pixels=pixels) for n, pixels in enumerate(noise)]
    return write_dataset(tmp_path_factory.mktemp("noise"), clips, encoding="raw", shards=2)


@pytest.fixture(scope="module")
def unbroken(folder):
    batches = digests(clipshard.open(folder).arrays.clips(**RUN, repeat=4))
    assert len(set(batches)) == 12
    return batches


def digests(batches):
    return [hash(np.asarray(batch).tobytes()) for batch in batches]


@pytest.mark.parametrize(
    ("options", "rest"),
    [
        ({"repeat": 4, "start_step": 7}, slice(7, None)),
        ({"repeat": 4, "start_step": 12}, slice(0, 0)),
        ({"repeat": 3, "epoch": 1}, slice(3, 9)),
        ({"epoch": 2, "start_step": 1}, slice(7, 9)),
    ],
)
def test_a_resumed_view_is_the_rest_of_the_run(folder, unbroken, options, rest):
    data = clipshard.open(folder)
    assert digests(data.arrays.clips(**RUN, **options)) == unbroken[rest]
    assert digests(read(data.clips(**RUN, **options))) == unbroken[rest]


def test_each_pass_is_the_next_whole_epoch_and_an_unused_iterator_is_none(folder, unbroken):
    view = clipshard.open(folder).clips(**RUN, epoch=1, start_step=2)
    passes = [(iter(view), digests(view))[1] for _ in range(3)]
    assert passes == [unbroken[5:6], unbroken[6:9], unbroken[9:]]


def test_an_endless_view_resumes_and_has_no_length(folder, unbroken):
    data, options = clipshard.open(folder), RUN | {"repeat": True, "start_step": 4}
    arrays, view = data.arrays.clips(**options), data.clips(**options)
    assert digests(view.take(8)) == digests(arrays[n] for n in range(8)) == unbroken[4:]
    assert view.cardinality() == tf.data.INFINITE_CARDINALITY
    with pytest.raises(TypeError, match="repeat=True has no len"):
        len(arrays)


def test_nothing_before_the_start_is_read(folder, monkeypatch):
    read_ranges, paths = storage.read_ranges, set()
    monkeypatch.setattr(
        storage, "read_ranges", lambda path, it: paths.add(path) or read_ranges(path, it)
    )
    assert len(read(clipshard.open(folder).windows(size=2, start_step=43))) == 37
    assert [storage.name_of(path) for path in paths] == ["train-00001-of-00002.tfrecord"]


def test_an_array_view_moves_on_only_when_told(folder, unbroken):
    view = clipshard.open(folder).arrays.clips(**RUN, epoch=1, start_step=1)
    view.set_epoch(1)
    assert digests(view) == digests(view) == unbroken[4:6]
    begun = iter(view)
    view.set_epoch(3)
    assert digests(begun) == unbroken[4:6]
    assert digests(view) == digests(pickle.loads(pickle.dumps(view))) == unbroken[9:]
    assert digests([view[-1]]) == unbroken[-1:]
    with pytest.raises(IndexError):
        view[3]


def test_without_a_seed_every_copy_of_a_view_has_the_same_one(folder):
    one, other = (clipshard.open(folder).arrays.clips(**RUN | {"seed": None}) for _ in range(2))
    copy = pickle.loads(pickle.dumps(one))
    copy.set_epoch(0)
    assert digests(one) == digests(copy) != digests(other)


def test_threads_may_read_overlapping_windows_in_any_order(folder):
    view = clipshard.open(folder).arrays.windows(size=3, stride=2, keys="video")
    order = np.random.default_rng(0).permutation(len(view))
    expected = digests(view)
    with ThreadPoolExecutor(4) as pool:
        assert digests(pool.map(view.__getitem__, order)) == [expected[n] for n in order]


@pytest.mark.parametrize(
    ("pure_graph", "options", "after"),
    [
        (False, {"repeat": 4}, lambda view: view),
        (True, {"repeat": True}, lambda view: view),
        (False, {}, lambda view: view.repeat()),
    ],
)
def test_a_restored_iterator_goes_on_with_its_run(folder, tmp_path, pure_graph, options, after):
    def begin():
        iterator = iter(
            after(clipshard.open(folder, pure_graph=pure_graph).clips(**RUN, **options))
        )
        return iterator, tf.train.Checkpoint(iterator=iterator)

    (first, saver), (second, restorer) = begin(), begin()
    before = digests(next(first) for _ in range(5))
    restorer.restore(saver.save(tmp_path / "saved"))
    rest = digests(next(first) for _ in range(7))
    assert digests(next(second) for _ in range(7)) == rest
    assert len({*before, *rest}) == 12


def test_a_pure_graph_begins_at_any_epoch(folder):
    data = clipshard.open(folder, pure_graph=True)
    view = data.clips(**RUN)
    passes = [digests(view) for _ in range(3)]
    assert digests(read(data.clips(**RUN, epoch=1, repeat=3))) == passes[1] + passes[2]


def test_tensorflows_global_seed_serves_a_view_that_has_none(folder):
    def run():
        tf.random.set_seed(0)
        try:
            return digests(clipshard.open(folder, pure_graph=True).clips(**RUN | {"seed": None}))
        finally:
            tf.random.set_seed(None)

    assert run() == run()


@pytest.mark.parametrize(
    ("view", "options", "steps"),
    [
        ("examples", {"batch_size": 8}, 3),
        ("examples", {}, 31),
        ("clips", {"batch_size": 8, "views": 2}, 7),
        ("videos", {"batch_size": 8, "buckets": [3]}, 3),
    ],
)
def test_with_drop_remainder_all_shares_take_the_same_steps(tmp_path, view, options, steps):
    clips = [Clip(str(n), 1 + 3 * (n >= 32 and n % 2)) for n in range(63)]
    data = clipshard.open(write_dataset(tmp_path, clips), pure_graph=True)
    for index in range(2):
        share = options | {"shard": (index, 2), "drop_remainder": True, "keys": "id"}
        np.testing.assert_equal(
            read(getattr(data, view)(**share)), list(getattr(data.arrays, view)(**share))
        )
        assert len(getattr(data.arrays, view)(**share)) == steps


@pytest.mark.slow
def test_tf_data_service_gives_each_sample_once(tmp_path):
    write_numbered(tmp_path, numbered_clips([5, 20, 6, 14, 9, 7]), shards=3, part_frames=8)
    command = [sys.executable, "-m", "tests.reader.serve", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stdout.split() == ["same"] * 24, done.stderr


LEAVING = """
import sys, clipshard
data = clipshard.open(sys.argv[1])
slow = [clipshard.Augment(resized_crop=size) for size in (1200, 900)]
batches = iter(data.clips(num_frames=8, shuffle=True, repeat=True, augment=slow))
print(next(batches)["video"].shape)
"""


@pytest.mark.slow
def test_a_program_can_end_in_mid_epoch(folder):
    for _ in range(3):
        done = subprocess.run(
            [sys.executable, "-c", LEAVING, folder], capture_output=True, text=True, timeout=60
        )
        assert (done.returncode, done.stdout) == (0, "(8, 900, 900, 3)\n"), done.stderr
