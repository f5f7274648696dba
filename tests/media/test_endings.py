"""Files that are whole though FFmpeg complains of their end, and files that are encrypted."""

import pytest

from tests.media.making import X264, Kind, numbered, packet_places, write
from tests.media.running import decode, seconds


@pytest.mark.parametrize("name", ["camera.mjpg", "no_trailer.gif"])
@pytest.mark.parametrize("options", [{}, {"number_frames": True}, {"num_frames": 40}])
def test_the_shared_whole_files_have_all_their_frames(shared, name, options):
    pixels = decode(shared / "misreads/whole" / name, **options).pixels
    assert len(pixels) == 40
    assert pixels[-1].mean() > 220


@pytest.mark.parametrize("name", ["camera.mjpg", "no_trailer.gif"])
@pytest.mark.parametrize("lost", [20, 100])
def test_they_are_truncated_if_they_stop_inside_a_frame(shared, name, lost, tmp_path):
    (tmp_path / name).write_bytes((shared / "misreads/whole" / name).read_bytes()[:-lost])
    assert decode(tmp_path / name).kind == "truncated"
    assert decode(tmp_path / name, seconds(0, 0.01)).times == [0]


@pytest.mark.parametrize("ending", [b"", b"\r\n", b"\r\n--ffmpeg--\r\n"])
def test_multipart_jpeg_may_end_with_or_without_a_boundary(shared, ending, tmp_path):
    data = (shared / "misreads/whole/camera.mjpg").read_bytes()
    (tmp_path / "a").write_bytes(data[: data.rindex(b"\xff\xd9") + 2] + ending)
    assert len(decode(tmp_path / "a").times) == 40


@pytest.mark.parametrize("junk", [bytes(99), b"trailing junk"])
def test_junk_after_a_gif_is_no_damage(video_of, junk, tmp_path):
    (tmp_path / "a.gif").write_bytes(video_of("palette.gif", 50).read_bytes() + junk)
    assert decode(tmp_path / "a.gif").numbers == list(range(50))


@pytest.mark.parametrize("flags", ["faststart", "frag_keyframe+empty_moov"])
def test_an_encrypted_mp4_is_named(tmp_path, flags):
    keys = {"encryption_key": "12" * 16, "encryption_kid": "34" * 16}
    muxing = {"encryption_scheme": "cenc-aes-ctr", "movflags": flags, **keys}
    fault = decode(write(tmp_path / "a.mp4", numbered(30), Kind(options=X264, muxing=muxing)))
    assert (fault.kind, "encrypted" in fault.reason) == ("unreadable", True)


def test_an_encrypted_webm_is_named(tmp_path):
    """FFmpeg cannot write one, so the track's name makes way for a `ContentEncodings`."""
    encodings = bytes.fromhex("6d8099 624096 50338101 50358f 47e18105 47e288") + b"a key id"
    name = "n" * (len(encodings) - 3)
    path = tmp_path / "a.webm"
    write(path, numbered(5), Kind("libvpx"), prepare=lambda each: each.metadata.update(title=name))
    before, _, after = path.read_bytes().partition(name.encode())
    path.write_bytes(before[:-3] + encodings + after)
    assert decode(path).reason == "it is encrypted (DRM); use a copy that is not"


def test_a_scrambled_transport_stream_is_named(video_of, tmp_path):
    source = video_of("h264.ts", 50)
    data = bytearray(source.read_bytes())
    for start in range(packet_places(source)[0][0], len(data), 188):
        if data[start + 1] & 0x1F == 1:  # the video's packets
            data[start + 3] |= 0x80
            data[start + 12 : start + 188] = bytes(b ^ 0x5A for b in data[start + 12 : start + 188])
    (tmp_path / "a.ts").write_bytes(data)
    assert "encrypted" in decode(tmp_path / "a.ts").reason
