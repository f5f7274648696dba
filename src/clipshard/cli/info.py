"""`clipshard info`."""

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from clipshard import storage
from clipshard.options import Options, flag_of
from clipshard.records import layout
from clipshard.text import format_bytes, plural, printable, say

if TYPE_CHECKING:
    from clipshard.records.dataset import DatasetInfo

HELP = "show what a dataset holds"
TAKES_BEAM_ARGS = True

_NAMES_SHOWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the dataset's folder")
    parser.add_argument("--json", action="store_true", help="print all of it, as JSON")


def run(args: argparse.Namespace) -> int:
    from clipshard.records.dataset import load_info

    info = load_info(storage.absolute(args.folder))
    if args.json:
        described = info.to_json()
        for name, split in info.splits.items():
            totals = {"clips": split.clips, "frames": split.frames, "bytes": split.bytes}
            described["splits"][name] = totals | described["splits"][name]
        print(json.dumps(described, indent=2))
    else:
        rows = list(_describe(info))
        width = max(len(title) for title, _ in rows)
        say("\n".join(f"{title:<{width}}  {text}" for title, text in rows))
    return 0


def _describe(info: "DatasetInfo") -> Iterator[tuple[str, str]]:
    for name, split in info.splits.items():
        frames = f"{plural(split.frames, 'frame')}, " if info.schema.streams else ""
        size = f"{format_bytes(split.bytes)} in {plural(len(split.shards), 'shard')}"
        yield name, f"{plural(split.clips, 'clip')}, {frames}{size}"
    for stream in info.schema.streams:
        size = " x ".join(str(side or "varying") for side in (stream.height, stream.width))
        yield "frames", f"{size}, {'rgb' if stream.channels == 3 else 'gray'}, {stream.encoding}"
    for title, names in vars(info.names).items():
        if names:
            several = "; several a clip" if title == "classes" and info.schema.multi_label else ""
            yield title.replace("_", " "), _listed(names) + several
    for field in info.schema.fields:
        details = (f"{key} {value}" for key, value in field.to_json().items() if key != "name")
        yield "field", f"{field.name}: {', '.join(details)}"
    defaults = Options().stored()
    if chosen := {name: v for name, v in info.options.items() if v != defaults.get(name)}:
        yield "options", " ".join(_spelled(name, value) for name, value in chosen.items())
    if info.rejected:
        kinds = ", ".join(f"{rows:,} {kind}" for kind, rows in info.rejected.items())
        yield "rejected", f"{kinds.replace('_', ' ')}; see {layout.REJECTED_FILE}"
    yield from (("note", note) for note in info.notes)


def _listed(names: Sequence[str]) -> str:
    first = map(printable, names[:_NAMES_SHOWN])
    return f"{len(names):,}: {', '.join(first)}{', ...' if len(names) > _NAMES_SHOWN else ''}"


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
