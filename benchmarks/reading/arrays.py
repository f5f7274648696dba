"""`data.arrays` beside torchcodec on the source videos, each on one core."""

import psutil

import clipshard
from benchmarks.timing import print_table
from .datasets import Datasets
from .rates import RATIOS, SAMPLE, TRAINING, Turns, megabytes_an_item, side_by_side


def compare(datasets: Datasets, turns: Turns) -> None:
    folder = datasets.kinetics()
    process = psutil.Process()
    process.cpu_affinity(process.cpu_affinity()[:1])
    # Only now, since PyTorch sizes its thread pool by the cores that it may use.
    from benchmarks.rivals.torchcodec_clips import TorchcodecClips

    ours, rival = turns.take(
        clipshard.open(folder).arrays.clips(**TRAINING),
        TorchcodecClips(datasets.kinetics_videos(), **SAMPLE),
    )
    print_table(
        ["`data.arrays`, one core", "Samples a second", "torchcodec", *RATIOS, "MB read a sample"],
        [["Shuffled clips", *side_by_side(ours, rival), megabytes_an_item(ours)]],
    )
