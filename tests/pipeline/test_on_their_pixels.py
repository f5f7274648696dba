"""Whatever the build and the reader do, a box, its points and its mask stay on the drawn object."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import clipshard
from tests.media.making import write
from tests.support.builds import write_manifest

FRAMES, HEIGHT, WIDTH = 18, 96, 128
TOLERANCE = 1.5  # pixels of the sample
UNEVEN_MS = np.cumsum([0, *[20, 70, 30] * 6][:FRAMES]).tolist()
# Each has the quarter turns, the pixel aspect and the frames' times of its file.
VIDEOS = {
    "plain": (0, 1, None),
    "turned": (1, 1, None),
    "wide": (0, Fraction(3, 2), None),
    "all": (3, Fraction(3, 4), UNEVEN_MS),
    "uneven": (0, 1, UNEVEN_MS),
}
SPANS = [{}, {"start": 0.13, "end": 0.61}, {"start_frame": 3, "end_frame": 14}]


def box_on(frame):
    """In the upright picture. It hops, so that the box of a neighbouring frame is far off."""
    left, top = 4 + frame * 37 % 90, 6 + frame * 23 % 60
    return left, top, left + 30, top + 22


def write_annotations(folder, name, times_ms):
    boxes = [box_on(frame) for frame in range(FRAMES)]
    rows = [
        {"track": 5, "label": "tile", "xmin": x0, "ymin": y0, "xmax": x1, "ymax": y1}
        | {"left_tip_x": x0, "left_tip_y": y0, "right_tip_x": x1, "right_tip_y": y1}
        for x0, y0, x1, y1 in boxes
    ]
    for column, moments in (("frame", range(FRAMES)), ("time", np.divide(times_ms, 1000))):
        moved = [{column: at, **row} for at, row in zip(moments, rows, strict=True)]
        write_manifest(folder / f"{name}.{column}.csv", moved)
    polygons = "".join(
        f'<polygon frame="{frame}" outside="0" occluded="0" keyframe="1" '
        f'points="{x0},{y0};{x1},{y0};{x1},{y1};{x0},{y1}"/>'
        for frame, (x0, y0, x1, y1) in enumerate(np.multiply(boxes, 3))
    )
    (folder / f"{name}.cvat.xml").write_text(
        f"<annotations><version>1.1</version><meta><task><size>{FRAMES}</size><original_size>"
        f"<width>{3 * WIDTH}</width><height>{3 * HEIGHT}</height></original_size></task></meta>"
        f'<track id="5" label="tile">{polygons}</track></annotations>'
    )


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    drawn = np.zeros((FRAMES, HEIGHT, WIDTH), np.uint8)
    for frame, picture in enumerate(drawn):
        left, top, right, bottom = box_on(frame)
        picture[top:bottom, left:right] = 1
    np.save(folder / "masks.npy", 5 * drawn)
    for name, (turns, aspect, times) in VIDEOS.items():

        def prepare(stream, turns=turns, aspect=aspect):
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)
            stream.set_display_rotation(90 * turns)

        coded = np.rot90(255 * drawn, -turns, (1, 2))[..., None].repeat(3, -1)
        write(folder / f"{name}.mp4", list(coded), times=times, prepare=prepare)
        write_annotations(folder, name, times or range(0, 40 * FRAMES, 40))
    return folder


def merged(*choices):
    """One dict of options from each of the lists."""
    picks = st.tuples(*map(st.sampled_from, choices))
    return picks.map(lambda each: {key: item for pick in each for key, item in pick.items()})


BUILDS = merged(
    [{}, {"fps": 10}, {"fps": 60}, {"num_frames": 7}],
    [{}, {"short_side": 57}]
    + [
        {"size": size, "fit": fit}
        for size in ("64x64", "51x99")
        for fit in ("crop", "pad", "stretch")
    ],
    [{}, {"encoding": "png", "color": "gray"}, {"encoding": "video"}, {"encoding": "raw"}],
    [{}, {"part_size": 0.03}],
    [{}, {}, {"cut": 0.3}],
)
AUGMENTS = merged(
    [{}, {"pad": 9}, {"pad": 3, "crop": (30, 36)}],
    [{}, {"resized_crop": (34, 40), "area": (0.6, 1)}],
    [{}, {"flip_horizontal": True}],
    [{}, {"flip_vertical": True}],
    [{}, {"brightness": 0.05, "contrast": 0.05}],
).map(lambda options: clipshard.Augment(**options))
FRAMINGS = merged(
    [{}, {"resize": 48}, {"resize": (70, 50)}],
    [{"crop": 44}, {"crop": (40, 47), "random": True}, {"crop": (64, 48)}],
)
VIEWS = st.one_of(
    st.tuples(st.just("videos"), st.just({})),
    *(
        st.tuples(st.just(view), FRAMINGS.map(options.__or__))
        for view, options in [
            ("clips", {"num_frames": 4, "stride": 2}),
            ("clips", {"num_frames": 9, "short": "loop"}),
            ("clips", {"num_frames": 3, "sampling": "segments"}),
            ("windows", {"size": 3, "shift": 4, "pad_end": True}),
        ]
    ),
)
# Each gives xmin, ymin, xmax and ymax in pixels, and the scale of a point.
FORMATS = {
    "xyxy": lambda box, size: (box, 1),
    "rel_yxyx": lambda box, size: (box[[1, 0, 3, 2]] * np.tile(size, 2), size),
    "rel_xyxy": lambda box, size: (box * np.tile(size, 2), size),
    "xywh": lambda box, size: (np.r_[box[:2], box[:2] + box[2:]], 1),
    "center_xywh": lambda box, size: (np.r_[box[:2] - box[2:] / 2, box[:2] + box[2:] / 2], 1),
}


def bounds_of(pixels):
    """None for a sliver, which blurring may make or unmake."""
    found = np.argwhere(pixels)[:, ::-1]
    bounds = np.r_[found.min(0), found.max(0) + 1] if len(found) else np.zeros(4)
    return bounds if (bounds[2:] - bounds[:2]).min() > 2 * TOLERANCE else None


def check_frame(sample, frame, box_format):
    """Returns whether the object is in the picture."""
    picture = sample["video"][frame].mean(-1)
    size, drawn = np.array(picture.shape[::-1]), bounds_of(picture > 127)
    slots = np.flatnonzero(sample["object_mask"][frame])
    if drawn is None:
        for slot in slots:
            box, _ = FORMATS[box_format](sample["boxes"][frame, slot], size)
            assert (box[2:] - box[:2]).min() <= 3 * TOLERANCE
        return False
    (slot,) = slots
    box, scale = FORMATS[box_format](sample["boxes"][frame, slot], size)
    assert box == pytest.approx(drawn, abs=TOLERANCE)
    assert sample["object_ids"][frame, slot] == 5
    painted = sample["masks"][frame] == sample["object_mask_values"][slot]
    if (bounds := bounds_of(painted)) is None:
        assert (drawn[2:] - drawn[:2]).min() <= 4 * TOLERANCE
    else:
        assert bounds == pytest.approx(drawn, abs=2)  # it has whole pixels twice over
        assert painted.sum() == np.prod(bounds[2:] - bounds[:2])
    if "keypoints" in sample:
        points = zip(sample["keypoints"][frame, slot] * scale, drawn[[0, 2]], strict=True)
        for ((x, y), side), is_shown in zip(
            points, sample["keypoint_mask"][frame, slot], strict=True
        ):
            assert not is_shown or max(abs(x - side), abs(y - drawn[[1, 3]]).min()) <= TOLERANCE
    return True


def check_any_options(videos, folder, data, tensorflow):
    source, span = (
        data.draw(st.sampled_from(["frame.csv", "time.csv", "cvat.xml"])),
        data.draw(st.sampled_from(SPANS)),
    )
    options = data.draw(BUILDS) | ({} if source == "cvat.xml" else {"masks": "masks"})
    rows = [
        {"video": f"{name}.mp4", "boxes": f"{name}.{source}", "masks": "masks.npy", **span}
        for name in VIDEOS
    ]
    built = clipshard.build(rows, folder, video_root=videos, objects="boxes", shards=1, **options)
    assert not built.rejections
    datasets = [clipshard.open(folder).arrays] * 4
    if tensorflow:
        datasets += [clipshard.open(folder), clipshard.open(folder, pure_graph=True)]
    seen = points = 0
    for seed, dataset in enumerate(datasets):
        (view, own), box_format = data.draw(VIEWS), data.draw(st.sampled_from(list(FORMATS)))
        augment = data.draw(st.lists(AUGMENTS, max_size=2))
        samples = getattr(dataset, view)(
            **own, augment=augment or None, box_format=box_format, seed=seed
        )
        for sample in getattr(samples, "as_numpy_iterator", samples.__iter__)():
            seen += sum(check_frame(sample, n, box_format) for n in range(len(sample["video"])))
            points += np.sum(sample.get("keypoint_mask", 1))
    assert seen > 0
    assert points > 0


UNSHRUNK = settings(phases=[Phase.generate])  # each example is a build


@settings(UNSHRUNK, max_examples=5)
@given(st.data())
def test_objects_stay_on_their_pixels(videos, tmp_path_factory, data):
    check_any_options(videos, tmp_path_factory.mktemp("built"), data, tensorflow=False)


@pytest.mark.slow
@settings(UNSHRUNK, max_examples=40)
@given(st.data())
def test_objects_stay_on_their_pixels_under_many_more_options(videos, tmp_path_factory, data):
    check_any_options(videos, tmp_path_factory.mktemp("built"), data, tensorflow=False)


@pytest.mark.slow
@settings(UNSHRUNK, max_examples=5)
@given(st.data())
def test_objects_stay_on_their_pixels_in_tensorflow_too(videos, tmp_path_factory, data):
    check_any_options(videos, tmp_path_factory.mktemp("built"), data, tensorflow=True)
