"""The encodings by size, quality, build speed and read speed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np

import clipshard
from clipshard.records.dataset import load_info
from .reading.rates import TRAINING, measure
from .timing import clipshard_build, print_table, take_turns
from .workloads import Workload, whole, write_manifest

_ENCODINGS = ("jpeg", "source", "video", "png", "raw")


def encodings(
    videos: Sequence[Path], timed: Workload, folder: Path, rounds: int, seconds: float
) -> None:
    """Quality and the first size are those of `videos` together, and the rest of the workload.

    Each encoding has its default frame size, so `source` alone does not shrink the large videos.
    """
    manifest = write_manifest(folder / "encodings.csv", whole(videos))
    sizes = {
        name: clipshard.build(manifest, folder / name, encoding=name, shards=1).bytes
        for name in _ENCODINGS
    }
    output, built, read_rates = folder / "output", {}, defaultdict(list)

    def read(name: str) -> None:
        built[name] = load_info(str(output)).splits["train"]
        read_rates[name].append(measure(clipshard.open(output).clips(**TRAINING), seconds).wall)

    commands = {e: clipshard_build(timed.manifest, output, "--encoding", e) for e in _ENCODINGS}
    build_seconds = take_turns(commands, output, rounds, read)

    def row(name: str) -> list[str]:
        return [
            f"`{name}`",
            f"{sizes[name] / sizes['jpeg']:.3g}",
            _psnr(folder / name, folder / "raw"),
            f"{built[name].bytes / built['jpeg'].bytes:.3g}",
            f"{built[name].frames / median(build_seconds[name]):,.0f}",
            f"{median(read_rates[name]):,.0f}",
        ]

    header = ["Encoding", "Size, times JPEG's", "PSNR, dB", f"Size on {timed.name}, times JPEG's"]
    print_table([*header, "Frames built a second", "Clips read a second"], map(row, _ENCODINGS))


def _psnr(dataset: Path, lossless: Path) -> str:
    """The mean PSNR of the clips that differ, among those that have the same size in both."""
    ours, right = map(clipshard.open, (dataset, lossless))
    heights = [{row["id"]: row["height"] for row in d.table().to_pylist()} for d in (ours, right)]
    alike = sorted(name for name, _ in heights[0].items() & heights[1].items())
    pairs = ([each.subset([name]).arrays.videos()[0] for each in (ours, right)] for name in alike)
    errors = [
        np.mean([
            np.mean((frame.astype(np.float32) - true) ** 2)
            for frame, true in zip(clip["video"], exact["video"], strict=True)
        ])
        for clip, exact in pairs
    ]  # fmt: skip
    if not (lossy := list(filter(None, errors))):
        return "lossless"
    psnr = f"{np.mean([10 * math.log10(255**2 / error) for error in lossy]):.1f}"
    exact = len(errors) - len(lossy)
    return f"lossless on {exact} of {len(errors)}, else {psnr}" if exact else psnr
