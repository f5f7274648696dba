"""`clipshard export DIR --output clips.csv`"""

import argparse
import shlex

from clipshard.text import plural, say
from .arguments import add_output

HELP = "write a manifest of what a dataset holds, to mend in a spreadsheet and build with --reuse"
TAKES_BEAM_ARGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the folder that a build wrote")
    add_output(parser, "the .csv or .xlsx file to write", "FILE", required=True)
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")


def run(args: argparse.Namespace) -> int:
    from clipshard import storage
    from clipshard.exporting import export_manifest

    folder, output = storage.absolute(args.folder), storage.absolute(args.output)
    export = export_manifest(folder, output, overwrite=args.overwrite)
    name, dataset = storage.redact(args.output), storage.redact(args.folder)
    rows = "" if export.rows == export.clips else f" in {plural(export.rows, 'row')}"
    say(f"wrote {name}: {plural(export.clips, 'clip')}{rows}")
    for note in export.notes:
        say(f"  {note}")
    trust = ["--trust-videos"] if export.is_trusted else []
    command = ["clipshard", "build", name, "--reuse", dataset, *trust, "--output", "NEW"]
    say(f"Mend it, and then run: {shlex.join(command)}")
    return 0
