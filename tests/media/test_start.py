"""A video's first key frame is time zero, whatever its tables say. Without it, no time is known."""

import random

import av
import numpy as np
import pytest

from clipshard.errors import Fault
from tests.media.making import KINDS, Kind, numbered, packet_places, write
from tests.media.running import decode, decode_all, frames, seconds
from tests.support.videos import frame_numbers

LIES = {
    "every frame": lambda number, is_key: True,
    "not the first": lambda number, is_key: is_key and number > 0,
    "others": lambda number, is_key: number % 12 == 5,
}
FINE_X264 = {"x264-params": "qp=1:scenecut=0"}
LONG_GOP_X265 = {"x265-params": "log-level=none:pools=none:frame-threads=1:keyint=80:scenecut=0"}


def copy_with_flags(source, target, lie):
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        stream.time_base = old.streams.video[0].time_base
        for number, packet in enumerate(each for each in old.demux(video=0) if each.size):
            packet.stream, packet.is_keyframe = stream, lie(number, packet.is_keyframe)
            new.mux(packet)
    return target


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("hevc.mp4", Kind("libx265", LONG_GOP_X265 | {"preset": "ultrafast"})),
        ("hevc.mkv", Kind("libx265", LONG_GOP_X265 | {"preset": "ultrafast"})),
        ("h264.mp4", KINDS["h264.mp4"]),
        ("mpeg4.mov", Kind("mpeg4")),
        ("wmv2.avi", Kind("wmv2")),
        ("qtrle.mov", Kind("qtrle", pix_fmt="rgb24")),
    ],
)
def test_a_wrong_table_of_key_frames_changes_no_frame(tmp_path, name, kind):
    source = write(tmp_path / name, numbered(160), kind, gop=80)
    for lie in LIES.values():
        path = copy_with_flags(source, tmp_path / f"lying_{name}", lie)
        for span in (seconds(0, 0.2), seconds(3, 3.4), frames(150, 153)):
            assert decode(path, span).data == decode(source, span).data


def test_the_shared_files_with_wrong_tables(shared):
    folder = shared / "misreads/keyflags"
    first = decode(folder / "first_unlisted.mp4", seconds(0, 0.4))
    assert first.pixels.mean(axis=(1, 2, 3)) == pytest.approx([40, 45, 50, 55], abs=2)
    whole = decode(folder / "no_table.mp4")
    assert decode(folder / "no_table.mp4", seconds(2.8, 3.4)).data == whole.data[28:34]


@pytest.mark.parametrize("name", ["h264.ts", "mpeg4.avi"])
def test_the_shared_files_that_lost_their_start_are_damaged(shared, name):
    fault = decode(shared / "misreads/lost_start" / name, seconds(1, 2))
    assert fault.kind == "damaged"
    assert "before its first key frame" in fault.reason


@pytest.mark.parametrize(
    "name",
    [
        "h264.mp4", "fragments.mp4", "h264.mkv", "gray.mkv", "h264.ts", "mpeg2.ts", "mpeg2.mpg",
        "h264.vob", "mpeg4.avi", "h264.avi", "mjpeg.avi", "h264.flv", "bare.h264", "bare.hevc",
    ],
)  # fmt: skip
def test_zeros_near_the_start_move_no_later_span(video_of, name, tmp_path):
    source, path = video_of(name, 100), tmp_path / name
    first = packet_places(source)[0][0]
    for start in (max(0, first - 20), first, first + 30, first + 400, first + 850):
        data = bytearray(source.read_bytes())
        data[start : start + 512] = bytes(512)
        path.write_bytes(data)
        clip = decode(path, seconds(2, 2.2))
        assert isinstance(clip, Fault) or clip.numbers == [50, 51, 52, 53, 54], start - first


def test_an_mp4_keeps_its_later_clips_when_its_first_frame_is_destroyed(video_of, tmp_path):
    source = video_of("h264.mp4", 100)
    data, (start, size) = bytearray(source.read_bytes()), packet_places(source)[0]
    data[start : start + size] = random.Random(0).randbytes(size)
    (tmp_path / "a.mp4").write_bytes(data)
    early, late = decode_all(tmp_path / "a.mp4", seconds(0, 0.2), seconds(2, 2.2))
    assert (early.kind, late.numbers) == ("damaged", [50, 51, 52, 53, 54])


