"""Rows of cells under a header, as in CSV files and spreadsheets."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from clipshard.manifests import public
from clipshard.manifests.cells import is_blank
from clipshard.manifests.columns import known_names, normal_name
from clipshard.manifests.finder import VIDEO_SUFFIXES, suffix_of
from .table import Hints, Origin, TableRow


class Header(NamedTuple):
    """`score` is the number of names that are known, and then the number of names."""

    score: tuple[int, int]
    row: int
    names: list[str]
    cells: Sequence[Any]


def find_header(origin: Origin, top: Sequence[Sequence[Any]]) -> Header | None:
    """The row of `top` that is most like a header, if any has a known name."""
    known = origin.header_names or known_names(origin.options) | public.COLUMNS
    best = None
    for index, row in enumerate(top):
        names = ["" if is_blank(cell) else normal_name(cell) for cell in row]
        is_data = any(suffix_of(name) in VIDEO_SUFFIXES for name in names)
        if is_data and best:
            break
        score = len(known.intersection(names)), sum(map(bool, names))
        if score[0] and not is_data and (best is None or score > best.score):
            best = Header(score, index, names, row)
    return best


def to_records(
    origin: Origin, names: list[str], rows: Iterable[tuple[int | str, Sequence[Any]]]
) -> Iterator[TableRow]:
    """Leaves out empty rows and repeats of the header. A short row ends in blanks."""
    width = max(index for index, name in enumerate(names) if name) + 1
    for place, row in rows:
        if all(map(is_blank, row)):
            continue
        if _is_header(row, names[:width]):
            origin.remarks["Skipped {rows} repeating the header"] += 1
        elif len(row) > width and not all(map(is_blank, row[len(names) :])):
            problem = (
                f"it has {len(row)} values under {width} column names; "
                "put quotes around a value that holds the separator"
            )
            hints = Hints(problem=problem, unparsed=list(row))
            yield TableRow(place, dict(zip(names, row, strict=False)), hints)
        else:
            if len(row) > width and not all(map(is_blank, row[width:])):
                origin.remarks["Ignored values after the last named column in {rows}"] += 1
            yield TableRow(place, dict(zip(names, row, strict=False)))


def _is_header(row: Sequence[Any], names: list[str]) -> bool:
    # The length is a cheap test that spares most rows the normalising.
    return (
        len(row) >= len(names) > 1
        and len(str(row[0]).strip("\ufeff ")) == len(names[0])
        and all(normal_name(cell) == name for cell, name in zip(row, names, strict=False))
    )
