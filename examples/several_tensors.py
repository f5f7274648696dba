"""Several tensors a record, and no video: 4 x 4 `feats` and 2 x 2 `labels`, into `model.fit`.

Each label says whether its quarter of `feats` adds up to more than zero.
"""

import tempfile
from pathlib import Path

import keras
import numpy as np

import clipshard


def make_rows():
    """A manifest's rows. A tensor is a nested list, as here, or the path of a `.npy` file."""
    for feats in np.random.default_rng(0).normal(size=(1000, 4, 4)):
        labels = feats.reshape(2, 2, 2, 2).sum(axis=(1, 3)) > 0
        yield {"feats": feats.tolist(), "labels": labels.astype(int).tolist()}


def main(folder):
    keras.utils.set_random_seed(0)
    clipshard.build(
        list(make_rows()), folder / "out", tensor=["feats", "labels"], split="train=0.8,val=0.2"
    )
    data = clipshard.open(folder / "out")
    train = data.examples("train", keys=("feats", "labels"), batch_size=32, shuffle=True, seed=0)
    val = data.examples("val", keys=("feats", "labels"), batch_size=32)

    model = keras.Sequential(
        [
            keras.Input((4, 4)),
            keras.layers.Flatten(),
            keras.layers.Dense(4, "sigmoid"),
            keras.layers.Reshape((2, 2)),
        ]
    )
    model.compile(keras.optimizers.Adam(0.05), "binary_crossentropy", metrics=["binary_accuracy"])
    model.fit(train, epochs=5, shuffle=False, verbose=0)

    _, accuracy = model.evaluate(val, verbose=0)
    print(f"held-out accuracy of the labels: {accuracy:.2f} (chance: 0.50)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
