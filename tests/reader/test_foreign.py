import numpy as np
import pytest
import tensorflow as tf

from clipshard import reader
from clipshard.errors import DatasetError, OptionError
from tests.support import foreign
from tests.support.foreign import assert_same_records, example, pixels, png, tensor, write

LENGTHS = {0: 7, 100: 2, 200: 0, 300: 12}  # of each trial, by its first label


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trials")
    for (first, frames), compression in zip(LENGTHS.items(), ["", "GZIP", "", "ZLIB"], strict=True):
        foreign.write_trial(folder / f"trial{first:03d}.tfrecord", frames, first, compression)
    return reader.open_records(folder / "trial*.tfrecord")


def listed(dataset):
    elements = list(dataset.as_numpy_iterator())
    assert dataset.cardinality() == len(elements)
    return tf.nest.map_structure(lambda array: np.asarray(array).tolist(), elements)


@pytest.mark.parametrize("write_layout", foreign.LAYOUTS)
def test_records_are_decoded_with_no_feature_spec(write_layout, tmp_path):
    rows = write_layout(tmp_path / "a [1].tfrecord")
    data = reader.open_records(tmp_path / "a [1].tfrecord")
    assert (len(data), data.specs.keys()) == (len(rows), rows[0].keys())
    assert_same_records(data.examples(), rows)


def test_batches_are_padded_and_each_varying_key_has_its_length(tmp_path):
    rows = foreign.write_lips(tmp_path / "a")
    batches = reader.open_records(tmp_path / "a").examples(batch_size=3)
    assert batches.element_spec["frames"].shape.as_list() == [None, None, 112, 112, 1]
    (batch,) = batches.as_numpy_iterator()
    assert batch["label"].tolist() == [[5, 6, 7, 0], [8, 9, 0, 0], [3, 4, 5, 6]]
    assert batch["label_length"].tolist() == [3, 2, 4]
    assert batch["frames_length"].tolist() == [5, 8, 3]
    np.testing.assert_array_equal(batch["frames"][2, :3], rows[2]["frames"])
    assert not batch["frames"][2, 3:].any()


def test_keys_gives_tuples_and_any_length(tmp_path):
    foreign.write_matrices(tmp_path / "a")
    examples = reader.open_records(tmp_path / "a").examples(keys=("feats_length", "points_length"))
    assert listed(examples) == [(4, 2), (4, 0), (4, 5)]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    ("size", "shift", "stride", "horizon"),
    [(3, 1, 1, 1), (2, 3, 2, 0), (2, 5, 1, 4), (11, 1, 1, 1)],
)
def test_windows_stay_inside_one_file(trials, size, shift, stride, horizon, shuffle):
    last = (size - 1) * stride
    expected = [
        (list(range(start, start + last + 1, stride)), start + last + horizon)
        for first, frames in LENGTHS.items()
        for start in range(first, first + frames - last - horizon, shift)
    ]
    keys = ("label", "target")
    found = listed(trials.windows(size, shift, horizon, stride=stride, shuffle=shuffle, keys=keys))
    assert (sorted(found) if shuffle else found) == expected


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_window_holds_its_records_pictures(trials, shuffle):
    windows = trials.windows(4, horizon=1, target="timestamp", batch_size=5, shuffle=shuffle)
    assert windows.element_spec["image_raw"].shape.as_list() == [None, 4, 60, 80, 1]
    batch = next(windows.as_numpy_iterator())
    expected = [[pixels(label, 60, 80, 1) for label in labels] for labels in batch["label"]]
    np.testing.assert_array_equal(batch["image_raw"], expected)
    np.testing.assert_array_equal(batch["target"], (batch["label"][:, -1] + 1) / 4)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_window_of_records_of_different_lengths_is_padded(shuffle, tmp_path):
    write(tmp_path / "a", [example({"boxes": boxes}) for boxes in ([1], [2, 3], [])])
    windows = reader.open_records(tmp_path / "a").windows(
        2, shuffle=shuffle, keys=("boxes", "boxes_length")
    )
    assert sorted(listed(windows)) == [([[1, 0], [2, 3]], [1, 2]), ([[2, 3], [0, 0]], [2, 0])]


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_target_and_its_window_each_keep_their_own_length(shuffle, tmp_path):
    write(tmp_path / "a", [example({"label": each}) for each in ([1], [2, 3, 4], [0], [5, 6])])
    data = reader.open_records(tmp_path / "a")
    windows = data.windows(1, horizon=1, shuffle=shuffle, keys=("label", "target"))
    assert sorted(listed(windows)) == [([[0]], [5, 6]), ([[1]], [2, 3, 4]), ([[2, 3, 4]], [0])]
    (batch,) = listed(data.windows(2, horizon=1, batch_size=2))
    assert (batch["target"], batch["target_length"]) == ([[0, 0], [5, 6]], [1, 2])


def test_a_picture_as_the_target_is_augmented_with_its_window(trials):
    augment = reader.Augment(crop=20, flip_horizontal=True, flip_vertical=True)
    windows = trials.windows(3, horizon=0, target="image_raw", augment=augment, batch_size=15)
    (batch,) = windows.as_numpy_iterator()
    np.testing.assert_array_equal(batch["target"], batch["image_raw"][:, -1])


def test_shuffling_differs_by_epoch_and_repeats_with_the_seed(trials):
    def epochs():
        labels = trials.examples(shuffle=True, seed=3, keys="label")
        return listed(labels), listed(labels)

    first, second = epochs()
    assert first != second
    assert sorted(first) == sorted(second) == listed(trials.examples(keys="label"))
    assert epochs() == (first, second)