def test_a_bare_stream_ends_where_an_unknown_number_of_frames_is_lost(video_of, tmp_path):
    source = video_of("bare.h264", 100)
    data, places = bytearray(source.read_bytes()), packet_places(source)
    data[places[50][0] + 9 : places[58][0] + 9] = bytes(places[58][0] - places[50][0])
    (tmp_path / "a.h264").write_bytes(data)
    early, late = decode_all(tmp_path / "a.h264", seconds(0, 1), seconds(3, 3.2))
    assert (early.numbers, late.kind) == (list(range(25)), "damaged")


@pytest.mark.parametrize("name", ["mpeg4.avi", "h264.avi", "mjpeg.avi"])
def test_an_avi_without_an_index_ends_where_chunks_are_lost(video_of, name, tmp_path):
    whole, places = video_of(name).read_bytes(), packet_places(video_of(name))
    data = bytearray(whole[: whole.rindex(b"idx1")])
    (path := tmp_path / name).write_bytes(data)
    assert decode(path, seconds(8, 8.08)).numbers == [200, 201]
    data[places[50][0] : places[58][0]] = bytes(places[58][0] - places[50][0])
    path.write_bytes(data)
    assert decode(path, seconds(0, 1)).numbers == list(range(25))
    for span in (seconds(3, 3.2), seconds(8, 8.2), frames(200, 202)):
        assert decode(path, span).kind == decode(path, span, num_frames=2).kind == "damaged"


@pytest.mark.parametrize("name", ["h264.ts", "mpeg2.ts", "mpeg2.mpg"])
@pytest.mark.parametrize("dropped", [701, 1000, 1501])
def test_a_capture_that_starts_inside_a_packet_builds(video_of, name, dropped, tmp_path):
    (tmp_path / name).write_bytes(video_of(name, 100).read_bytes()[dropped:])
    numbers = frame_numbers(decode(tmp_path / name).pixels)
    assert 0 < numbers[0] <= 48
    assert numbers == list(range(numbers[0], 100))


def test_a_bare_stream_may_start_at_an_open_group(video_of, tmp_path):
    source = video_of("bare.hevc", 100)
    (tmp_path / "a.hevc").write_bytes(source.read_bytes()[packet_places(source)[5][0] :])
    assert decode(tmp_path / "a.hevc").numbers == list(range(12, 100))


@pytest.mark.parametrize(("dropped", "first"), [(0, 0), (8 * 188, 12)])
def test_a_recorders_header_before_a_transport_stream_is_no_damage(
    video_of, tmp_path, dropped, first
):
    stream = video_of("h264.ts").read_bytes()[dropped:]
    (tmp_path / "a.ts").write_bytes(b"Recorder 1.0".ljust(900, b"\0") + stream)
    assert decode(tmp_path / "a.ts", seconds(1, 1.08)).numbers == [first + 25, first + 26]


@pytest.mark.parametrize("start", [0, 100])
def test_noise_at_the_start_of_a_transport_stream_is_no_header(video_of, tmp_path, start):
    data = bytearray(video_of("h264.ts").read_bytes())
    data[start:2000] = random.Random(0).randbytes(2000 - start)
    (tmp_path / "a.ts").write_bytes(data)
    assert "before its first key frame" in decode(tmp_path / "a.ts", seconds(1, 1.08)).reason


def test_a_stream_of_constant_bit_rate_may_start_in_its_stuffing(tmp_path):
    rates = dict.fromkeys(("b", "minrate", "maxrate", "bufsize"), "400k")
    source = write(tmp_path / "a.m2v", numbered(60), Kind("mpeg2video", rates))
    data = source.read_bytes()
    source.write_bytes(data[data.index(bytes(200), packet_places(source)[15][0]) :])
    assert decode(source).numbers == list(range(24, 60))


def test_a_program_stream_may_start_inside_a_large_frame(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (1, 48, 96, 3), np.uint8)
    source = write(tmp_path / "a.vob", [*noise, *numbered(59, first=1)], Kind(options=FINE_X264))
    source.write_bytes(source.read_bytes()[4096:])
    assert decode(source).numbers == list(range(12, 60))
