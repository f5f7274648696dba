"""Very fast and very slow video, and video that states no rate."""

from fractions import Fraction

import numpy as np
import pytest

from clipshard.reader import open_arrays
from tests.media.making import KINDS, Kind, numbered, packet_places, write
from tests.media.running import decode, decode_all, frames, seconds

JPEG = Kind("mjpeg", pix_fmt="yuvj420p")


def test_the_shared_fast_video_gives_the_frames_of_its_span(shared):
    clip = decode(shared / "misreads/fast/a.mov", seconds(0.002, 0.0024), encoding="raw")
    assert clip.pixels[:, 0, 0, 0].tolist() == [140, 145, 150, 155]


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts"])
@pytest.mark.parametrize("rate", [480, 960, 1000, 1500, 10_000])
def test_spans_and_ticks_of_fast_video_are_exact_to_the_frame(tmp_path, name, rate):
    path = write(tmp_path / name, numbered(60), KINDS[name], rate=rate)
    clips = decode_all(path, *(seconds(n / rate, (n + 2) / rate) for n in range(20, 30)))
    assert [clip.numbers for clip in clips] == [[n, n + 1] for n in range(20, 30)]
    assert decode(path, seconds(10 / rate, 50 / rate), fps=rate / 10).numbers == [10, 20, 30, 40]
    assert decode(path, frames(0, 45), num_frames=3).numbers == [7, 22, 37]
    assert decode(path, seconds(0, 62 / rate)).parts[0].is_clamped


def test_fast_video_in_milliseconds_may_start_at_any_time(tmp_path):
    late = Kind(muxing={"output_ts_offset": "0.007"})
    path = write(tmp_path / "a.mkv", numbered(40), late, rate=750)
    clips = decode_all(path, *(seconds(n / 750, (n + 1) / 750) for n in range(20, 30)))
    assert [clip.numbers for clip in clips] == [[n] for n in range(20, 30)]


def test_a_timeline_labels_the_frames_of_a_fast_video(shared, command, tmp_path):
    video = shared / "misreads/fast/a.mov"
    (tmp_path / "m.csv").write_text(f"video,start,end,label\n{video},0.002,0.0024,crack\n")
    result = command("build", tmp_path / "m.csv", "--output", tmp_path / "out", "--timeline")
    assert result.status == 0
    (example,) = open_arrays(tmp_path / "out")
    assert np.flatnonzero(example["frame_labels"] == 0).tolist() == [20, 21, 22, 23]


@pytest.mark.parametrize("name", ["b_frames.avi", "h264.avi", "h264.ts", "h264.mkv"])
def test_a_seek_in_a_time_lapse_finds_its_frames(tmp_path, name):
    path = write(tmp_path / name, numbered(60), KINDS[name], rate=Fraction(1, 4))
    for first in range(34, 40):
        assert decode(path, seconds(4 * first, 4 * first + 8)).numbers == [first, first + 1]


def test_a_fast_video_that_lost_its_last_frames_is_truncated(tmp_path):
    source = write(tmp_path / "a.mov", numbered(40), KINDS["h264.mp4"], rate=10_000)
    (tmp_path / "cut.mov").write_bytes(source.read_bytes()[: packet_places(source)[30][0]])
    assert decode(tmp_path / "cut.mov").kind == "truncated"


def test_a_stream_without_a_rate_runs_at_the_source_fps(shared):
    clip = decode(shared / "misreads/rate/a.hevc", seconds(1, 1.4), source_fps=10)
    assert clip.pixels.mean(axis=(1, 2, 3)) == pytest.approx([90, 95, 100, 105], abs=2)
    assert (clip.parts[0].frame_rate, clip.parts[0].remarks) == (10, set())


@pytest.mark.parametrize("name", ["a.mjpeg", "a.mjpg"])
def test_motion_jpeg_has_no_rate_of_its_own(tmp_path, name):
    path = write(tmp_path / name, numbered(20), JPEG)
    assert decode(path, seconds(1, 1.2), source_fps=10).numbers == [10, 11]
    (remark,) = decode(path).parts[0].remarks
    assert "assumed 25" in remark


def test_a_rate_that_a_stream_states_is_kept(video_of):
    bare, timed = (decode(video_of(name), source_fps=10) for name in ("bare.h264", "h264.mp4"))
    assert bare.times[1] == timed.times[1] == 40_000
    (remark,) = bare.parts[0].remarks
    assert "states 25 frames a second" in remark
    assert not decode(video_of("bare.h264")).parts[0].remarks
