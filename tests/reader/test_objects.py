"""Boxes, points and masks in samples: in their slots, on their pixels, and alike in each reader."""

import numpy as np
import pytest

import clipshard
from clipshard.errors import ClipshardWarning, OptionError
from clipshard.reader import Augment, open_arrays
from clipshard.reader.mirrors import mirrored
from clipshard.records import mapped
from clipshard.records.fields.objects import Objects
from tests.reader.tracked import CLASSES, POINTS, Seen, tracked_clip, write_tracked

STILL = Seen(7, (30, 20, 44, 30), (1,))
WALK = [
    [STILL] * (n < 6)
    + [Seen(3, (2 + n, 2, 12 + n, 14))] * (n >= 2)
    + [Seen(9, (0, 22, 8, 32))] * (n == 8)
    for n in range(10)
]
CLIPS = [
    tracked_clip("walk", WALK),
    tracked_clip("empty", [None, [], None, None]),
    tracked_clip("loose", [[Seen(-1), Seen(-2, (20, 4, 30, 12)), STILL], None, [Seen(-1)]]),
]
SHAKE = Augment(pad=8, crop=(24, 30), flip_horizontal=True, flip_vertical=True)
ZOOM = Augment(resized_crop=(40, 36), area=(0.2, 1), flip_horizontal=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tracked(tmp_path_factory.mktemp("tracked"), CLIPS, part_frames=4)


@pytest.fixture(scope="module")
def data(folder):
    return clipshard.open(folder)


def assert_same(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert one.keys() == other.keys()
        for key, value in one.items():
            assert np.shape(value) == np.shape(other[key]), key
            if key != "video":
                assert np.asarray(value).dtype == np.asarray(other[key]).dtype, key
            if np.asarray(value).dtype.kind == "f":
                np.testing.assert_allclose(value, other[key], atol=1e-4, err_msg=key)
            elif key != "video":
                np.testing.assert_array_equal(value, other[key], key)


def test_a_slot_is_one_track_across_parts_and_an_empty_one_is_blank(data):
    walk = data.arrays.videos(box_format="xyxy")[0]
    assert (data.object_classes, data.keypoint_names) == (list(CLASSES), list(POINTS))
    ids = [[-1, 7, -1]] * 2 + [[3, 7, -1]] * 4 + [[3, -1, -1]] * 2 + [[3, -1, 9], [3, -1, -1]]
    assert walk["object_ids"].tolist() == ids
    assert np.array_equal(walk["object_mask"], walk["object_ids"] >= 0)
    assert np.array_equal(walk["object_ignored"], walk["object_ids"] == 7)
    assert walk["object_mask_values"].tolist() == [4, 8, 10]
    assert walk["object_labels"][5].tolist() == [0, 1, -1]
    assert walk["object_scores"][5].tolist() == [0.5, 0.5, 0]
    assert walk["keypoint_scores"][5, 1:].tolist() == [[0.25, 0.5, 0.75], [0, 0, 0]]
    assert np.allclose(walk["boxes"][5], [(7, 2, 17, 14), STILL.box, (0, 0, 0, 0)])
    assert np.allclose(walk["keypoints"][5, 1], STILL.points)


def test_objects_that_nobody_followed_come_after_the_tracks(data):
    loose = data.arrays.videos()[2]
    assert loose["object_ids"].tolist() == [[7, -1, -1], [-1] * 3, [-1] * 3]
    assert loose["object_mask"].tolist() == [[True] * 3, [False] * 3, [False, True, False]]
    assert loose["annotated"].tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("box_format", "box", "point"),
    [
        ("rel_yxyx", (20 / 32, 30 / 48, 30 / 32, 44 / 48), (30.5 / 48, 20.5 / 32)),
        ("rel_xyxy", (30 / 48, 20 / 32, 44 / 48, 30 / 32), (30.5 / 48, 20.5 / 32)),
        ("xyxy", (60, 40, 88, 60), (61, 41)),
        ("xywh", (60, 40, 28, 20), (61, 41)),
        ("center_xywh", (74, 50, 28, 20), (61, 41)),
    ],
)
def test_formats_are_of_the_samples_own_picture_and_reach_a_users_function(
    data, box_format, box, point
):
    options = {"size": 1, "box_format": box_format}
    plain = data.arrays.windows(resize=64, **options)[0]
    grown = Augment(resized_crop=(64, 96), area=(1, 1), aspect=(1.5, 1.5))
    seen = data.arrays.windows(augment=grown, augment_sample=lambda it: {"it": it}, **options)[0]
    for sample in (plain, seen["it"]):
        assert np.allclose(sample["boxes"], box)
        assert np.allclose(sample["keypoints"][0, 0, 0], point)


def test_padding_in_time_and_in_batches_is_blank(data):
    batch = data.arrays.clips(num_frames=5, batch_size=3, normalize="imagenet")[0]
    assert batch["boxes"].shape == (3, 5, 3, 4)
    assert not batch["boxes"][1].any()
    assert not batch["annotated"][2, 3:].any()
    for key in ("object_ids", "object_labels", "object_mask_values"):
        assert (batch[key][1] == -1).all()
    assert (batch["masks"][2, 3:] == 255).all()
    assert batch["masks"].dtype == np.uint8
    looped = data.arrays.clips(num_frames=5, short="loop")[2]
    assert looped["object_mask"].sum(1).tolist() == [3, 0, 1, 3, 0]


@pytest.mark.parametrize(
    "options",
    [
        {"crop": (20, 20), "crops": 3, "views": 2},
        {"crop": 16, "random": True, "augment": SHAKE},
        {"augment": [SHAKE, SHAKE, Augment(pad=6, crop=(36, 42))]},
        {"resize": 50, "crop": 44, "random": True, "augment": [ZOOM, SHAKE]},
    ],
)
def test_objects_and_masks_stay_on_their_pixels(data, options):
    is_exact, lost = "resize" not in options, 0
    view = data.arrays.clips(num_frames=3, box_format="xyxy", seed=1, repeat=12, **options)
    for sample in view:
        masks, (red, green, _) = sample["masks"], np.moveaxis(sample["video"], -1, 0)
        assert np.array_equal(masks == 255, green == 0)
        assert ((masks * 10 == red) | (masks == 255)).mean() >= (1 if is_exact else 0.7)
        for frame, slot in np.ndindex(sample["object_mask"].shape):
            rows, columns = np.nonzero(masks[frame] == sample["object_mask_values"][slot])
            box, is_there = sample["boxes"][frame, slot], sample["keypoint_mask"][frame, slot]
            if len(rows):
                around = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
                assert np.allclose(box, around, atol=0.001 if is_exact else 1.5)
            elif is_exact:
                assert not sample["object_mask"][frame, slot]
                assert (sample["object_ids"][frame, slot], box.any(), is_there.any()) == (-1, 0, 0)
            lost += bool(len(rows)) and not is_there.all()
            points = sample["keypoints"][frame, slot]
            assert not points[~is_there].any()
            assert (np.diff(points[is_there, 0]) > 0).all()  # the left eye is always on the left
            for x, y in points[is_there].astype(int) if is_exact else ():
                assert masks[frame, y, x] == sample["object_mask_values"][slot]
    assert lost


def test_a_flat_box_stays_on_the_edge_where_a_box_that_only_touches_it_goes(tmp_path):
    objects = [Seen(1, (10, 9, 10, 9)), Seen(2, (3, 4, 10, 12)), Seen(3, (9, 9, 9, 9))]
    data = clipshard.open(write_tracked(tmp_path, [tracked_clip("a", [objects])]))
    sample = data.arrays.clips(num_frames=1, crop=(32, 28), box_format="xyxy")[0]
    assert sample["object_ids"].tolist() == [[1, -1, -1]]
    assert np.allclose(sample["boxes"][0, 0], (0, 9, 0, 9), atol=1e-4)


def test_masks_take_the_pixel_under_each_centre(data):
    stored = data.arrays.videos()[0]["masks"]
    shrunk = data.arrays.clips(num_frames=10, resize=(16, 16))[0]["masks"]
    assert np.array_equal(shrunk, stored[:, 1::2, 1::3])


@pytest.mark.parametrize(
    "pair",
    [
        ("left_eye", "right_eye"),
        ("leftear", "rightear"),
        ("LeftWing", "RightWing"),
        ("l_wrist", "r_wrist"),
        ("wrist_L", "wrist_R"),
        ("LShoulder", "RShoulder"),
        ("pawL2", "pawR2"),
        ("earleft", "earright"),
        ("REAR_LEFT", "REAR_RIGHT"),
        ("FL_paw", "FR_paw"),
        ("tl", "tr"),
        ("RL", "RR"),
    ],
)
def test_points_named_left_and_right_are_opposites(pair):
    names = [*pair, "bright", "bleft", "tail", "tair"]
    assert mirrored(names, {}, is_sided=True) == [1, 0, 2, 3, 4, 5]


@pytest.mark.parametrize("eyes", [("left", "right"), ("L", "R")])
def test_a_mirror_swaps_every_side_in_a_name(eyes):
    names = [f"{eye}_eye_{side}_corner" for eye in eyes for side in ("left", "right")]
    assert mirrored(names, {}, is_sided=True) == [3, 2, 1, 0]


def test_light_is_not_the_opposite_of_right():
    assert mirrored(["light", "right", "left"], {}, is_sided=True) == [0, 2, 1]


def test_flip_labels_pair_points_and_object_classes(data):
    pairs = {"goes_left": "goes_right", "nose": "left_eye"}
    with pytest.warns(ClipshardWarning, match="no opposite for the keypoints right_eye"):
        view = data.arrays.windows(
            size=1, augment=Augment(flip_horizontal=True, flip_labels=pairs), seed=0, repeat=8
        )
    seen = {
        (each["boxes"][0, 0, 1] < 0.5, each["object_labels"].item(), *each["keypoint_scores"].flat)
        for each in (view[at] for at in range(0, len(view), 17))
    }
    assert seen == {(False, 1, 0.25, 0.5, 0.75), (True, 2, 0.5, 0.25, 0.75)}


def test_a_function_in_augment_draws_a_warning(data):
    with pytest.warns(ClipshardWarning, match="boxes.*masks will not follow"):
        view = data.arrays.videos(augment=[lambda video: video[:, ::2, ::2], Augment(pad=2)])
    assert view[0]["masks"].shape == view[0]["video"].shape[:3]


def test_an_augment_is_refused_as_augment_sample(data):
    with pytest.raises(OptionError, match="give an Augment as augment"):
        data.arrays.videos(augment_sample=SHAKE)


def test_only_a_target_with_slots_counts_towards_max_objects(data):
    walk, options = data.subset("walk").arrays, {"size": 1, "horizon": 3, "max_objects": 2}
    assert walk.windows(target="masks", **options)[5]["object_ids"].tolist() == [[3, 7]]
    with pytest.raises(OptionError, match="give max_objects=3"):
        walk.windows(target="boxes", **options)


def test_a_target_has_the_windows_slots(data):
    options = {"size": 2, "horizon": 1, "box_format": "xyxy", "crop": (32, 44)}
    sample = data.arrays.windows(target="boxes", **options)[0]
    assert sample["object_ids"].tolist() == [[-1, 7]] * 2
    assert np.allclose(sample["target"], [(2, 2, 12, 14), (28, 20, 42, 30)], atol=1e-4)
    masks = data.arrays.windows(target="masks", target_size=3, keys="target", **options)[0]
    assert np.array_equal(masks, data.arrays.videos()[0]["masks"][2:5, :, 2:46])


def test_keys_read_no_frame_and_no_list_that_is_not_wanted(data, monkeypatch):
    read, real = set(), mapped._read_each

    def noting(place, blocks, at_hand):
        read.update(section.key for section, _ in blocks)
        return real(place, blocks, at_hand)

    whole = data.arrays.clips(num_frames=4, crop=12)[0]
    monkeypatch.setattr(mapped, "_read_each", noting)
    ids = data.arrays.clips(num_frames=4, crop=12, keys="object_ids")[0]
    assert np.array_equal(ids, whole["object_ids"])
    assert "region/track/index" in read
    assert not [key for key in read if "image/encoded" in key or "point" in key or "label" in key]


@pytest.fixture(scope="module")
def unlike(tmp_path_factory):
    """Two folders, of which the second has another size, scores, more names and several labels."""
    both = [[Seen(1, labels=(0, 2)), Seen(2, (20, 4, 30, 12), ())], [], [Seen(1, labels=(1,))]]
    first = [tracked_clip("few", WALK[:3], keypoints=1)]
    plain = Objects(keypoints=1, has_masks=True)
    rich = Objects(
        keypoints=3, multi_label=True, has_scores=True, has_keypoint_scores=True, has_masks=True
    )
    return [
        write_tracked(tmp_path_factory.mktemp("a"), first, plain, object_classes=CLASSES[:2]),
        write_tracked(tmp_path_factory.mktemp("b"), [tracked_clip("many", both, (16, 32))], rich),
    ]


def test_folders_with_more_classes_points_and_scores_open_as_one(unlike):
    few, many = clipshard.open(unlike).arrays.videos()
    assert few["object_labels"][2].tolist() == [[1, 0, 0], [0, 1, 0]]
    assert few["keypoint_mask"][2, 0].tolist() == [True, False, False]
    assert few["keypoint_scores"][2, 0].tolist() == [1, 0, 0]
    assert few["object_scores"][2].tolist() == [1, 1]
    labels = [[[1, 0, 1], [0, 0, 0]], [[-1] * 3] * 2, [[0, 1, 0], [-1] * 3]]
    assert many["object_labels"].tolist() == labels


FRAMED = False, "clips", {"num_frames": 5, "resize": 40, "crop": 30, "random": True}
TARGETED = False, "windows", {"size": 2, "horizon": 1, "target": "keypoints", "augment": SHAKE}
MIXED = True, "videos", {"augment": [ZOOM], "box_format": "xywh"}


@pytest.mark.parametrize(
    ("is_unlike", "view", "options", "pure_graph"),
    [
        (*TARGETED, False),
        (*FRAMED, True),
        pytest.param(*FRAMED, False, marks=pytest.mark.slow),
        pytest.param(*TARGETED, True, marks=pytest.mark.slow),
        pytest.param(*MIXED, False, marks=pytest.mark.slow),
        pytest.param(*MIXED, True, marks=pytest.mark.slow),
    ],
)
def test_tf_data_gives_the_same_batches(folder, unlike, is_unlike, view, options, pure_graph):
    data = clipshard.open(unlike if is_unlike else folder, pure_graph=pure_graph)
    options = {"seed": 3, "repeat": 2, "batch_size": 2, **options}
    tensors = getattr(data, view)(**options)
    assert_same(getattr(data.arrays, view)(**options), tensors.as_numpy_iterator())


def test_open_arrays_and_examples_take_such_a_dataset(folder, data):
    assert_same(open_arrays(folder), data.arrays.videos())
    assert data.arrays.examples(max_objects=1)[0].keys() == {"id", "label"}


def test_a_loaded_sample_has_no_key_that_tf_data_does_not_expect(data):
    view = data.arrays.windows(size=2, horizon=1, target="keypoints", keys="boxes")
    (loaded,) = view._load([0])[0]
    assert loaded.values.keys() == {"boxes", "object_mask"}


def test_open_records_gives_the_stored_lists_and_warns_that_they_do_not_move(tmp_path):
    folder = write_tracked(tmp_path, CLIPS[:1], encoding="png")
    records = clipshard.open_records(f"{folder}/*.tfrecord")
    assert "region/bbox/xmin" in records.specs
    with pytest.warns(ClipshardWarning, match="augment does not move these records' regions"):
        records.examples(augment=Augment(flip_horizontal=True), keys="image/encoded")


def test_an_unknown_format_is_refused(data):
    with pytest.raises(OptionError, match="box_format is 'yolo'; give one of 'rel_yxyx'"):
        data.arrays.clips(box_format="yolo")


def test_a_flip_alone_leaves_empty_slots_and_missing_points_at_zero(unlike):
    flip = Augment(
        flip_horizontal=True, flip_labels={"left_eye": "left_eye", "right_eye": "right_eye"}
    )
    view = clipshard.open(unlike).subset("few").arrays.videos(augment=flip, seed=0, repeat=6)
    assert {round(each["boxes"][0, 1, 1] * 48) for each in view} == {4, 30}
    for sample in view:
        assert not sample["boxes"][0, 0].any()
        assert not sample["keypoints"][~sample["keypoint_mask"]].any()
