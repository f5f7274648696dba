"""Classify whole videos: lossless `[N, H, W, C]` cubes with a category, into a 3D convolution.

Stripes drift one of four ways, which no single frame shows. The cubes differ in length.
"""

import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import clipshard

DRIFTS = {"down": (1, 1), "up": (1, -1), "right": (2, 1), "left": (2, -1)}  # axis and sign
SIDE = 16


def make_rows(folder):
    """Writes the cubes, and yields a manifest's row for each."""
    random = np.random.default_rng(0)
    for number, category in enumerate(list(DRIFTS) * 30):
        axis, sign = DRIFTS[category]
        grid = np.indices((random.integers(6, 12), SIDE, SIDE, 3))
        stripes = np.sin(grid[axis] - sign * grid[0] + random.uniform(0, 2 * np.pi))
        cube = 128 + 80 * stripes + random.uniform(-40, 40, stripes.shape)
        np.save(folder / f"{number}.npy", cube.astype(np.uint8))
        yield {"video": str(folder / f"{number}.npy"), "category": category}


def main(folder):
    keras.utils.set_random_seed(0)
    clipshard.build(
        list(make_rows(folder)),
        folder / "out",
        source_fps=10,
        encoding="png",
        size="source",
        split="train=0.75,val=0.25",
    )
    data = clipshard.open(folder / "out")
    batches = {"keys": ("video", "label"), "batch_size": 8, "dtype": tf.float32}

    model = keras.Sequential(
        [
            keras.Input((None, SIDE, SIDE, 3)),
            keras.layers.Rescaling(2, offset=-1),
            keras.layers.Conv3D(16, 3, activation="relu"),
            keras.layers.GlobalMaxPooling3D(),
            keras.layers.Dense(len(data.classes), "softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["acc"])
    train = data.videos("train", **batches, shuffle=True, seed=0)
    model.fit(train, epochs=6, shuffle=False, verbose=0)

    _, accuracy = model.evaluate(data.videos("val", **batches), verbose=0)
    chance = max(data.class_counts("val").values()) / data.splits["val"]
    print(f"held-out accuracy of the category: {accuracy:.2f} (chance: {chance:.2f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
