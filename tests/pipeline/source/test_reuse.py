"""`--reuse`, `--like` and resuming."""

import shlex
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import clipshard
from clipshard.errors import BuildError, OutputError
from clipshard.pipeline.progress import Tracker
from clipshard.planning.config import resolve_options
from clipshard.records.dataset import load_info
from tests.pipeline.reuse.helpers import counts, said
from tests.support.builds import numbers_by_id, records_of, rejected_rows, shard_digests
from tests.support.videos import write_video
from .helpers import FRAMES, NUMBERS, ROWS, build, damage, forms

MENDED = [row | {"label": "emu"} for row in ROWS]
TRUSTED = "stored with --trust-videos"


def remove_videos(folder):
    for video in folder.glob("*.mp4"):
        video.unlink()


@pytest.mark.parametrize("trust_videos", [False, True])
def test_relabelling_an_export_with_no_video_gives_the_bytes_of_a_fresh_build(
    home, command, trust_videos
):
    build(home, "old", trust_videos=trust_videos)
    build(home, "fresh", [ROWS[0] | {"label": "emu"}, ROWS[1]])
    remove_videos(home)
    mended = home / "mended.csv"
    advice = command("export", home / "old", "--output", mended).out.partition("run: clipshard")[2]
    assert ("--trust-videos" in advice) == trust_videos
    mended.write_bytes(mended.read_bytes().replace(b'"cat"', b'"emu"'))
    result = command(*shlex.split(advice)[:-1], home / "new", "--workers=1")
    assert "2 clips copied, 0 decoded, 1 relabelled" in result.out
    assert shard_digests(home / "new") == shard_digests(home / "fresh")


def test_parts_are_cut_anew_from_the_video_or_else_stay(home, plain):
    build(home, "fresh", part_size=0.01)
    assert len(forms(home / "fresh")["a"]) == 3
    assert build(home, "cut", reuse=plain, part_size=0.01).reused == counts(decoded=2)
    assert shard_digests(home / "cut") == shard_digests(home / "fresh")
    assert build(home, "joined", reuse=home / "cut", part_size=256).reused["decoded"] >= 1
    assert shard_digests(home / "joined") == shard_digests(plain)
    remove_videos(home)
    assert build(home, "kept", reuse=home / "cut", part_size=256).reused == counts(copied=2)
    assert shard_digests(home / "kept") == shard_digests(home / "fresh")


@pytest.mark.parametrize("fps", [None, 5])
def test_a_frame_tensor_is_added_by_copying_where_packets_fit_and_pixels_would_not(home, fps):
    np.save(home / "n.npy", np.arange(FRAMES))
    rows, options = [row | {"n": "n.npy"} for row in ROWS], {"part_size": 0.08, "fps": fps}
    build(home, "old", **options)
    build(home, "fresh", rows, frame_tensor="n", **options)
    assert build(home, "new", rows, reuse=home / "old", frame_tensor="n").reused == counts(copied=2)
    assert shard_digests(home / "new") == shard_digests(home / "fresh")


def test_trusted_clips_never_pass_as_checked(home):
    damage(home / "a.mp4")
    assert said(build(home, "trusted", trust_videos=True), f"2 clips got {TRUSTED}")
    again = build(home, "again", MENDED, reuse=home / "trusted", trust_videos=True)
    assert again.reused == counts(copied=2, relabelled=2)
    assert said(again, f"2 clips got {TRUSTED}")
    checked = build(home, "checked", MENDED, reuse=home / "again")
    assert checked.reused == counts(decoded=1, dropped=1)
    assert [row["reason_kind"] for row in rejected_rows(home / "checked")] == ["damaged"]
    assert said(checked, "give --trust-videos to copy them")
    assert not said(checked, TRUSTED)


def test_checked_clips_stay_so_through_a_trusting_build(home):
    build(home, "old", ROWS[:1])
    assert said(build(home, "more", reuse=home / "old", trust_videos=True), f"1 clip got {TRUSTED}")
    remove_videos(home)
    assert build(home, "new", reuse=home / "more").reused == counts(copied=1, dropped=1)
    (lost,) = rejected_rows(home / "new")
    assert "give --trust-videos to copy them" in lost["reason"]


def test_another_encoding_decodes_at_its_own_default_size(home):
    write_video(home / "large.mp4", 2, height=300, width=400)
    rows = [{"video": "large.mp4"}]
    build(home, "jpeg", rows, encoding="jpeg")
    there = build(home, "source", rows, reuse=home / "jpeg", encoding="source")
    back = build(home, "back", rows, reuse=home / "source", encoding="jpeg")
    assert there.reused == back.reused == counts(decoded=1)
    assert forms(home / "source") == {"large.mp4": [True]}
    assert shard_digests(home / "back") == shard_digests(home / "jpeg")


def test_a_size_that_was_chosen_goes_to_another_encoding(home):
    build(home, "small", ROWS[:1], short_side=32)
    assert resolve_options({"reuse": home / "small", "encoding": "jpeg"}).short_side == 32
    assert build(home, "new", ROWS[:1], reuse=home / "small").reused == counts(copied=1)


def test_like_extends_it_and_warns_of_another_encoding(home):
    build(home, "first", ROWS[:1], trust_videos=True)
    assert not said(build(home, "second", like=home / "first"), TRUSTED)
    assert forms(home / "second") == {"b": [True]}
    assert len(clipshard.open([home / "first", home / "second"]).arrays.videos()) == 2
    assert said(build(home, "third", like=home / "first", encoding="jpeg"), "differs in")


def test_a_stopped_build_resumes_only_as_trusting_as_it_was(home):
    rows = [*ROWS, {"id": "c", "video": "c.mp4", "label": "cat"}]
    (home / "c.mp4").write_text("broken")
    with patch.object(Tracker, "is_hopeless", False), pytest.raises(BuildError):
        build(home, "out", rows, max_rejected=0, trust_videos=True)
    with pytest.raises(OutputError, match="--trust-videos was true"):
        build(home, "out", rows)
    resumed = build(home, "out", rows, trust_videos=True)
    assert (resumed.resumed, numbers_by_id(home / "out")) == (2, NUMBERS)
    assert said(resumed, f"2 clips got {TRUSTED}")


def test_the_first_releases_video_dataset_is_copied(tmp_path, command):
    old = Path(__file__).parents[2] / "formats" / "v1" / "video"
    assert command("export", old, "--output", tmp_path / "clips.csv").status == 0
    result = clipshard.build(tmp_path / "clips.csv", tmp_path / "new", reuse=old, workers=1)
    assert result.reused == counts(copied=2)
    was, now = (
        {(r.id, *r.streams["video"].data) for r in records_of(f)} for f in (old, tmp_path / "new")
    )
    assert was == now
    assert load_info(str(tmp_path / "new")).schema.format_version == 1
    assert command("verify", tmp_path / "new", "--decode").status == 0
