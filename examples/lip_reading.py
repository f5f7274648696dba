"""Read lips: clips of different lengths and their transcripts, into a CTC loss.

A drawn face says a few vowels, each with a mouth of its own shape. A Beam step crops the mouth
while the dataset is built.
"""

import tempfile
from collections import Counter
from pathlib import Path

import apache_beam as beam
import av
import cv2
import keras
import numpy as np
import tensorflow as tf

import clipshard

MOUTHS = {"a": (34, 30), "e": (44, 16), "i": (48, 7), "o": (20, 28), "u": (12, 12)}  # half axes
CLOSED = (30, 2)
SIDE, TOP, LEFT = 112, 80, 24  # of the crop, in a frame of 192 x 160


def draw_face(mouth, random):
    frame = np.full((192, 160), 170, np.uint8)
    for eye in (50, 110):
        cv2.circle(frame, (eye, 45), 10, 30, -1)
    centre = np.add((LEFT + SIDE // 2, TOP + SIDE // 2), random.integers(-2, 3, 2))
    return cv2.ellipse(frame, centre.tolist(), mouth, 0, 0, 360, 30, -1)


def make_rows(folder):
    """Writes the videos, and yields a manifest's row for each."""
    random = np.random.default_rng(0)
    for number in range(100):
        path = folder / f"{number}.mp4"
        text = "".join(random.choice(list(MOUTHS), random.integers(2, 5)))
        mouths = [m for vowel in text for m in [MOUTHS[vowel]] * random.integers(2, 4) + [CLOSED]]
        with av.open(str(path), "w") as container:
            stream = container.add_stream("mpeg4", rate=25, height=192, width=160)
            for mouth in mouths:
                frame = av.VideoFrame.from_ndarray(draw_face(mouth, random), "gray")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        yield {"video": str(path), "text": text}


def crop_mouth(clip):
    return clip.replace(frames=clip.frames[:, TOP : TOP + SIDE, LEFT : LEFT + SIDE])


def make_model(tokens):
    """[B, T, 112, 112, 1] to a logit for each token and frame, [B, T, tokens]."""
    return keras.Sequential(
        [
            keras.Input((None, SIDE, SIDE, 1)),
            keras.layers.AveragePooling3D((1, 8, 8)),
            keras.layers.Reshape((-1, (SIDE // 8) ** 2)),
            keras.layers.LayerNormalization(),
            keras.layers.Dense(64, "relu"),
            keras.layers.Dense(tokens),
        ]
    )


def train(model, batches):
    optimizer = keras.optimizers.Adam(0.005)

    @tf.function(input_signature=[batches.element_spec])
    def step(batch):
        with tf.GradientTape() as tape:
            losses = tf.nn.ctc_loss(
                labels=batch["tokens"],
                logits=model(batch["video"]),
                label_length=batch["token_length"],
                logit_length=batch["length"],
                logits_time_major=False,
                blank_index=0,
            )
        optimizer.apply(tape.gradient(losses, model.trainable_variables), model.trainable_variables)

    for batch in batches:
        step(batch)


def transcribe(model, clip, vocabulary):
    """The best token of each frame, without repeats and blanks."""
    best = np.argmax(model(clip["video"][None])[0], axis=-1)
    return "".join(vocabulary[token] for token in best[np.diff(best, prepend=0) != 0] if token)


def main(folder):
    keras.utils.set_random_seed(0)
    clipshard.build(
        list(make_rows(folder)),
        folder / "out",
        transform=beam.Map(crop_mouth),
        color="gray",
        tokenizer="chars",
        split="train=0.75,val=0.25",
    )
    data = clipshard.open(folder / "out")

    model = make_model(len(data.vocabulary))
    train(
        model,
        data.videos(
            "train", batch_size=8, buckets=2, shuffle=True, seed=0, repeat=20, dtype=tf.float32
        ),
    )

    clips = list(data.videos("val", dtype=tf.float32).as_numpy_iterator())
    texts = [clip["text"].decode() for clip in clips]
    accuracy = np.mean(np.equal([transcribe(model, c, data.vocabulary) for c in clips], texts))
    chance = max(Counter(texts).values()) / len(texts)
    print(f"held-out share of exact transcripts: {accuracy:.2f} (chance: {chance:.2f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
