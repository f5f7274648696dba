"""`clipshard verify DIR`"""

import argparse
import sys

from clipshard.errors import OptionError
from clipshard.text import format_bytes, plural, printable, say
from .progress import progress_bar

HELP = "check every shard and index of a dataset against its dataset.json"
TAKES_BEAM_ARGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the folder that a build wrote")
    parser.add_argument("--decode", action="store_true", help="also decode every frame")
    parser.add_argument(
        "--workers", type=int, metavar="N", help="shards at once (default: the cores, up to 8)"
    )


def run(args: argparse.Namespace) -> int:
    from clipshard import storage
    from clipshard.audit.verify.dataset import verify_dataset
    from clipshard.records.dataset import load_info
    from clipshard.records.parts import tells_of_trust

    if args.workers is not None and args.workers < 1:
        raise OptionError(f"--workers is {args.workers}; give 1 or more")
    folder = storage.absolute(args.folder)
    info = load_info(folder)
    splits = info.splits.values()
    shards = len(info.shards)
    problems = 0
    with progress_bar(sys.stderr, "{n:,}/{total:,} shards checked", total=shards) as bar:
        for problem in verify_dataset(
            folder, info, decode=args.decode, workers=args.workers, on_shard=bar.update
        ):
            bar.clear()
            print(printable(problem), flush=True)
            problems += 1
    name, is_trusted = storage.redact(args.folder), tells_of_trust(info.notes)
    if problems:
        remedy = "Copy it again, or rebuild it" + " without --trust-videos" * is_trusted
        say(f"{name} is damaged: {plural(problems, 'problem')}. {remedy}.")
        return 1
    frames = plural(sum(split.frames for split in splits), "frame")
    streams = sum(stream.codec.has_pixels for stream in info.schema.streams)
    frames += f" of {streams} streams" * (streams > 1) + " decoded" * bool(args.decode and streams)
    totals = [
        plural(shards, "shard"),
        plural(sum(split.clips for split in splits), "clip"),
        *([frames] if info.schema.streams else []),
        format_bytes(sum(split.bytes for split in splits)),
    ]
    say(f"{name} is sound: {', '.join(totals)}")
    if is_trusted and not args.decode:
        say("It was built with --trust-videos, so only --decode finds damage that its videos had.")
    return 0
