"""A build's quality, and its time on one worker beside two, and beside `--reuse`."""

import csv
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from .quality import compare_quality
from .timing import clipshard_build, print_table, ratio, spread, take_turns, time_command
from .workloads import Workload, whole, write_manifest


def relabelling(workload: Workload, folder: Path, rounds: int) -> None:
    """Every clip gets another label: by a fresh build, and by reusing the old dataset."""
    old, output, mended = folder / "old", folder / "output", folder / "mended.csv"
    time_command(clipshard_build(workload.manifest, old), old)
    with workload.manifest.open(newline="") as source, mended.open("w", newline="") as target:
        rows = [row | {"label": "mended"} for row in csv.DictReader(source)]
        writer = csv.DictWriter(target, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    commands = {
        "build": clipshard_build(mended, output),
        "reuse": clipshard_build(mended, output, "--reuse", str(old)),
    }
    built, reused = take_turns(commands, output, rounds).values()
    row = [workload.name, spread(built), spread(reused), ratio(built, reused)]
    print_table(["Relabelling", "Fresh build, s", "`--reuse`, s", "Times faster"], [row])


def quality(workloads: Sequence[Workload], folder: Path) -> None:
    videos = dict.fromkeys(video for workload in workloads for video in workload.samples)
    rows = ([v.name, *(f"{db:.1f}" for db in compare_quality(v, folder))] for v in videos)
    print_table(
        [
            "PSNR, dB",
            "clipshard",
            "OpenCV",
            "clipshard, quick reference",
            "OpenCV, quick reference",
        ],
        rows,
    )


def scaling(workloads: Sequence[Workload], folder: Path, rounds: int) -> None:
    output = folder / "output"

    def row(workload: Workload) -> list[str]:
        commands = {n: clipshard_build(workload.manifest, output, "--workers", n) for n in "12"}
        one, two = take_turns(commands, output, rounds).values()
        return [workload.name, f"{median(one):.1f}", f"{median(two):.1f}", ratio(one, two)]

    header = ["Workload", "One worker, s", "Two, s", "Times faster on two"]
    print_table(header, map(row, workloads))


def one_video(videos: Sequence[Path], folder: Path, rounds: int) -> None:
    output = folder / "output"

    def row(video: Path) -> list[str]:
        command = clipshard_build(write_manifest(folder / "one.csv", whole([video])), output)
        return [video.name, spread(take_turns({"one": command}, output, rounds)["one"])]

    print_table(["A build of one video", "Seconds"], map(row, videos))