def test_readers_share_the_windows_even_if_there_are_more_of_them_than_windows(trials):
    def share(shard):
        return listed(trials.windows(5, 3, shard=shard, keys="label"))

    assert [window for index in range(5) for window in share((index, 5))] == share(None)
    assert len(share(None)) == 4


def test_one_draw_of_augment_serves_a_whole_window(trials):
    augment = reader.Augment(flip_horizontal=True)
    flips = []
    for window in trials.windows(3, augment=augment, seed=1).as_numpy_iterator():
        original = np.stack([pixels(label, 60, 80, 1) for label in window["label"]])
        flips.append(not np.array_equal(window["image_raw"], original))
        assert np.array_equal(window["image_raw"], original[:, :, ::-1] if flips[-1] else original)
    assert set(flips) == {False, True}


@pytest.mark.parametrize(("images", "changed"), [(None, "picture"), (["points"], "points")])
def test_augment_changes_pictures_and_not_points_unless_told(images, changed, tmp_path):
    row = {"picture": pixels(0, 4, 4, 3), "points": np.ones((2, 21, 3), np.float32)}
    write(tmp_path / "a", [example({key: tensor(value) for key, value in row.items()})])
    data = reader.open_records(tmp_path / "a", images=images)
    assert_same_records(data.examples(augment=tf.zeros_like), [row | {changed: row[changed] * 0}])


def test_a_mask_of_the_files_own_is_one_more_picture(tmp_path):
    video = pixels(0, 2, 4, 4, 1)
    write(tmp_path / "a", [example({"video": tensor(video), "mask": tensor(video)})])
    augment = reader.Augment(brightness=0.5)
    (found,) = reader.open_records(tmp_path / "a").examples(augment=augment, seed=0)
    assert np.array_equal(found["mask"], found["video"])
    assert not np.array_equal(found["video"], video)


def test_a_guess_can_be_overridden(tmp_path):
    depths = pixels(0, 6, 8).astype(np.uint16) * 200
    row = {"height": 6, "width": 8, "depths": depths.tobytes(), "png": png(pixels(0, 2, 2, 1))}
    write(tmp_path / "a", [example(row | {"flat": [1, 2, 3, 4]})])
    decode = {
        "depths": {"dtype": "uint16", "shape": ("height", -1)},
        "png": "stored",
        "flat": {"dtype": tf.uint8, "shape": (2, 2)},
    }
    expected = row | {"depths": depths, "flat": np.uint8([[1, 2], [3, 4]])}
    assert_same_records(reader.open_records(tmp_path / "a", decode=decode).examples(), [expected])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decode": {"vidoe": "image"}}, "these files have category, depth, height, video, width"),
        ({"decode": {"video": "jpeg"}}, "give 'stored', 'image', 'tensor'"),
        ({"decode": {"video": "image"}}, "do not decode as 'image'"),
        ({"decode": {"depth": "tensor"}}, "do not decode as 'tensor'"),
        ({"decode": {"video": {"dtype": "uint8", "shape": (4, 6, 8, 3)}}}, "record 1 of"),
        ({"decode": {"video": {"dtype": "pixel"}}}, "give one of float32"),
        ({"decode": {"video": {"dtype": "uint8", "shape": (-1, -1)}}}, "one -1 at most"),
        ({"images": ["depth"]}, "3 or 4 axes are video"),
        ({"sample": 0}, "sample is 0"),
    ],
)
def test_a_wrong_override_raises_at_once(options, message, tmp_path):
    foreign.write_raw_videos(tmp_path / "a")
    with pytest.raises(OptionError, match=message):
        reader.open_records(tmp_path / "a", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "size is 0"),
        ({"size": 2, "pad_end": True}, "no option 'pad_end'"),
        ({"size": 12, "horizon": 1}, "needs 13 records, and the longest file has 12"),
        ({"size": 2, "target": "label"}, "needs a horizon"),
        ({"size": 2, "horizon": 1, "target": "class"}, "one of image_raw, label, timestamp"),
        ({"size": 2, "keys": "target"}, "no key 'target'"),
    ],
)
def test_a_wrong_window_raises_at_once(trials, options, message):
    with pytest.raises(OptionError, match=message):
        trials.windows(**options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda data: data[:-1], "a: record 5, at byte"),
        (lambda data: b"", "no record"),
        (lambda data: b"video,label\n", "not a TFRecord file"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_at_once(content, message, tmp_path):
    foreign.write_trial(tmp_path / "a")
    (tmp_path / "a").write_bytes(content((tmp_path / "a").read_bytes()))
    with pytest.raises(DatasetError, match=message):
        reader.open_records(tmp_path / "a")


def test_other_file_systems_are_reached_through_tensorflow():
    rows = foreign.write_trial("ram://foreign/a.tfrecord")
    assert_same_records(reader.open_records("ram://foreign/*.tfrecord").examples(), rows)
    with pytest.raises(DatasetError, match="cannot open nowhere://"):
        reader.open_records("nowhere://a/*.tfrecord")


def test_a_key_that_gives_a_size_may_itself_be_cast(tmp_path):
    images = [np.ones(shape, np.uint8) for shape in [(2, 3), (4, 5)]]
    write(
        tmp_path / "a", [example({"h": len(x), "w": len(x[0]), "x": x.tobytes()}) for x in images]
    )
    decode = {"h": {"dtype": "float32"}, "x": {"dtype": "uint8", "shape": ("h", "w")}}
    rows = listed(reader.open_records(tmp_path / "a", decode=decode).examples())
    assert [(row["h"], np.shape(row["x"])) for row in rows] == [([2.0], (2, 3)), ([4.0], (4, 5))]
