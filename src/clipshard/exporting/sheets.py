"""Rows to the bytes of a file that a spreadsheet opens and saves without changing a value."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Context
from fractions import Fraction
from itertools import islice

from clipshard.columnar import Column
from clipshard.manifests.escapes import escape, escape_header

Value = str | int | float | Fraction | None
Cells = dict[str, Value]
Grid = Column[list[str | int | float | None]]

# Excel's limits.
_MOST_ROWS, _MOST_CHARACTERS = 1_048_576, 32_767
# It saves a number in CSV as it shows it, in eleven characters. A float32 over 10^7 must keep its
# point, or it would be read as a whole number that float32 does not hold.
_SAVED_EXACTLY = re.compile(r"(?=.{1,11}\Z)(?!-0\.0\Z)-?(\d+|\d{1,7}\.\d+)")
_DECIMALS = Context(prec=40)
_ROWS_AT_ONCE = 1000


def to_grid(columns: Sequence[str], rows: Iterable[Cells]) -> Grid:
    """The header and the rows, escaped."""
    grid: Grid = Column([[escape_header(name) for name in columns]])
    grid.extend([_spell(row.get(name)) for name in columns] for row in rows)
    return grid


def describe_excess(grid: Grid) -> str | None:
    """What a spreadsheet would cut off, if anything."""
    if len(grid) > _MOST_ROWS:
        return f"a spreadsheet holds {_MOST_ROWS:,} rows, and this has {len(grid):,}"
    longest = max(len(cell) for row in grid for cell in row if isinstance(cell, str))
    if longest > _MOST_CHARACTERS:
        return (
            f"a spreadsheet's cell holds {_MOST_CHARACTERS:,} characters, and one has {longest:,}"
        )
    return None


def encode_csv(grid: Grid) -> Iterator[bytes]:
    """Excel needs the mark to see UTF-8. The quotes hold where `;` or a tab also divides cells."""
    yield codecs.BOM_UTF8
    rest = iter(grid)
    while rows := list(islice(rest, _ROWS_AT_ONCE)):
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
        yield text.getvalue().encode()


def encode_xlsx(grid: Grid) -> Iterator[bytes]:
    import openpyxl

    book, data = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet("clips")
    sheet.freeze_panes = "A2"
    for row in grid:
        sheet.append(row)
    book.save(data)
    yield data.getvalue()


def _spell(value: Value) -> str | int | float | None:
    """A number that a spreadsheet would round is written as text."""
    if value is None or isinstance(value, str):
        return escape(str(value)) if value else None
    spelled = _exactly(value) if isinstance(value, Fraction) else repr(value)
    if not _SAVED_EXACTLY.fullmatch(spelled):
        return escape(spelled)
    return float(spelled) if "." in spelled else int(spelled)


def _exactly(time: Fraction) -> str:
    decimal = _DECIMALS.divide(time.numerator, time.denominator)
    return f"{decimal:f}" if decimal == time else str(time)
