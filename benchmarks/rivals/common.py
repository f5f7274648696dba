"""What the rival scripts share: a process a core, each appending to a TFRecord file of its own."""

import argparse
import csv
import os
from collections.abc import Callable
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from typing import NamedTuple

from clipshard.records.example import Feature, SequenceExample, strings
from clipshard.records.framing import frame

SHORT_SIDE = 256
QUALITY = 90


class Clip(NamedTuple):
    id: str
    video: str
    start: float
    end: float | None
    fps: float | None


def read_clips(manifest: Path, fps: float | None = None) -> list[Clip]:
    with manifest.open(newline="", encoding="utf-8") as stream:
        return [
            Clip(r["id"], r["video"], float(r["start"] or 0), float(r["end"] or 0) or None, fps)
            for r in csv.DictReader(stream)
        ]


def convert_all(jpegs_of: Callable[[Clip], list[bytes]]) -> None:
    """The script's command line: `MANIFEST --output DIR [--fps F]`."""
    parser = argparse.ArgumentParser()
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--fps", type=float)
    args = parser.parse_args()
    args.output.mkdir()
    with Pool() as pool:
        convert = partial(_convert, jpegs_of, args.output)
        list(pool.imap_unordered(convert, read_clips(args.manifest, args.fps)))


def _convert(jpegs_of: Callable[[Clip], list[bytes]], output: Path, clip: Clip) -> None:
    frames = [Feature("bytes", [jpeg]) for jpeg in jpegs_of(clip)]
    example = SequenceExample({"example/id": strings(clip.id)}, {"image/encoded": frames})
    with (output / f"{os.getpid()}.tfrecord").open("ab") as stream:
        stream.writelines(frame(example.to_bytes()))
