"""Every view gives exactly the right frames, with everything else on them."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from clipshard import reader
from clipshard.reader.core import memory
from clipshard.reader.tf import sliding
from clipshard.records.codecs.base import EncodedFrames
from tests.reader.numbered import (
    expected_clips,
    expected_windows,
    numbered_clips,
    read,
    taken,
    unbatched,
    write_numbered,
)
from tests.support.datasets import FRAME_US, Clip, write_dataset
from tests.support.videos import frame_numbers


def test_videos_join_parts_and_pad_batches(data, clips):
    batches = read(data.videos("train", batch_size=4))
    assert [batch["video"].shape for batch in batches] == [(4, 23, 16, 48, 3), (2, 14, 16, 48, 3)]
    assert list(map(taken, unbatched(batches))) == [list(clip.numbers) for clip in clips]


def test_clips_of_different_sizes_are_padded_at_the_bottom_and_right(tmp_path):
    clips = [Clip("a", 2, 5, height=16, width=60), Clip("b", 3, 9, height=24, width=48)]
    data = reader.open_dataset(write_dataset(tmp_path, clips, encoding="png"))
    (batch,) = read(data.videos("train", batch_size=2))
    first, second = batch["video"]
    assert frame_numbers(first[:2, :16]) == [5, 6]
    assert frame_numbers(second[:, :, :48]) == [9, 10, 11]
    assert not first[:, 16:].any()
    assert not second[:, :, 48:].any()
    assert batch["label"].tolist() == [-1, -1]


@pytest.mark.parametrize("buckets", [[6], 2])
def test_buckets_batch_clips_of_like_length(data, buckets):
    batches = read(data.videos("train", batch_size=2, buckets=buckets, keys="length"))
    assert sorted(batch.tolist() for batch in batches) == [[3, 1], [5], [14], [23, 6]]


def test_videos_that_would_not_fit_in_memory_point_to_windows(data, monkeypatch):
    monkeypatch.setattr(memory, "memory_bytes", lambda: 100_000)
    with pytest.raises(reader.OptionError, match=r"23 frames takes 53\.0 kB.*\.windows"):
        data.videos("train")


def test_clips_take_the_middle_and_pad_short_clips(data, clips):
    view = data.clips("train", num_frames=4, stride=2)
    assert view.element_spec["video"].shape == (4, 16, 48, 3)
    assert "view" not in view.element_spec
    assert list(map(taken, read(view))) == expected_clips(clips, 4, 2)


def test_views_are_evenly_spaced_from_end_to_end(data, clips):
    samples = read(data.clips("train", num_frames=3, views=3))
    assert list(map(taken, samples)) == expected_clips(clips, 3, views=3)
    assert [taken(each) for each in samples[3:6]] == [
        [101, 102, 103],
        [111, 112, 113],
        [121, 122, 123],
    ]
    assert [each["view"] for each in samples] == [0, 1, 2] * len(clips)


def test_random_clips_start_anywhere_in_any_part(data):
    samples = read(data.clips("train", num_frames=3, stride=2, random=True, seed=0, repeat=120))
    numbers = list(map(taken, samples))
    assert all(np.all(np.diff(each) == 2) for each in numbers)
    assert {each[0] for each in numbers[1::6]} == set(range(101, 120))
    assert {each[0] for each in numbers[2::6]} == {201, 202}


def test_windows_run_across_parts_and_never_across_clips(data, clips):
    view = data.windows("train", size=4, horizon=2)
    samples = read(view)
    assert list(map(taken, samples)) == expected_windows(clips, 4, horizon=2)
    assert [each["target"] for each in samples] == [(taken(each)[-1] + 2) % 7 for each in samples]
    assert view.element_spec["pose"].shape == (4, 2)


@pytest.mark.parametrize(("size", "shift", "stride"), [(4, 4, 1), (5, 4, 2)])
def test_pad_end_keeps_the_windows_that_run_past_the_end(
    data, clips, size, shift, stride, monkeypatch
):
    monkeypatch.setattr(sliding, "_MAX_BLOCK_FRAMES", 2)
    options = {"size": size, "shift": shift, "stride": stride, "pad_end": True}
    windows = list(map(taken, read(data.windows("train", **options))))
    assert windows == expected_windows(clips, **options)
    if stride == 1:
        assert [n for each in windows for n in each] == [n for c in clips for n in c.numbers]


def test_windows_in_order_decode_each_frame_once(tmp_path, monkeypatch):
    clips = [Clip("a", 30, 0), Clip("b", 8, 100, width=60, height=24)]
    data = reader.open_dataset(write_dataset(tmp_path, clips, encoding="video", part_frames=11))
    decode, decoded = EncodedFrames.decode, []

    def spy(frames, indices):
        pixels = decode(frames, indices)
        decoded.extend(frame_numbers(pixels))
        return pixels

    monkeypatch.setattr(EncodedFrames, "decode", spy)
    monkeypatch.setattr(sliding, "_MAX_BLOCK_FRAMES", 4)
    windows = read(data.windows("train", size=6, keys="video"))
    assert list(map(frame_numbers, windows)) == expected_windows(clips, 6)
    assert sorted(decoded) == [*range(30), *range(100, 108)]


def test_examples_give_each_clip_once_and_parse_no_frame(data, clips):
    view = data.examples("train")
    assert [(each["id"].decode(), each["label"]) for each in read(view)] == [
        (clip.id, clip.labels[0]) for clip in clips
    ]
    assert set(view.element_spec) == {"id", "label"}
    assert not {op for op in _ops(view) if "Decode" in op}


def test_views_are_pure_graphs(data):
    for view in (data.clips(shuffle=True, crop=8), data.windows(size=3)):
        ops = _ops(view)
        assert any("Jpeg" in op for op in ops)
        assert not {op for op in ops if "PyFunc" in op or "Generator" in op}


def _ops(view):
    graph = tf.compat.v1.GraphDef.FromString(view._as_serialized_graph().numpy())
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    return {node.op for node in nodes}


@pytest.mark.parametrize(
    ("encoding", "channels"),
    [
        ("raw", 3),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                ("video", 3),
                ("png", 3),
                ("png", 1),
                ("jpeg", 1),
                ("raw", 1),
                ("video", 1),
            ]
        ),
    ],
)
def test_every_encoding_gives_the_same_frames(tmp_path, encoding, channels):
    clips = numbered_clips([9, 2], height=17, width=49)
    folder = write_numbered(tmp_path, clips, encoding=encoding, channels=channels, part_frames=4)
    data = reader.open_dataset(folder)
    assert list(map(taken, read(data.videos()))) == [list(clip.numbers) for clip in clips]
    samples = read(data.clips(num_frames=3, stride=3, crop=(15, 49)))
    assert list(map(taken, samples)) == expected_clips(clips, 3, 3)
    assert samples[0]["video"].shape == (3, 15, 49, channels)


def test_a_sample_reads_only_the_parts_that_it_needs(tmp_path):
    folder = write_dataset(tmp_path, [Clip("long", 50)], part_frames=10)
    (shard,) = tmp_path.glob("*.tfrecord")
    content = bytearray(shard.read_bytes())
    content[100] ^= 1
    content[-100] ^= 1
    shard.write_bytes(content)
    (times,) = read(reader.open_dataset(folder).clips(num_frames=14, keys="timestamps"))
    assert (times // FRAME_US).tolist() == list(range(18, 32))


@st.composite
def _cases(draw):
    small = st.integers(1, 4)
    views = {
        "videos": {"buckets": st.none() | small | st.just([3, 8])},
        "clips": {"num_frames": small, "stride": small, "views": st.none() | small},
        "windows": {
            "size": small,
            "shift": st.integers(1, 6),
            "stride": small,
            "horizon": st.none() | st.integers(0, 3),
            "pad_end": st.booleans(),
        },
        "examples": {},
    }
    name = draw(st.sampled_from(["windows", "clips", "windows", "videos", "examples"]))
    options = draw(st.fixed_dictionaries(views[name]))
    batch_size = draw(small if options.get("buckets") else st.none() | small)
    return {
        "lengths": draw(st.permutations([17, *draw(st.lists(st.integers(1, 20), max_size=5))])),
        "layout": {
            "part_frames": draw(st.none() | st.integers(1, 8)),
            "shards": draw(small),
            "encoding": draw(st.sampled_from(["jpeg", "png", "raw", "video"])),
        },
        "name": name,
        "options": options,
        "common": {"batch_size": batch_size, "shuffle": draw(st.booleans()), "seed": 0},
        "drop_remainder": draw(st.booleans()),
        "readers": draw(st.integers(1, 2)),
    }


def _check(case, folder):
    clips, name, options = numbered_clips(case["lengths"]), case["name"], case["options"]
    view = getattr(reader.open_dataset(write_numbered(folder, clips, **case["layout"])), name)
    common, readers, samples = case["common"], case["readers"], []
    for index in range(readers):
        elements = read(view(**options, **common, shard=(index, readers)))
        samples += unbatched(elements) if common["batch_size"] else elements
    found = [each["id"].decode() for each in samples] if name == "examples" else map(taken, samples)
    expected = {
        "videos": lambda: [list(clip.numbers) for clip in clips],
        "clips": lambda: expected_clips(clips, **options),
        "windows": lambda: expected_windows(clips, **options),
        "examples": lambda: [clip.id for clip in clips],
    }[name]()
    order = sorted if common["shuffle"] or options.get("buckets") else list
    assert order(found) == order(expected)
    if case["drop_remainder"] and common["batch_size"]:
        batches = read(view(**options, **common, drop_remainder=True, repeat=2, keys="id"))
        assert all(len(batch) == common["batch_size"] for batch in batches)


@settings(max_examples=4)
@given(case=_cases())
def test_any_view_gives_its_samples_and_counts_them(case, tmp_path_factory):
    _check(case, tmp_path_factory.mktemp("case"))


@pytest.mark.slow
@settings(max_examples=25)
@given(case=_cases())
def test_any_view_gives_its_samples_and_counts_them_at_length(case, tmp_path_factory):
    _check(case, tmp_path_factory.mktemp("case"))
