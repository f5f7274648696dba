"""`verify`, `preview` and `info`, and the fields that lie beside the packets."""

import shutil

import numpy as np
import pytest

import clipshard
from clipshard.pictures.packets.playing import PacketPlayer
from clipshard.records import keys
from clipshard.records.codecs.video import Video
from clipshard.records.example import ints
from tests.audit.test_preview import numbers_of, preview
from tests.media.making import numbered, write
from tests.support.builds import write_manifest
from .helpers import FRAMES, NUMBERS, ROWS, build, damage, forms


def test_verify_finds_the_damage_that_was_trusted(home, command):
    damage(home / "a.mp4")
    build(home, "out", trust_videos=True)
    quick, thorough = (command("verify", home / "out", *flags) for flags in ([], ["--decode"]))
    assert (quick.status, thorough.status) == (0, 1)
    assert "only --decode finds damage" in quick.out
    assert "(clip 'a'): it does not decode" in thorough.out
    assert "1 problem. Copy it again, or rebuild it without --trust-videos" in thorough.out
    assert (
        "does not decode"
        in next(c for c in preview(home / "out")["clips"] if c["id"] == "a")["error"]
    )


def test_verify_decodes_each_packet_once(home, command, monkeypatch):
    build(home, "out", ROWS[:1])
    sent, send = [], PacketPlayer._send
    monkeypatch.setattr(
        PacketPlayer, "_send", lambda it, n, *a, **k: sent.append(n) or send(it, n, *a, **k)
    )
    result = command("verify", home / "out", "--decode")
    assert "36 frames decoded" in result.out
    assert "--trust-videos" not in result.out
    assert sent == list(range(FRAMES))


@pytest.mark.parametrize(
    ("encoding", "start", "problem"),
    [
        ("source", None, f"it has no {keys.MEDIA_START}"),
        ("source", 0, f"it has [0] as {keys.MEDIA_START}, and its frames begin at [680000]"),
        ("video", 0, f"it has [0] as {keys.MEDIA_START}"),
    ],
)
def test_verify_knows_when_an_mp4_starts(home, command, monkeypatch, encoding, start, problem):
    def write_wrongly(codec, data, example, prefix):
        write_data(codec, data, example, prefix)
        del example.context[keys.MEDIA_START]
        example.context |= {} if start is None else {keys.MEDIA_START: ints(start)}

    write_data = Video.write_data
    monkeypatch.setattr(Video, "write_data", write_wrongly)
    build(home, "out", ROWS[1:], encoding=encoding)
    assert problem in command("verify", home / "out").out


def test_preview_shows_the_frames_and_info_the_encoding(plain, tmp_path, command):
    shutil.copytree(plain, tmp_path / "out")
    assert {card["id"]: numbers_of(card) for card in preview(tmp_path / "out")["clips"]} == NUMBERS
    assert "64 x 96, rgb, source" in command("info", plain).out


def test_objects_masks_flow_sound_and_signals_of_cut_clips_are_those_beside_png(tmp_path, command):
    tone = np.sin(np.arange(12_000, dtype="f4") / 9)[None] / 2
    write(tmp_path / "a.mov", numbered(FRAMES), sound=("pcm_s16le", 8000, [(0, tone)]))
    np.save(
        tmp_path / "seg.npy",
        np.eye(48, 96, dtype="u1") * np.arange(FRAMES, dtype="u1")[:, None, None],
    )
    box = {"track": 1, "label": "cat", "ymin": 4, "xmax": 60, "ymax": 20}
    write_manifest(tmp_path / "boxes.csv", [{"frame": n, "xmin": n} | box for n in range(FRAMES)])
    write_manifest(tmp_path / "imu.csv", [{"time": n / 10, "x": n} for n in range(16)])
    rows = [{"video": "a.mov", "tracks": "boxes.csv", "seg": "seg.npy", "imu": "imu.csv"}]
    options = {"objects": "tracks", "masks": "seg", "signal": "imu", "flow": True, "audio": 8000}
    read = {}
    for name in ("source", "png"):
        build(tmp_path, name, rows, encoding=name, cut=0.6, fps=10, part_size=0.06, **options)
        clips = clipshard.open(tmp_path / name).arrays.videos()
        read[name] = {clip["id"]: clip for clip in clips}
    np.testing.assert_equal(read["source"], read["png"])
    assert len(read["png"]) == 2
    assert {"video", "boxes", "masks", "flow", "audio", "imu"} <= {*next(iter(clips))}
    assert all(len(parts) > 1 and all(parts) for parts in forms(tmp_path / "source").values())
    assert command("verify", tmp_path / "source", "--decode").status == 0
