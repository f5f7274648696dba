"""Frames and their times, in every kind of file."""

from fractions import Fraction

import av
import pytest

from clipshard import storage
from clipshard.media.decode import frames as frame_decoding
from clipshard.media.decode.questions import answer_question
from clipshard.media.messages import ProbeRequest
from clipshard.options import Options
from tests.media.making import KINDS, X264, Kind, numbered, packet_places, remux, write
from tests.media.running import decode, decode_all, frames, local_files, seconds

every_kind = pytest.mark.parametrize("name", KINDS)


@pytest.fixture
def packets_sent(monkeypatch):
    """Whether each packet that reached the decoder could be skipped."""
    sent, send = [], frame_decoding.FrameDecoder._send

    def spy(self, slot, number):
        send(self, slot, number)
        sent.append(self._codec.skip_frame == "NONREF")

    monkeypatch.setattr(frame_decoding.FrameDecoder, "_send", spy)
    return sent


@every_kind
def test_a_whole_video_has_every_frame_at_its_time(video_of, name):
    clip = decode(video_of(name), number_frames=True)
    assert clip.numbers == clip.source_frames == list(range(250))
    assert clip.times == list(range(0, 10_000_000, 40_000))
    (part,) = clip.parts
    assert (part.start_us, part.end_us, part.source_length) == (0, 10_000_000, 250)
    assert (part.frame_rate, part.is_clamped) == (25, False)


@every_kind
def test_a_seek_finds_the_same_frames_as_reading_through(video_of, name):
    whole = decode(video_of(name))
    for first in (25, 142, 143, 144, 145, 190, 249):
        clip = decode(video_of(name), seconds(first / 25, (first + 5) / 25))
        assert clip.times == whole.times[first : first + 5]
        assert clip.data == whole.data[first : first + 5]


@every_kind
def test_sampling_keeps_the_same_bytes_as_decoding_every_frame(video_of, name):
    whole = decode(video_of(name))
    assert decode(video_of(name), fps=5).data == whole.data[::5]
    assert decode(video_of(name), num_frames=5).data == whole.data[25::50]
    assert decode(video_of(name), seconds(8, 60), num_frames=2).data == whole.data[212::25]


@every_kind
def test_probing_gives_the_size_rate_and_length(video_of, name):
    facts = answer_question(
        ProbeRequest(storage.stat(str(video_of(name))), Options()), local_files()
    )
    assert (facts.height, facts.width, facts.frame_rate, facts.has_audio) == (48, 96, 25, False)
    assert facts.seconds == pytest.approx(10, abs=1)


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts", "mpeg2.mpg", "b_frames.avi"])
def test_long_gaps_are_skipped_by_seeking(video_of, name, packets_sent):
    clips = decode_all(video_of(name, 1500), seconds(1, 2), seconds(30, 31), seconds(58, 59))
    assert [clip.numbers for clip in clips] == [list(range(n, n + 25)) for n in (25, 750, 1450)]
    assert len(packets_sent) < 400


def test_ticks_far_apart_are_reached_by_seeking(video_of, packets_sent):
    clip = decode(video_of("h264.mp4", 1500), num_frames=3)
    assert clip.numbers == [250, 750, 1250]
    assert clip.parts[0].end_us == 60_000_000
    assert len(packets_sent) < 100


def test_overlapping_clips_decode_each_frame_once(video_of, packets_sent):
    decode_all(video_of("h264.mp4"), seconds(0, 6), seconds(2, 8), seconds(4, 10))
    assert len(packets_sent) == 250


@pytest.mark.parametrize("name", ["h264.mp4", "hevc.mp4", "h264.ts"])
def test_frames_that_are_not_kept_may_be_skipped(video_of, name, packets_sent):
    decode(video_of(name), fps=5)
    assert sum(packets_sent) > 180


