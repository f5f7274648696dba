"""Times whole commands, taking turns, so that a machine's drift touches them all alike."""

import contextlib
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import TypeVar

import psutil

ROOT = Path(__file__).resolve().parents[1]

Command = tuple[str | Path, ...]
Name = TypeVar("Name")


def clipshard_build(manifest: Path, output: Path, *flags: str) -> Command:
    return sys.executable, "-m", "clipshard.cli", "build", manifest, "--output", output, *flags


def time_command(command: Command, output: Path) -> float:
    """Seconds from start to exit. `output` is removed first."""
    shutil.rmtree(output, ignore_errors=True)
    started = time.perf_counter()
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    seconds, spelled = time.perf_counter() - started, " ".join(map(str, command))
    if done.returncode:
        raise SystemExit(f"{spelled} failed:\n{done.stderr}")
    print(f"{seconds:6.1f} s  {spelled}", file=sys.stderr)
    return seconds


def peak_memory(command: Command) -> tuple[float, float]:
    """The peak sum of resident megabytes, which counts shared libraries again, and the seconds."""
    peak, started, quiet = 0, time.perf_counter(), subprocess.DEVNULL
    job = psutil.Popen(command, cwd=ROOT, stdout=quiet, stderr=quiet)
    while job.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [job, *job.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in family))
        time.sleep(0.05)
    if job.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    return peak / 1e6, time.perf_counter() - started


def take_turns(
    commands: Mapping[Name, Command],
    output: Path,
    rounds: int,
    examine: Callable[[Name], None] = lambda _: None,
) -> dict[Name, list[float]]:
    """Each command's seconds in each round. Every round starts with another command.

    `examine` is called after each, while its `output` is there.
    """
    names = list(commands)
    seconds: dict[Name, list[float]] = {name: [] for name in names}
    for turn in range(rounds if names else 0):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            seconds[name].append(time_command(commands[name], output))
            examine(name)
    return seconds


def spread(values: Sequence[float]) -> str:
    extremes = f" ({min(values):.2f} to {max(values):.2f})" if len(values) > 1 else ""
    return f"{median(values):.2f}{extremes}"


def ratio(above: Sequence[float], below: Sequence[float]) -> str:
    """The median and range of the ratios within each round."""
    return spread([a / b for a, b in zip(above, below, strict=True)])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, a row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
