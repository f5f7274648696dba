"""A user's step keeps a video's packets, unless it changes the frames."""

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

import clipshard
from clipshard.records.dataset import load_info
from clipshard.records.writing import drafts
from clipshard.transforms import DecodeClips, PlanShards, ReadManifest, SerializeClips, WriteShards
from tests.support.builds import numbers_by_id, records_of, shard_digests, write_manifest
from tests.support.steps import build_here
from tests.support.videos import frame_numbers
from .helpers import NUMBERS, ROWS, build, forms

CHANGED = "got encoded again, as by --encoding video, since the step changed the frames"
FRAME_MB = 64 * 96 * 3 / 1e6


def in_five_stages(manifest, output, step=None, beside=None, **options):
    with beam.Pipeline("FnApiRunner", PipelineOptions([])) as p:
        rows = p | ReadManifest(manifest, encoding="source", **options)
        clips = rows | PlanShards() | DecodeClips()
        if beside:
            _ = clips | beam.Map(beside)
        _ = (clips | beam.Map(step) if step else clips) | SerializeClips() | WriteShards(output)
    return output


def blacken(clip):
    clip.frames[-1, -1, -1] ^= 1
    return clip


def embed(clip):
    return clip.replace(frame_tensors={"seen": frame_numbers(clip.frames)})


STEPS = {
    "untouched": (lambda clip: clip, True),
    "looked at": (lambda clip: clip if clip.frames.any() else None, True),
    "given back": (lambda clip: clip.replace(frames=clip.frames), True),
    "one bit changed in place": (blacken, False),
    "replaced unseen": (lambda clip: clip.replace(frames=np.zeros((13, 64, 96, 3), "u1")), False),
    "reshaped": (lambda clip: clip.replace(frames=clip.frames.reshape(13, 96, 64, 3)), False),
    "cropped": (lambda clip: clip.crop(0, 0, 32, 96), False),
}


def test_only_frames_that_the_step_changed_are_encoded_again(home):
    manifest = write_manifest(home / "m.csv", [ROWS[1] | {"id": name} for name in STEPS])
    out = build_here(manifest, home / "out", lambda c: STEPS[c.id][0](c), encoding="source")
    assert forms(out) == {name: [is_kept] for name, (_, is_kept) in STEPS.items()}
    assert f"4 clips {CHANGED}" in load_info(str(out)).notes
    frames = {record.id: record.streams["video"].decode() for record in records_of(out)}
    assert frame_numbers(frames["given back"]) == NUMBERS["b"]
    assert frames["cropped"].shape == (13, 32, 96, 3)
    assert frames["replaced unseen"].max() < 3


def test_a_step_gets_small_parts_and_its_clip_is_counted_once_and_copied(home, command):
    def step(clip):
        assert len(clip.frames) <= 8
        return embed(blacken(clip) if (clip.id, clip.part) in [("a", 0), ("a", 1)] else clip)

    manifest = write_manifest(home / "m.csv", ROWS)
    out = build_here(manifest, home / "out", step, encoding="source", part_size=8.5 * FRAME_MB)
    assert forms(out)["a"][:3] == [False, False, True]
    assert all(forms(out)["b"])
    read = {clip["id"].decode(): clip for clip in clipshard.open(out).arrays.videos()}
    assert {name: clip["seen"].tolist() for name, clip in read.items()} == NUMBERS
    assert {name: frame_numbers(clip["video"]) for name, clip in read.items()} == NUMBERS
    assert command("verify", out, "--decode").status == 0
    copied = build(home, "copy", reuse=out)
    assert copied.reused["copied"] == 2
    for notes in (load_info(str(out)).notes, copied.notes):
        assert f"1 clip {CHANGED}" in notes


def test_a_further_stream_keeps_its_packets_unless_it_is_cropped_too(home):
    def crop(clip):
        return clip.crop(0, 0, 32, 96, streams=["side"] * (clip.id == "b"))

    manifest = write_manifest(home / "m.csv", [row | {"side": "b.mp4"} for row in ROWS])
    out = build_here(manifest, home / "out", crop, encoding="source", stream="side")
    assert forms(out, "side") == {"a": [True], "b": [False]}
    assert {f"2 clips {CHANGED}", f"Stream side: 1 clip {CHANGED}"} <= {*load_info(str(out)).notes}


def test_the_five_stages_take_a_step(home):
    def step(clip):
        return embed(clip) if clip.id == "a" else embed(clip).crop(0, 0, 32, 96)

    out = in_five_stages(write_manifest(home / "m.csv", ROWS), home / "out", step)
    assert forms(out) == {"a": [True], "b": [False]}
    assert f"1 clip {CHANGED}" in load_info(str(out)).notes


def test_with_no_step_the_five_stages_give_the_bytes_of_build_and_a_branch_its_frames(home):
    def look(clip):
        assert frame_numbers(clip.frames) == NUMBERS[clip.id]

    options = {"part_size": 8 * FRAME_MB, "trust_videos": True}
    built = build(home, "built", **options)
    out = in_five_stages(home / "clips.csv", home / "out", beside=look, **options)
    assert shard_digests(out) == shard_digests(home / "built")
    assert list(load_info(str(out)).notes) == list(built.notes)
    assert (numbers_by_id(out), forms(out)) == (NUMBERS, {"a": [True], "b": [True]})


def test_a_branch_is_refused_more_frames_than_a_part_may_hold(home, monkeypatch):
    monkeypatch.setattr(drafts, "MAX_PART_BYTES", 20e6 * FRAME_MB)
    manifest = write_manifest(home / "m.csv", ROWS)
    with pytest.raises(Exception, match="in clip 'a', its 36 frames are too many to decode"):
        in_five_stages(manifest, home / "out", beside=lambda clip: clip.frames)
