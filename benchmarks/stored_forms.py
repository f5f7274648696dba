"""The four encodings by size, quality, build speed and read speed."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np

import clipshard
from .reading.rates import TRAINING, measure
from .timing import clipshard_build, print_table, take_turns
from .workloads import Workload, whole, write_manifest

_ENCODINGS = ("jpeg", "video", "png", "raw")


def encodings(
    videos: Sequence[Path], timed: Workload, folder: Path, rounds: int, seconds: float
) -> None:
    """Size and quality are those of `videos` together, and speeds those of the workload."""
    manifest = write_manifest(folder / "encodings.csv", whole(videos))
    sizes = {
        name: clipshard.build(manifest, folder / name, encoding=name, shards=1).bytes
        for name in _ENCODINGS
    }
    output = folder / "output"
    commands = {e: clipshard_build(timed.manifest, output, "--encoding", e) for e in _ENCODINGS}
    build_seconds = take_turns(commands, output, rounds)

    def row(name: str) -> list[str]:
        built = clipshard.build(timed.manifest, output, encoding=name, overwrite=True)
        return [
            f"`{name}`",
            f"{sizes[name] / 1e6:,.1f}",
            f"{sizes[name] / sizes['jpeg']:.3g}",
            _psnr(folder / name, folder / "raw"),
            f"{built.frames / median(build_seconds[name]):,.0f}",
            f"{measure(clipshard.open(output).clips(**TRAINING), seconds).wall:,.0f}",
        ]

    header = ["Encoding", "MB", "Times JPEG's", "PSNR, dB", "Frames built a second"]
    print_table([*header, "Clips read a second"], map(row, _ENCODINGS))


def _psnr(dataset: Path, lossless: Path) -> str:
    """The mean of the clips' PSNRs."""
    pairs = zip(
        *(clipshard.open(each).arrays.videos() for each in (dataset, lossless)), strict=True
    )
    errors = [
        np.mean([
            np.mean((frame.astype(np.float32) - right) ** 2)
            for frame, right in zip(clip["video"], exact["video"], strict=True)
        ])
        for clip, exact in pairs
    ]  # fmt: skip
    if not any(errors):
        return "lossless"
    return f"{np.mean([10 * math.log10(255**2 / max(error, 1e-3)) for error in errors]):.1f}"
