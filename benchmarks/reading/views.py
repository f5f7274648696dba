"""Each kind of view from `clipshard.open`, beside the same view as a pure graph."""

import clipshard
from benchmarks.timing import print_table
from .datasets import Datasets
from .rates import RATIOS, Turns, side_by_side


def compare(datasets: Datasets, turns: Turns) -> None:
    kinetics, small, tiny = datasets.kinetics(), datasets.small_frames(), datasets.tiny_records()
    video, feats = {"keys": ("video", "label")}, {"keys": ("feats", "label"), "batch_size": 256}
    windows = {"size": 10, **video}
    batched_windows = {"batch_size": 32, **windows}
    cases = {
        "Windows in order, Kinetics": (kinetics, "windows", windows),
        "Windows in order, small frames": (small, "windows", batched_windows),
        "Shuffled windows, small frames": (small, "windows", {"shuffle": True, **batched_windows}),
        "Whole videos, Kinetics": (kinetics, "videos", video),
        "Whole videos, small frames": (small, "videos", video),
        "Tiny `examples` in order": (tiny, "examples", feats),
        "Tiny `examples`, shuffled": (tiny, "examples", {"shuffle": True, **feats}),
    }

    def row(name: str) -> list[str]:
        folder, view, options = cases[name]
        readers = (
            getattr(clipshard.open(folder, pure_graph=pure_graph), view)(repeat=True, **options)
            for pure_graph in (False, True)
        )
        return [name, *side_by_side(*turns.take(*readers), options.get("batch_size", 1))]

    print_table(["View", "Samples a second", "Pure graph", *RATIOS], map(row, cases))
