"""Shuffling, sharding, keys and augmenting, as a training loop meets them."""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from clipshard import reader
from clipshard.reader.core.options import ReadOptions
from clipshard.reader.finishing import Finishing
from clipshard.reader.tf.delivery import DRAW, Delivery
from tests.reader.numbered import expected_windows, read, taken
from tests.support.datasets import FRAME_US, Clip, write_dataset


def test_shuffling_differs_each_epoch_and_repeats_with_its_seed(tmp_path):
    clips = [Clip(f"{n:02}") for n in range(60)]
    data = reader.open_dataset(write_dataset(tmp_path, clips, shards=3, encoding=None))

    def epochs(seed):
        view = data.examples(shuffle=True, seed=seed, keys="id")
        return [list(map(int, read(view))) for _ in range(2)]

    first, second = epochs(0)
    assert sorted(first) == sorted(second) == list(range(60))
    assert first != second
    assert {number // 20 for number in first[:15]} == {0, 1, 2}, "shards are mixed"
    assert np.mean(np.diff(first) == 1) < 0.2, "records are mixed"
    assert epochs(0) == [first, second]
    assert epochs(1)[0] != first


def test_shuffled_windows_are_all_there_once(data, clips):
    windows = list(map(taken, read(data.windows(size=3, stride=2, shift=2, shuffle=True, seed=0))))
    assert windows != sorted(windows) == expected_windows(clips, 3, 2, 2)


@pytest.mark.slow
@pytest.mark.parametrize("buffer_mb", [256, 1])
def test_a_batch_of_windows_draws_on_many_recordings(tmp_path, buffer_mb):
    pixels = np.zeros((120, 16, 48, 3), np.uint8)  # 11 MB in all
    clips = [Clip(str(n), 120, pixels=pixels) for n in range(40)]
    folder = write_dataset(tmp_path, clips, encoding="raw", shards=2, part_frames=70)
    view = reader.open_dataset(folder).windows(
        size=4,
        batch_size=32,
        shuffle=True,
        shuffle_buffer_mb=buffer_mb,
        seed=0,
        keys=("id", "timestamps"),
    )
    batches = read(view)
    assert np.mean([len(set(ids)) for ids, _ in batches]) >= 12
    starts = [pair for ids, times in batches for pair in zip(ids, times[:, 0], strict=True)]
    assert len(set(starts)) == len(starts) == 40 * 117
    of_one = [time // FRAME_US for clip_id, time in starts if clip_id == b"0"]
    assert np.mean(np.diff(of_one) == 1) < 0.3, "windows are shuffled one by one"


def test_more_readers_than_clips_share_them_all(tmp_path):
    data = reader.open_dataset(write_dataset(tmp_path, [Clip("a"), Clip("b")], encoding=None))
    shares = [read(data.examples(shard=(n, 3), shuffle=True, keys="id")) for n in range(3)]
    assert shares == [[], [b"a"], [b"b"]]


def test_readers_get_equal_shares_of_one_recordings_windows(tmp_path):
    data = reader.open_dataset(write_dataset(tmp_path, [Clip("a", 12)], encoding="raw"))
    shares = [read(data.windows(size=3, shard=(n, 2), keys="video")) for n in range(2)]
    (whole,) = read(data.videos(keys="video"))
    assert [len(share) for share in shares] == [5, 5]
    np.testing.assert_array_equal(shares[0] + shares[1], [whole[n : n + 3] for n in range(10)])


def deliver(video, images=("video",), **options):
    """A view of one sample an epoch."""
    sample = {"video": video, "mask": [True, False], "label": 3}
    finishing = Finishing(options=ReadOptions(**options), images=images)
    return Delivery(finishing=finishing, steps=1).dataset(
        lambda epoch: epoch.keys().take(1).map(lambda key: sample | {DRAW: key})
    )


def test_keys_shape_the_element():
    view = deliver(0, keys=({"x": "label"}, ["mask", ("label",)]), repeat=True)
    assert view.cardinality() == tf.data.INFINITE_CARDINALITY
    inputs, (mask, (label,)) = next(view.as_numpy_iterator())
    assert (inputs, mask.tolist(), label) == ({"x": 3}, [True, False], 3)


def test_augment_keeps_padding_black():
    video = np.zeros((2, 4, 4, 1), np.uint8)
    augment = reader.Augment(brightness=0.5)
    videos = np.array(read(deliver(video, augment=augment, seed=0, repeat=10, keys="video")))
    assert videos[:, 0].any()
    assert not videos[:, 1].any()


def test_augment_takes_a_function_with_or_without_a_seed():
    def brighten(video):
        if tf.reduce_max(video) < 5:  # a tensor's truth, which needs AutoGraph
            video += 1
        return video

    def noise(video, seed):
        return tf.random.stateless_uniform([], seed)

    def augmented(augment, images=("video",)):
        return read(deliver(1, images, augment=augment, seed=0, repeat=3, keys="video"))

    assert augmented(brighten) == [2, 2, 2]
    assert len(set(augmented(noise))) == 3
    assert augmented(noise) == augmented(noise)
    assert augmented(lambda sample: sample | {"video": sample["label"]}, images=()) == [3, 3, 3]
    with pytest.raises(reader.OptionError, match="augment returned a dict"):
        augmented(lambda video: {"video": video})


def test_augment_takes_tensorflows_own_random_functions():
    video = np.uint8([[[[1], [2]]]])
    videos = read(deliver(video, augment=tf.image.random_flip_left_right, repeat=60, keys="video"))
    assert {tuple(each.ravel()) for each in videos} == {(1, 2), (2, 1)}


def test_what_numpy_code_augments_is_batched():
    def negate(video):
        return tf.numpy_function(np.invert, [video], tf.uint8)

    def batches(augment, images):
        video = np.zeros((2, 1, 1, 1), np.uint8)
        return read(deliver(video, images, augment=augment, batch_size=2, keys="video"))

    assert batches(negate, ["video"])[0].tolist() == [[[[[255]]]] * 2]
    with pytest.raises(reader.OptionError, match=r"video has no known shape.*ensure_shape"):
        batches(lambda sample: {"video": negate(sample["video"])}, [])


class Recorder(keras.Model):
    """Keeps what `fit` feeds it."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def train_step(self, data):
        object.__setattr__(self, "last", [each.numpy().tobytes() for each in data])
        self.seen.append(tuple(self.last))
        return {}


@pytest.mark.parametrize(
    ("options", "changing"),
    [
        ({"random": True, "crop": 8}, (True, True)),
        pytest.param(
            {"augment": reader.Augment(pad=4, brightness=0.3)},
            (False, True),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_random_choices_differ_in_each_epoch_of_fit(tmp_path, options, changing):
    still = np.random.default_rng(0).integers(256, size=(1, 16, 48, 3), dtype=np.uint8)
    clips = [Clip(str(n), 30, pixels=still.repeat(30, 0)) for n in range(4)]
    data = reader.open_dataset(write_dataset(tmp_path, clips, encoding="raw"))

    def fit():
        model = Recorder()
        model.compile(run_eagerly=True)
        keys = ("timestamps", "video")
        view = data.clips(num_frames=2, batch_size=4, seed=5, keys=keys, **options)
        model.fit(view, epochs=3, verbose=0, shuffle=False)
        return list(model.seen)

    epochs = fit()
    for values, changes in zip(zip(*epochs, strict=True), changing, strict=True):
        assert len(set(values)) == (3 if changes else 1)
    assert fit() == epochs


DISTRIBUTED = """
import sys
import tensorflow as tf
from clipshard import reader

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
data = reader.open_dataset(sys.argv[1])
options = dict(num_frames=2, batch_size=2, shuffle=True, random=True, keys=("id", "video"))

def ids(distributed):
    step = tf.function(lambda batch: strategy.run(lambda ids, _: ids, batch), autograph=False)
    results = [strategy.experimental_local_results(step(batch)) for batch in distributed]
    return [each.decode() for result in results for ids in result for each in ids.numpy()]

def of_worker(worker):
    make = lambda context: data.clips(shard=(worker, 3), **options)
    return ids(strategy.distribute_datasets_from_function(make))

print(*sorted(each for worker in range(3) for each in of_worker(worker)))
print(*sorted(ids(strategy.experimental_distribute_dataset(data.clips(**options)))))
print("apache_beam" in sys.modules)
"""


@pytest.mark.slow
def test_a_strategy_reads_each_clip_once(tmp_path):
    folder = write_dataset(tmp_path, [Clip(name) for name in "abcdefghijk"], shards=2)
    done = subprocess.run(
        [sys.executable, "-c", DISTRIBUTED, folder], capture_output=True, text=True
    )
    assert done.stdout.splitlines() == [" ".join("abcdefghijk")] * 2 + ["False"], done.stderr


PEAK_MEMORY = """
import sys, psutil
from clipshard import reader

data, process = reader.open_dataset(sys.argv[1]), psutil.Process()
views = [
    data.windows(size=10, shift=shift, batch_size=32, shuffle=shuffle, shuffle_buffer_mb=32)
    for shift, shuffle in ((5, False), (40, True))
] + [data.clips(num_frames=16, stride=5000, random=True, shuffle=True, repeat=3)]
print(max(process.memory_info().rss for view in views for _ in view))
"""


@pytest.mark.slow
def test_memory_does_not_grow_with_a_clips_length(tmp_path):
    def peak(minutes):
        frames = minutes * 60 * 25
        pixels = np.broadcast_to(np.uint8(7), (frames, 60, 80, 1))
        clip = Clip("long", frames, height=60, width=80, pixels=pixels)
        folder = tmp_path / str(minutes)
        write_dataset(folder, [clip], encoding="raw", channels=1, part_frames=1000)
        script = [sys.executable, "-c", PEAK_MEMORY, folder]
        done = subprocess.run(script, capture_output=True, text=True, check=True)
        for shard in Path(folder).glob("*.tfrecord"):
            shard.unlink()
        return int(done.stdout)

    assert peak(120) - peak(12) < 100_000_000  # the longer clip has 780 MB more
