"""Very fast and very slow video, and video that states no rate."""

from fractions import Fraction

import pytest

from tests.media.making import KINDS, Kind, numbered, packet_places, write
from tests.media.running import decode, seconds

JPEG = Kind("mjpeg", pix_fmt="yuvj420p")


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
