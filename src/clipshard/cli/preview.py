"""`clipshard preview DIR --output PAGE.html`"""

import argparse
import sys

from clipshard.errors import OptionError
from clipshard.text import format_bytes, plural
from .arguments import add_output

HELP = "write one page that shows a dataset's clips, labels, balance and rejected rows"
TAKES_BEAM_ARGS = True

_MOST_CLIPS = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the folder that a build wrote")
    add_output(parser, "the page to write", "PAGE.html", required=True)
    parser.add_argument(
        "--clips", type=int, default=40, metavar="N", help="how many clips to show (default: 40)"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="picks another sample")


def run(args: argparse.Namespace) -> int:
    from clipshard import storage
    from clipshard.audit.preview.page import write_preview
    from clipshard.text import printable

    if not 1 <= args.clips <= _MOST_CLIPS:
        raise OptionError(f"--clips is {args.clips}; give a number from 1 to {_MOST_CLIPS}")
    if not args.output.lower().endswith((".html", ".htm")):
        raise OptionError(f"--output is {args.output!r}; give a name that ends in .html")
    folder, output = storage.absolute(args.folder), storage.absolute(args.output)
    page = write_preview(folder, output, clips=args.clips, seed=args.seed)
    name = storage.redact(args.output)
    print(f"wrote {name}: {plural(page.clips, 'clip')}, {format_bytes(page.bytes)}", flush=True)
    for problem in page.problems:
        print(printable(problem), file=sys.stderr)
    return 1 if page.problems else 0
