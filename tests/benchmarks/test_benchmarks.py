"""Shows that the benchmarks run, and that the rivals do the same work. No time is asserted."""

import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from benchmarks.rivals.pyav_clips import read_sample
from clipshard.records.example import SequenceExample
from clipshard.records.framing import read_records
from tests.support.builds import write_manifest
from tests.support.videos import frame_numbers, write_video

pytestmark = pytest.mark.slow


def finished(module, *words):
    command = [sys.executable, "-m", module, *words]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def run(module, *words):
    return finished(module, *words).stdout


def test_tables_that_show_one_command_share_its_run(shared):
    parts = ["building", "source", "release", "--workloads", "HD", "--revision", "HEAD"]
    done = finished("benchmarks", "--tiny", "--only", *parts)
    timed = re.findall(r"^ *[\d.]+ s  (.*)", done.stderr, re.MULTILINE)
    assert len(timed) == len(set(timed)) == 7  # jpeg, the revision, two of source, three rivals
    assert "| Speed, times OpenCV's | Speed, times ffmpeg's |" in done.stdout
    assert "| Speed, times HEAD's |\n|---|---|---|---|\n| HD |" in done.stdout
    sizes = re.findall(r"^\| HD \| `source.* ([\d.]+) \|$", done.stdout, re.MULTILINE)
    assert [1 < float(size) < 2 for size in sizes] == [True, True]


def test_a_tiny_run_fills_every_other_table(shared):
    parts = ["quality", "recording", "scaling", "relabelling", "encodings", "memory", "rig"]
    printed = run("benchmarks", "--tiny", "--only", *parts)
    for row in ("| One recording |", "| One long video |", "| `video` |", "tiny videos |"):
        assert row in printed
    assert re.search(r"^\| `source` \| [\d.]+ \| lossless \|", printed, re.MULTILINE)
    assert "floats a frame |" in printed
    assert "depth and flow |" in printed
    assert "`--reuse`, s |" in printed


def test_a_tiny_run_of_many_rows_builds_checks_and_plans(shared):
    printed = run("benchmarks", "--tiny", "--only", "rows")
    for part in ("build", "check", "plan"):
        assert f"| {part} | A video a row | 20 and 200 |" in printed


def test_a_tiny_run_of_the_readers_fills_every_table(shared):
    """The other two comparisons are run in tests/frameworks and tests/clusters."""
    parts = ["tf_data", "source", "views", "recording"]
    printed = run("benchmarks.reading", "--tiny", "--only", *parts)
    for row in ("Windows in order", "720p", "Tiny `examples`, shuffled", "Pure graph"):
        assert f"\n| {row} |" in printed


def test_a_tiny_run_finds_the_cuts_of_a_join_with_both_detectors(shared):
    printed = run("benchmarks", "--tiny", "--only", "shots")
    assert re.search(r"\| Plain \| 3 \| 100% \| 100% \| \d+% \| 100% \|", printed)
    assert "| By CPU time |" in printed


def test_a_tiny_run_of_flow_finds_small_errors_and_fills_its_tables(shared):
    printed = run("benchmarks", "--tiny", "--only", "flow")
    assert re.search(r"^\| A shift of under 2 pixels( \| 0\.[0-2]\d){4}", printed, re.MULTILINE)
    assert "| Kinetics |" in printed
    assert "| `data.arrays` |" in printed


def test_a_tiny_run_of_opening_measures_every_reader(shared):
    printed = run("benchmarks.reading", "--tiny", "--only", "opening")
    assert len(re.findall(r"\| 2 \| [\d.]+ \| [\d.]+ \| \d+ \|", printed)) == 4


def test_a_folder_of_your_own_can_be_timed(tmp_path):
    write_video(tmp_path / "a video.mp4", 30)
    printed = run("benchmarks", "--tiny", "--videos", tmp_path, "--only", "building", "--rivals")
    assert "| Your videos at 5 fps |" in printed


def test_the_pyav_rival_gives_the_frames_that_were_asked_for(tmp_path):
    video = write_video(tmp_path / "a.mp4", 40, height=96)
    for start in range(31):
        sample = read_sample(video, start, num_frames=4, stride=3, crop=96)
        assert frame_numbers(sample) == list(range(start, start + 10, 3))


@pytest.mark.parametrize("script", ["opencv_script", "ffmpeg_script"])
@pytest.mark.parametrize(("flags", "step"), [([], 1), (["--fps", "5"], 5)])
def test_a_rival_stores_the_frames_that_were_asked_for(tmp_path, script, flags, step):
    video = write_video(tmp_path / "a.mp4", 100, height=360, width=720)
    manifest = write_manifest(tmp_path / "a.csv", [{"id": 0, "video": video, "start": 1, "end": 3}])
    run(f"benchmarks.rivals.{script}", manifest, "--output", tmp_path / "out", *flags)
    with next((tmp_path / "out").iterdir()).open("rb") as stream:
        (record,) = read_records(stream, "out")
    steps = SequenceExample.from_bytes(record).lists["image/encoded"]
    frames = np.stack([cv2.imdecode(np.frombuffer(s.values[0], np.uint8), 1) for s in steps])
    assert frames.shape[1:] == (256, 512, 3)
    assert frame_numbers(frames) == pytest.approx(range(25, 75, step), abs=step // 2)


def test_a_tiny_run_of_duplicates_finds_copies_and_joins_nothing_else(shared):
    printed = run("benchmarks", "--tiny", "--only", "duplicates")
    assert "| **All of those** | 12 of 12 " in printed
    assert "among 17 files: 0\n" in printed


def test_a_tiny_run_of_matching_finds_the_copies_and_no_wrong_lists(shared):
    printed = run("benchmarks", "--tiny", "--only", "matching")
    assert re.search(r"^\| 1,000 \|.* (\d\d+) of \1 \| 0 \|$", printed, re.MULTILINE)
