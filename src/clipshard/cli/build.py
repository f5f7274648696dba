"""`clipshard build`."""

import argparse
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from clipshard import storage
from clipshard.records import layout
from clipshard.records.rejections import describe_rejections
from clipshard.text import format_bytes, format_duration, plural, say
from .arguments import add_build_options, add_output, given_options
from .progress import ProgressDisplay

if TYPE_CHECKING:
    from clipshard.pipeline import BuildResult

HELP = "turn videos and labels into sharded TFRecords"
TAKES_BEAM_ARGS = True
INTERRUPTED = "Stopped. The finished work is kept: run the same command to carry on."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output(parser, "the dataset's folder", required=True)
    add_build_options(parser)


def run(args: argparse.Namespace) -> int:
    build_and_report(args.source, args.output, args.beam_args, given_options(args))
    return 0


def build_and_report(
    sources: Sequence[str], output: str, beam_args: Sequence[str], options: dict[str, Any]
) -> None:
    from clipshard.pipeline import build

    started = time.monotonic()
    with ProgressDisplay(sys.stderr) as display:
        result = build(list(sources), output, beam_args=beam_args, progress=display.show, **options)
    say(_summary(result, storage.redact(output), time.monotonic() - started))


def _summary(result: "BuildResult", output: str, seconds: float) -> str:
    if not result.splits:
        return f"The job was prepared and not run. When it runs, it writes {output}."
    size = [plural(result.frames, "frame")] if result.frames else []
    holds = f"{plural(result.clips, 'clip')} ({', '.join([*size, format_bytes(result.bytes)])})"
    if result.resumed == result.clips:
        lines = [f"{output} is up to date, with {holds}; nothing had to be written again."]
    else:
        kept = f", keeping {result.resumed:,} from an earlier run" if result.resumed else ""
        lines = [f"Wrote {holds} to {output} in {format_duration(seconds)}{kept}."]
    lines += [f"  {split}: {plural(clips, 'clip')}" for split, clips in result.splits.items()]
    if result.rejections:
        listed = storage.join(output, layout.REJECTED_FILE)
        lines.append(f"{plural(len(result.rejections), 'row')} rejected, and listed in {listed}:")
        lines.append(describe_rejections(result.rejections))
    lines += [f"note: {note}" for note in result.notes]
    return "\n".join(lines)
