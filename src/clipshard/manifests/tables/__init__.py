"""The kinds of file that hold a manifest. Each is read into a `Table`."""

from collections.abc import Callable

from clipshard.manifests.finder import suffix_of
from clipshard.manifests.text import is_json
from .binary import read_excel, read_parquet
from .content import SourceFile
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


def read_table(source: SourceFile) -> Table:
    """Reads a file as `--format` says, or else as its content shows: suffixes are often wrong."""
    origin = source.origin
    kind = origin.options.format if origin.options.format in NAMES else None
    if kind == "parquet" or source.is_parquet:
        return read_parquet(origin, source.data)
    if kind == "xlsx" or source.is_workbook:
        return read_excel(origin, source.sheets)
    text = source.text
    if not text or text.isspace():
        return Table(columns=(), records=())
    if kind is None and (is_json(text) or suffix_of(origin.path) == ".jsonl"):
        kind = "jsonl" if is_json_lines(origin, text) else "json"
    if kind == "json":
        return read_json(origin, text, source.document)
    return _BY_LINES[kind or "csv"](origin, source.lines) or read_list(origin, source.lines)
