"""`clipshard info`."""

import argparse
import json
from dataclasses import replace
from typing import TYPE_CHECKING

from clipshard import storage
from clipshard.errors import DatasetError
from clipshard.options import Options, flag_of
from clipshard.text import say

if TYPE_CHECKING:
    from clipshard.records.dataset import DatasetInfo

HELP = "show what a dataset holds"
TAKES_BEAM_ARGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the dataset's folder")
    parser.add_argument("--json", action="store_true", help="print all of it, as JSON")


def run(args: argparse.Namespace) -> int:
    from clipshard.records.dataset import load_info
    from clipshard.records.describing import describe_dataset

    folder = storage.absolute(args.folder)
    info = _with_frame_counts(folder, load_info(folder))
    if args.json:
        described = info.to_json()
        for name, split in info.splits.items():
            totals = {"clips": split.clips, "frames": split.frames, "bytes": split.bytes}
            described["splits"][name] = totals | described["splits"][name]
        print(json.dumps(described, indent=2))
    else:
        defaults = Options().stored()
        chosen = [_spelled(name, v) for name, v in info.options.items() if v != defaults.get(name)]
        say(describe_dataset(info, *[("options", " ".join(chosen))] * bool(chosen)))
    return 0


def _with_frame_counts(folder: str, info: "DatasetInfo") -> "DatasetInfo":
    """Where `dataset.json` has no counts of frame labels, they come from any shards beside it."""
    from clipshard.reader.core.collection import Collection

    if not info.names.frame_classes or any(s.frame_class_counts for s in info.splits.values()):
        return info
    try:
        count = Collection.open(folder).frame_class_counts
        splits = {
            name: replace(split, frame_class_counts=tuple(count(name)))
            for name, split in info.splits.items()
        }
    except DatasetError:
        return info
    return replace(info, splits=splits)


def _spelled(name: str, value: object) -> str:
    match value:
        case True:
            return flag_of(name)
        case dict():
            pairs = [f"{key}={item}" for key, item in value.items()]
            return _spelled(name, ",".join(pairs) if name == "split" else pairs)
        case [int(height), int(width)]:
            return _spelled(name, f"{height}x{width}")
        case list():
            return " ".join(_spelled(name, item) for item in value)
    return f"{flag_of(name)} {value}"
