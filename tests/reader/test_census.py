"""`max_objects` and `annotated`, which a view settles before it reads a sample."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import clipshard
from clipshard.audit.verify.record import check_record
from clipshard.errors import OptionError
from clipshard.reader.core import crowding
from clipshard.records.clips import read_parts
from clipshard.records.dataset import load_index, load_info
from clipshard.records.index import decode_index
from tests.reader.test_objects import assert_same
from tests.reader.tracked import Seen, tracked_clip, write_tracked
from tests.support.datasets import FRAME_US, Clip, write_dataset

_RANDOM = np.random.default_rng(5)
# By clip, each frame's ids, or `None` if it is not annotated. Tracks come, go and come back.
IDS = {
    name: [
        None if _RANDOM.random() < 0.45 else {n // 2 + at for at in _RANDOM.integers(0, 6, 3)}
        for n in range(length)
    ]
    for name, length in {"long": 26, "short": 3, "blank": 0, "other": 13}.items()
} | {"blank": [None] * 6}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    clips = [
        tracked_clip(
            name, [ids and list(map(Seen, ids)) for ids in frames], (16, 16), labels=(at % 2,)
        )
        for at, (name, frames) in enumerate(IDS.items())
    ]
    folder = tmp_path_factory.mktemp("census")
    return write_tracked(folder, clips, part_frames=7, shards=2, classes="ab")


@pytest.fixture(scope="module")
def data(folder):
    return clipshard.open(folder)


def assert_needs(view, most, **options):
    assert view(max_objects=most, **options)[0].shape[1] == most
    with pytest.raises(OptionError, match=f"could have {most} objects.*give max_objects={most}"):
        view(max_objects=most - 1, **options)


@pytest.mark.parametrize(
    ("view", "options"),
    [
        ("videos", {}),
        ("clips", {"num_frames": 3}),
        ("clips", {"num_frames": 3, "stride": 3, "views": 3, "short": "loop"}),
        ("clips", {"num_frames": 4, "sampling": "segments"}),
        ("windows", {"size": 1}),
        ("windows", {"size": 4, "shift": 5, "pad_end": True}),
        ("windows", {"size": 3, "stride": 2, "annotated": "middle", "shift": 3}),
        ("windows", {"size": 2, "horizon": 5, "target": "boxes", "target_size": 2}),
    ],
)
def test_max_objects_is_refused_just_below_what_the_fullest_sample_has(data, view, options):
    view, options = getattr(data.arrays, view), {"keys": "boxes", **options}
    assert_needs(view, max(boxes.shape[1] for boxes in view(**options)), **options)


def test_max_objects_allows_for_every_random_choice(data):
    def most(choices):
        return max(len(set().union(*filter(None, frames))) for frames in choices)

    options = {"num_frames": 4, "random": True, "keys": "boxes"}
    starts = (ids[at : at + 8 : 2] for ids in IDS.values() for at in range(max(len(ids) - 6, 1)))
    assert_needs(data.arrays.clips, most(starts), stride=2, **options)
    segments = [IDS["long"][n * 26 // 4 : (n + 1) * 26 // 4] for n in range(4)]
    long = data.subset("long").arrays.clips
    assert_needs(long, most(itertools.product(*segments)), sampling="segments", **options)


def test_the_fullest_choice_of_segments_is_not_always_the_greedy_one():
    frames, tracks = np.array([(0, 0), (0, 1), (1, 2), (2, 0), (2, 1)]).T
    assert crowding._largest_union(frames, tracks, np.array([0, 2, 3])) == 3


def test_no_record_is_read_where_the_index_shows_that_the_objects_fit(data, monkeypatch):
    monkeypatch.delattr(crowding, "_sightings")
    batch = data.arrays.clips(num_frames=2, max_objects=60, batch_size=4)[0]
    assert batch["keypoints"].shape == (4, 2, 60, 3, 2)
    assert batch["object_mask_values"].shape == (4, 60)


@pytest.mark.parametrize("annotated", ["middle", "last", "any"])
@pytest.mark.parametrize(
    "options", [{"size": 2}, {"size": 4, "stride": 2, "shift": 3, "pad_end": True}]
)
def test_annotated_keeps_just_those_windows(data, annotated, options):
    options = {"keys": ("id", "timestamps", "annotated"), **options}
    looked_at = {"middle": options["size"] // 2, "last": -1, "any": slice(None)}[annotated]
    for some in (data, data.subset(["other", "blank"])):
        every = some.arrays.windows(**options)
        wanted = [(id, times[0]) for id, times, flags in every if flags[looked_at].any()]
        view = some.arrays.windows(annotated=annotated, **options)
        assert len(view) == len(wanted) < len(every)
        assert [(id, times[0]) for id, times, _ in view] == wanted


def test_kept_windows_are_shuffled_shared_resumed_and_weighed(data):
    def starts(**options):
        view = data.arrays.windows(size=2, annotated="last", keys=("id", "timestamps"), **options)
        return [(id.decode(), times[1] // FRAME_US) for id, times in view]

    plain, mixed = starts(), starts(shuffle=True, seed=1)
    assert mixed != plain
    assert sorted(mixed) == sorted(plain)
    assert starts(shuffle=True, seed=1, start_step=5) == mixed[5:]
    assert starts(shard=(0, 2)) + starts(shard=(1, 2)) == plain
    drawn = starts(weights="balanced", seed=1)
    assert set(drawn) <= set(plain)
    assert abs(2 * sum(id == "long" for id, _ in drawn) - len(drawn)) <= 2


@pytest.mark.parametrize("pure_graph", [pytest.param(False, marks=pytest.mark.slow), True])
def test_tf_data_has_static_slots_and_the_same_windows(folder, pure_graph):
    data = clipshard.open(folder, pure_graph=pure_graph)
    keys = {key: key for key in ("id", "timestamps", "object_ids", "masks")}
    options = {"size": 2, "annotated": "last", "shard": (1, 3), "max_objects": 7, "keys": keys}
    view = data.windows(**options)
    assert view.element_spec["object_ids"].shape == (2, 7)
    assert view.element_spec["masks"].shape == (2, 16, 16)
    assert_same(data.arrays.windows(**options), view.as_numpy_iterator())


def test_options_about_objects_are_refused_where_they_mean_nothing(data, tmp_path):
    plain = clipshard.open(write_dataset(tmp_path, [Clip("a")])).arrays
    for option in ({"annotated": "any"}, {"max_objects": 3}, {"box_format": "xyxy"}):
        with pytest.raises(OptionError, match="is about objects, and this dataset has none"):
            plain.windows(size=2, **option)
    with pytest.raises(OptionError, match="none of the 5 windows has such a frame"):
        data.subset("blank").arrays.windows(size=2, annotated="any")


def test_verify_notices_an_index_that_miscounts(folder):
    info = load_info(folder)
    shard = info.shards[0]
    line = json.loads(min(Path(folder, "index").iterdir()).read_text().splitlines()[0])
    (record,) = read_parts(f"{folder}/{shard.name}", load_index(folder, shard)[0], info.schema, [0])

    def problems(**changes):
        parts = [line["parts"][0] | changes]
        (entry,) = decode_index(json.dumps(line | {"parts": parts}).encode())
        return [each for each in check_record(record, entry, 0, info) if "the index" in each]

    assert not problems()
    assert "objects" in problems(objects=1)[0]
    assert "annotated" in problems(annotated=[0, 7])[0]
