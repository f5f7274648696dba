"""Which frames and pixels a sample has. `test_frameworks` shows that tf.data agrees with these."""

from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import clipshard
from clipshard import Augment, reader
from clipshard.reader.core.draws import KEYS, Draw
from clipshard.records.fields.frame_labels import FrameLabels
from tests.reader.numbered import FRAME_SAMPLES, read, taken
from tests.support.datasets import FRAME_US, Clip, write_dataset
from tests.support.videos import frame_numbers


@pytest.fixture(scope="module")
def arrays(data):
    return data.arrays


def numbers(sample):
    assert sample["timestamps"].tolist() == [n * FRAME_US for n in frame_numbers(sample["video"])]
    assert sample["pose"][:, 0].tolist() == frame_numbers(sample["video"])
    assert sample["mask"].all()
    assert sample["length"] == len(sample["video"])
    return frame_numbers(sample["video"])


def coordinates(tmp_path, *sizes):
    """A clip of each size, whose pixels are their own row and column."""
    grids = [np.dstack([*np.indices(size), np.zeros(size)]).astype(np.uint8) for size in sizes]
    clips = [
        Clip(str(n), 4, height=len(grid), width=grid.shape[1], pixels=np.stack([grid] * 4))
        for n, grid in enumerate(grids)
    ]
    return clipshard.open(write_dataset(tmp_path, clips, encoding="raw")).arrays


@given(key=st.integers(0, KEYS - 1), count=st.integers(1, 3000))
def test_a_shuffled_order_has_everything_once(key, count):
    assert sorted(Draw(key).shuffled(np.arange(count), count)) == list(range(count))


def test_a_long_order_is_well_mixed_and_can_be_entered_anywhere():
    order = Draw(1).shuffled(np.arange(100_000), 100_000)
    assert abs(np.corrcoef(order[:-1], order[1:])[0, 1]) < 0.02
    assert abs(np.corrcoef(order, np.arange(100_000))[0, 1]) < 0.02
    assert Draw(1).shuffled(np.array([70_000]), 100_000) == order[70_000]


def test_a_draw_is_the_same_number_in_every_library():
    labels = [0, 1, KEYS - 1]
    expected = [Draw(KEYS - 1).at(label).at("crop").key for label in labels]
    for given_as in (np.array(labels), tf.constant(labels, tf.int64)):
        assert list(Draw(KEYS - 1).at(given_as).at("crop").key) == expected


def test_segments_take_the_middle_of_each_equal_part(arrays, clips):
    for clip, sample in zip(clips, arrays.clips(num_frames=4, sampling="segments"), strict=True):
        assert numbers(sample) == [clip.first + int((k + 0.5) * clip.frames / 4) for k in range(4)]
        assert sample["audio_length"] == (np.ptp(numbers(sample)) + 1) * FRAME_SAMPLES


def test_random_segments_take_any_frame_of_each_part(arrays):
    view = arrays.clips(num_frames=4, sampling="segments", random=True, seed=0, repeat=60)
    frames = np.array([numbers(view[n]) for n in range(1, len(view), 6)]) - 101
    assert [set(column) for column in frames.T] == [
        set(range(*edges)) for edges in [(0, 5), (5, 11), (11, 17), (17, 23)]
    ]
    assert len({*map(tuple, frames)}) > 50


def test_views_of_segments_are_spread_within_them(arrays):
    view = arrays.clips(num_frames=2, sampling="segments", views=3)
    assert [numbers(view[n]) for n in range(6, 9)] == [[201, 204], [202, 205], [203, 206]]


@pytest.mark.parametrize(("short", "expected"), [("loop", [1, 3, 2, 1]), ("hold", [1, 3, 3, 3])])
def test_a_short_clip_is_looped_or_held(arrays, short, expected):
    view = arrays.clips(num_frames=4, stride=2, short=short)
    assert numbers(view[0]) == expected
    assert numbers(view[1]) == [109, 111, 113, 115]


