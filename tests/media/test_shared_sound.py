"""The clips of a run share one pass over the sound, and none can tell."""

import collections
from fractions import Fraction

import av
import numpy as np
import pytest

from clipshard.media.decode.audio import FileSoundtrack
from tests.media.making import numbered, write
from tests.media.running import decode, decode_all, seconds
from tests.media.test_audio import RATE, beeps, onsets_ms, spoil_sound

LOW_RATE = 8000


@pytest.fixture(scope="module", params=["mp4", "mkv"])
def long_video(request, tmp_path_factory):
    """Seventy seconds at two frames a second, with noise, in which any shift would show."""
    path = tmp_path_factory.mktemp("sound") / f"a.{request.param}"
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (1, 70 * LOW_RATE))
    codec = {"mp4": "aac", "mkv": "flac"}[request.param]
    return write(path, numbered(140), rate=2, sound=(codec, LOW_RATE, [(0, noise)]))


@pytest.fixture
def reads(monkeypatch):
    """The ranges of samples that are decoded, for each soundtrack that is opened."""
    ranges, read = collections.defaultdict(list), FileSoundtrack.read
    monkeypatch.setattr(FileSoundtrack, "read", lambda *a: ranges[a[0]].append(a[1:]) or read(*a))
    return ranges.values()


def test_overlapping_clips_open_and_decode_the_sound_once(long_video, reads):
    spans = [seconds(start, start + 35) for start in range(25)]
    whole, *clips = decode_all(long_video, seconds(0, 59), *spans, audio=3000, part_size=0.1)
    assert [sum(stop - start for start, stop in each) for each in reads] == [59 * 3000]
    for start, clip in enumerate(clips):
        np.testing.assert_array_equal(clip.audio, whole.audio[3000 * start :][: 35 * 3000])


def test_short_clips_decode_little_sound_before_their_start(long_video, reads):
    decode_all(long_video, seconds(27, 29), seconds(57, 58), seconds(58, 59), audio=3000)
    assert [round(each[0][0] / 3000) for each in reads] == [24, 56]


@pytest.mark.parametrize("sampling", [{}, {"fps": 0.3}, {"num_frames": 2}])
def test_a_clip_has_the_same_samples_alone_and_in_any_company(long_video, sampling):
    spans = [seconds(3, 5), seconds(50, 65), seconds(59.9, 62), seconds(60.0005, 63), seconds(65)]
    together = decode_all(long_video, *spans, audio=11_025, part_size=0.1, **sampling)
    for span, clip in zip(spans, together, strict=True):
        alone = decode(long_video, span, audio=11_025, **sampling)
        assert alone.audio[:100].all()
        np.testing.assert_array_equal(clip.audio, alone.audio)


def test_damage_earlier_in_the_pass_leaves_later_sound_in_its_place(tmp_path):
    path = write(tmp_path / "a.mp4", numbered(150), sound=("aac", RATE, [(0, beeps(6))]))
    spoil_sound(path, slice(50, 120))
    assert onsets_ms(decode(path, seconds(3, 5), audio=16_000).audio) == pytest.approx(
        [500, 1500], abs=2
    )


def test_times_that_stray_ahead_are_damage_and_silence_no_later_sound(tmp_path):
    path = write(tmp_path / "a.mkv", numbered(150), sound=("pcm_s16le", RATE, [(0, beeps(6))]))
    data = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packet = next(p for p in container.demux(audio=0) if p.pts * p.time_base > Fraction(3, 2))
        data[packet.pos + 1 : packet.pos + 3] = (20_000).to_bytes(2)  # the block's milliseconds
    path.write_bytes(data)
    early, across, late = decode_all(
        path, seconds(0, 1), seconds(1, 2), seconds(3, 5), audio=16_000
    )
    assert "audio is damaged at 1.5" in across.reason
    assert onsets_ms(early.audio) == pytest.approx([500], abs=2)
    assert onsets_ms(late.audio) == pytest.approx([500, 1500], abs=2)


def test_a_pause_in_the_sound_is_no_damage_however_much_follows(tmp_path):
    tone = np.full((1, 12 * LOW_RATE), 0.5)
    sound = "pcm_s16le", LOW_RATE, [(0, tone[:, :LOW_RATE]), (3, tone)]
    path = write(tmp_path / "a.mkv", numbered(30), rate=2, sound=sound)
    expected = np.repeat([0.5, 0, 0] + [0.5] * 12, LOW_RATE)
    np.testing.assert_array_equal(decode(path, audio=LOW_RATE).audio, expected)
