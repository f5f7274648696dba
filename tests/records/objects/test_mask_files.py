"""Folders of PNGs and arrays: their values, their frames and their objects."""

import numpy as np
import pytest
from PIL import Image

from clipshard import storage
from clipshard.errors import FaultError
from clipshard.pictures.geometry import Geometry
from clipshard.records.objects.builder import TracksBuilder
from clipshard.records.objects.clip_masks import ClipMasks
from clipshard.records.objects.mask_files import describe_masks, open_masks
from clipshard.records.objects.tracks import Setting
from tests.support.masks import decoded, save_mask
from tests.support.objects import clip_objects, corners, part_of, source_video, tracks_of

SIZE = (20, 30)
VIDEO = source_video(6, SIZE)
VOID = np.full(SIZE, 255)


def mask_of(**values):
    """`left` and `right` are the values of two rectangles."""
    mask = np.zeros(SIZE, np.int64)
    mask[2:8, 3:9], mask[10:16, 20:28] = values.get("left", 0), values.get("right", 0)
    return mask


def folder_of(folder, masks, mode="P"):
    for name, mask in masks.items():
        save_mask(folder / f"{name}.png", mask, mode)
    return folder


def array_of(folder, masks):
    np.save(folder / "masks.npy", masks)
    return folder / "masks.npy"


def run(path, part=None, stems=None, tracks=None):
    """The masks, the regions and the remarks."""
    files = open_masks(describe_masks(storage.stat(str(path))), stems)
    tracks = TracksBuilder().build(Setting(file="")) if tracks is None else tracks
    clip, part = ClipMasks(files, clip_objects(tracks)), part or part_of(VIDEO)
    return decoded(clip.masks(part)), clip.regions(part), " ".join(clip.remarks(part))


def annotated(path, **options):
    return np.flatnonzero(run(path, **options)[1].is_annotated).tolist()


@pytest.mark.parametrize("mode", ["P", "L", "LA", "RGB", "RGBA", "I;16"])
def test_values_stay_as_they_are_and_each_is_an_object(tmp_path, mode):
    mask = mask_of(left=200, right=7)
    mask[0] = 255
    masks, regions, remarks = run(folder_of(tmp_path, {0: mask}, mode))
    assert np.array_equal(masks, [mask, *[VOID] * 5])
    assert regions.ids.tolist() == regions.mask_values.tolist() == [7, 200]
    assert corners(regions, SIZE).round(3).tolist() == [[20, 10, 28, 16], [3, 2, 9, 8]]
    assert not remarks


@pytest.mark.parametrize("mode", ["1", "L", "RGB"])
def test_white_is_the_object_where_no_mask_has_another_value(tmp_path, mode):
    masks, _, remarks = run(folder_of(tmp_path, {0: mask_of(left=255)}, mode))
    assert np.array_equal(masks[0], mask_of(left=1))
    assert ("255 was stored as object 1" in remarks) == (mode != "1")


def test_white_is_void_where_any_mask_has_another_value(tmp_path):
    folder = folder_of(tmp_path, {0: mask_of(left=255), 4: mask_of(right=1)}, "L")
    assert np.array_equal(run(folder, part_of(VIDEO, [0]))[0], [mask_of(left=255)])


def test_a_soft_matte_draws_a_remark(tmp_path):
    mask = mask_of(left=255, right=255)
    mask[18:, :20] = np.arange(40).reshape(2, 20) + 1
    assert "soft edges" in run(folder_of(tmp_path, {0: mask}, "L"))[2]


@pytest.mark.parametrize(
    ("pixels", "problem"),
    [
        (np.uint8(mask_of(left=1)[..., None] * [128, 0, 0]), "has colours"),
        (np.uint8(mask_of(left=1)[..., None] * [0, 0, 0, 255]), "in its transparency"),
        (np.uint16(mask_of(left=2001)), "has the value 2001"),
        (np.zeros(SIZE[::-1], np.uint8), "is 20 by 30 pixels, and the video 30 by 20"),
    ],
)
def test_a_png_that_is_no_mask_of_the_video_is_a_fault(tmp_path, pixels, problem):
    Image.fromarray(pixels).save(tmp_path / "0.png")
    with pytest.raises(FaultError, match=f"0.png .*{problem}"):
        run(tmp_path)


