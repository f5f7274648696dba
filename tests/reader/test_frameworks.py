"""With one seed, tf.data and NumPy give the same samples in the same order."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import clipshard
from clipshard import Augment, reader
from tests.reader.numbered import numbered_clips, read, write_numbered

small, flags = st.integers(1, 4), st.booleans()
sizes = st.none() | st.sampled_from([12, (10, 30), 20])
framings = {"resize": sizes, "crop": sizes, "random": flags}
OWN = {
    "videos": {"buckets": st.none() | small | st.just([3, 8])},
    "clips": {
        "num_frames": small,
        "stride": small,
        "sampling": st.sampled_from(["dense", "segments"]),
        "short": st.sampled_from(["pad", "loop", "hold"]),
        "views": st.none() | small,
        "crops": st.sampled_from([1, 3]),
        **framings,
    },
    "windows": {
        "size": small,
        "shift": small,
        "stride": st.integers(1, 3),
        "horizon": st.none() | st.integers(0, 3),
        "target": st.sampled_from([None, "pose", "video", "timestamps"]),
        "target_size": st.none() | small,
        "pad_end": flags,
        **framings,
    },
    "examples": {},
}
AUGMENTS = [
    Augment(pad=2, crop=9, flip_vertical=True),
    Augment(flip_horizontal=True, flip_labels={"a": "b", "1": "5"}),
    Augment(resized_crop=(14, 11), brightness=0.3, contrast=0.4),
    lambda video: video[:, ::-1],
]
PIXELS = {
    "dtype": st.sampled_from(["uint8", "uint8", "float32", "float16"]),
    "augment": st.none() | st.lists(st.sampled_from(AUGMENTS), max_size=2),
    "normalize": st.sampled_from([None, None, "imagenet", (0.5, 0.25)]),
}
COMMON = {
    "batch_size": st.none() | small,
    "drop_remainder": flags,
    "repeat": st.sampled_from([False, 2, 3]),
    "epoch": st.integers(0, 1),
    "start_step": st.integers(0, 2),
    "shuffle": flags,
    "weights": st.sampled_from([None, None, "balanced"]),
    "shard": st.none() | st.sampled_from([(0, 2), (1, 2), (2, 3)]),
    "seed": st.integers(0, 2**40),
}


@st.composite
def cases(draw):
    name = draw(st.sampled_from(["clips", "windows", "clips", "windows", "videos", "examples"]))
    options = draw(st.fixed_dictionaries(OWN[name] | COMMON | (PIXELS if OWN[name] else {})))
    if options.get("sampling") == "segments":
        options["stride"] = 1
    if options.get("crops") == 3 and not options["crop"]:
        options["crop"] = 12
    if options.get("buckets"):
        options["batch_size"] = 2
    if name == "windows" and options["horizon"] is None:
        options["target"] = options["target_size"] = None
    lengths = draw(
        st.permutations([17, *draw(st.lists(st.integers(1, 20), min_size=2, max_size=5))])
    )
    heights = draw(st.sampled_from([[16], [16, 26]]))
    layout = {
        "part_frames": draw(st.none() | st.integers(1, 8)),
        "shards": draw(small),
        "encoding": draw(st.sampled_from(["jpeg", "png", "raw", "video"])),
    }
    return name, options, (lengths, heights), layout


def assert_same(found, expected, tolerance=0.0):
    """Whole numbers are equal, and floats but for their last bit."""
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        assert one.keys() == other.keys()
        for key in one:
            ours, theirs = np.asarray(one[key]), np.asarray(other[key])
            assert (key, ours.dtype, ours.shape) == (key, theirs.dtype, theirs.shape)
            if ours.dtype.kind == "f" or (tolerance and ours.dtype == np.uint8):
                rounding = 16 * np.finfo(ours.dtype).eps if ours.dtype.kind == "f" else 0
                scale = 255 if ours.dtype == np.uint8 else 5  # normalizing stretches
                atol = rounding + tolerance * scale / 255
                np.testing.assert_allclose(ours / 1, theirs / 1, 0, atol, err_msg=key)
            else:
                np.testing.assert_array_equal(ours, theirs, err_msg=key)


def check(case, folder):
    name, options, (lengths, heights), layout = case
    alike = [numbered_clips(lengths, height=height) for height in heights]
    clips = [alike[n % len(heights)][n] for n in range(len(lengths))]
    data = clipshard.open(write_numbered(folder, clips, **layout))
    whole = getattr(data.arrays, name)(**options | {"start_step": 0})
    assume(options["start_step"] <= len(whole))
    arrays, view = getattr(data.arrays, name)(**options), getattr(data, name)(**options)
    assert_same(list(arrays), list(whole)[options["start_step"] :])
    assert_same(read(view), list(arrays))

    ordered = options | {"shuffle": False, "weights": None, "start_step": 0}
    pure = getattr(reader.open_dataset(folder), name)(**ordered)
    assert pure.element_spec == view.element_spec
    resizes = options.get("resize") or options.get("crop") or options.get("augment")
    assert_same(read(pure), list(getattr(data.arrays, name)(**ordered)), 3 if resizes else 0)


@settings(max_examples=4)
@given(case=cases())
def test_any_view_is_the_same_in_both_frameworks(case, tmp_path_factory):
    check(case, tmp_path_factory.mktemp("case"))


@pytest.mark.slow
@settings(max_examples=25)
@given(case=cases())
def test_any_view_is_the_same_in_both_frameworks_at_length(case, tmp_path_factory):
    check(case, tmp_path_factory.mktemp("case"))
