"""clipshard's builds beside the floor, the scripts that people write, and an earlier revision.

The tables share their measurements: a command that several of them show is run once a round.
"""

import compileall
import io
import os
import subprocess
import sys
import tarfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from statistics import median

from .timing import ROOT, Command, clipshard_build, print_table, ratio, take_turns
from .workloads import Workload, picture_bytes

RIVALS = {"opencv": "OpenCV", "ffmpeg": "ffmpeg"}
RELEASE = "a13dd4b"

_SOURCE = {
    "source": ["--encoding", "source"],
    "source --trust-videos": ["--encoding", "source", "--trust-videos"],
}


@dataclass
class Race:
    """Prints those `parts` of `TABLES`. The contenders take turns on each manifest."""

    parts: Collection[str]
    workloads: Sequence[Workload]
    folder: Path
    rivals: Sequence[str]
    revision: str
    _seconds: dict[Command, list[float]] = field(default_factory=dict)
    _bytes: dict[Command, int] = field(default_factory=dict)

    def run(self, rounds: int) -> None:
        if "release" in self.parts:
            unpack(self.revision, self.folder / "revision")
        for _, group in groupby(self.workloads, lambda workload: workload.manifest):
            commands = {
                command: command
                for workload in group
                for command in (self._command(workload, each) for each in self._entries(workload))
            }
            self._seconds |= take_turns(commands, self._output, rounds, self._weigh)
        for part in self.parts:
            TABLES[part](self)

    def seconds(self, workload: Workload, contender: str) -> list[float]:
        return self._seconds[self._command(workload, contender)]

    def bytes(self, workload: Workload, contender: str) -> int:
        return self._bytes[self._command(workload, contender)]

    @property
    def _output(self) -> Path:
        return self.folder / "output"

    def _entries(self, workload: Workload) -> list[str]:
        """Those that a table divides by each other are neighbours, as far as they can be."""
        parts, has_source = self.parts, "source" in self.parts and workload.whole_videos
        return [
            *(["revision"] if "release" in parts else []),
            *(["jpeg"] if {"building", "release"} & {*parts} else []),
            *(self.rivals if "building" in parts else []),
            *(["floor"] if has_source or "building" in parts else []),
            *(_SOURCE if has_source else []),
        ]

    def _command(self, workload: Workload, contender: str) -> Command:
        manifest, flags = workload.manifest, workload.flags
        if contender == "floor":
            return sys.executable, "-m", "benchmarks.rivals.floor", manifest
        if contender in RIVALS:
            script = f"benchmarks.rivals.{contender}_script"
            return sys.executable, "-m", script, manifest, "--output", self._output, *flags
        build = clipshard_build(manifest, self._output, *flags, *_SOURCE.get(contender, ()))
        return (*_within(self.folder / "revision"), *build) if contender == "revision" else build

    def _weigh(self, command: Command) -> None:
        files = filter(Path.is_file, self._output.rglob("*"))
        self._bytes[command] = sum(file.stat().st_size for file in files)


def unpack(revision: str, folder: Path) -> None:
    """Lays that revision out as its `setup.py` would, to be run with this one's libraries."""
    archive = subprocess.run(["git", "archive", revision], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise SystemExit(f"git archive {revision} failed:\n{archive.stderr.decode()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # since Python 3.11.4
        tar.extractall(folder)
    package = folder / "src" / "clipshard"
    package.mkdir(parents=True, exist_ok=True)
    (package / "__init__.py").touch()
    for mapped in [init.parent for init in folder.glob("*/__init__.py")]:
        if mapped.name not in ("benchmarks", "tests"):
            mapped.rename(package / mapped.name)
    compileall.compile_dir(package, quiet=2)
    asking = [sys.executable, "-c", "import clipshard.cli as cli; print(cli.__file__, end='')"]
    found = Path(os.fsdecode(subprocess.check_output([*_within(folder), *asking], cwd=ROOT)))
    if not found.is_relative_to(package):
        raise SystemExit(f"{found} would be run in place of {revision}")


def _within(revision: Path) -> Command:
    return "env", f"PYTHONPATH={revision / 'src'}"


def _against_rivals(race: Race) -> None:
    def row(workload: Workload) -> list[str]:
        ours, floor = (race.seconds(workload, each) for each in ("jpeg", "floor"))
        speeds = (ratio(race.seconds(workload, rival), ours) for rival in race.rivals)
        return [workload.name, f"{median(ours):.1f}", *speeds, ratio(ours, floor)]

    speeds = (f"Speed, times {RIVALS[rival]}'s" for rival in race.rivals)
    header = ["Workload", "Seconds", *speeds, "Time, times the floor's"]
    print_table(header, map(row, race.workloads))


def _against_floor(race: Race) -> None:
    def row(workload: Workload, contender: str) -> list[str]:
        ours, floor = (race.seconds(workload, each) for each in (contender, "floor"))
        size = race.bytes(workload, contender) / picture_bytes(tuple(workload.whole_videos))
        times = ratio(ours, floor), ratio(floor, ours)
        return [workload.name, f"`{contender}`", f"{median(ours):.1f}", *times, f"{size:.3f}"]

    times = ["Seconds", "Time, times the floor's", "Speed, times the floor's"]
    rows = (row(each, name) for each in race.workloads if each.whole_videos for name in _SOURCE)
    print_table(["Workload", "`--encoding`", *times, "Size, times the picture tracks'"], rows)


def _against_revision(race: Race) -> None:
    def row(workload: Workload) -> list[str]:
        ours, old = (race.seconds(workload, each) for each in ("jpeg", "revision"))
        return [workload.name, f"{median(ours):.1f}", f"{median(old):.1f}", ratio(old, ours)]

    header = ["Workload", "Seconds", f"{race.revision}, s", f"Speed, times {race.revision}'s"]
    print_table(header, map(row, race.workloads))


TABLES: dict[str, Callable[[Race], None]] = {
    "building": _against_rivals,
    "source": _against_floor,
    "release": _against_revision,
}
