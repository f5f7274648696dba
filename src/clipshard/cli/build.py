"""`clipshard build`."""

import argparse
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from clipshard import storage
from clipshard.text import format_duration, say
from .arguments import add_build_options, add_output, given_options
from .progress import ProgressDisplay

if TYPE_CHECKING:
    from clipshard.pipeline import BuildResult

HELP = "turn videos and labels into sharded TFRecords"
TAKES_BEAM_ARGS = True
INTERRUPTED = "Stopped. The finished work is kept: run the same command to carry on."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SOURCE... --output DIR [options] [Beam options]"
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
    from clipshard.pipeline.building import details, holdings

    if not result.splits:
        return f"The job was prepared and not run. When it runs, it writes {output}."
    holds = holdings(result)
    if result.resumed == result.clips:
        head = f"{output} is up to date, with {holds}; nothing had to be written again."
    else:
        kept = f", keeping {result.resumed:,} from an earlier run" if result.resumed else ""
        head = f"Wrote {holds} to {output} in {format_duration(seconds)}{kept}."
    return "\n".join([head, *details(replace(result, output=output))])
