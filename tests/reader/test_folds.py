"""`fold` divides a split for cross-validation."""

import os
import pickle
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import clipshard
from clipshard import pipeline, reader
from clipshard.errors import OptionError
from clipshard.reader.core import collection
from clipshard.records import layout
from clipshard.records.dataset import load_index, load_info
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.framing import Checksum
from clipshard.records.index import encode_index
from tests.support.datasets import Clip, write_dataset
from tests.support.videos import write_video


def write(folder, clips, origins=None, **options):
    """A dataset with no pixels. `origins` has, by id, the video and groups for the index."""
    options = {"encoding": None, "classes": "abcd"} | options
    info = load_info(folder := write_dataset(folder, clips, **options))

    def tied(shard):
        entries = load_index(folder, shard)
        index = encode_index(replace(e, **(origins or {}).get(e.id, {})) for e in entries)
        Path(layout.index_path(folder, shard.name)).write_bytes(index)
        return replace(shard, index_checksum=str(Checksum(index)))

    splits = {n: replace(s, shards=tuple(map(tied, s.shards))) for n, s in info.splits.items()}
    replace(info, splits=splits).save(folder)
    return folder


def ids(data, split):
    return data.table(split)["id"].to_pylist()


def vals(data, of, split="train"):
    return [set(ids(data.fold(k, of, split), "val")) for k in range(of)]


def val_counts(data, of):
    """By fold and class."""
    return np.array([list(data.fold(k, of).class_counts("val").values()) for k in range(of)])


@pytest.fixture(scope="module")
def three_splits(tmp_path_factory):
    sizes = {"test": 4, "train": 12, "val": 6}
    clips = [
        Clip(f"{split}{n}", labels=(n % 2,), split=split)
        for split, size in sizes.items()
        for n in range(size)
    ]
    return write(tmp_path_factory.mktemp("folds"), clips, shards=2, encoding="raw", part_frames=2)


@pytest.mark.parametrize("seed", range(12))
def test_folds_divide_any_split_and_keep_ties_whatever_its_layout(tmp_path, seed):
    draw = random.Random(seed)
    count, of, most = draw.randint(30, 60), draw.randint(2, 4), draw.choice([1, 3])
    labels = (tuple(sorted(draw.sample(range(4), draw.randint(0, most)))) for _ in range(count))
    clips = [Clip(str(n), labels=each) for n, each in enumerate(labels)]

    def some(chance):
        return [str(draw.randrange(count))] if draw.random() < chance else []

    ties = {clip.id: (some(0.8), some(0.5) + some(0.2)) for clip in clips}
    origins = {
        name: {"video": "".join(v) or None, "group": "".join(g[:1]) or None, "other_groups": g[1:]}
        for name, (v, g) in ties.items()
    }
    data = clipshard.open(write(tmp_path / "one", clips, origins, multi_label=most > 1))
    found = vals(data, of)

    assert all(found)
    assert sorted(name for val in found for name in val) == sorted(ties)
    for kind in (0, 1):
        seen = [{tie for name in val for tie in ties[name][kind]} for val in found]
        assert sum(map(len, seen)) == len(set().union(*seen))
    for k, val in enumerate(found):
        fold, rest = data.fold(k, of), [clip for clip in clips if clip.id not in val]
        assert ids(fold, "train") == [clip.id for clip in rest]
        assert fold.splits == {"train": len(rest), "val": len(val)}
        counts = [sum(label in clip.labels for clip in rest) for label in range(4)]
        assert list(fold.class_counts("train").values()) == counts

    draw.shuffle(clips)
    folders = [
        write(tmp_path / name, each, origins, multi_label=most > 1, shards=3)
        for name, each in (("a", clips[:10]), ("b", clips[10:]))
    ]
    assert vals(clipshard.open(folders), of) == found


def test_lone_clips_go_round_the_folds_class_by_class(tmp_path):
    labels = [(0,)] * 23 + [(1,)] * 7 + [(2,)] * 7 + [(3,)] * 3 + [()] * 6
    data = clipshard.open(write(tmp_path, [Clip(str(n), labels=x) for n, x in enumerate(labels)]))
    assert np.ptp(val_counts(data, 5), axis=0).tolist() == [1, 1, 1, 1]
    assert sorted(map(len, vals(data, 5))) == [9, 9, 9, 9, 10]


def test_small_groups_even_out_a_large_one(tmp_path):
    groups = ["big"] * 10 + [f"small{n // 2}" for n in range(20)]
    clips = [Clip(str(n), labels=(n % 2,)) for n in range(30)]
    origins = {str(n): {"group": group} for n, group in enumerate(groups)}
    data = clipshard.open(write(tmp_path, clips, origins))
    assert val_counts(data, 3).tolist() == [[5, 5, 0, 0]] * 3


def test_every_label_of_a_clip_is_spread(tmp_path):
    labels = [(0, 3)] * 4 + [(0, 2)] * 8 + [(0, 1, 2)] * 4 + [(0,)] * 24
    clips = [Clip(str(n), labels=each) for n, each in enumerate(labels)]
    data = clipshard.open(write(tmp_path, clips, multi_label=True))
    assert val_counts(data, 4).tolist() == [[10, 1, 3, 1]] * 4


