"""Lengths and cuts, found in the test's own process."""

import json
from fractions import Fraction

import numpy as np
import pytest

from clipshard import storage
from clipshard.media.decode.frames import FrameDecoder
from clipshard.media.decode.questions import answer_question
from clipshard.media.messages import ScanRequest
from clipshard.media.scan.results import VideoScan
from clipshard.media.scan.shots import CutFinder
from clipshard.options import Options
from clipshard.pictures.ycbcr import to_planes
from tests.media.making import KINDS, numbered, write
from tests.media.running import local_files
from tests.support.videos import scene, write_video


def scan(path, **wanted):
    return answer_question(ScanRequest(storage.stat(str(path)), Options(), **wanted), local_files())


def cuts_in(frames):
    finder = CutFinder()
    for number, frame in enumerate(frames):
        finder.add(number, None if frame is None else to_planes((frame[:64, :64].copy(),)))
    return [after for _, after in finder.finish()]


def still(seed, frames):
    return [scene(seed, 72)] * frames


def panned(offsets):
    return [scene(9, 360)[:, offset:] for offset in offsets]


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "mpeg2.mpg", "b_frames.avi", "bare.h264"])
def test_the_length_is_the_same_with_and_without_pixels(tmp_path, name):
    video = write(tmp_path / name, numbered(50), KINDS[name])
    for found in (scan(video), scan(video, cuts=True)):
        assert (found.end_us, found.loss) == (2_000_000, None)


def test_a_length_costs_no_decoding_past_the_first_frames(tmp_path, monkeypatch):
    packets, decode = [], FrameDecoder._decode
    monkeypatch.setattr(FrameDecoder, "_decode", lambda *a: packets.append(1) or decode(*a))
    assert scan(write_video(tmp_path / "a.mp4", 200)).end_us == 8_000_000
    assert 0 < len(packets) < 12


@pytest.mark.parametrize("cuts", [False, True])
def test_a_truncated_video_ends_where_its_frames_do_and_says_so(shared, cuts):
    found = scan(shared / "faults/cut_short.mp4", cuts=cuts)
    assert (found.end_us, found.loss.kind) == (pytest.approx(2e6, abs=2e5), "truncated")


def test_a_scan_reads_back_from_json(shared):
    found = scan(shared / "faults/cut_short.mp4", cuts=True, frame_times=True)
    assert VideoScan.from_json(json.loads(json.dumps(found.to_json()))) == found
    assert found.frame_times_us()[:3].tolist() == [0, 40_000, 80_000]


@pytest.mark.parametrize(
    ("name", "frames"),
    [
        pytest.param("video2tfrecord_720p.mp4", [128, 153, 184, 255], marks=pytest.mark.slow),
        ("nasa_13013.mp4", [240]),
        ("R6llTwEh07w.mp4", []),
        ("ssv2_166766.mp4", []),
    ],
)
def test_real_videos_give_their_own_cuts(shared, name, frames):
    found = scan(shared / "videos" / name, cuts=True)
    assert [round(Fraction(t, 10**6) * found.frame_rate) for _, t in found.cuts_us] == frames


def test_cuts_are_found_at_either_end_and_close_together():
    lengths = [1, 20, 2, 20, 7, 7, 20, 1]
    frames = [frame for seed, length in enumerate(lengths) for frame in still(seed, length)]
    assert cuts_in(frames) == np.cumsum(lengths[:-1]).tolist()


def test_plain_colours_of_one_brightness_are_told_apart():
    red, green = (np.full((64, 64, 3), rgb, np.uint8) for rgb in [(200, 0, 0), (0, 102, 0)])
    assert cuts_in([red] * 10 + [green] * 10) == [10]


@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_flash_is_no_cut(length):
    frames = panned(range(30))
    frames[12 : 12 + length] = [np.full((64, 64, 3), 255, np.uint8)] * length
    assert cuts_in(frames) == []


def test_a_fast_pan_and_a_jolt_are_no_cuts_and_hide_none():
    assert cuts_in(panned([0] * 10 + [4] * 10)) == []
    assert cuts_in(panned(range(0, 120, 4)) + still(1, 10)) == [30]


def test_a_damaged_stretch_is_a_shot_of_its_own():
    assert cuts_in(still(0, 10) + [None] * 5 + still(0, 10) + still(1, 10)) == [10, 15, 25]
