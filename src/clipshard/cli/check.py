"""`clipshard check`."""

import argparse
import json

from .arguments import add_build_options, add_output, given_options

HELP = "find a build's problems, and estimate its size and time, without writing anything"
TAKES_BEAM_ARGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SOURCE... [--json] [--duplicates] [options]"
    parser.add_argument("--json", action="store_true", help="print the whole report as JSON")
    parser.add_argument(
        "--duplicates",
        action="store_true",
        help="also decode every video, to find those that show the same footage",
    )
    add_output(parser, "ignored, so that a build's flags work")
    add_build_options(parser)


def run(args: argparse.Namespace) -> int:
    from clipshard.pipeline.checking import check

    report = check(
        args.source, duplicates=args.duplicates, beam_args=args.beam_args, **given_options(args)
    )
    print(json.dumps(report.to_json(), indent=1) if args.json else report)
    return 0 if report.ok else 1
