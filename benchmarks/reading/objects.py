"""Training samples with about ten boxes a frame, beside the same samples without them."""

import clipshard
from benchmarks.timing import print_table
from clipshard.reader import Augment
from .datasets import Datasets
from .rates import RATIOS, TRAINING, Turns, side_by_side


def compare(datasets: Datasets, turns: Turns) -> None:
    boxed, plain = clipshard.open(datasets.boxes()), clipshard.open(datasets.kinetics())
    every_key = TRAINING | {"keys": None}
    flipped = every_key | {"augment": Augment(flip_horizontal=True)}
    cases = {
        "tf.data": (boxed, plain, every_key),
        "tf.data, flipped": (boxed, plain, flipped),
        "Arrays": (boxed.arrays, plain.arrays, every_key),
        "Arrays, flipped": (boxed.arrays, plain.arrays, flipped),
    }

    def row(name: str) -> list[str]:
        *sides, options = cases[name]
        return [name, *side_by_side(*turns.take(*(each.clips(**options) for each in sides)))]

    print_table(["Reader", "Samples a second, with boxes", "Without", *RATIOS], map(row, cases))
