"""Samples of `--encoding source` beside the same from the videos themselves, each on one core.

The rival is torchcodec, or PyAV where that is not installed.
"""

from importlib.util import find_spec

import clipshard
from benchmarks.timing import print_table
from benchmarks.workloads import HD_720, SMALL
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
    folders = {"Kinetics": datasets.as_source(SMALL, 128), "720p": datasets.as_source(HD_720, 32)}
    keep_to_one_core()
    if has_torch := find_spec("torchcodec"):
        from benchmarks.rivals.torchcodec_clips import TorchcodecClips as Rival
    else:
        from benchmarks.rivals.pyav_clips import PyavClips as Rival

    def row(name: str) -> list[str]:
        rates = turns.take(
            clipshard.open(folders[name]).arrays.clips(**TRAINING),
            Rival(datasets.videos_of(folders[name]), **SAMPLE),
        )
        return [name, *side_by_side(*rates), *map(megabytes_an_item, rates)]

    rival = "torchcodec" if has_torch else "PyAV"
    header = ["`source`, one core", "Samples a second", rival, *RATIOS]
    print_table([*header, "MB read a sample", f"{rival}, MB"], map(row, folders))
