"""Peak memory and time as a manifest grows to millions of rows.

python -m benchmarks.rows --only build --rows 100000 1000000 --manifests videos
"""

import argparse
import random
import shutil
import string
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from .timing import Command, clipshard_build, peak_memory, print_table
from .workloads import moving_ball

_SIZES = {
    "build": (100_000, 1_000_000),
    "check": (100_000, 1_000_000),
    "plan": (1_000_000, 10_000_000),
}
# Work on an earlier dataset of nine in ten of the rows. `mend` plans its export, with `--reuse`.
_FURTHER = ("like", "reuse", "export", "mend")
_MANIFESTS = {
    "videos": "A video a row",
    "spans": "100 spans a video",
    "missing": "Nine in ten videos missing",
}
_SPLIT = "train=0.8,val=0.1,test=0.1"
_A_FOLDER, _SPANS, _RATE, _CLASSES = 1000, 100, 10, 400


def rows(folder: Path, *, tiny: bool) -> None:
    measure(folder, list(_SIZES), ["videos"], (20, 200) if tiny else ())


def measure(
    folder: Path, parts: Sequence[str], manifests: Sequence[str], sizes: Sequence[int]
) -> None:
    def row(part: str, kind: str) -> list[str]:
        few, many = counts = sizes or _SIZES.get(part, _SIZES["build"])
        (peak, took), (later_peak, later_took) = (
            peak_memory(_prepare(part, kind, count, folder)) for count in counts
        )
        return [
            part,
            _MANIFESTS[kind],
            f"{few:,} and {many:,}",
            f"{peak:,.0f} and {later_peak:,.0f}",
            f"{(later_peak - peak) / (many - few) * 1e6:,.0f}",
            f"{took:,.0f} and {later_took:,.0f}",
        ]

    header = ["Work", "Manifest", "Rows", "Peak memory, MB", "MB a million rows", "Seconds"]
    print_table(header, (row(part, kind) for part in parts for kind in manifests))


def _prepare(part: str, kind: str, count: int, folder: Path) -> Command:
    manifest, output = folder / f"{kind}-{count}.csv", folder / "output"
    if not manifest.exists():
        with manifest.open("w") as file:
            file.writelines(_lines(kind, count))
    shutil.rmtree(output, ignore_errors=True)
    allowed = "95%" if kind == "missing" else "0"
    flags = "--split", _SPLIT, "--max-rejected", allowed, "--workers", "2"
    if part == "plan" or part in _FURTHER:
        _write_videos(kind, _A_FOLDER, folder)
        return _plan(part, manifest, output, f"max_rejected={allowed}")
    _write_videos(kind, -(-count // _SPANS) if kind == "spans" else count, folder)
    if part == "check":
        return [sys.executable, "-m", "clipshard.cli", "check", manifest, *flags]
    return clipshard_build(manifest, output, *flags)


def _plan(part: str, manifest: Path, output: Path, allowed: str) -> Command:
    def run(command: Command) -> None:
        subprocess.run(command, cwd=Path(__file__).parents[1], check=True, capture_output=True)

    plan, split = [sys.executable, "-m", "benchmarks.rows_plan"], f"split={_SPLIT}"
    if part == "plan":
        return [*plan, manifest, output, allowed, split]
    earlier, exported = manifest.with_suffix(""), manifest.with_suffix(".export.csv")
    if not earlier.exists():
        run([*plan, manifest, earlier, allowed, split, "sketch="])
    if part == "like":
        return [*plan, manifest, output, allowed, split, f"like={earlier}"]
    export = [sys.executable, "-m", "clipshard.cli", "export", earlier, "--output", exported]
    if part == "export":
        return [*export, "--overwrite"]
    if part == "mend" and not exported.exists():
        run(export)
    return [*plan, exported if part == "mend" else manifest, output, allowed, f"reuse={earlier}"]


def _video(kind: str, number: int) -> str:
    return f"{kind}/{number // _A_FOLDER:06d}/{number:09d}.mp4"


def _lines(kind: str, count: int) -> Iterator[str]:
    """Each row has an id, a label, and a caption of about 100 characters in random words."""
    draw = random.Random(0)
    letters = string.ascii_lowercase
    words = ["".join(draw.choices(letters, k=draw.randint(3, 9))) for _ in range(20_000)]
    yield "id,label,text,video" + (",start,end\n" if kind == "spans" else "\n")
    for number in range(count):
        clip = _video(kind, number)
        if kind == "spans":
            video, frame = divmod(number, _SPANS)
            clip = f"{_video(kind, video)},{frame / _RATE},{(frame + 1) / _RATE}"
        elif kind == "missing" and number % 10:
            clip = clip.replace(".mp4", "-gone.mp4")
        caption = " ".join(draw.choices(words, k=14))
        yield f"{10**9 + number},class{draw.randrange(_CLASSES)},{caption},{clip}\n"


def _write_videos(kind: str, count: int, folder: Path) -> None:
    """True copies, of one frame a clip: links to one file would be one video to `--split`."""
    frames = _SPANS if kind == "spans" else 1
    data = moving_ball(folder / "unit.mp4", 16, 16, frames, rate=_RATE).read_bytes()
    for number in range(0, count, 10 if kind == "missing" else 1):
        path = folder / _video(kind, number)
        if number % _A_FOLDER == 0:
            path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():  # or `--reuse` would find it changed
            path.write_bytes(data)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rows", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*_SIZES, *_FURTHER], default=list(_SIZES))
    parser.add_argument("--manifests", nargs="+", choices=_MANIFESTS, default=["videos"])
    parser.add_argument("--rows", nargs=2, type=int, default=(), metavar=("FEW", "MANY"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="clipshard-benchmark-") as scratch:
        measure(Path(scratch), args.only, args.manifests, args.rows)


if __name__ == "__main__":
    main()
