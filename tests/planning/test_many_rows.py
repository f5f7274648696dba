"""A long manifest lies in compressed blocks, and a short one in plain lists."""

import pickle
import random
import re
import tracemalloc
from dataclasses import replace

import pytest

from benchmarks.rows_sketch import sketch_dataset
from clipshard.columnar import column, grouping
from clipshard.manifests.read import read_manifest
from clipshard.options import Options
from clipshard.planning.catalog import make_catalog
from clipshard.planning.clip_columns import Drafts
from clipshard.planning.digests import digests_of
from clipshard.planning.reuse import families
from clipshard.planning.shards import plan_shards
from clipshard.planning.sizes import guess_sizes
from clipshard.records import by_shard

SPLIT = "train=0.6,val=0.2,test=0.2"


def plan(source, **given):
    options = Options.parse({"split": SPLIT, **given})
    catalog = make_catalog(read_manifest(source, options), options)
    shards = plan_shards(catalog, guess_sizes(catalog, {}, options), options)
    listed = replace(catalog, clips=list(catalog.clips), rejections=list(catalog.rejections))
    return listed, digests_of(catalog), list(shards)


def sketch(source, folder, **given):
    options = Options.parse({"split": SPLIT, **given})
    sketch_dataset(make_catalog(read_manifest(source, options), options), options, str(folder))
    return folder


def use_blocks_of(size, monkeypatch):
    for module in (column, grouping):
        monkeypatch.setattr(module, "BLOCK", size)
    for module in (families, by_shard):
        monkeypatch.setattr(module, "_CLIPS_AT_ONCE", size // 8)


def tangled_row(draw):
    video = f"v{draw.randrange(22)}"  # of which the last two are missing
    start = draw.choice([0, 2.5, 70])
    return {
        "video": draw.choice([video, f"{video}.mp4"]),
        "id": draw.choice([None] * 9 + ["a", "a#2", f"{video}.mp4@0-1000000#2"]),
        "label": draw.sample("abcd", draw.randint(0, 2)),
        "start": start,
        "end": start + 1,
        "group": draw.choice([None] * 5 + [f"g{draw.randrange(9)}"]),
        "split": draw.choice([None] * 9 + ["val", "train"]),
        "text": draw.choice(["x y", None]),
    }


@pytest.mark.parametrize(
    "options",
    [{"tokenizer": "words"}, {"multi_label": "no"}, {"timeline": True, "multi_label": "yes"}],
)
def test_the_plan_is_the_same_in_blocks(options, tmp_path, monkeypatch):
    for number in range(20):
        (tmp_path / f"v{number}.mp4").write_bytes(b"0" * (number + 1))
    draw = random.Random(0)
    rows = [tangled_row(draw) for _ in range(80)]
    expected = plan(rows, video_root=tmp_path, **options)
    assert expected[0].clips
    assert expected[0].rejections
    use_blocks_of(8, monkeypatch)
    assert plan(rows, video_root=tmp_path, **options) == expected


@pytest.mark.parametrize("option", ["like", "reuse"])
@pytest.mark.parametrize("seed", range(3))
def test_an_earlier_dataset_gives_the_same_a_family_at_a_time(option, seed, tmp_path, monkeypatch):
    for number in range(20):
        (tmp_path / f"v{number}.mp4").write_bytes(b"0" * (number + 1))
    draw = random.Random(seed)
    rows = [tangled_row(draw) for _ in range(80)]
    earlier = sketch(rows[:60], tmp_path / "earlier", video_root=tmp_path)
    (tmp_path / "v0.mp4").unlink()
    (tmp_path / "v1.mp4").write_bytes(b"another")
    (tmp_path / "moved").mkdir()
    for name in "v2", "v3":
        (tmp_path / f"{name}.mp4").rename(tmp_path / f"moved/{name}.mp4")
    for row in rows:
        row["video"] = re.sub(r"^v[23]\b", r"moved/\g<0>", row["video"])

    def outcome():
        catalog, digests, _ = plan(rows[20:], video_root=tmp_path, split=None, **{option: earlier})
        copies = {clip.id: clip.copy.clip for clip in catalog.clips if clip.copy}
        return catalog.notes, catalog.history, dict(catalog.replaced), digests, copies

    notes, *_, copies = expected = outcome()
    if option == "reuse":
        assert any(name.startswith("moved/") for name in copies)
    else:
        assert any("The rows now differ" in note for note in notes)
    use_blocks_of(8, monkeypatch)
    assert outcome() == expected


def test_a_plain_catalog_makes_each_whole_clip_once(tmp_path, monkeypatch):
    made, iterate = [], Drafts.__iter__

    def counting(drafts):
        for clip in iterate(drafts):
            made.append(clip.id)
            yield clip

    monkeypatch.setattr(Drafts, "__iter__", counting)
    for name in "ab":
        (tmp_path / f"{name}.mp4").touch()
    plan([{"video": "a.mp4"}, {"video": "b.mp4"}], video_root=tmp_path)
    assert made == ["a.mp4", "b.mp4"]


@pytest.mark.slow
@pytest.mark.parametrize(("option", "most"), [(None, 500), ("like", 700), ("reuse", 900)])
def test_planning_takes_some_hundred_bytes_a_row(option, most, tmp_path, monkeypatch):
    use_blocks_of(64, monkeypatch)
    draw = random.Random(0)
    rows = [
        {"video": f"{n}.mp4", "id": f"clip{n}", "label": n % 9, "text": draw.randbytes(50).hex()}
        for n in range(3000)
    ]
    for row in rows:
        (tmp_path / row["video"]).touch()

    def peak(count):
        given = {"video_root": tmp_path, "split": SPLIT}
        if option:
            given[option] = sketch(rows[:count], tmp_path / f"of{count}", **given)
        manifest = read_manifest(rows[:count], options := Options.parse(given))
        tracemalloc.start()
        try:
            catalog = make_catalog(manifest, options)
            digests_of(catalog)
            shards = plan_shards(catalog, guess_sizes(catalog, {}, options), options)
            assert sum(len(shard.clips) for shard in shards) == (0 if option == "like" else count)
            return tracemalloc.get_traced_memory()[1] + len(pickle.dumps(manifest))
        finally:
            tracemalloc.stop()

    few = peak(1000)
    assert (peak(3000) - few) / 2000 < most
