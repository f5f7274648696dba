"""`data.arrays` beside torchcodec on the source videos, each on one core."""

import clipshard
from benchmarks.timing import print_table
from .datasets import Datasets
from .rates import (
    RATIOS,
    SAMPLE,
    TRAINING,
    Turns,
    keep_to_one_core,
    megabytes_an_item,
    side_by_side,
)


def compare(datasets: Datasets, turns: Turns) -> None:
    folder = datasets.kinetics()
    keep_to_one_core()
    from benchmarks.rivals.torchcodec_clips import TorchcodecClips

    ours, rival = turns.take(
        clipshard.open(folder).arrays.clips(**TRAINING),
        TorchcodecClips(datasets.videos_of(folder), **SAMPLE),
    )
    print_table(
        ["`data.arrays`, one core", "Samples a second", "torchcodec", *RATIOS, "MB read a sample"],
        [["Shuffled clips", *side_by_side(ours, rival), megabytes_an_item(ours)]],
    )
