"""The plan's guesses and `check`'s estimates, against real builds."""

import json
import shutil

import numpy as np
import pytest

import clipshard
from clipshard.planning import shards
from clipshard.records.dataset import load_info
from tests.media.making import KINDS, write
from tests.support.builds import write_manifest
from tests.support.videos import scene
from .helpers import FRAMES, ROWS, build

ENCODINGS = ["jpeg", "source", "video", "png", "raw"]


def panning(seed, frames, height=96, grain=6):
    """Even footage, in which an excerpt is typical."""
    rng, view = np.random.default_rng(seed), scene(seed, 600)
    shown = (view[:height, 2 * n : 2 * n + 128] for n in range(frames))
    return [(it + rng.normal(0, grain, (height, 128, 1))).clip(0, 255).astype("u1") for it in shown]


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    write(folder / "a.mp4", panning(1, 60))
    write(folder / "b.mp4", panning(2, 40))
    write(folder / "c.avi", panning(3, 30), KINDS["mjpeg.avi"])
    write(folder / "calm.mp4", panning(4, 200, grain=0))
    return folder


def assert_estimates(manifest, folder, encodings=ENCODINGS, rel=0.2, **options):
    report = clipshard.check(manifest, workers=1, **options)
    options.pop("encoding", None)
    built = {
        name: clipshard.build(manifest, folder / name, encoding=name, workers=1, **options).bytes
        for name in encodings
    }
    estimated = {name: report.estimated_bytes_by_encoding[name] for name in encodings}
    assert estimated == pytest.approx(built, rel=rel)
    return report


def test_check_estimates_each_encoding_and_says_what_source_cannot_keep(footage, tmp_path):
    rows = [{"video": "a.mp4"}, {"video": "b.mp4", "start": 0.8}, {"video": "c.avi"}]
    report = assert_estimates(write_manifest(footage / "mixed.csv", rows), tmp_path)
    cause = "has a codec that does not fit MP4 (mjpeg)"
    assert (report.source_videos, report.source_fallbacks) == (3, {cause: 1})
    assert report.estimated_bytes_by_encoding["jpeg"] == report.estimated_bytes
    assert "\nBy --encoding: jpeg " in str(report)
    assert "\nOf 3 videos looked at, --encoding source would encode 1 again" in str(report)
    assert f":\n  1 where the source {cause}\n" in str(report)


def test_depth_is_not_counted_as_encoded_again(home):
    np.save(home / "range.npy", np.ones((FRAMES, 8, 8), np.uint16))
    manifest = write_manifest(home / "m.csv", [ROWS[0] | {"range": "range.npy"}])
    report = assert_estimates(manifest, home, ["source"], depth="range", source_fps=25)
    assert (report.source_videos, report.source_fallbacks) == (1, {})


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{"fps": 5}, {"num_frames": 4, "color": "gray"}, {"short_side": 48}, {"encoding": "source"}],
    ids=str,
)
def test_the_estimates_follow_the_options_and_scale_to_clips_outside_the_sample(
    footage, tmp_path, options
):
    rows = [{"video": f"{'ab'[n % 2]}.mp4", "start": n / 25, "end": 1.6} for n in range(24)]
    assert_estimates(write_manifest(footage / "spans.csv", rows), tmp_path, rel=0.25, **options)


def test_each_encoding_is_estimated_at_its_own_default_size(tmp_path):
    write(tmp_path / "a.mp4", [scene(1, 384)] * 4)
    manifest = write_manifest(tmp_path / "m.csv", [{"video": "a.mp4"}])
    report = assert_estimates(manifest, tmp_path, ["raw", "source"], 0.05, encoding="source")
    assert report.source_fallbacks == {}
    shrunk = clipshard.check(manifest, short_side=256, workers=1).source_fallbacks
    assert shrunk == {"must be shrunk, or fitted to --size": 1}


def test_the_command_checks_a_trusting_build_with_late_spans_and_streams(home, command):
    rows = [ROWS[0] | {"side": "b.mp4", "side_offset": 1}, ROWS[0] | {"id": "late", "start": 1.2}]
    manifest = write_manifest(home / "m.csv", [{"side": "b.mp4"} | row for row in rows])
    flags = "--encoding=source --trust-videos --stream=side --workers=1 --json"
    report = json.loads(command("check", manifest, *flags.split()).out)
    assert [each["kind"] for each in report["rejections"]] == ["mismatch"]
    assert list(report["estimated_bytes_by_encoding"]) == ENCODINGS


@pytest.mark.parametrize("has_spans", [False, True])
def test_shards_come_out_near_their_target_size(footage, videos, tmp_path, monkeypatch, has_spans):
    """Of more videos than the plan looks at: of other lengths and bit rates, or cut anywhere."""
    pair = [videos / "a.mp4"] * 2 if has_spans else [footage / "a.mp4", footage / "calm.mp4"]
    rows = [{"video": shutil.copy(pair[n % 2], tmp_path / f"{n}.mp4").name} for n in range(24)]
    if has_spans:
        rows = [row | {"start": n / 25, "end": (n + 6) / 25} for n, row in enumerate(rows, 6)]
    target = sum(video.stat().st_size for video in pair) * (0.7 if has_spans else 2)
    monkeypatch.setattr(shards, "_TARGET_BYTES", target)
    monkeypatch.setattr(shards, "_SMALL_JOB_SHARDS", 1)
    build(tmp_path, "out", rows, trust_videos=True)
    sizes = [shard.bytes for shard in load_info(str(tmp_path / "out")).shards]
    assert np.mean(sizes) == pytest.approx(target, rel=0.2)
    # The plan does not know where in its GOP each span begins.
    assert sizes == pytest.approx([target] * len(sizes), rel=0.5 if has_spans else 0.3)
