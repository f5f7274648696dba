"""Train in JAX through Grain, and resume in the middle of an epoch.

Stripes drift one of four ways. The run is checkpointed part of the way through; a second run starts
from that checkpoint, and ends with the same weights. TensorFlow is not needed.
"""

import pickle
import tempfile
from pathlib import Path

import grain
import jax
import numpy as np
import optax

import clipshard

DRIFTS = {"down": (1, 1), "up": (1, -1), "right": (2, 1), "left": (2, -1)}  # axis and sign
FRAMES, SIDE = 10, 20
SHAPE = {"num_frames": 6, "crop": 16, "normalize": "imagenet", "keys": ("video", "label")}
EPOCHS, CHECKPOINT_STEP = 6, 53  # an epoch has 15 steps
OPTIMIZER = optax.adam(0.01)


def make_videos(folder):
    """A folder for each class, of `.npy` videos."""
    random = np.random.default_rng(0)
    grid = np.indices((FRAMES, SIDE, SIDE, 3))
    for name, (axis, sign) in DRIFTS.items():
        (folder / name).mkdir(parents=True)
        for number in range(40):
            stripes = np.sin(grid[axis] - sign * grid[0] + random.uniform(0, 2 * np.pi))
            video = 128 + 80 * stripes + random.uniform(-40, 40, stripes.shape)
            np.save(folder / name / f"{number}.npy", video.astype(np.uint8))


def make_iterator(data):
    """The view shuffles, batches and repeats. Grain reads ahead, and keeps the place."""
    batches = data.arrays.clips(
        "train", **SHAPE, random=True, shuffle=True, seed=0, batch_size=8, repeat=EPOCHS
    )
    options = grain.ReadOptions(num_threads=2, prefetch_buffer_size=4)
    return iter(grain.MapDataset.source(batches).to_iter_dataset(options))


def initial_weights(classes):
    first, second = jax.random.split(jax.random.key(0))
    normal = jax.nn.initializers.lecun_normal()
    return {"motion": normal(first, (3, 3, 3, 3, 16)), "head": normal(second, (16, classes))}


def predict(weights, video):
    layout = ("NTHWC", "THWIO", "NTHWC")
    motion = jax.lax.conv_general_dilated(
        video, weights["motion"], (1, 1, 1), "VALID", dimension_numbers=layout
    )
    return jax.nn.relu(motion).mean(axis=(1, 2, 3)) @ weights["head"]


@jax.jit
def update(weights, optimizer_state, video, label):
    def loss(weights):
        logits = predict(weights, video)
        return optax.softmax_cross_entropy_with_integer_labels(logits, label).mean()

    changes, optimizer_state = OPTIMIZER.update(jax.grad(loss)(weights), optimizer_state)
    return optax.apply_updates(weights, changes), optimizer_state


def train(data, checkpoint):
    """Goes on from `checkpoint` if it is there. Returns the weights, and each batch's sums."""
    weights = initial_weights(len(data.classes))
    optimizer_state = OPTIMIZER.init(weights)
    iterator, start_step, sums = make_iterator(data), 0, []
    if checkpoint.exists():
        start_step, weights, optimizer_state, place = pickle.loads(checkpoint.read_bytes())
        iterator.set_state(place)
    for steps_done, (video, label) in enumerate(iterator, start_step + 1):
        weights, optimizer_state = update(weights, optimizer_state, video, label)
        sums.append(video.sum(axis=(1, 2, 3, 4)).tolist())
        if steps_done == CHECKPOINT_STEP:
            state = steps_done, weights, optimizer_state, iterator.get_state()
            checkpoint.write_bytes(pickle.dumps(state))
    return weights, sums


def accuracy(weights, data):
    batches = data.arrays.clips("val", **SHAPE, batch_size=20)
    hits = [predict(weights, video).argmax(axis=1) == label for video, label in batches]
    return np.concatenate(hits).mean()


def main(folder):
    make_videos(folder / "videos")
    clipshard.build(folder / "videos", folder / "out", source_fps=10, split="train=0.75,val=0.25")
    data = clipshard.open(folder / "out")

    weights, sums = train(data, folder / "checkpoint.pickle")
    print(f"held-out accuracy of the drift: {accuracy(weights, data):.2f} (chance: 0.25)")

    resumed, later_sums = train(data, folder / "checkpoint.pickle")
    print(f"resumed at step {len(sums) - len(later_sums)} of {len(sums)}")
    print(f"the same batches: {later_sums == sums[CHECKPOINT_STEP:]}")
    print(f"the same weights: {jax.tree.all(jax.tree.map(np.array_equal, weights, resumed))}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