def test_an_edit_list_hides_the_frames_before_it(video_of, tmp_path):
    def start_early(packets):
        step = packets[0].duration
        for packet in packets:
            packet.pts, packet.dts = packet.pts - 5 * step, packet.dts - 5 * step
        return packets

    path = remux(video_of("h264.mp4", 40), tmp_path / "edited.mp4", start_early)
    clip = decode(path, number_frames=True)
    assert clip.numbers == list(range(5, 40))
    assert (clip.times[0], clip.source_frames[0], clip.parts[0].source_length) == (0, 0, 35)


def test_packets_stamped_in_decoding_order_still_give_frames_in_order(video_of, tmp_path):
    def forget_order(packets):
        for number, packet in enumerate(packets):
            packet.pts = packet.dts = number * packets[0].duration
        return packets

    path = remux(video_of("h264.mp4"), tmp_path / "sloppy.mp4", forget_order)
    clip = decode(path)
    assert clip.numbers == list(range(250))
    assert clip.times == list(range(0, 10_000_000, 40_000))
    assert decode(path, seconds(6, 7), fps=5).numbers == [150, 155, 160, 165, 170]


def test_frames_that_share_a_time_are_all_kept(video_of, tmp_path):
    def repeat_a_time(packets):
        packets[6].pts = packets[6].dts = packets[5].pts
        return packets

    path = remux(video_of("vp9.webm", 40), tmp_path / "twice.webm", repeat_a_time)
    clip = decode(path, number_frames=True)
    assert clip.numbers == clip.source_frames == list(range(40))
    assert clip.times[5:8] == [200_000, 200_001, 280_000]


def test_frames_that_all_have_one_time_are_spaced_evenly(video_of, tmp_path):
    def stop_the_clock(packets):
        for packet in packets:
            packet.pts = packet.dts = 0
        return packets

    path = remux(video_of("vp9.webm", 40), tmp_path / "stopped.webm", stop_the_clock)
    assert decode(path, seconds(1, 2)).numbers == list(range(25, 40))


def test_a_bare_stream_is_spaced_at_its_own_rate(tmp_path):
    clip = decode(write(tmp_path / "bare.h264", numbered(4), rate=Fraction(30000, 1001)))
    assert clip.times == [0, 33_367, 66_733, 100_100]


@pytest.mark.parametrize("name", ["h264.ts", "open_gop.ts", "mpeg2.ts"])
def test_a_recording_that_starts_between_key_frames_starts_at_the_next(video_of, name, tmp_path):
    data, path = video_of(name).read_bytes(), tmp_path / name
    path.write_bytes(data[packet_places(video_of(name))[5][0] :])
    clip = decode(path, number_frames=True)
    assert clip.numbers == list(range(12, 250))
    assert (clip.times[0], clip.parts[0].source_length) == (0, 238)


def test_joined_recordings_play_on_though_their_clock_starts_again(tmp_path):
    pieces = [write(tmp_path / f"{n}.ts", numbered(200, first=n)) for n in (0, 200)]
    path = tmp_path / "joined.ts"
    path.write_bytes(b"".join(piece.read_bytes() for piece in pieces))
    assert decode(path).times == list(range(0, 16_000_000, 40_000))
    assert decode(path, seconds(7, 9)).numbers == list(range(175, 225))
    assert decode(path, seconds(15, 16)).numbers == list(range(375, 400))


def test_a_short_opening_joined_to_a_long_recording_shifts_its_late_clips(video_of, tmp_path):
    path = tmp_path / "joined.ts"
    path.write_bytes(video_of("h264.ts", 40).read_bytes() + video_of("h264.ts", 1500).read_bytes())
    assert decode(path, seconds(50, 51)).numbers == list(range(1210, 1235))


