"""A dataset with every kind of field, in clips of different lengths and sizes."""

import numpy as np

from clipshard.records.fields.audio import Audio
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.frame_tensor import FrameTensor
from clipshard.records.fields.scalar import Scalar
from clipshard.records.fields.tensor import Tensor
from clipshard.records.fields.text import Text
from clipshard.records.fields.tokens import Tokens
from tests.support.datasets import Clip, write_dataset


def write_rich_dataset(folder, *, multi_label=False, **options):
    """Clip `n` has `3 + 2 * n` frames numbered from `10 * n`, in parts of four."""
    kinds = [
        Text(),
        Tokens(),
        FrameLabels(multi_label=multi_label),
        Audio(sample_rate=1000),
        Scalar(name="age", dtype="int64"),
        Scalar(name="score", dtype="float32"),
        Scalar(name="site", dtype="string"),
        Tensor(name="points", dtype="float64", shape=(None, 2)),
        Tensor(name="flag", dtype="bool", shape=()),
        FrameTensor(name="pose", dtype="int16", shape=(3,)),
    ]
    labels = [(0,), (), (0, 2) if multi_label else (2,), (1,)]
    clips = [_clip(n, each, multi_label) for n, each in enumerate(labels)]
    names = {"classes": ["cat", "dog", "emu"], "frame_classes": ["sit", "run"]}
    return write_dataset(
        folder,
        clips,
        part_frames=4,
        shards=2,
        fields=kinds,
        multi_label=multi_label,
        **names,
        **options,
    )


def _clip(n, labels, multi_label):
    frames = 3 + 2 * n
    cycle = [(0,), (0, 1), ()] if multi_label else [(0,), (1,), (-1,)]
    values = {
        "text": f"café {n}",
        "tokens": tuple(range(2, 2 + n)),
        "frame_labels": [cycle[frame % 3] for frame in range(frames)],
        "audio": np.linspace(-1, 1, 40 * frames * (n != 1), dtype=np.float32),
        "age": 30 + n,
        "score": n / 10,
        "site": "north",
        "points": np.arange(2.0 * n).reshape(n, 2),
        "flag": np.array(n % 2 == 0),
        "pose": np.arange(3 * frames, dtype=np.int16).reshape(frames, 3),
    }
    return Clip(f"clip{n}", frames, 10 * n, labels, height=16 + n, values=values)