def timelines(folder, frames):
    clips = [
        Clip(str(n), frames=len(each), values={"frame_labels": [(label,) for label in each]})
        for n, each in enumerate(frames)
    ]
    options = {"classes": (), "frame_classes": "ab", "encoding": "raw", "part_frames": 3}
    return clipshard.open(write(folder, clips, fields=[FrameLabels()], **options))


def test_timelines_are_spread_by_their_frames_labels(tmp_path):
    data = timelines(tmp_path, [[0, 0, 0, 0]] * 3 + [[0, 0, 1, 1]] * 3 + [[-1, -1, -1, 0]] * 3)
    assert val_counts(data, 3).tolist() == [[7, 2]] * 3
    assert data.fold(0, 3).class_counts(["train", "val"]) == data.class_counts()
    assert "frames by class  train  val\na                   14    7" in repr(data.fold(0, 3))


def test_large_timelines_are_spread_by_length_and_no_shard_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(collection, "_FEW_FRAMES", 10)
    data = timelines(tmp_path, [[0] * length for length in (6, 2, 2, 1, 1)])
    for shard in tmp_path.glob("*.tfrecord"):
        shard.unlink()
    assert vals(data, 2) == [{"0"}, {"1", "2", "3", "4"}]
    assert "4 clips, 6 frames" in repr(data.fold(0, 2))


def test_a_build_ties_clips_through_groups_and_spellings_of_a_video(tmp_path):
    for name in "abc":
        write_video(tmp_path / f"{name}.mp4", 4)
    rows = ["1,a.mp4,x,ann", "2,./a.mp4,y,bob", "3,b.mp4,x,bob", "4,c.mp4,x,cy"]
    (tmp_path / "clips.csv").write_text("\n".join(["id,video,label,group", *rows]))
    pipeline.build(tmp_path / "clips.csv", tmp_path / "out", multi_label="no", workers=1)
    data = clipshard.open(tmp_path / "out")
    assert vals(data, 2) == [{"1", "2", "3"}, {"4"}]
    with pytest.raises(OptionError, match="of is 3, and 4 clips can be divided into only 2 folds"):
        data.fold(0, 3)


def test_the_folds_are_the_same_in_any_process(three_splits):
    code = (
        "import clipshard, sys; print(*clipshard.open(sys.argv[1]).fold(1, 3).table('val')['id'])"
    )
    run = [sys.executable, "-c", code, three_splits]
    printed = subprocess.check_output(run, env=os.environ | {"PYTHONHASHSEED": "7"}, text=True)
    # Spelled out, since results that were published depend on them.
    assert (
        printed.split()
        == ids(clipshard.open(three_splits).fold(1, 3), "val")
        == ["train2", "train3", "train6", "train7"]
    )


@pytest.mark.parametrize(
    ("split", "splits"),
    [
        ("train", {"train": 6, "val": 6, "test": 4}),
        (["val", "train"], {"train": 9, "val": 9, "test": 4}),
        ("test", {"train": 2, "val": 2}),
        (("train", "test"), {"train": 8, "val": 8}),
    ],
)
def test_a_fold_replaces_train_val_and_what_it_divides(three_splits, split, splits):
    data = clipshard.open(three_splits)
    fold = data.fold(0, 2, split)
    assert list(fold.splits.items()) == list(splits.items())
    assert sorted(ids(fold, ["train", "val"])) == sorted(ids(data, split))
    assert data.splits == {"test": 4, "train": 12, "val": 6}


def test_folds_and_subsets_compose(three_splits):
    data = clipshard.open(three_splits)
    outer = data.fold(0, 3)
    assert set().union(*vals(outer, 2)) == set(ids(outer, "train"))
    assert vals(outer, 3, ["val", "train"]) == vals(data, 3)
    assert set().union(*vals(data.subset(["train1", "train2", "val0"]), 2)) == {"train1", "train2"}
    assert outer.subset(ids(outer, "val")[:3]).splits == {"train": 0, "val": 3, "test": 0}
    with pytest.raises(OptionError, match="no clip has the id 'val0'"):
        outer.subset("val0")


@pytest.mark.parametrize("opener", [clipshard.open, reader.open_dataset])
def test_a_folds_views_have_its_clips(three_splits, opener):
    fold = pickle.loads(pickle.dumps(opener(three_splits).fold(1, 2, ["val", "train"])))
    for split in ("val", ["train", "val"]):
        read = fold.videos(split, keys="id").as_numpy_iterator()
        assert [each.decode() for each in read] == ids(fold, split)


def test_a_folds_arrays_have_its_clips_and_not_its_datasets(three_splits):
    data = clipshard.open(three_splits)
    assert len(data.arrays.videos("val")) == 6
    fold = data.fold(1, 3)
    assert [clip["id"].decode() for clip in fold.arrays.videos("val")] == ids(fold, "val")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((5,), "k is 5, and the 5 folds count from 0; give 0 to 4"),
        ((-1,), "k is -1"),
        ((0, 1), "of is 1; give a whole number, 2 or more"),
        ((0, 2.5), "of is 2.5"),
        ((0, 13), "12 clips can be divided into only 12 folds"),
        ((0, 2, "dev"), "there is no split 'dev'"),
    ],
)
def test_wrong_arguments_are_refused(three_splits, arguments, message):
    with pytest.raises(OptionError, match=message):
        clipshard.open(three_splits).fold(*arguments)