@pytest.mark.parametrize("length", [0, 20, 60])
def test_a_png_that_is_cut_short_is_a_fault(tmp_path, length):
    path = folder_of(tmp_path, {0: mask_of(left=1)}, "L") / "0.png"
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(FaultError, match=r"0\.png is damaged"):
        run(tmp_path)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["000", "003"], [0, 3]),
        (["cam2_2_mask", "cam2_6_mask"], [1, 5]),
        (["2", "4"], "could count from 0 or from 1"),
        (["0", "7"], "7.png lies past the end"),
        (["a0", "b0"], "masks of one frame"),
        (["0", "cover"], "cover.png has no frame number"),
    ],
)
def test_the_frames_of_a_video_file_go_by_number(tmp_path, names, expected):
    folder_of(tmp_path, dict.fromkeys(names, mask_of(left=1)))
    if isinstance(expected, list):
        assert annotated(tmp_path) == expected
    else:
        with pytest.raises(FaultError, match=expected):
            run(tmp_path)


def test_a_void_mask_settles_the_count_and_annotates_nothing(tmp_path):
    folder_of(tmp_path, {0: VOID, 2: mask_of(left=1)})
    assert annotated(tmp_path) == [2]
    assert not run(tmp_path, part_of(VIDEO, [2, 4]))[2]


def test_the_frames_of_a_folder_go_by_stem(tmp_path):
    stems = ("10", "15", "20", "25", "30", "35")
    assert annotated(folder_of(tmp_path, {20: mask_of(left=1)}), stems=stems) == [2]
    with pytest.raises(FaultError, match=r"21\.png is the mask of no frame"):
        run(folder_of(tmp_path, {21: mask_of(left=1)}), stems=stems)


@pytest.mark.parametrize("is_array", [False, True])
@pytest.mark.parametrize(
    ("frames", "is_lost"), [([0, 3], True), ([0, 2], False), ([0, 1, 2, 3, 4, 5], False)]
)
def test_passing_over_a_sparse_mask_draws_a_remark(tmp_path, is_array, frames, is_lost):
    masks = dict.fromkeys(frames, mask_of(left=1))
    dense = [masks.get(frame, VOID) for frame in range(6)]
    path = array_of(tmp_path, dense) if is_array else folder_of(tmp_path, masks)
    assert ("lost sparse annotations" in run(path, part_of(VIDEO, [0, 2, 4]))[2]) == is_lost


@pytest.mark.parametrize("dtype", [bool, "i1", "u1", ">i4", "f4"])
def test_an_array_has_a_mask_a_frame(tmp_path, dtype):
    masks = np.array([mask_of(left=n % 2) for n in range(6)], dtype)
    assert np.array_equal(
        run(array_of(tmp_path, masks), part_of(VIDEO, [1, 1, 4]))[0], masks[[1, 1, 4]]
    )


@pytest.mark.parametrize(
    ("masks", "problem"),
    [
        (np.zeros((5, *SIZE)), "has 5 masks, and the video has 6 frames"),
        (np.zeros(SIZE), "save the masks as"),
        (np.full((6, *SIZE), 0.5), "has the value 0.5"),
        (np.full((6, *SIZE), -1), "has the value -1"),
    ],
)
def test_an_array_that_is_no_masks_of_the_video_is_a_fault(tmp_path, masks, problem):
    with pytest.raises(FaultError, match=problem):
        run(array_of(tmp_path, masks))


def test_a_stored_pixel_has_the_value_at_its_centre(tmp_path):
    mask = np.random.default_rng(0).integers(0, 9, (60, 90))
    part = part_of(VIDEO, [0], stored=(24, 20), geometry=Geometry(1, 1, 2, -5))
    expected = np.pad(mask[1::3, 1::3][:, 5:25], [(2, 2), (0, 0)], constant_values=255)
    assert np.array_equal(run(folder_of(tmp_path, {0: mask}), part)[0], [expected])


def test_a_box_is_around_what_a_crop_leaves(tmp_path):
    mask = mask_of(left=1, right=1)
    mask[0, 0] = 2
    part = part_of(VIDEO, [0], stored=(20, 14), geometry=Geometry.crop(0, 10))
    regions = run(folder_of(tmp_path, {0: mask}), part)[1]
    assert corners(regions, (20, 14)).round(3).tolist() == [[10, 10, 14, 16]]


def test_a_file_s_objects_get_the_values_that_their_boxes_fit(tmp_path):
    left, right = {"box": (3, 2, 9, 9)}, {"box": (20, 10, 28, 16)}
    masks = {0: mask_of(left=2, right=1), 1: mask_of(right=1), 2: mask_of(left=1)}
    keys = [(0, "1", left), (0, "2", right), (1, "1", left), (2, "1", left)]
    _, regions, remarks = run(folder_of(tmp_path, masks), tracks=tracks_of(*keys))
    assert regions.ids.tolist() == [1, 2, 1, 1]
    assert regions.mask_values.tolist() == [2, 1, 2, 0]
    assert "fit no one value" in remarks
