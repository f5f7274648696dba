"""After any edit of a manifest, `--reuse` gives the records of a fresh build."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import clipshard
from clipshard.records.dataset import load_info
from tests.media.making import numbered, write
from tests.support.builds import shard_digests
from .helpers import record_digests
from .test_first_release import forget_provenance

FRAMES = 12
VIDEOS = ["a.mp4", "uneven.mkv", "sound.mkv"]
FRAME_OPTIONS = [
    {},
    {"fps": 10, "audio": 2000, "encoding": "png", "color": "gray"},
    {"fps": 60, "audio": 2000, "fill_silence": True, "encoding": "raw", "size": "8x8"},
    {"num_frames": 5, "encoding": "video"},
]
SPANS = [{}, {"end": 0.2}, {"start": 0.1, "end": 0.33}, {"start": 0.3, "end": 9}]
FRAME_SPANS = [{"start_frame": 2, "end_frame": 9}, {"start_frame": 7}]
names = st.sampled_from(["cat", "dog", "emu"])
CELLS = {
    "label": st.none() | names | st.lists(names, min_size=2, max_size=2, unique=True),
    "split": st.sampled_from(["train", "val"]),
    "group": st.sampled_from([None, "g", "h"]),
    "text": st.sampled_from([None, "a cat", "the dog"]),
    "id": st.sampled_from([None, None, "p", "q"]),
    "speed": st.sampled_from([1, 2.5]),
    "frame_labels": st.none() | st.lists(names, min_size=FRAMES, max_size=FRAMES),
    "pose": st.integers(0, 2).map(lambda n: np.full((FRAMES, 40), n).tolist()),
}
rows = st.builds(
    lambda video, span, cells: {"video": video, **span, **cells},
    st.sampled_from(VIDEOS),
    st.sampled_from(SPANS + FRAME_SPANS),
    st.fixed_dictionaries(CELLS),
)
other_options = st.fixed_dictionaries(
    {
        "part_size": st.sampled_from([256, 0.002, 0.005]),
        "multi_label": st.sampled_from(["auto", "yes", "no"]),
        "feature": st.sampled_from([[], ["speed"]]),
        "frame_tensor": st.sampled_from([[], ["pose"]]),
        "shards": st.integers(1, 2),
        "timeline": st.booleans(),
    }
)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    write(folder / "a.mp4", numbered(FRAMES, 16, 24))
    times = [0, 30, 40, 100, 133, 200, 210, 290, 300, 380, 400, 450]
    write(folder / "uneven.mkv", numbered(FRAMES, 16, 24, first=100), times=times)
    tone = np.sin(np.arange(4000, dtype=np.float32))[None] / 2
    write(folder / "sound.mkv", numbered(FRAMES, 16, 24, 200), sound=("aac", 8000, [(0, tone)]))
    return folder


def edited(data, manifest):
    """Some rows dropped, added, repeated or moved, and some cells changed."""
    kept = data.draw(st.lists(st.sampled_from(manifest), min_size=1, max_size=5))
    changes = st.fixed_dictionaries({}, optional=CELLS)
    return [row | data.draw(changes) for row in kept] + data.draw(st.lists(rows, max_size=1))


def build(manifest, folder, videos, options):
    if options["timeline"]:  # whose rows of one video must agree in these
        agreed = {"split": "train", "speed": 1, "pose": [[0]] * FRAMES, "frame_labels": None}
        manifest = [row | agreed for row in manifest]
        options = options | {"multi_label": "yes"}
    manifest = [*manifest, {**manifest[0], "video": "whole.mp4", "id": None}]  # never rejected
    return clipshard.build(
        manifest, folder, video_root=videos, workers=1, max_rejected="100%", **options
    )


def check_any_edit(videos, folder, data):
    shutil.copytree(videos, root := folder / "videos")
    shutil.copy(root / "a.mp4", root / "whole.mp4")
    frame_options = data.draw(st.sampled_from(FRAME_OPTIONS))
    manifest, options = data.draw(st.lists(rows, min_size=1, max_size=4)), data.draw(other_options)
    build(manifest, folder / "old", root, frame_options | options)
    if data.draw(st.sampled_from([False, False, True])):
        forget_provenance(folder / "old")

    manifest = edited(data, manifest)
    options = data.draw(st.just(options) | other_options)
    fresh = build(manifest, folder / "fresh", root, frame_options | options)
    new = build(manifest, folder / "new", root, options | {"reuse": folder / "old"})
    assert shard_digests(folder / "new") == shard_digests(folder / "fresh")
    infos = [load_info(str(folder / name)) for name in ("new", "fresh")]
    assert replace(infos[0], **{name: getattr(infos[1], name) for name in OWN}) == infos[1]
    assert new.reused["copied"] + new.reused["decoded"] == fresh.clips

    # What was just made has all that it takes to make it again.
    shutil.rmtree(root)
    last = build(manifest, folder / "last", root, options | {"reuse": folder / "new"})
    assert (last.reused["copied"], last.reused["relabelled"]) == (fresh.clips, 0)
    assert record_digests(folder / "last") == record_digests(folder / "fresh")


OWN = ("options", "inputs", "notes", "history")  # of a dataset's description
UNSHRUNK = settings(phases=[Phase.generate])  # each example is four builds


@settings(UNSHRUNK, max_examples=4)
@given(st.data())
def test_reuse_gives_a_fresh_builds_records(videos, tmp_path_factory, data):
    check_any_edit(videos, tmp_path_factory.mktemp("edit"), data)


@pytest.mark.slow
@settings(UNSHRUNK, max_examples=24)
@given(st.data())
def test_reuse_gives_a_fresh_builds_records_after_many_more_edits(videos, tmp_path_factory, data):
    check_any_edit(videos, tmp_path_factory.mktemp("edit"), data)
