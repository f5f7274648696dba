"""Clips whose every value says which frame it is on, and what each view should make of them."""

import numpy as np

from clipshard.records.fields.audio import Audio
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.frame_tensor import FrameTensor
from tests.support.datasets import FRAME_US, Clip, write_dataset
from tests.support.videos import frame_numbers

SAMPLE_RATE = 1000
FRAME_SAMPLES = FRAME_US * SAMPLE_RATE // 1_000_000
FRAME_CLASSES = [str(label) for label in range(7)]
FIELDS = (
    FrameLabels(),
    FrameTensor(name="pose", dtype="int16", shape=(2,)),
    Audio(sample_rate=SAMPLE_RATE),
)


def numbered_clips(lengths, gap=100, **options):
    """Clip `i` is named `str(i)`, has the label `i % 3`, and its first frame is `1 + i * gap`."""
    clips = []
    for index, length in enumerate(lengths):
        numbers = np.arange(length) + 1 + index * gap
        values = {
            "frame_labels": [(int(number) % 7,) for number in numbers],
            "pose": np.stack([numbers, -numbers], 1),
            "audio": np.repeat(numbers, FRAME_SAMPLES).astype(np.float32),
        }
        clips.append(
            Clip(str(index), length, int(numbers[0]), (index % 3,), values=values, **options)
        )
    return clips


def write_numbered(folder, clips, **options):
    return write_dataset(
        folder, clips, fields=FIELDS, classes="abc", frame_classes=FRAME_CLASSES, **options
    )


def taken(sample):
    """The numbers of a sample's real frames, having checked that all its keys agree with them."""
    length, size = int(sample["length"]), len(sample["mask"])
    numbers = frame_numbers(sample["video"][:length])

    def padded(values, fill):
        return list(values) + [fill] * (size - length)

    assert len(sample["video"]) == size
    assert not sample["video"][length:].any()
    assert sample["mask"].tolist() == padded([True] * length, False)
    assert sample["timestamps"].tolist() == padded([n * FRAME_US for n in numbers], 0)
    assert sample["frame_labels"].tolist() == padded([n % 7 for n in numbers], -1)
    assert sample["pose"].tolist() == padded([[n, -n] for n in numbers], [0, 0])
    audio = np.repeat(np.arange(numbers[0], numbers[-1] + 1), FRAME_SAMPLES)
    assert sample["audio_length"] == len(audio)
    assert sample["audio"].tolist() == [*audio, *[0] * (len(sample["audio"]) - len(audio))]
    assert sample["label"] == int(sample["id"]) % 3
    return numbers


def read(view):
    """A view's elements as NumPy values, having checked its cardinality."""
    elements = list(view.as_numpy_iterator())
    assert view.cardinality() == len(elements)
    return elements


def unbatched(batches):
    return [
        {key: values[row] for key, values in batch.items()}
        for batch in batches
        for row in range(len(batch["id"]))
    ]


def expected_windows(clips, size, shift=1, stride=1, horizon=None, pad_end=False):
    return [
        list(clip.numbers[start::stride][:size])
        for clip in clips
        for start in range(0, clip.frames, shift)
        if (pad_end and horizon is None)
        or start + (size - 1) * stride + (horizon or 0) < clip.frames
    ]


def expected_clips(clips, num_frames, stride=1, views=None):
    samples = []
    for clip in clips:
        slack = max(clip.frames - ((num_frames - 1) * stride + 1), 0)
        is_one = views in (None, 1)
        starts = [slack // 2] if is_one else [n * slack // (views - 1) for n in range(views)]
        samples += [list(clip.numbers[start::stride][:num_frames]) for start in starts]
    return samples
