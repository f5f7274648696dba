"""clipshard's build beside the scripts that people write, and on one worker beside two."""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from .quality import compare_quality
from .timing import clipshard_build, print_table, ratio, spread, take_turns, time_command
from .workloads import Workload, whole, write_manifest


def against_rivals(workloads: Sequence[Workload], folder: Path, rounds: int) -> None:
    output = folder / "output"

    def row(workload: Workload) -> list[str]:
        arguments = [workload.manifest, "--output", output, *workload.flags]
        commands = {
            "clipshard": clipshard_build(workload.manifest, output, *workload.flags),
            **{
                name: [sys.executable, "-m", f"benchmarks.rivals.{name}", *arguments]
                for name in ("opencv_script", "ffmpeg_script", "floor")
            },
        }
        ours, opencv, ffmpeg, floor = take_turns(commands, output, rounds).values()
        return [
            workload.name,
            f"{median(ours):.1f}",
            f"{median(opencv):.1f}",
            ratio(opencv, ours),
            ratio(ffmpeg, ours),
            ratio(ours, floor),
        ]

    times = ["Times faster than OpenCV", "Than ffmpeg", "Time over the floor's"]
    print_table(["Workload", "clipshard, s", "OpenCV, s", *times], map(row, workloads))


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
        return [workload.name, ratio(*take_turns(commands, output, rounds).values())]

    print_table(["Workload", "Times faster on two workers than on one"], map(row, workloads))


def one_video(videos: Sequence[Path], folder: Path, rounds: int) -> None:
    output = folder / "output"

    def row(video: Path) -> list[str]:
        command = clipshard_build(write_manifest(folder / "one.csv", whole([video])), output)
        return [video.name, spread(take_turns({"one": command}, output, rounds)["one"])]

    print_table(["A build of one video", "Seconds"], map(row, videos))