def test_three_crops_lie_along_the_longer_side(tmp_path):
    view = coordinates(tmp_path, (12, 30), (30, 12)).clips(num_frames=2, crop=10, crops=3, views=2)
    wide, tall = [(1, 0), (1, 10), (1, 20)], [(0, 1), (10, 1), (20, 1)]
    assert [tuple(each["video"][0, 0, 0, :2]) for each in view] == wide * 2 + tall * 2
    assert [each["view"] for each in view] == [*range(6)] * 2
    assert [each["timestamps"][0] // FRAME_US for each in view] == [0, 0, 0, 2, 2, 2] * 2


def test_each_window_has_its_own_random_crop_and_its_target_shares_it(tmp_path):
    options = {"size": 2, "horizon": 1, "target": "video", "crop": 10, "random": True, "seed": 0}
    augment = Augment(flip_horizontal=True)
    view = coordinates(tmp_path, (12, 30)).windows(**options, repeat=20, augment=augment)
    assert all((each["video"] == each["target"]).all() for each in view)
    assert len({each["target"].tobytes() for each in view}) > 25


def test_a_target_is_any_per_frame_key(arrays):
    options = {"size": 2, "stride": 2, "horizon": 2}
    for sample in arrays.windows(**options, target="pose", target_size=3):
        assert sample["target"][:, 0].tolist() == [taken(sample)[-1] + n for n in (2, 3, 4)]
    assert len(arrays.windows(**options, target="pose", target_size=3)) == 17 + 8
    sample = arrays.windows(**options, target="video")[0]
    assert frame_numbers(sample["target"][None]) == [105]
    assert arrays.windows(**options, target="timestamps", keys="target")[0] == 105 * FRAME_US


def test_normalizing_follows_augmenting_and_leaves_padding_zero(arrays):
    plain = arrays.clips(num_frames=4)[0]["video"]
    video = arrays.clips(num_frames=4, normalize="imagenet", augment=lambda it: it // 2)[0]["video"]
    expected = (plain[:3] // 2 / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(video[:3], expected, atol=1e-5)
    assert video.dtype == np.float32
    assert not video[3].any()


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_mirrored_sample_has_mirrored_labels(tmp_path, multi_label):
    pixels = np.zeros((2, 16, 48, 3), np.uint8)
    pixels[:, :, 0] = 255
    values = {"frame_labels": [(0,), (2,)]}
    clips = [Clip(str(n), 2, labels=(n,), pixels=pixels, values=values) for n in range(3)]
    names = dict.fromkeys(["classes", "frame_classes"], ("left", "right", "up"))
    layout = {"encoding": "raw", "multi_label": multi_label, **names}
    folder = write_dataset(tmp_path, clips, fields=[FrameLabels(multi_label=multi_label)], **layout)
    data, augment = (
        clipshard.open(folder),
        Augment(flip_horizontal=True, flip_labels={"left": "right"}),
    )
    options = {"size": 1, "horizon": 1, "augment": augment, "seed": 0, "repeat": 12}
    samples, found = list(data.arrays.windows(**options)), set()
    for each in samples:
        labels = each["label"], each["frame_labels"][0], each["target"]
        indices = (int(label.argmax() if multi_label else label) for label in labels)
        found.add((each["id"], bool(each["video"][0, 0, -1, 0]), *indices))
    kept = {(b"%d" % n, False, n, 0, 2) for n in range(3)}
    assert found == kept | {(b"%d" % n, True, [1, 0, 2][n], 1, 2) for n in range(3)}
    alone = read(data.windows(**options, keys="label"))
    np.testing.assert_equal(alone, [each["label"] for each in samples])


def test_a_function_can_change_the_whole_sample_and_add_keys(data):
    def change(sample, seed):
        return {"first": sample["pose"][0], "seed": seed}

    options = {"num_frames": 2, "augment_sample": change, "seed": 0, "keys": ("first", "seed")}
    pairs = list(data.arrays.clips(**options))
    assert [first[0] for first, _ in pairs] == [1, 111, 203, 301, 407, 502]
    assert len({tuple(seed) for _, seed in pairs}) == 6
    np.testing.assert_equal(read(data.clips(**options)), pairs)
    with pytest.raises(reader.OptionError, match=r"no key 'video'.*there are first, seed"):
        data.clips(**options | {"keys": "video"})


@pytest.mark.parametrize("step", [-1, 2])
def test_normalizing_keeps_the_frames_that_a_function_has_moved(data, step):
    one, options = data.subset("0"), {"num_frames": 4, "keys": "video"}
    moved = one.arrays.clips(**options)[0][::step]
    options |= {"augment": lambda video: video[::step], "normalize": (0.5, 0.5)}
    is_real = moved.any((1, 2, 3))
    for (video,) in (one.arrays.clips(**options), read(one.clips(**options))):
        np.testing.assert_allclose(video[is_real], moved[is_real] / 127.5 - 1, atol=1e-5)


def test_buckets_go_by_stored_lengths_whatever_a_function_makes_of_them(data):
    def change(sample):
        return {"id": sample["id"], "length": sample["length"] * 0}

    options = {"buckets": [6], "batch_size": 3, "augment_sample": change}
    batches = read(data.videos(**options))
    assert [sorted(batch["id"]) for batch in batches] == [[b"1", b"2", b"4"], [b"0", b"3", b"5"]]
    np.testing.assert_equal(batches, list(data.arrays.videos(**options)))


@pytest.mark.parametrize(("dtype", "bits"), [(float, 32), (np.float64, 64), (tf.half, 16)])
def test_a_dtype_means_what_it_does_to_tensorflow(arrays, dtype, bits):
    assert arrays.clips(dtype=dtype)[0]["video"].dtype == f"float{bits}"


def test_a_subclass_of_augment_is_called(arrays):
    class Halving(Augment):
        def __call__(self, video, seed):
            return super().__call__(video, seed) // 2

    video = arrays.clips(augment=Halving(), keys="video")[0]
    np.testing.assert_array_equal(video, arrays.clips(keys="video")[0] // 2)


def test_augment_gives_the_same_on_an_array_and_on_a_tensor():
    video = np.random.default_rng(0).integers(256, size=(2, 9, 12, 3), dtype=np.uint8)
    augment = Augment(pad=2, flip_horizontal=True, flip_vertical=True, brightness=0.2, contrast=0.3)
    for seed in range(-2, 3):
        changed = augment(video, (seed, 1))
        assert isinstance(changed, np.ndarray)
        np.testing.assert_array_equal(changed, augment(tf.constant(video), (seed, 1)))


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    labels = [(0,)] * 16 + [(1,)] * 3 + [(2,), ()]
    clips = [Clip(str(n), 2 + n % 5, labels=each) for n, each in enumerate(labels)]
    return clipshard.open(write_dataset(tmp_path_factory.mktemp("uneven"), clips, classes="abcd"))


def test_balanced_weights_bring_each_class_equally_often(uneven):
    view = uneven.arrays.examples(weights="balanced", seed=0, repeat=50)
    assert len(view) == 21 * 50
    assert Counter(each["label"] for each in view) == {0: 350, 1: 350, 2: 350}
    assert len({each["id"] for each in view}) == 20
    assert [view[n]["label"] for n in range(21)] != sorted(view[n]["label"] for n in range(21))


def test_a_clip_that_is_drawn_twice_gets_other_frames(uneven):
    view = uneven.arrays.clips(num_frames=1, random=True, weights=np.eye(21)[4], seed=0)
    assert {each["id"] for each in view} == {b"4"}
    assert len({each["timestamps"][0] for each in view}) > 3


@pytest.mark.parametrize("view", ["videos", "windows"])
def test_clips_come_in_the_proportions_of_their_weights(uneven, view):
    own = {"size": 2} if view == "windows" else {"buckets": [4], "batch_size": 4}
    weights = [3, 0, 0, 0, 1] + [0] * 16
    ids = getattr(uneven.arrays, view)(**own, weights=weights, seed=0, repeat=20, keys="id")
    counts = Counter(np.hstack(list(ids)).tolist())
    assert counts.keys() == {b"0", b"4"}
    assert counts[b"0"] / counts[b"4"] == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("horizon", [None, 1])
def test_windows_are_balanced_by_their_target_or_middle_frame(tmp_path, horizon):
    labels = [(0,)] * 30 + [(1,)] * 3 + [(-1,)] * 9
    clip = Clip("a", 42, values={"frame_labels": labels})
    folder = write_dataset(
        tmp_path, [clip], fields=[FrameLabels()], frame_classes="ab", part_frames=8
    )
    view = clipshard.open(folder).arrays.windows(
        size=3, stride=2, horizon=horizon, weights="balanced", seed=0, repeat=4
    )
    counts = Counter(each["target"] if horizon else each["frame_labels"][1] for each in view)
    assert counts.keys() == {0, 1}
    assert abs(counts[0] - counts[1]) <= 4


@pytest.mark.parametrize(
    ("view", "options", "message"),
    [
        ("clips", {"sampling": "tsn"}, "give one of 'dense', 'segments'"),
        ("clips", {"sampling": "segments", "stride": 2}, "segments span the whole clip"),
        ("clips", {"short": "wrap"}, "'pad', 'loop', 'hold'"),
        ("clips", {"crops": 3}, "give their size too"),
        ("clips", {"crops": 5, "crop": 8}, "give one of 1, 3"),
        ("clips", {"normalize": "kinetics"}, 'give "imagenet"'),
        ("clips", {"normalize": ((124, 116, 104), (58, 57, 57))}, "values from 0 to 1"),
        ("clips", {"normalize": ((0.5, 0.5), 0.2)}, "for 2 channels, and the frames have 3"),
        ("examples", {"normalize": "imagenet"}, "this view has none"),
        ("clips", {"weights": [1, 2]}, "has 2 numbers.*split's 6 clips"),
        ("clips", {"weights": "even"}, "weights is 'even'"),
        ("clips", {"weights": [1, 1, -1, 1, 1, 1]}, r"weights\[2\] is -1"),
        ("clips", {"weights": [0] * 6}, "0 for every clip"),
        (
            "videos",
            {"weights": [0.1, 1, 1, 0, 1, 1], "buckets": [4], "batch_size": 2},
            "fewer buckets",
        ),
        ("clips", {"epoch": 3, "repeat": 2}, "past the end"),
        ("clips", {"start_step": 7}, "has 6 steps.*give repeat"),
        ("clips", {"augment": [Augment(), 3]}, "or a list of those"),
        (
            "clips",
            {"augment": Augment(flip_horizontal=True, flip_labels={"a": "z"})},
            "'a' with 'z'",
        ),
        ("windows", {"size": 2, "target": "pose"}, "needs a horizon"),
        (
            "windows",
            {"size": 2, "horizon": 1, "target": "audio"},
            "'frame_labels', 'pose', 'video'",
        ),
    ],
)
def test_a_wrong_option_raises_at_once(arrays, view, options, message):
    with pytest.raises(reader.OptionError, match=message):
        getattr(arrays, view)(**options)


@pytest.mark.parametrize("options", [{"start_step": 1}, {"weights": "balanced"}])
def test_a_pure_graph_names_what_it_cannot_do(data, options):
    with pytest.raises(reader.OptionError, match=f"pure graph.*cannot take {next(iter(options))}"):
        data.clips(**options)
