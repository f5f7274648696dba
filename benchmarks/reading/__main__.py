"""Times the reader, and prints tables as Markdown. Run nothing else meanwhile."""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import ROOT
from benchmarks.workloads import SAMPLES
from .datasets import Datasets
from .rates import Turns

# Each is a module with a function `compare`.
_COMPARISONS = ["tf_data", "arrays", "source", "bucket", "views", "recording", "objects", "opening"]
_TORCH_PYTHON = ROOT / ".cache" / "frameworks" / "bin" / "python"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reading", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_COMPARISONS, default=_COMPARISONS)
    parser.add_argument("--datasets", type=Path, help="a folder that keeps them between runs")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3.0, help="of each reader's turn")
    parser.add_argument("--tiny", action="store_true", help="only show that the benchmarks work")
    parser.add_argument("--run", choices=_COMPARISONS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.run:
        turns = Turns(1, 0.2) if args.tiny else Turns(args.turns, args.seconds)
        comparison = importlib.import_module(f".{args.run}", __package__)
        comparison.compare(Datasets(args.datasets, args.tiny), turns)
        return
    if not SAMPLES.is_dir():
        parser.error(f"the sample videos in {SAMPLES} are absent")
    if "arrays" in args.only and not _TORCH_PYTHON.exists():
        parser.error("`arrays` needs torchcodec; run `make .cache/frameworks/.installed`")
    with tempfile.TemporaryDirectory(prefix="clipshard-benchmark-") as scratch:
        for name in args.only:
            _run_alone(name, (args.datasets or Path(scratch)).resolve())


def _run_alone(name: str, datasets: Path) -> None:
    """In a process of its own, so that no comparison inherits another's threads or caches."""
    has_torch = name in ("arrays", "source") and _TORCH_PYTHON.exists()
    python = _TORCH_PYTHON if has_torch else sys.executable
    command = [python, "-m", __package__, *sys.argv[1:], "--run", name, "--datasets", datasets]
    environment = {"TF_CPP_MIN_LOG_LEVEL": "2", **os.environ}
    subprocess.run(command, check=True, cwd=ROOT, env=environment)


if __name__ == "__main__":
    main()
