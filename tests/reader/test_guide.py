"""The code in docs/reference/reader.md runs as it is printed."""

import re
import runpy
from collections import Counter
from pathlib import Path

import keras
import pytest
import tensorflow as tf

from clipshard import reader
from tests.support.datasets import FRAME_US, Clip, write_dataset
from tests.support.videos import frame_numbers

GUIDE = Path(__file__).resolve().parents[2] / "docs" / "reference" / "reader.md"


@pytest.fixture(autouse=True)
def _dataset(tmp_path, monkeypatch):
    clips = [Clip("a", 2, 7, labels=(1,)), Clip("b", 3, 20, labels=(0,))]
    write_dataset(tmp_path / "out", clips, shards=2, classes="xy")
    monkeypatch.chdir(tmp_path)


def run(marker, **names):
    """Runs the one block of code that holds `marker`, and returns its variables."""
    blocks = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    (code,) = [block for block in blocks if marker in block]
    Path("block.py").write_text(code)
    return runpy.run_path("block.py", names)


def test_plain_tf_io_reads_a_record():
    first, second = run("parse_single_sequence_example")["clips"].as_numpy_iterator()
    assert (first["id"], first["labels"].tolist()) == (b"a", [1])
    assert frame_numbers(second["video"]) == [20, 21, 22]
    assert second["timestamps"].tolist() == [n * FRAME_US for n in (20, 21, 22)]


@pytest.mark.slow
def test_the_first_example_trains_a_model():
    model = keras.Sequential([keras.layers.GlobalMaxPooling3D(), keras.layers.Dense(2, "softmax")])
    model.compile("sgd", "sparse_categorical_crossentropy")
    run("model.fit", model=model)
    assert model.optimizer.iterations == 10


@pytest.mark.slow
def test_the_distributed_and_the_augmenting_example_run():
    data = reader.open_dataset("out")
    batches = run("strategy", data=data, strategy=tf.distribute.OneDeviceStrategy("CPU"))["batches"]
    assert next(iter(batches))["video"].shape == (2, 16, 224, 224, 3)
    negative = run("sometimes_negative", data=data, tf=tf)["sometimes_negative"]
    videos = data.videos(augment=negative, seed=0, repeat=200, keys="video")
    firsts = Counter(frame_numbers(video)[0] for video in videos)
    assert firsts.keys() == {7, 20, 4095 - 7, 4095 - 20}
    assert all(8 <= firsts[4095 - first] <= 35 for first in (7, 20))  # a tenth, give or take
