"""The kinds of file that hold a manifest. Each is read into a `Table`."""

from collections.abc import Callable

from clipshard.errors import ManifestError
from clipshard.manifests.finder import VIDEO_SUFFIXES, suffix_of
from clipshard.manifests.text import is_json, read_file, split_lines
from .binary import read_excel, read_parquet
from .delimited import read_delimited
from .lists import read_frame_counts, read_list
from .objects import is_json_lines, read_json, read_json_lines
from .table import Origin, Table

_BY_LINES: dict[str, Callable[[Origin, list[str]], Table | None]] = {
    "csv": read_delimited,
    "tsv": lambda origin, lines: read_delimited(origin, lines, "\t"),
    "jsonl": read_json_lines,
    "list": read_list,
    "rawframes": read_frame_counts,
}
NAMES = (*_BY_LINES, "json", "parquet", "xlsx", "folders")


def read_table(origin: Origin) -> Table:
    """Reads a file as `--format` says, or else as its content shows: suffixes are often wrong."""
    kind = origin.options.format if origin.options.format in NAMES else None
    if suffix_of(origin.path) in VIDEO_SUFFIXES:
        raise ManifestError(
            f"{origin.name} is a video; give its folder, or a manifest that lists it"
        )
    data = read_file(origin.path)
    if kind == "parquet" or data.startswith(b"PAR1"):
        return read_parquet(origin, data)
    if kind == "xlsx" or data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_excel(origin, data)
    text = origin.texts.decode(origin.name, data)
    if not text or text.isspace():
        return Table(columns=(), records=())
    if kind is None and (is_json(text) or suffix_of(origin.path) == ".jsonl"):
        kind = "jsonl" if is_json_lines(origin, text) else "json"
    if kind == "json":
        return read_json(origin, text)
    lines = split_lines(origin.name, text)
    return _BY_LINES[kind or "csv"](origin, lines) or read_list(origin, lines)
