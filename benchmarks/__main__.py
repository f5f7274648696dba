"""Runs the benchmarks, and prints their tables as Markdown. Run nothing else meanwhile."""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from . import building
from .duplicates import duplicates
from .flow import flow
from .matching import matching
from .memory import memory, rig
from .racing import RELEASE, RIVALS, TABLES, Race
from .rows import rows
from .shots import shots
from .stored_forms import encodings
from .timing import ROOT
from .workloads import (
    HD_720,
    SAMPLES,
    SMALL,
    WORKLOADS,
    Workload,
    copies,
    lopsided_workload,
    own_workloads,
    recording_workload,
    sample_video,
    standard_workloads,
    videos_in,
    whole,
    write_manifest,
)

_SPEED = [
    *TABLES,
    "quality",
    "recording",
    "scaling",
    "relabelling",
    "encodings",
    "flow",
    "shots",
    "duplicates",
    "matching",
    "reading",
]
_MEMORY = {"memory": memory, "rig": rig, "rows": rows}
_FOR_ANY_VIDEOS = ["building", "source", "quality"]


def main() -> None:
    args = _parse_arguments()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    # An installed package is compiled; an editable one may not be.
    for package in [*ROOT.glob("*/__init__.py"), *ROOT.glob("src/*/__init__.py")]:
        compileall.compile_dir(package.parent, quiet=2)
    for part in dict.fromkeys("race" if each in TABLES else each for each in args.only):
        with tempfile.TemporaryDirectory(prefix="clipshard-benchmark-") as scratch:
            _run(part, Path(scratch), args)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--videos", type=Path, help="a folder of your own videos, to build instead")
    parser.add_argument(
        "--only", nargs="+", choices=[*_SPEED, *_MEMORY], help="default: those of speed"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--tiny", action="store_true", help="only show that the benchmarks work")
    race = parser.add_argument_group(", ".join(TABLES))
    race.add_argument("--workloads", nargs="+", choices=WORKLOADS, help="default: all")
    race.add_argument("--rivals", nargs="*", choices=RIVALS, default=[*RIVALS], help="default: all")
    race.add_argument("--revision", default=RELEASE, help=f"for release (default: {RELEASE})")
    args = parser.parse_args()
    args.only = args.only or (_FOR_ANY_VIDEOS if args.videos else _SPEED)
    if not args.videos and not SAMPLES.is_dir():
        parser.error(
            f"the sample videos in {SAMPLES} are absent; give --videos, or VIDEOS= to make"
        )
    if args.videos and (args.workloads or not {*_FOR_ANY_VIDEOS, "release"} >= {*args.only}):
        parser.error("--videos replaces the workloads of building, source, release and quality")
    runs_ffmpeg = "duplicates" in args.only or ("building" in args.only and "ffmpeg" in args.rivals)
    if runs_ffmpeg and not shutil.which("ffmpeg"):
        parser.error("the ffmpeg program, which these benchmarks run, is not on the path")
    return args


def _run(part: str, folder: Path, args: argparse.Namespace) -> None:
    videos, tiny, rounds = args.videos, args.tiny, 1 if args.tiny else args.rounds

    def workloads() -> list[Workload]:
        return own_workloads(videos, folder) if videos else standard_workloads(folder, tiny=tiny)

    sample = partial(sample_video, folder=folder, tiny=tiny)
    match part:
        case "race":
            tables = [each for each in TABLES if each in args.only]
            chosen = [w for w in workloads() if not args.workloads or w.name in args.workloads]
            Race(tables, chosen, folder, args.rivals, args.revision).run(rounds)
        case "quality":
            building.quality(workloads(), folder)
        case "recording":
            building.scaling([recording_workload(folder, tiny=tiny)], folder, rounds)
        case "scaling":
            building.scaling([workloads()[0], lopsided_workload(folder, tiny=tiny)], folder, rounds)
            building.one_video([sample(SMALL), sample(HD_720)], folder, rounds)
        case "relabelling":
            building.relabelling(workloads()[0], folder, rounds)
        case "encodings":
            clips = whole(copies(small := sample(SMALL), 1 if tiny else 32, folder))
            timed = Workload("Small", write_manifest(folder / "small.csv", clips), [])
            varied = [small] if tiny else videos_in(SAMPLES)
            encodings(varied, timed, folder, rounds, 0.2 if tiny else 4)
        case "reading":
            flags = ["--turns", str(rounds), *(["--tiny"] if tiny else [])]
            subprocess.run(
                [sys.executable, "-m", "benchmarks.reading", *flags], check=True, cwd=ROOT
            )
        case _:
            with_own_inputs = {
                "flow": partial(flow, folder, rounds),
                "shots": partial(shots, folder, rounds),
                "duplicates": partial(duplicates, folder),
                "matching": matching,
                **{name: partial(measure, folder) for name, measure in _MEMORY.items()},
            }
            with_own_inputs[part](tiny=tiny)


if __name__ == "__main__":
    main()
