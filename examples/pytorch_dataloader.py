"""Train in PyTorch through a `DataLoader` with two workers, and resume in the middle of an epoch.

A square moves in one of four directions. The run is checkpointed part of the way through; a second
run starts from that checkpoint, and ends with the same weights. TensorFlow is not needed.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader

import clipshard

DIRECTIONS = {"down": (1, 0), "left": (0, -1), "right": (0, 1), "up": (-1, 0)}
FRAMES, SIDE = 8, 32
SHAPE = {"num_frames": 6, "crop": 28, "normalize": "imagenet", "keys": ("video", "label")}
EPOCHS, CHECKPOINT_STEP = 10, 83  # an epoch has 15 steps


def make_videos(folder):
    """A folder for each class, of `.npy` videos."""
    random = np.random.default_rng(0)
    for name, step in DIRECTIONS.items():
        (folder / name).mkdir(parents=True)
        for number in range(40):
            video = random.integers(0, 40, (FRAMES, SIDE, SIDE, 3), np.uint8)
            start = random.integers(FRAMES, SIDE - FRAMES - 4, 2)
            for time, frame in enumerate(video):
                top, left = start + np.multiply(step, time)
                frame[top : top + 5, left : left + 5] = 255
            np.save(folder / name / f"{number}.npy", video)


def make_loader(data, start_step):
    """The view shuffles, batches and repeats, so the loader only deals its items to workers."""
    flips = clipshard.Augment(flip_horizontal=True, flip_labels={"left": "right"})
    batches = data.arrays.clips(
        "train",
        **SHAPE,
        random=True,
        augment=flips,
        shuffle=True,
        seed=0,
        batch_size=8,
        repeat=EPOCHS,
        start_step=start_step,
    )
    return DataLoader(batches, batch_size=None, num_workers=2)


class Classifier(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.motion = nn.Conv3d(3, 16, 3)
        self.head = nn.Linear(16, classes)

    def forward(self, video):
        channels_first = video.permute(0, 4, 1, 2, 3)  # [B, T, H, W, C] to [B, C, T, H, W]
        return self.head(self.motion(channels_first).relu().amax(dim=(2, 3, 4)))


def train(data, checkpoint):
    """Goes on from `checkpoint` if it is there. Returns the model, and each batch's sums."""
    model = Classifier(len(data.classes))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    start_step, sums = 0, []
    if checkpoint.exists():
        start_step, model_state, optimizer_state = torch.load(checkpoint)
        model.load_state_dict(model_state)
        optimizer.load_state_dict(optimizer_state)
    for steps_done, (video, label) in enumerate(make_loader(data, start_step), start_step + 1):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(video), label).backward()
        optimizer.step()
        sums.append(video.sum(dim=(1, 2, 3, 4)).tolist())
        if steps_done == CHECKPOINT_STEP:
            torch.save((steps_done, model.state_dict(), optimizer.state_dict()), checkpoint)
    return model, sums


@torch.no_grad()
def accuracy(model, data):
    # Here the loader batches single samples, which works as well.
    loader = DataLoader(data.arrays.clips("val", **SHAPE), batch_size=16)
    return torch.cat([model(video).argmax(1) == label for video, label in loader]).float().mean()


def main(folder):
    torch.manual_seed(0)
    torch.set_num_threads(1)  # which leaves the other cores to the workers
    make_videos(folder / "videos")
    clipshard.build(folder / "videos", folder / "out", source_fps=10, split="train=0.75,val=0.25")
    data = clipshard.open(folder / "out")

    model, sums = train(data, folder / "checkpoint.pt")
    print(f"held-out accuracy of the direction: {accuracy(model, data):.2f} (chance: 0.25)")

    resumed, later_sums = train(data, folder / "checkpoint.pt")
    print(f"resumed at step {len(sums) - len(later_sums)} of {len(sums)}")
    print(f"the same batches: {later_sums == sums[CHECKPOINT_STEP:]}")
    print(f"the same weights: {all(map(torch.equal, model.parameters(), resumed.parameters()))}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
