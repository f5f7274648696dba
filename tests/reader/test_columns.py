"""Each kind of field comes back as it was written."""

import numpy as np
import pytest

from clipshard import reader
from clipshard.records.fields.audio import Audio
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.frame_tensor import FrameTensor
from clipshard.records.fields.scalar import Scalar
from clipshard.records.fields.tensor import Tensor
from clipshard.records.fields.text import Text
from clipshard.records.fields.tokens import Tokens
from tests.reader.numbered import read
from tests.support.datasets import Clip, write_dataset

DTYPES = [
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "complex64", "complex128"),
]


def noise(dtype, shape, seed):
    """Random bits, so the floats include NaNs with payloads."""
    count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    data = np.random.default_rng(seed).integers(2 if dtype == "bool" else 256, size=count)
    if dtype != "bool" and count >= 8:
        data[:8] = [0x01, 0x7C, 0x81, 0xFF, 0x01, 0x7C, 0xF1, 0xFF]  # signalling NaNs
    return data.astype(np.uint8).view(dtype).reshape(shape)


def assert_padded_bits(found, written):
    assert found.dtype == written.dtype
    assert found.shape[1:] == written.shape[1:]
    assert found.tobytes() == written.tobytes().ljust(found.nbytes, b"\0")


def test_tensors_of_every_dtype_come_back_bit_for_bit_in_padded_batches(tmp_path):
    fields = [Tensor(name=dtype, dtype=dtype, shape=(None, 3)) for dtype in DTYPES]
    fields += [FrameTensor(name=f"each_{dtype}", dtype=dtype, shape=(3,)) for dtype in DTYPES]
    clips = [
        Clip(str(n), n, values={each.name: noise(each.dtype, (n, 3), n) for each in fields})
        for n in (2, 5)
    ]
    data = reader.open_dataset(write_dataset(tmp_path, clips, fields=fields, part_frames=3))
    names = {each.name: each.name for each in fields}
    (batch,) = read(data.videos(batch_size=2, keys=names))
    for name in names:
        for found, clip in zip(batch[name], clips, strict=True):
            assert_padded_bits(found, clip.values[name])


def test_tensors_of_any_rank_and_of_no_rows_need_no_video(tmp_path):
    shapes = {"point": (), "fixed": (4, 4), "deep": (None, 1, 2, 1, 2, 1, 2), "hollow": (None, 0)}
    fields = [Tensor(name=name, dtype="uint64", shape=shape) for name, shape in shapes.items()]

    def values(rows):
        return {
            name: noise("uint64", [rows if side is None else side for side in shape], rows)
            for name, shape in shapes.items()
        }

    clips = [Clip(str(rows), values=values(rows)) for rows in (0, 3, 1)]
    data = reader.open_dataset(write_dataset(tmp_path, clips, fields=fields, encoding=None))
    view = data.examples(batch_size=3, drop_remainder=True)
    for name, shape in shapes.items():
        assert view.element_spec[name].shape.as_list() == [3, *shape]
    (batch,) = read(view)
    assert batch["deep_length"].tolist() == batch["hollow_length"].tolist() == [0, 3, 1]
    for name in shapes:
        for found, clip in zip(batch[name], clips, strict=True):
            assert_padded_bits(found, clip.values[name])
    with pytest.raises(reader.OptionError, match=r"no video.*\.examples"):
        data.videos()


def test_text_tokens_and_features_are_dense(tmp_path):
    fields = [Text(), Tokens()]
    fields += [Scalar(name=dtype, dtype=dtype) for dtype in ("int64", "float32", "string")]
    rows = [("naïve", (4, 2, 9), 2**62, 0.5, "007"), ("", (), -1, -2.0, "")]
    names = [each.name for each in fields]
    clips = [Clip(row[0], values=dict(zip(names, row, strict=True))) for row in rows]
    data = reader.open_dataset(write_dataset(tmp_path, clips, fields=fields))
    (batch,) = read(data.examples(batch_size=2))
    assert {key: (values.tolist(), values.dtype.name) for key, values in batch.items()} == {
        "id": (["naïve".encode(), b""], "object"),
        "label": ([-1, -1], "int64"),
        "text": (["naïve".encode(), b""], "object"),
        "tokens": ([[4, 2, 9], [0, 0, 0]], "int32"),
        "token_length": ([3, 0], "int32"),
        "int64": ([2**62, -1], "int64"),
        "float32": ([0.5, -2.0], "float32"),
        "string": ([b"007", b""], "object"),
    }


def test_several_labels_are_multi_hot_and_silence_is_empty(tmp_path):
    values = {"frame_labels": [(), (), (1,), (0, 1), (0,)], "audio": np.zeros(0, np.float32)}
    folder = write_dataset(
        tmp_path,
        [Clip("a", 5, labels=(0, 2), values=values)],
        fields=[FrameLabels(multi_label=True), Audio(sample_rate=8000)],
        multi_label=True,
        part_frames=2,
        classes="abc",
        frame_classes="xy",
    )
    data = reader.open_dataset(folder)
    ((label, labels, audio),) = read(
        data.clips(num_frames=6, keys=("label", "frame_labels", "audio"))
    )
    assert label.tolist() == [1, 0, 1]
    assert labels.tolist() == [[0, 0], [0, 0], [0, 1], [1, 1], [1, 0], [-1, -1]]
    assert audio.shape == (0,)
    targets = read(data.windows(size=2, horizon=1, keys="target"))
    assert np.array(targets).tolist() == [[0, 1], [1, 1], [1, 0]]
