"""Sound stays on its frames."""

import av
import numpy as np
import pytest

from clipshard.records.fields.audio import Audio
from tests.media.making import numbered, write
from tests.media.running import decode, decode_all, seconds

RATE = 48_000
PAIRS = [("mp4", "aac"), ("mkv", "flac"), ("mkv", "libopus"), ("ts", "mp2"), ("mov", "pcm_s16le")]


def beeps(length, channels=2):
    """A tenth of a second of tone at half past every second."""
    time = np.arange(round(length * RATE)) / RATE
    tone = 0.8 * np.sin(2 * np.pi * 1000 * time) * (np.abs(time % 1 - 0.55) < 0.05)
    return np.tile(tone, (channels, 1))


def onsets_ms(audio, rate=16_000):
    loud = np.flatnonzero(np.abs(audio) > 0.3)
    return (loud[np.diff(loud, prepend=-rate) > rate // 10] * 1000 / rate).tolist()


def spoil_sound(path, packets):
    data = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        for packet in [each for each in container.demux(audio=0) if each.size][packets]:
            data[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    path.write_bytes(data)


@pytest.fixture(scope="module", params=PAIRS, ids="-".join)
def video(request, tmp_path_factory):
    """Eight seconds of video and nine of sound."""
    suffix, codec = request.param
    path = tmp_path_factory.mktemp("sound") / f"a.{suffix}"
    return write(path, numbered(200), sound=(codec, RATE, [(0, beeps(9))]))


def test_sound_runs_from_the_first_frame_to_the_end_of_the_last(video):
    whole, late = decode_all(video, seconds(0), seconds(5.99, 8.5), audio=16_000)
    assert (len(whole.audio), len(late.audio), whole.audio.dtype) == (128_000, 32_000, np.float32)
    assert onsets_ms(whole.audio) == pytest.approx(list(range(500, 8000, 1000)), abs=2)
    assert onsets_ms(late.audio) == pytest.approx([500, 1500], abs=2)
    assert np.abs(whole.audio).max() == pytest.approx(0.8, abs=0.15)


def test_sound_is_the_same_in_parts_and_beside_other_clips(video):
    alone = decode(video, seconds(3, 6), audio=22_050)
    _, pieces = decode_all(video, seconds(0, 5), seconds(3, 6), audio=22_050, part_size=0.1)
    assert len(pieces.parts) > 5
    np.testing.assert_array_equal(pieces.audio, alone.audio)


def test_a_sampled_clip_has_its_sound_from_the_first_frame_taken(video):
    clip = decode(video, seconds(2, 4), audio=16_000, num_frames=5)
    assert clip.times[0] == 2_200_000
    assert len(clip.audio) == 28_800
    assert onsets_ms(clip.audio) == pytest.approx([300, 1300], abs=2)


def test_gaps_and_a_short_track_are_filled_with_silence(tmp_path):
    second = beeps(1024 * 48 / RATE, channels=1)
    path = tmp_path / "a.mkv"
    write(path, numbered(150), sound=("pcm_s16le", RATE, [(1, second), (3.25, second)]))
    whole, after = decode_all(path, seconds(0), seconds(5, 6), audio=16_000)
    assert len(whole.audio) == 96_000
    assert onsets_ms(whole.audio) == pytest.approx([1500, 3750], abs=2)
    assert after.audio.tolist() == [0] * 16_000


def test_a_video_without_sound_has_empty_audio_and_none_unless_asked(video_of):
    (part,) = decode(video_of("h264.mp4"), audio=16_000).parts
    assert Audio(sample_rate=16_000).cut(None, part).shape == (0,)
    assert decode(video_of("h264.mp4")).parts[0].audio is None


def test_damaged_sound_costs_only_the_clips_that_keep_it(tmp_path):
    path = write(tmp_path / "a.mp4", numbered(100), sound=("aac", RATE, [(0, beeps(4))]))
    spoil_sound(path, slice(70, 75))
    early, across, late = decode_all(path, seconds(0, 1), seconds(1, 2), seconds(2, 4), audio=8000)
    assert "audio is damaged" in across.reason
    assert (len(early.audio), len(late.audio)) == (8000, 16_000)
    assert decode(path).numbers == list(range(100))


def test_sound_that_is_damaged_to_its_end_is_not_taken_for_silence(tmp_path):
    path = write(tmp_path / "a.mp4", numbered(100), sound=("aac", RATE, [(0, beeps(4))]))
    spoil_sound(path, slice(100, None))
    early, across = decode_all(path, seconds(0, 2), seconds(1, 4), audio=16_000)
    assert onsets_ms(early.audio) == pytest.approx([500, 1500], abs=2)
    assert "audio is damaged" in across.reason
    assert "audio is damaged" in decode(path, seconds(3.5, 4), audio=16_000).reason
