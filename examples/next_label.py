"""Predict the next frame's label from a sliding window of ten frames.

In each trial a disc grows, shrinks or rests, and a CSV file says when. `timeline=True` turns those
intervals into a label for every frame.
"""

import csv
import tempfile
from pathlib import Path

import av
import keras
import numpy as np
import tensorflow as tf

import clipshard

RATE, HEIGHT, WIDTH, WINDOW = 25, 60, 80, 10


def draw_disc(radius, random):
    rows, columns = np.indices((HEIGHT, WIDTH))
    inside = np.clip(radius - np.hypot(rows - HEIGHT / 2, columns - WIDTH / 2), 0, 1)
    return (200 * inside + random.uniform(0, 20, inside.shape)).astype(np.uint8)


def make_trial(path, random):
    """Writes a video, and yields its intervals as (label, start, end) in seconds."""
    radii = [4.0]
    for label in random.permutation(["grow", "shrink", "rest"] * 2):
        start, count = len(radii) - 1, random.integers(15, 30)
        factor = {"grow": 2.5, "shrink": 1 / 2.5, "rest": 1}[label]
        radii += np.geomspace(radii[-1], radii[-1] * factor, count + 1)[1:].tolist()
        yield label, start / RATE, (start + count) / RATE
    frames = [draw_disc(radius * 26 / max(radii), random) for radius in radii[1:]]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=RATE, height=HEIGHT, width=WIDTH)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())


def make_manifest(folder):
    random = np.random.default_rng(0)
    with open(folder / "intervals.csv", "w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["video", "label", "start", "end"])
        for trial in range(12):
            name = f"trial{trial}.mp4"
            rows.writerows((name, *interval) for interval in make_trial(folder / name, random))
    return folder / "intervals.csv"


def make_model(classes):
    """Follows the bright area from frame to frame, wherever the crop and the flips have put it."""
    video = keras.Input((WINDOW, HEIGHT, WIDTH, 1))
    areas = keras.ops.mean(keras.ops.relu(video - 0.4), axis=(2, 3))
    changes = keras.ops.diff(keras.ops.log(areas + 1e-4), axis=1) * 20
    hidden = keras.layers.Dense(32, "relu")(keras.layers.Flatten()(changes))
    return keras.Model(video, keras.layers.Dense(classes, "softmax")(hidden))


def main(folder):
    keras.utils.set_random_seed(0)
    manifest = make_manifest(folder)
    clipshard.build(
        manifest, folder / "out", timeline=True, color="gray", split="train=0.75,val=0.25"
    )
    data = clipshard.open(folder / "out")

    # Each window also has the keys "timestamps" and "frame_labels", one a frame.
    windows = {"size": WINDOW, "shift": 1, "horizon": 1, "batch_size": 32, "dtype": tf.float32}
    augment = clipshard.Augment(pad=24, flip_horizontal=True, flip_vertical=True, brightness=0.1)
    keys = ("video", "target")
    train = data.windows("train", **windows, keys=keys, shuffle=True, seed=0, augment=augment)

    model = make_model(len(data.frame_classes))
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["acc"])
    model.fit(train, epochs=4, shuffle=False, verbose=0)

    _, accuracy = model.evaluate(data.windows("val", **windows, keys=keys), verbose=0)
    targets = np.concatenate(list(data.windows("val", **windows, keys="target")))
    chance = np.bincount(targets).max() / len(targets)
    print(f"held-out accuracy of the next label: {accuracy:.2f} (chance: {chance:.2f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
