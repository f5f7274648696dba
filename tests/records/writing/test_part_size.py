"""A part is bounded by all that it holds, and a reader cannot tell where a clip was cut."""

import tracemalloc

import numpy as np
import pytest

from clipshard import pipeline, reader
from clipshard.media.decode import parts
from clipshard.records.example import SequenceExample
from clipshard.records.fields.audio import Audio
from tests.media.making import numbered, write
from tests.media.running import decode, seconds
from tests.support.builds import records_of

RATE = 8000
FRAME_BYTES = 8 * 8 * 3


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Twenty frames of a tenth of a second, but for one that stays a whole second longer."""
    times = [100 * number + 1000 * (number > 10) for number in range(20)]
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (1, 3 * RATE))
    path = tmp_path_factory.mktemp("parts") / "a.mkv"
    return write(path, numbered(20), rate=10, times=times, sound=("flac", RATE, [(0, noise)]))


@pytest.mark.parametrize("sampling", [{}, {"fps": 3}, {"fps": 47}, {"num_frames": 7}])
@pytest.mark.parametrize("limit", [100, 5000, 20_000, 50_000])
def test_sound_counts_towards_a_part(video, sampling, limit):
    options = {"audio": RATE, "size": "8x8", **sampling}
    whole, cut = decode(video, **options), decode(video, part_size=limit / 1e6, **options)
    assert len(whole.parts) == 1 < len(cut.parts)
    for part in cut.parts:
        frames = len(part.timestamps_us)
        assert frames == 1 or frames * FRAME_BYTES + part.audio.nbytes <= limit
    assert (cut.times, cut.data) == (whole.times, whole.data)
    np.testing.assert_array_equal(cut.audio, whole.audio)


def test_a_clip_in_parts_reads_back_as_it_does_in_one(video, tmp_path):
    pose = np.arange(20 * 500, dtype=np.float32).reshape(20, 500)
    np.save(tmp_path / "pose.npy", pose)
    row = {"video": str(video), "pose": str(tmp_path / "pose.npy"), "frame_labels": [0, 1] * 10}
    options = {"audio": RATE, "size": "8x8", "fps": 40, "frame_tensor": "pose", "workers": 1}
    read = {}
    for name, size in {"whole": 256, "cut": 0.03}.items():
        pipeline.build([row], tmp_path / name, part_size=size, **options)
        windows = reader.open_dataset(tmp_path / name).windows(size=3).as_numpy_iterator()
        read[name] = [*reader.open_arrays(tmp_path / name), *windows]
    assert len(read["whole"]) == 1 + 118
    np.testing.assert_equal(read["cut"], read["whole"])
    for record in records_of(tmp_path / "cut"):
        frames, values = len(record.part.timestamps_us), record.values
        assert frames * (FRAME_BYTES + 8) + values["pose"].nbytes + values["audio"].nbytes <= 30_000


def test_a_frame_with_more_sound_than_a_record_holds_is_refused(video, monkeypatch):
    monkeypatch.setattr(parts, "MAX_PART_BYTES", 30_000)
    fault = decode(video, audio=RATE, size="8x8")
    assert fault.kind == "too_large"
    assert "frame at 1.00 s" in fault.reason
    assert len(decode(video, audio=RATE, size="8x8", fps=10).audio) == 3 * RATE


def test_samples_are_written_and_read_without_a_python_float_each():
    field, samples = Audio(sample_rate=RATE), np.linspace(-1, 1, 200_000, dtype=np.float32)
    SequenceExample.from_bytes(b"")  # makes the message's class
    tracemalloc.start()
    try:
        field.write(samples, example := SequenceExample())
        found = field.read(SequenceExample.from_bytes(example.to_bytes()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(found, samples)
    assert peak < 4 * samples.nbytes


def test_fill_silence_gives_a_silent_video_as_many_samples_as_one_with_sound(tmp_path):
    tone = "pcm_s16le", RATE, [(0, np.full((1, 2 * RATE), 0.5))]
    videos = {
        "silent": write(tmp_path / "a.mkv", numbered(50)),
        "loud": write(tmp_path / "b.mkv", numbered(50), sound=tone),
    }
    rows = [{"id": name, "video": str(path), "start": 0.4} for name, path in videos.items()]
    options = {"audio": RATE, "fill_silence": True, "part_size": 0.1, "workers": 1}
    result = pipeline.build(rows, tmp_path / "out", **options)
    found = {clip["id"]: clip["audio"].tolist() for clip in reader.open_arrays(tmp_path / "out")}
    assert found == {b"silent": [0] * 12_800, b"loud": [0.5] * 12_800}
    assert [note for note in result.notes if "sound" in note] == [
        "1 clip had no sound, and got silence"
    ]


def test_silence_counts_towards_a_part_only_if_it_is_stored(tmp_path):
    path = write(tmp_path / "a.mp4", numbered(50))
    options = {"audio": RATE, "size": "8x8", "part_size": 0.02}
    (part,) = decode(path, seconds(0, 2), **options).parts
    assert "--fill-silence" in Audio(sample_rate=RATE).remarks(None, part)[0]
    assert len(decode(path, seconds(0, 2), fill_silence=True, **options).parts) == 4
