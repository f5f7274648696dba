"""`--encoding source` gives what `png` gives, from the video's own packets."""

import io
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from clipshard.errors import Fault
from clipshard.media.decode import frames as decoding
from clipshard.media.decode.originals import PacketMuxer
from clipshard.media.demux import keeping
from clipshard.pictures.convert.converter import FrameConverter
from clipshard.pictures.packets.playing import PacketPlayer
from clipshard.pictures.packets.table import LEADING, PacketTable
from clipshard.pictures.packets.trail import TRAIL
from clipshard.records.codecs.source import is_original
from clipshard.records.parts import REENCODED
from tests.media.making import KINDS, X264, X265, Kind, numbered, packet_places, remux, write
from tests.media.running import WHOLE, decode, decode_all, frames, seconds
from tests.support.videos import frame_numbers

SPANS = [WHOLE, seconds(0.42, 1.1), seconds(1.85), frames(23, 25), seconds(2.01, "2.0100001")]
SAMPLINGS = [{}, {"fps": 1}, {"fps": 40, "color": "gray"}, {"num_frames": 3}]
AV1 = Kind("libsvtav1", {"preset": "12", "svtav1-params": "lp=1:keyint=12"})
KEPT = ["open_gop.ts", "hevc.mp4", "vp9.webm"]
MORE_KEPT = {
    name: KINDS[name]
    for name in (
        *("fragments.mp4", "ten_bit.mp4", "no_key_frames.mp4", "h264.mkv", "full_chroma.mkv"),
        *("h264.mp4", "open_gop.mp4", "h264.ts", "mpeg2.ts", "h264.flv", "mpeg4.avi"),
    )
} | {
    "hevc.ts": Kind("libx265", X265),
    "hevc.mkv": Kind("libx265", X265, "yuv422p10le"),
    "gray.mp4": Kind("libx265", X265, "gray"),
    "av1.mkv": AV1,
    "av1.mp4": AV1,
    "mpeg4.mp4": Kind("mpeg4", {"bf": "2"}),
    "mpeg2.mov": Kind("mpeg2video", {"bf": "2"}),
    "baseline.mov": Kind(options={"profile": "baseline"}),
}
every_kept_kind = pytest.mark.parametrize(
    "name", [*KEPT, *(pytest.param(name, marks=pytest.mark.slow) for name in MORE_KEPT)]
)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")

    def make(name):
        if not (folder / name).exists():
            write(folder / name, textured(60), (KINDS | MORE_KEPT)[name])
        return folder / name

    return make


@pytest.fixture
def sent(monkeypatch):
    """The numbers of the packets that readers decode."""
    numbers, send = [], PacketPlayer._send
    TRAIL.clear()
    monkeypatch.setattr(
        PacketPlayer, "_send", lambda it, n, *a, **k: numbers.append(n) or send(it, n, *a, **k)
    )
    return numbers


