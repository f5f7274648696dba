"""Save a model's embedding of each clip from inside a graph, and search them afterwards.

A square moves in one of four directions. A small model learns the direction; then one
`tf.function` embeds every clip and writes the records, with no Python in the loop.
"""

import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import clipshard
from clipshard.records.ingraph import serialize_example, write_records

DIRECTIONS = {"down": (1, 0), "left": (0, -1), "right": (0, 1), "up": (-1, 0)}
FRAMES, SIDE = 6, 24


def make_videos(folder):
    """A folder for each class, of `.npy` videos."""
    random = np.random.default_rng(0)
    for name, step in DIRECTIONS.items():
        (folder / name).mkdir(parents=True)
        for number in range(30):
            video = random.integers(0, 40, (FRAMES, SIDE, SIDE, 3), np.uint8)
            start = random.integers(FRAMES, SIDE - FRAMES - 4, 2)
            for time, frame in enumerate(video):
                top, left = start + np.multiply(step, time)
                frame[top : top + 5, left : left + 5] = 255
            np.save(folder / name / f"{number}.npy", video)


def train_encoder(data):
    encoder = keras.Sequential(
        [
            keras.Input((FRAMES, SIDE, SIDE, 3)),
            keras.layers.Conv3D(16, 3, activation="relu"),
            keras.layers.GlobalMaxPooling3D(),
            keras.layers.Dense(8),
        ]
    )
    model = keras.Sequential([encoder, keras.layers.Dense(len(data.classes), "softmax")])
    model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy")
    batches = data.videos(
        "train", batch_size=8, shuffle=True, seed=0, dtype=tf.float32, keys=("video", "label")
    )
    model.fit(batches, epochs=10, shuffle=False, verbose=0)
    return encoder


@tf.function
def save_embeddings(encoder, batches, path):
    def embed(batch):
        return {"id": batch["id"], "label": batch["label"], "embedding": encoder(batch["video"])}

    write_records(path, batches.map(embed).unbatch().map(serialize_example))


def load_embeddings(path):
    records = clipshard.open_records(path)
    everything = records.examples(batch_size=len(records), keys=("embedding", "label"))
    return next(everything.as_numpy_iterator())


def main(folder):
    keras.utils.set_random_seed(0)
    make_videos(folder / "videos")
    clipshard.build(folder / "videos", folder / "out", source_fps=10, split="train=0.7,val=0.3")
    data = clipshard.open(folder / "out")
    encoder = train_encoder(data)
    for split in data.splits:
        batches = data.videos(split, batch_size=16, dtype=tf.float32)
        save_embeddings(encoder, batches, str(folder / f"{split}.tfrecord"))

    known, known_labels = load_embeddings(folder / "train.tfrecord")
    held_out, labels = load_embeddings(folder / "val.tfrecord")
    nearest = np.linalg.norm(held_out[:, None] - known, axis=-1).argmin(axis=1)
    accuracy = np.mean(known_labels[nearest] == labels)
    print(f"wrote {len(known) + len(held_out)} embeddings of {known.shape[1]} numbers")
    print(f"held-out accuracy of the nearest neighbour: {accuracy:.2f} (chance: 0.25)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
