import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipshard.records.codecs import codec_of
from clipshard.records.codecs.base import EncodedFrames
from clipshard.records.example import SequenceExample
from clipshard.records.fields.audio import Audio
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.frame_tensor import FrameTensor
from clipshard.records.fields.scalar import Scalar
from clipshard.records.fields.tensor import Tensor
from clipshard.records.fields.text import Text
from clipshard.records.fields.tokens import Tokens
from clipshard.records.parts import Part
from clipshard.records.record import Record
from clipshard.records.schema import Schema, Stream

SCHEMA = Schema(
    streams=(Stream(encoding="raw", channels=1),),
    fields=(
        Text(),
        Tokens(),
        FrameLabels(multi_label=True),
        Audio(sample_rate=8000),
        Scalar(name="speed", dtype="float32"),
        Scalar(name="place", dtype="string"),
        Tensor(name="pose", dtype="int16", shape=(None, 2)),
        FrameTensor(name="time", dtype="float64", shape=()),
    ),
)
RECORD = Record(
    id="é",
    labels=(2,),
    label_names=("run",),
    data_path="a.mp4",
    part=Part(number=1, first_frame=7, end_us=80_000, frame_rate=25.0, timestamps_us=[0, 40_000]),
    streams={"video": EncodedFrames(codec_of("raw"), [b"ab", b"cd"], 2, (1, 2, 1))},
    values={
        "text": "hi",
        "tokens": (3, 4),
        "frame_labels": [(), (0, 1)],
        "audio": np.array([0.5, -1], np.float32),
        "speed": 1.5,
        "place": "",
        "pose": np.array([[1, 256]], ">i2"),
        "time": np.array([0.1, 0.2]),
    },
)


def from_bytes(data, schema):
    return Record.from_example(SequenceExample.from_bytes(data), schema)


def test_a_record_and_its_schema_come_back():
    schema = Schema.from_json(json.loads(json.dumps(SCHEMA.to_json())))
    assert schema == SCHEMA
    np.testing.assert_equal(vars(from_bytes(RECORD.to_bytes(SCHEMA), schema)), vars(RECORD))


# Around each size at which one of the three lengths before an image takes another byte.
SIZES = st.builds(
    int.__sub__, st.sampled_from([12, 130, 1030, 16_386, 2**21 + 2]), st.integers(0, 12)
)


@given(st.lists(SIZES, min_size=1, max_size=4))
def test_the_context_says_where_in_the_record_each_image_is(sizes):
    images = [bytes([200 + number]) * size for number, size in enumerate(sizes)]
    stored = {"video": images, "left": images[::-1]}
    schema = replace(SCHEMA, streams=[replace(*SCHEMA.streams, name=name) for name in stored])
    streams = {name: replace(RECORD.streams["video"], data=stored[name]) for name in stored}
    data = replace(RECORD, streams=streams).to_bytes(schema)
    context = SequenceExample.from_bytes(data).context
    for prefix, expected in zip(("", "LEFT/"), stored.values(), strict=True):
        places = (context[f"{prefix}clip/part/image_{key}"].values for key in ("starts", "sizes"))
        assert [data[len(data) - at :][:size] for at, size in zip(*places, strict=True)] == expected


def test_tensorflow_finds_the_documented_keys():
    import tensorflow as tf

    example = tf.train.SequenceExample.FromString(RECORD.to_bytes(SCHEMA))
    context, lists = example.context.feature, example.feature_lists.feature_list
    assert context["example/id"].bytes_list.value == ["é".encode()]
    assert context["clip/label/text"].bytes_list.value == [b"run"]
    assert context["caption/string"].bytes_list.value == [b"hi"]
    assert context["speed/context_feature/floats"].float_list.value == [1.5]
    assert context["pose/context_feature/bytes"].bytes_list.value == [b"\x01\x00\x00\x01"]
    assert context["pose/context_feature/dimensions"].int64_list.value == [1, 2]
    assert [step.int64_list.value for step in lists["image/label/index"].feature] == [[], [0, 1]]
    assert lists["WAVEFORM/feature/floats"].feature[0].float_list.value == [0.5, -1]


@pytest.mark.parametrize(
    ("data", "message"), [(b"\xff\xff", "not an Example"), (b"", "no example/id")]
)
def test_other_bytes_are_refused(data, message):
    with pytest.raises(ValueError, match=message):
        from_bytes(data, SCHEMA)
