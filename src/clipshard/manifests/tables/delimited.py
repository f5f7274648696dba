"""CSV and its relatives."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from clipshard.errors import ManifestError
from clipshard.manifests import limits
from clipshard.manifests.finder import VIDEO_SUFFIXES, suffix_of
from .grids import Header, find_header, to_records
from .table import Origin, Table

_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


def read_delimited(origin: Origin, lines: list[str], separators: str = ",;\t|") -> Table | None:
    """`None` if the file has no header."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    headers = [(header, each) for each in separators if (header := _header(origin, lines, each))]
    if not headers and (header := _header(origin, lines, " ")) and len(set(header.score)) == 1:
        headers = [(header, " ")]  # every word is a known name, so this is no title
    if not headers:
        return None
    header, separator = max(headers, key=lambda found: found[0].score)
    if len(header.names) == 1:
        separator = "\t"  # one column, whose commas are part of the paths
    rows = numbered_rows(origin, lines, header.row + 1, separator)
    if separator == "\t" and _has_bare_quotes(lines[header.row :]):
        rows = islice(enumerate((line.split("\t") for line in lines), 1), header.row + 1, None)
    return Table(
        columns=header.names,
        headers=header.cells,
        records=to_records(origin, header.names, rows),
        is_untyped=True,
        decimal_comma=separator == ";" or _has_decimal_commas(lines, separator),
    )


def split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _header(origin: Origin, lines: list[str], separator: str) -> Header | None:
    top = lines[: limits.ROWS_ABOVE_HEADER + 1]
    return find_header(origin, [split_line(line[:100_000], separator) for line in top])


def _has_decimal_commas(lines: list[str], separator: str) -> bool:
    """Whether an early cell, such as 12,5, can only have a decimal comma."""
    top = (cell for line in lines[:200] for cell in split_line(line[:10_000], separator))
    parts = (cell.strip().partition(",") for cell in top)
    return any(a.isdecimal() and b.isdecimal() and (len(b) != 3 or a == "0") for a, _, b in parts)


def _has_bare_quotes(lines: list[str]) -> bool:
    """Whether a TSV's quotes are plain text: each line is a whole row, and a cell is misquoted."""
    if '"' in lines[0] or len({line.count("\t") for line in lines if line.strip()}) > 1:
        return False
    cells = [cell.strip() for line in lines if '"' in line for cell in line.split("\t")]
    return not all(_QUOTED.fullmatch(cell) for cell in cells if cell.startswith('"'))


def numbered_rows(
    origin: Origin, lines: list[str], first: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    ended = (line + "\n" for line in islice(lines, first, None))
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    done = first
    try:
        for row in reader:
            end = first + reader.line_num
            if end - done > 1:
                _check_quotes(lines[done:end], separator)
            yield done + 1, row
            done = end
    except csv.Error:
        raise ManifestError(
            f"{origin.name}:{done + 1} opens a quote that is not closed, which would swallow the "
            'rows below; close it, or write a quote inside a quoted value as ""'
        ) from None


def _check_quotes(lines: list[str], separator: str) -> None:
    """Raises `csv.Error` unless the lines are one well-quoted row.

    A later line that starts with a video is a row of its own, between two stray quotes.
    """
    for line in lines[1:]:
        first, _, rest = line.partition(separator)
        if rest and '"' not in first and suffix_of(first) in VIDEO_SUFFIXES:
            raise csv.Error
    ended = (line.rstrip() + "\n" for line in lines)
    list(csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True))