def textured(count):
    """Numbered frames with a moving pattern, which a wrong reference frame would spoil."""
    noise = (
        np.random.default_rng(0).integers(0, 256, (3, 24, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    )
    images = numbered(count, 64)
    for number, image in enumerate(images):
        image[32:44] = np.roll(noise, number, 1)
    return images


def stored(clip):
    return [part.streams["video"] for part in clip.parts]


def table_of(movie):
    return PacketTable(lambda extents: [movie.data[0][start:stop] for start, stop in extents])


def causes(clip):
    return [remark.partition("the source ")[2] for remark in remarks(clip) if REENCODED in remark]


def remarks(clip):
    return sorted(clip.parts[-1].remarks)


def assert_like_png(path, *spans, **options):
    """Returns the clips. One that was encoded again need only have the same frames."""
    clips = decode_all(path, *spans, encoding="source", **options)
    plain = {name: value for name, value in options.items() if name != "part_size"}
    pngs = decode_all(path, *spans, encoding="png", size="source", **plain)
    for clip, png in zip(clips, pngs, strict=True):
        if isinstance(png, Fault):
            assert clip == png
            continue
        assert not isinstance(clip, Fault), clip
        assert (clip.times, clip.parts[-1].end_us) == (png.times, png.parts[-1].end_us)
        assert [each for each in remarks(clip) if REENCODED not in each] == remarks(png)
        assert {is_original(each) for each in stored(clip)} == {not causes(clip)}
        for name in png.parts[0].streams:
            pixels, right = clip.pixels_of(name), png.pixels_of(name)
            assert pixels.shape == right.shape
            assert causes(clip) or np.array_equal(pixels, right)
    return clips


def played(part):
    """What a player shows of a part's MP4, by the times of the record."""
    with av.open(io.BytesIO(part.streams["video"].data[0])) as container:
        return {
            round(frame.time * 1e6) + part.timestamps_us[0]: frame.to_ndarray(format="rgb24")
            for frame in container.decode(video=0)
        }


@every_kept_kind
def test_every_span_and_sampling_gives_what_png_gives(made, name):
    for sampling in SAMPLINGS:
        clips = assert_like_png(made(name), *SPANS, **sampling)
        assert [causes(clip) for clip in clips] == [[]] * len(SPANS)


@every_kept_kind
def test_each_frame_decodes_alone_and_in_order(made, name):
    (movie,) = stored(decode(made(name), encoding="source"))
    whole = movie.decode()
    for number in [*range(59, -1, -1), *range(60)]:
        assert np.array_equal(movie.decode([number])[0], whole[number]), number


@every_kept_kind
def test_a_player_shows_the_clips_frames_at_their_times(made, name):
    for clip in decode_all(made(name), *SPANS, encoding="source"):
        shown = played(clip.parts[0])
        assert list(shown) == clip.times
        assert frame_numbers(list(shown.values())) == clip.numbers
    for fps in (1, 5):
        sampled = decode(made(name), encoding="source", fps=fps)
        if fps == 5 or not name.startswith("open_gop"):
            shown = played(sampled.parts[0])
            assert frame_numbers([shown[time] for time in sampled.times]) == sampled.numbers


@every_kept_kind
def test_the_bytes_owe_nothing_to_other_clips_or_to_trust(made, name):
    for sampling in SAMPLINGS[:2]:
        together = decode_all(made(name), *SPANS, encoding="source", **sampling)
        for span, clip in zip(SPANS[1:3], together[1:3], strict=True):
            for trust in (False, True):
                alone = decode(made(name), span, encoding="source", trust_videos=trust, **sampling)
                assert (alone.times, alone.data) == (clip.times, clip.data)


@pytest.mark.parametrize("name", ["h264.mp4", "open_gop.mp4", "hevc.mp4"])
def test_parts_are_bounded_by_their_bytes_and_begin_at_key_frames(made, name):
    limit = len(decode(made(name), encoding="source").data[0]) * 2 // 3
    (clip,) = assert_like_png(made(name), seconds(0.1), part_size=limit / 1e6)
    assert len(clip.parts) > 1
    for part in clip.parts[1:]:
        assert part.timestamps_us[0] % (12 * 40_000) == 0
    for movie in stored(clip):
        table = table_of(movie)
        assert sum(row.size for row in table.rows(0, table.packets)) <= limit


def test_a_gop_larger_than_a_part_stays_whole_unless_it_fits_no_record(made, monkeypatch):
    (clip,) = assert_like_png(made("h264.mp4"), WHOLE, part_size=0.001)
    assert [len(part.timestamps_us) for part in clip.parts] == [12] * 5
    monkeypatch.setattr(keeping, "MAX_PART_BYTES", packet_places(made("h264.mp4"))[0][1] + 1)
    fault = decode(made("h264.mp4"), encoding="source")
    assert fault.kind == "too_large"
    assert "--encoding video" in fault.reason


def test_sound_and_flow_are_those_of_png_across_parts(tmp_path):
    sound = "aac", 16000, [(0, np.sin(np.arange(32000) / 9)[None] / 2)]
    path = write(tmp_path / "a.mp4", textured(40), sound=sound)
    for options in ({"part_size": 0.04}, {"part_size": 0.15, "flow": True}):
        clip = decode(path, encoding="source", audio=8000, **options)
        png = decode(path, encoding="png", audio=8000, flow=options.get("flow"))
        assert len(clip.parts) > 1
        assert np.array_equal(clip.pixels, png.pixels)
        assert np.array_equal(clip.audio, png.audio)
        assert [each for part in clip.parts for each in part.flow] == list(png.parts[0].flow)


def test_a_step_gets_pictures_in_bounded_parts_with_their_packets(made):
    clip = decode(made("open_gop.mp4"), encoding="source", encode=False, part_size=0.1)
    assert np.array_equal(clip.pixels, decode(made("open_gop.mp4"), encoding="png").pixels)
    for part in clip.parts:
        assert part.streams["video"].nbytes <= 100_000
        assert np.array_equal(part.originals["video"].decode(), part.streams["video"].to_array())


def test_a_sparse_clip_stores_only_the_packets_of_its_frames(tmp_path):
    path = write(tmp_path / "a.mp4", numbered(240), times=[30_000 * n for n in range(240)])
    (clip,) = assert_like_png(path, WHOLE, num_frames=2)
    shown = played(clip.parts[0])
    assert clip.numbers == frame_numbers([shown[time] for time in clip.times]) == [60, 180]
    assert len(shown) < 24


def test_further_streams_keep_their_own_packets_and_depth_is_lossless(made, tmp_path):
    depth = [av.VideoFrame.from_ndarray(np.full((8, 8), n, "u2"), "gray16le") for n in range(60)]
    streams = {
        "side": (made("hevc.mp4"), 0.3),
        "range": write(tmp_path / "d.mkv", depth, Kind("ffv1", pix_fmt="gray16le")),
    }
    for sampling in SAMPLINGS[:2]:
        options = {"streams": streams, "depth": ["range"], **sampling}
        (clip,) = assert_like_png(made("h264.mp4"), seconds(0.5, 2), **options)
        assert not causes(clip)
        assert is_original(clip.parts[0].streams["side"])


@pytest.mark.parametrize("name", ["h264.mp4", "open_gop.mp4", "hevc.mp4"])
def test_frames_that_an_edit_list_hides_are_decoded_and_not_shown(made, tmp_path, name):
    def hide_five(packets):
        for packet in packets:
            packet.pts, packet.dts = packet.pts - 5 * 512, packet.dts - 5 * 512
        return packets

    path = remux(made(name), tmp_path / "a.mp4", hide_five)
    whole, *_ = assert_like_png(path, *SPANS)
    assert whole.numbers == frame_numbers(list(played(whole.parts[0]).values())) == [*range(5, 60)]
    assert decode(path, encoding="source", trust_videos=True).data == whole.data


@pytest.mark.parametrize("name", ["h264.mp4", "open_gop.mp4"])
def test_an_edit_list_may_join_stretches_between_key_frames(made, tmp_path, name):
    path = remux(made(name), tmp_path / "a.mp4", list)
    data = bytearray(path.read_bytes())
    at = data.rindex(b"elst")
    delay = int.from_bytes(data[at + 16 : at + 20])
    edits = [(600, delay + 512 * first, 1 << 16) for first in (3, 30, 7)]
    data[at + 8 : at + 24] = np.array([3, *np.ravel(edits)], ">u4").tobytes()
    for kind in (b"moov", b"trak", b"edts", b"elst"):
        at = data.rindex(kind)
        data[at - 4 : at] = (int.from_bytes(data[at - 4 : at]) + 24).to_bytes(4)
    path.write_bytes(data)
    whole, *_ = assert_like_png(path, WHOLE, seconds(0.5, 0.8), seconds(1.3))
    assert (whole.numbers, causes(whole)) == ([*range(3, 18), *range(30, 45), *range(7, 22)], [])
    assert decode(path, encoding="source", trust_videos=True).data == whole.data


@pytest.mark.parametrize("trust", [False, True])
def test_key_frames_that_share_a_time_keep_their_own_pictures(tmp_path, trust):
    def repeat_a_time(packets):
        packets[3].pts = packets[3].dts = packets[2].pts
        return packets

    plain = write(tmp_path / "a.mkv", numbered(6), Kind(), gop=1)
    path = remux(plain, tmp_path / "b.mkv", repeat_a_time)
    clip = decode(path, encoding="source", trust_videos=trust)
    assert (clip.numbers, causes(clip)) == ([*range(6)], [])
    assert clip.times == [0, 40_000, 80_000, 80_001, 160_000, 200_000]


@pytest.mark.parametrize("name", ["vp9.webm", "mpeg4.avi"])
def test_a_frame_that_is_stamped_before_its_key_frame_stays_after_it(made, tmp_path, name):
    def stamp_early(packets):
        step = packets[1].pts - packets[0].pts
        for number, packet in enumerate(packets):
            packet.pts, packet.dts = step * (22 if number == 26 else number), step * (number // 2)
        return packets

    path = remux(made(name), tmp_path / "a.mkv", stamp_early)
    whole, late = assert_like_png(path, WHOLE, seconds(0.96, 1.2))
    assert (whole.numbers, late.numbers, causes(late)) == ([*range(60)], [*range(24, 30)], [])
    assert decode(path, encoding="source", trust_videos=True).data == whole.data


def from_second_key(packets):
    """As `ffmpeg -ss` copies them: the frames that lead that key frame get times below 0."""
    first = [number for number, each in enumerate(packets) if each.is_keyframe][1]
    zero = packets[first].pts
    for packet in packets:
        packet.pts, packet.dts = packet.pts - zero, packet.dts - zero
    return packets[first:]


def test_a_cut_in_an_open_gop_is_trusted_without_the_frames_that_lead_it(made, tmp_path):
    path = tmp_path / "cut.mkv"
    remux(made("hevc.mp4"), path, from_second_key, avoid_negative_ts="disabled")
    with av.open(str(path)) as container:
        assert None in [each.pts for each in container.demux(video=0) if each.size]
    (clip,) = assert_like_png(path, WHOLE)
    assert (clip.numbers, list(played(clip.parts[0]))) == ([*range(12, 60)], clip.times)
    assert decode(path, encoding="source", trust_videos=True).data == clip.data


def test_a_player_that_seeks_to_the_start_shows_a_leading_frame(made):
    (movie,) = stored(decode(made("hevc.mp4"), frames(23, 30), encoding="source"))
    table = table_of(movie)
    assert table.rows(0, table.packets)[table.places([0])[0].packet].flags & LEADING
    with av.open(io.BytesIO(movie.data[0])) as container:
        container.seek(0)
        shown = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert frame_numbers(shown) == [*range(23, 30)]


def test_frames_that_go_back_to_an_earlier_gop_are_rejected(made, monkeypatch):
    mux = PacketMuxer.mux
    monkeypatch.setattr(PacketMuxer, "mux", lambda it, kept: mux(it, [*kept, kept[0]]))
    fault = decode(made("h264.mp4"), frames(10, 14), encoding="source")
    assert fault == Fault("damaged", "its frames are out of order near 0.52 s")


def test_a_wild_time_near_the_end_does_not_cut_a_trusted_clip_short(made, tmp_path):
    def stamp_late(packets):
        packets[45].pts += 1000 * 25 * 512
        return packets

    path = remux(made("h264.mp4"), tmp_path / "a.mkv", stamp_late)
    across, after = decode_all(
        path, seconds(1.6, 2.2), seconds(2, 2.2), encoding="source", trust_videos=True
    )
    assert (across.kind, after.numbers) == ("damaged", [*range(50, 55)])


def test_a_video_that_turns_interlaced_is_deinterlaced_when_it_is_read(made, tmp_path):
    (path := tmp_path / "a.ts").write_bytes(
        made("h264.ts").read_bytes() + made("interlaced.ts").read_bytes()
    )
    clips = assert_like_png(path, WHOLE, seconds(2.3, 2.7), seconds(3.1, 3.2))
    assert [causes(clip) for clip in clips] == [[]] * 3


def test_colour_tags_that_only_the_container_has_are_kept(made, tmp_path):
    path = tmp_path / "a.mkv"
    with av.open(str(made("h264.mp4"))) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        stream.colorspace, stream.color_range = 1, 2
        for packet in filter(lambda each: each.size, old.demux(video=0)):
            packet.stream = stream
            new.mux(packet)
    (clip,) = assert_like_png(path, seconds(1, 2))
    untagged = decode(made("h264.mp4"), seconds(1, 2), encoding="source")
    assert not causes(clip)
    assert not np.array_equal(clip.pixels, untagged.pixels)


@pytest.mark.parametrize("name", ["in_packet.mp4", "in_container.flv"])
def test_a_key_frame_gets_the_parameter_sets_of_an_earlier_packet(made, tmp_path, name):
    other = Kind(options={"x264-params": X264["x264-params"] + ":cabac=0"})
    with av.open(str(write(tmp_path / "b.mp4", textured(60), other))) as container:
        config = container.streams.video[0].codec_context.extradata
        later = [bytes(each) for each in container.demux(video=0) if each.size]
    end = 8 + int.from_bytes(config[6:8])
    size = int.from_bytes(config[end + 1 : end + 3])
    if name == "in_packet.mp4":
        later[24] = b"\0\0".join([b"", config[6:end], config[end + 1 : end + 3 + size]]) + later[24]

    def change_midway(packets):
        for number, old in enumerate(packets[24:], 24):
            packets[number] = new = av.Packet(later[number])
            new.pts, new.dts, new.duration = old.pts, old.dts, old.duration
            new.time_base, new.is_keyframe = old.time_base, old.is_keyframe
        if name == "in_container.flv":
            news = PacketSideData(packet_sidedata_type_from_literal("new_extradata"), len(config))
            news.update(config)
            packets[24].set_sidedata(news)
        return packets

    path = remux(made("h264.mp4"), tmp_path / name, change_midway)
    whole, late = assert_like_png(path, WHOLE, seconds(2))
    assert (late.numbers, causes(late)) == ([*range(50, 60)], [])
    (movie,) = stored(whole)
    table, pixels = table_of(movie), whole.pixels
    player = PacketPlayer(table.setup())
    for number in (30, 20):  # a decoder that has seen the later sets goes back
        ((_, image),) = player.play(table, table.places([number]))
        assert np.abs(image.to_ndarray(format="rgb24") - pixels[number].astype(int)).mean() < 4


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("h264.mp4", {"short_side": 32}, "must be shrunk, or fitted to --size"),
        ("interlaced.ts", {}, "must be deinterlaced"),
        ("mjpeg.avi", {}, "has a codec that does not fit MP4 (mjpeg)"),
        ("h264.avi", {}, "has times that do not fit MP4"),
        ("bare.h264", {"trust_videos": True}, "has times that do not fit MP4"),
    ],
)
def test_a_video_that_cannot_be_kept_is_encoded_as_video_is(made, name, options, cause):
    clip = decode(made(name), seconds(1, 2), encoding="source", **options)
    size = {"short_side": options.get("short_side")}
    assert clip.data == decode(made(name), seconds(1, 2), encoding="video", **size).data
    assert (causes(clip), clip.numbers) == ([cause], [*range(25, 50)])


def test_a_trusted_video_is_decoded_no_further_than_its_first_frames(made, monkeypatch):
    packets, send = [], decoding.FrameDecoder._send
    monkeypatch.setattr(decoding.FrameDecoder, "_send", lambda *a: packets.append(a) or send(*a))
    clip = decode(made("h264.mp4"), encoding="source", trust_videos=True)
    assert clip.numbers == [*range(60)]
    assert len(packets) < 12


@pytest.mark.parametrize("name", ["h264.mp4", "hevc.mp4"])
def test_damage_is_rejected_or_if_trusted_raises_when_it_is_read(made, tmp_path, name):
    data, (start, size) = bytearray(made(name).read_bytes()), packet_places(made(name))[26]
    data[start : start + size] = bytes(size)
    (path := tmp_path / name).write_bytes(data)
    whole, early = assert_like_png(path, WHOLE, seconds(0, 0.5))
    assert (whole.kind, early.numbers) == ("damaged", [*range(13)])
    (movie,) = stored(decode(path, encoding="source", trust_videos=True))
    assert frame_numbers(movie.decode([3, 55])) == [3, 55]
    with pytest.raises(ValueError, match=r"MP4.*--trust-videos"):
        movie.decode(range(24, 36))


def test_a_sample_decodes_only_the_packets_that_it_needs(made, sent):
    (movie,) = stored(decode(made("h264.mp4"), encoding="source"))
    assert frame_numbers(movie.decode([56, 24])) == [56, 24]
    assert sent == [24, 48, 49, 50, 53]  # the B-frames that no other needs are left out


@pytest.mark.parametrize("kind", [KINDS["h264.mp4"], KINDS["vp9.webm"]])
def test_reading_in_order_does_not_decode_a_long_gop_again_and_again(tmp_path, sent, kind):
    path = write(tmp_path / "a.mkv", numbered(120), kind, gop=1000)
    (movie,) = stored(decode(path, encoding="source"))
    for first in range(0, 119, 2):
        assert frame_numbers(movie.decode(range(first, first + 3)[: 120 - first]))[0] == first
    assert len(sent) < 130


def test_threads_may_read_one_clip_in_any_order(made):
    (movie,) = stored(decode(made("open_gop.mp4"), encoding="source"))
    whole, draw = movie.decode(), np.random.default_rng(0)
    picks = [[n, n + 1] for n in range(59)] + draw.integers(0, 60, (60, 3)).tolist()
    with ThreadPoolExecutor(6) as pool:
        for numbers, pixels in zip(picks, pool.map(movie.decode, picks), strict=True):
            assert np.array_equal(pixels, whole[numbers])


def test_no_two_reads_convert_one_frame_at_once(made, monkeypatch):
    """PyAV changes a frame's colour tags meanwhile, so the other read would get wrong colours."""
    (movie,) = stored(decode(made("h264.mp4"), encoding="source"))
    convert, handed_on = FrameConverter.convert, {}

    def note(converter, image):
        handed_on[image.pts] = TRAIL._stops[-1].player.done()
        return convert(converter, image)

    TRAIL.clear()
    movie.decode([0])
    monkeypatch.setattr(FrameConverter, "convert", note)
    assert frame_numbers(movie.decode([0, 4])) == [0, 4]
    assert handed_on == {0: True, 1: False}  # by packet; the next read may take only the last


@pytest.mark.slow
def test_every_shared_video_gives_what_png_gives(shared):
    folders = (shared / name for name in ("videos", "faults", "misreads"))
    skipped = {".md", ".json", ".txt", ".png", ".jpg", ".tif", ".tiff", ".npy"}
    paths = [it for each in folders for it in sorted(each.rglob("*")) if it.suffix not in skipped]
    encoded_again = {}
    for path in filter(lambda each: each.is_file(), paths):
        spans = seconds(0, 0.1), seconds(1.9, 2.1)
        clips = assert_like_png(path, *spans)
        for clip, trusted in zip(
            clips, decode_all(path, *spans, encoding="source", trust_videos=True), strict=True
        ):
            if not isinstance(clip, Fault):
                assert (trusted.times, trusted.data) == (clip.times, clip.data), path
                encoded_again |= dict.fromkeys([path.name] * len(causes(clip)), causes(clip))
    ordinary = {"R6llTwEh07w.mp4", "ssv2_166766.mp4", "av1_video.mkv", "sowt-with-video.mov"}
    assert not encoded_again.keys() & {*ordinary, "starts_late.ts", "size_changes.ts"}
    assert encoded_again["nasa_13013_rotated.mp4"] == ["must be turned upright"]
