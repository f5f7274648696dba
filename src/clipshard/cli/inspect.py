"""`clipshard inspect FILE...`"""

import argparse
import sys

from clipshard.errors import DatasetError, OptionError

HELP = "explain any TFRecord file, and print a function that parses it"
TAKES_BEAM_ARGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a file, a glob or a folder; GZIP and ZLIB too"
    )
    parser.add_argument("--code", action="store_true", help="print the parse function alone")
    parser.add_argument(
        "--sample", type=int, metavar="N", help="look into only the first N records of each file"
    )


def run(args: argparse.Namespace) -> int:
    from clipshard.foreign.explain import describe, survey_files
    from clipshard.foreign.files import find_files
    from clipshard.foreign.parse_code import parse_code
    from clipshard.text import printable

    if args.sample is not None and args.sample < 1:
        raise OptionError(f"--sample is {args.sample}; give 1 or more, or leave it out for all")
    survey, problems = survey_files(find_files(args.files), args.sample)
    if not args.code:
        for line in describe(survey):
            print(line)
    if survey.guesses():
        print(("" if args.code else "\n# Parse it with:\n\n") + parse_code(survey), end="")
    elif args.code and not problems:
        raise DatasetError("there is nothing to parse: these files have no record with a key")
    sys.stdout.flush()
    for problem in problems:
        print(printable(problem), file=sys.stderr)
    return 1 if problems else 0
