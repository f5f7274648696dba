"""The tf.data views beside the readers that people write by hand."""

import clipshard
from benchmarks.rivals import tf_data as hand_written
from benchmarks.timing import print_table
from .datasets import Datasets
from .rates import RATIOS, SAMPLE, TRAINING, Turns, megabytes_an_item, side_by_side

_WINDOW = 10


def compare(datasets: Datasets, turns: Turns) -> None:
    folder = datasets.kinetics()
    data = clipshard.open(folder)
    readers = {
        "Shuffled clips": (data.clips(**TRAINING), hand_written.clips(folder, **SAMPLE)),
        "Windows in order": (
            data.windows(size=_WINDOW, repeat=True, keys=("video", "label")),
            hand_written.windows(folder, _WINDOW),
        ),
    }

    def row(name: str) -> list[str]:
        rates = turns.take(*readers[name])
        return [name, *side_by_side(*rates), *map(megabytes_an_item, rates)]

    read = ["MB read a sample", "Hand-written, MB"]
    print_table(["tf.data", "Samples a second", "Hand-written", *RATIOS, *read], map(row, readers))
