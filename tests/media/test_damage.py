"""Damage costs the clips that it touches, with a true reason, and no others."""

import random

import numpy as np
import pytest

from clipshard.errors import Fault
from clipshard.media import limits
from clipshard.media.worker.decoder import Decoder
from tests.media.making import KINDS, Kind, numbered, packet_places, remux, write
from tests.media.running import Clip, decode, decode_all, frames, gather, request_for, seconds

CUTTABLE = [
    "h264.mp4", "fragments.mp4", "hevc.mp4", "h264.mkv", "vp9.webm", "h264.ts", "mpeg2.ts",
    "mpeg4.avi", "b_frames.avi", "mjpeg.avi", "h264.flv", "wmv2.wmv", "palette.gif",
    "mpeg2.mpg",
]  # fmt: skip
DAMAGEABLE = [
    "h264.mp4", "open_gop.mp4", "hevc.mp4", "h264.mkv", "vp9.webm", "h264.ts", "mpeg2.ts",
    "mpeg4.avi", "h264.avi", "mjpeg.avi",
]  # fmt: skip


def overwritten(source, target, start, junk):
    data = bytearray(source.read_bytes())
    data[start : start + len(junk)] = junk
    target.write_bytes(data)
    return target


@pytest.mark.parametrize("name", CUTTABLE)
def test_a_download_that_stopped_keeps_only_the_clips_before_the_cut(video_of, name, tmp_path):
    places = packet_places(video_of(name))[125:]
    offset, size = next(place for place in places if place[0] is not None)
    path = tmp_path / name
    path.write_bytes(video_of(name).read_bytes()[: offset + size // 2 + 1])
    whole, early, across, late = decode_all(
        path, seconds(0), seconds(0, 2), seconds(4, 8), seconds(8, 9)
    )
    assert early.numbers == list(range(50))
    assert whole.kind == across.kind == late.kind == "truncated"
    assert decode(path, seconds(8, 9)).kind == "truncated"
    assert decode(path, num_frames=2).kind == "truncated"


@pytest.mark.parametrize("name", DAMAGEABLE)
@pytest.mark.parametrize("options", [{}, {"fps": 5}])
def test_a_hole_in_the_middle_costs_the_clips_around_it(video_of, name, options, tmp_path):
    places = packet_places(video_of(name))
    start, stop = places[122][0], places[130][0]
    path = overwritten(video_of(name), tmp_path / name, start, bytes(stop - start))
    spans = seconds(0), seconds(0, 4), seconds(4.5, 5.5), seconds(8.5, 10)
    whole, early, across, late = decode_all(path, *spans, **options)
    assert whole.kind == across.kind == "damaged"
    for clip, span in ((early, spans[1]), (late, spans[3])):
        assert clip.data == decode(video_of(name), span, **options).data
        assert clip.data == decode(path, span, **options).data


def test_a_hole_in_one_of_several_joined_recordings_moves_no_later_frame(tmp_path):
    pieces = [write(tmp_path / f"{n}.ts", numbered(60, first=n)) for n in (0, 60, 120)]
    places = packet_places(pieces[1])
    start, stop = places[26][0], places[31][0]
    overwritten(pieces[1], pieces[1], start, bytes(stop - start))
    (path := tmp_path / "joined.ts").write_bytes(b"".join(each.read_bytes() for each in pieces))
    early, across, late = decode_all(path, seconds(0, 3), seconds(3, 4), seconds(4.4, 7.2))
    assert (early.numbers, across.kind) == (list(range(75)), "damaged")
    assert late.numbers == list(range(110, 180))


@pytest.mark.parametrize("name", ["b_frames.avi", "h264.avi"])
@pytest.mark.parametrize("first", range(26, 30))
@pytest.mark.parametrize("is_cut", [False, True])
def test_a_loss_moves_no_frame_of_an_avi_to_anothers_time(video_of, name, first, is_cut, tmp_path):
    source, path = video_of(name, 60), tmp_path / name
    start, stop = (offset for offset, _ in packet_places(source)[first : first + 3 : 2])
    overwritten(source, path, start, bytes(stop - start))
    if is_cut:
        path.write_bytes(source.read_bytes()[:start])
    clips = decode_all(path, *(seconds(n / 25, (n + 1) / 25) for n in range(60)))
    kept = {n: clip.numbers for n, clip in enumerate(clips) if isinstance(clip, Clip)}
    assert kept == {n: [n] for n in kept}
    assert {*range(20), *(() if is_cut else range(45, 60))} <= set(kept)
    assert {clip.kind for clip in clips if isinstance(clip, Fault)} <= {"damaged", "truncated"}


@pytest.mark.parametrize("name", ["bare.h264", "bare.hevc"])
@pytest.mark.parametrize("lost", range(26, 30))
@pytest.mark.parametrize(("lead", "count"), [(-4, 12), (0, 6), (4, 3)])
def test_a_few_zeros_that_hide_a_frame_of_a_bare_stream_move_no_other(
    video_of, name, lost, lead, count, tmp_path
):
    source = video_of(name, 60)
    start = packet_places(source)[lost][0] + lead
    path = overwritten(source, tmp_path / name, start, bytes(count))
    early, late = decode_all(path, frames(0, 20), frames(50, 55))
    assert (early.numbers, late.kind) == (list(range(20)), "damaged")


@pytest.mark.parametrize("between", [bytes(99), b"HEAD\x09\0\0\0\x09"], ids=["stuffing", "header"])
def test_zeros_after_every_frame_of_a_bare_stream_are_no_damage(video_of, between, tmp_path):
    data = (source := video_of("bare.h264", 60)).read_bytes()
    packets = (data[start : start + size] for start, size in packet_places(source))
    (tmp_path / "a.h264").write_bytes(between.join(packets))
    assert decode(tmp_path / "a.h264").numbers == list(range(60))


def test_zeros_in_a_recorders_own_units_of_a_bare_stream_are_no_damage(video_of, tmp_path):
    data = (source := video_of("bare.h264")).read_bytes()
    start, _ = packet_places(source)[200]  # past what FFmpeg probes
    sound = b"\0\0\1\xfa\x0e\x02\x08\0" + b"\x09\0\0\0\x09\0\x07\0"
    (tmp_path / "a.h264").write_bytes(data[:start] + sound + data[start:])
    assert decode(tmp_path / "a.h264").numbers == list(range(250))


def test_an_ogg_file_that_stops_inside_a_page_is_truncated(tmp_path):
    whole = write(tmp_path / "a.ogv", numbered(250), KINDS["vp8.webm"])
    (tmp_path / "cut.ogv").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    assert decode(whole).numbers == list(range(250))
    cut, early = decode_all(tmp_path / "cut.ogv", seconds(0), seconds(0, 2))
    assert (cut.kind, early.numbers) == ("truncated", list(range(50)))


def test_frames_made_from_a_patched_up_frame_are_damaged_too(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (24, 96, 192, 3), np.uint8)
    source = write(tmp_path / "noise.mp4", noise)
    offset, size = packet_places(source)[1]  # frame 4, from which frames 1 to 3 are made
    path = overwritten(source, tmp_path / "bad.mp4", offset + size // 2, bytes(size // 2))
    first, second, later = decode_all(path, frames(0, 1), frames(1, 2), frames(12, 24))
    assert second.kind == "damaged"
    assert first.data + later.data == [decode(source).data[n] for n in (0, *range(12, 24))]


@pytest.mark.parametrize("name", ["h264.ts", "mpeg2.ts"])
def test_a_transport_stream_that_dropped_one_whole_frame_is_damaged(video_of, name, tmp_path):
    data, places = video_of(name).read_bytes(), packet_places(video_of(name))
    (tmp_path / name).write_bytes(data[: places[123][0]] + data[places[124][0] :])
    whole, early = decode_all(tmp_path / name, seconds(0), seconds(0, 4))
    assert whole.kind == "damaged"
    assert early.numbers == list(range(100))


@pytest.mark.parametrize("name", ["fragments.mp4", "h264.mkv", "mpeg4.avi", "h264.ts", "wmv2.wmv"])
def test_a_download_whose_rest_is_still_zeros_is_not_stored_short(video_of, name, tmp_path):
    kept = video_of(name).read_bytes()[: packet_places(video_of(name))[120][0]]
    (tmp_path / name).write_bytes(kept.ljust(video_of(name).stat().st_size + 70_000, b"\0"))
    whole, early = decode_all(tmp_path / name, seconds(0), seconds(0, 2))
    assert whole.kind in ("truncated", "damaged")
    assert early.numbers == list(range(50))


def test_frames_past_a_loss_are_not_given_numbers(video_of, tmp_path):
    places = packet_places(source := video_of("h264.mkv"))
    path = overwritten(source, tmp_path / "lost.mkv", places[122][0] - 8, bytes(300))
    early, late = decode_all(path, seconds(0, 1), seconds(8, 9), number_frames=True)
    assert early.source_frames == list(range(25))
    assert late.kind == decode(path, frames(200, 210)).kind == "damaged"


def test_a_cut_mp4_still_knows_how_many_frames_it_had(video_of, tmp_path):
    path, source = tmp_path / "cut.mp4", video_of("h264.mp4")
    path.write_bytes(source.read_bytes()[: packet_places(source)[100][0]])
    assert decode(path, seconds(0, 1), number_frames=True).parts[0].source_length == 250


@pytest.mark.parametrize("name", ["h264.mkv", "vp9.webm", "mpeg4.avi"])
def test_a_file_that_lost_only_its_index_is_whole(video_of, name, tmp_path):
    (tmp_path / name).write_bytes(video_of(name).read_bytes()[:-20])
    assert decode(tmp_path / name).numbers == list(range(250))


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "mpeg4.avi", "h264.flv"])
@pytest.mark.parametrize("junk", [bytes(999), b"trailing junk " * 99], ids=["zeros", "text"])
def test_junk_after_a_whole_video_is_no_damage(video_of, name, junk, tmp_path):
    (tmp_path / name).write_bytes(video_of(name).read_bytes() + junk)
    assert decode(tmp_path / name).numbers == list(range(250))


def test_a_wild_time_does_not_end_a_clip_early(video_of, tmp_path):
    def jump(packets):
        packets[50].pts += 20_000
        return packets

    path = remux(video_of("vp9.webm"), tmp_path / "wild.mkv", jump)
    across, later = decode_all(path, seconds(1, 3), seconds(5, 6))
    assert across.kind == "damaged"
    assert later.numbers == list(range(125, 150))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><html>404</html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 5\n", "Git LFS"),
        (b"no such video\n" * 300, "text"),
        (bytes(5000), "zero bytes"),
        (random.Random(0).randbytes(5000), "not a readable video"),
        (b"\0\0\0\x10ftypisom\0\0\0\0\0\0\x10\0mdat" + bytes(100), "moov"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_video_is_named(tmp_path, content, cause):
    (tmp_path / "a.mp4").write_bytes(content)
    assert cause in decode(tmp_path / "a.mp4").reason


def test_a_still_image_is_not_a_video(tmp_path):
    path = write(tmp_path / "a.mjpeg", numbered(1), Kind("mjpeg", pix_fmt="yuvj420p"))
    assert "still image" in decode(path).reason


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nreal.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_playlist_never_opens_the_file_that_it_names(tmp_path, monkeypatch, text, name):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "real.ts", numbered(10))
    (tmp_path / name).write_text(text)
    assert "playlist" in decode(tmp_path / name).reason


def test_frames_past_the_limits_are_refused_and_8k_is_not(tmp_path):
    limits.check_frame_size(4320, 8192)
    path = write(tmp_path / "wide.mkv", numbered(1, 16, 16_400), KINDS["gray.mkv"])
    assert decode(path).kind == "too_large"


def test_a_pause_of_hours_is_not_filled_with_repeats(tmp_path):
    path = write(tmp_path / "pause.mkv", numbered(3), KINDS["gray.mkv"], times=[0, 40, 10**8])
    assert decode(path).numbers == [0, 1, 2]
    assert decode(path, fps=10).kind == "too_large"


def spoil(data, dice):
    """The bytes of a file after one of the accidents that befall files."""
    start, length = dice.randrange(len(data)), dice.choice([1, 4, 30, 200, 1500])
    before, struck, after = data[:start], data[start : start + length], data[start + length :]
    return dice.choice(
        [
            before,
            before + bytes(len(data) - start),
            before + bytes(len(struck)) + after,
            before + dice.randbytes(len(struck)) + after,
            before + bytes(byte ^ 0x10 for byte in struck) + after,
            before + after,
            before + struck + struck + after,
        ]
    )


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_hundreds_of_accidents_never_crash_or_hang_or_lose_a_clip(video_of, tmp_path, seed):
    dice, outcomes = random.Random(seed), []
    spans = seconds(0), seconds(0, 0.5), seconds(1.5, 2)
    choices = [{}, {}, {"fps": 5}, {"num_frames": 4}, {"number_frames": True}]
    with Decoder() as decoder:
        for name in list(KINDS) * 12:
            path = tmp_path / f"{len(outcomes)}_{name}"
            path.write_bytes(spoil(video_of(name, 50).read_bytes(), dice))
            request = request_for(path, *spans, timeout=30, **dice.choice(choices))
            outcomes += gather(decoder.decode(request), len(spans))
    kinds = {each.kind for each in outcomes if isinstance(each, Fault)}
    assert {"damaged", "truncated", "unreadable"} <= kinds
    assert not kinds & {"crashed", "timeout"}
    assert sum(isinstance(each, Clip) for each in outcomes) > len(outcomes) // 4