@pytest.mark.parametrize("fps", [5, 7, 10, 12])
def test_cuts_that_overlap_where_they_were_joined_can_be_sampled(video_of, tmp_path, fps):
    def overlap(packets):
        step = packets[0].duration
        for number, packet in enumerate(packets):
            packet.pts += 10 * step - (7 * step // 2 if number >= 24 else 0)
            packet.dts = number * step // 2
        return packets

    path = remux(video_of("h264.mp4", 40), tmp_path / "joined.mkv", overlap)
    whole, clip = decode(path), decode(path, fps=fps)
    assert whole.numbers == list(range(40))
    assert clip.numbers == [whole.times.index(time) for time in clip.times]


def test_a_seek_does_not_start_at_a_stand_in_that_is_flagged_as_a_key_frame(tmp_path):
    def add_stand_in(packets):
        stand_in = av.Packet(b"\0\0\1\xb6\x11\x4f")  # a key frame that says it is not coded
        stand_in.time_base, stand_in.is_keyframe = packets[0].time_base, True
        packets.insert(100, stand_in)
        for number, packet in enumerate(packets):
            packet.pts = packet.dts = number
        return packets

    kind = Kind("mpeg4", {"sc_threshold": "1000000000"})
    plain = write(tmp_path / "plain.avi", numbered(250), kind, gop=250)
    path = remux(plain, tmp_path / "packed.avi", add_stand_in)
    assert decode(path, seconds(8, 9)).data == decode(plain).data[199:224]


def test_a_video_that_changes_size_keeps_its_first(tmp_path):
    small = write(tmp_path / "small.h264", numbered(12))
    large = write(tmp_path / "large.h264", numbered(12, 96, 192, first=12))
    path = tmp_path / "both.h264"
    path.write_bytes(small.read_bytes() + large.read_bytes())
    whole, late = decode_all(path, seconds(0), seconds(0.6))
    assert whole.numbers == list(range(24))
    assert whole.pixels.shape[1:] == late.pixels.shape[1:] == (48, 96, 3)


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "ts", "flv"])
def test_uneven_times_are_kept_and_numbered_and_are_no_damage(tmp_path, suffix):
    times = [0, 40, 80, 500, 520, 2000, 2040]
    path = write(tmp_path / f"uneven.{suffix}", numbered(7), times=times)
    assert decode(path).times == [1000 * time for time in times]
    clip = decode(path, frames(2, 6), fps=2, number_frames=True)
    assert clip.numbers == clip.source_frames == [2, 4, 4, 4]
    assert (clip.parts[0].start_us, clip.parts[0].end_us) == (80_000, 2_040_000)


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
def test_a_larger_track_of_one_frame_is_not_the_video(tmp_path, suffix):
    path = tmp_path / f"poster.{suffix}"
    with av.open(str(path), "w") as container:
        streams = [container.add_stream("libx264", rate=25, options=X264) for _ in range(2)]
        tracks = [numbered(1, 96, 192, first=99), numbered(10)]
        for stream, images in zip(streams, tracks, strict=True):
            stream.height, stream.width, _ = images[0].shape
        for stream, images in zip(streams, tracks, strict=True):
            for image in images:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            container.mux(stream.encode())
    assert decode(path).numbers == list(range(10))


def test_a_video_of_one_frame_is_a_video(tmp_path):
    clip = decode(write(tmp_path / "one.mp4", numbered(1, first=7)), num_frames=3)
    assert clip.numbers == [7, 7, 7]


def test_a_packet_of_headers_alone_is_no_frame_and_no_damage(tmp_path):
    def add_filler(packets):
        filler = av.Packet(b"\0\0\0\3\x0c\xff\x80")
        filler.time_base, filler.pts, filler.dts = packets[5].time_base, 210, 210
        return [*packets[:6], filler, *packets[6:]]

    plain = write(tmp_path / "plain.mkv", numbered(20), Kind(options={"bf": "0"}))
    clip = decode(remux(plain, tmp_path / "filled.mkv", add_filler), number_frames=True)
    assert clip.numbers == clip.source_frames == list(range(20))


@pytest.mark.parametrize("name", ["a%03d.mp4", "concat:b.mp4", "c [1] é.MP4", "d.m3u8", "e"])
def test_a_name_is_only_a_name(video_of, tmp_path, name):
    (tmp_path / name).write_bytes(video_of("h264.mp4", 40).read_bytes())
    assert decode(tmp_path / name).numbers == list(range(40))
