"""How a public dataset is described, and what the descriptions share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from clipshard.manifests.cells import is_blank, text
from clipshard.manifests.columns import FIELDS
from clipshard.manifests.tables.table import Hints, Origin, Table, TableRow


def names_no_video(origin: Origin, table: Table) -> bool:
    """A table that has a column of paths is someone's own, whatever it was made from."""
    return not any(map(table.has, ("video", *FIELDS["video"])))


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A table is of this dataset if it has the `columns` and `fits`."""

    columns: tuple[str, ...] = ()
    fits: Callable[[Origin, Table], bool] = names_no_video
    convert: Callable[[Origin, Table], Table]


def rewriting(
    each: Callable[[Origin, TableRow], Iterable[TableRow]], *adds: str, **preset: str
) -> Callable[[Origin, Table], Table]:
    """A `convert` that makes any number of records of each. They may have the columns `adds`."""

    def convert(origin: Origin, table: Table) -> Table:
        made = ([r] if r.hints.problem else each(origin, r) for r in table.records)
        columns = [*table.columns, *(column for column in adds if column not in table.columns)]
        return replace(table, columns=columns, records=chain.from_iterable(made), preset=preset)

    return convert


def derive(record: TableRow, hints: Hints | None = None, /, **cells: Any) -> TableRow:
    return TableRow(record.place, {**record.cells, **cells}, hints or record.hints)


def word(record: TableRow, column: str) -> str:
    """A cell as text, and empty if it is none. The row's parser reports on cells that it needs."""
    try:
        return "" if is_blank(cell := record.cells.get(column)) else text(cell)
    except ValueError:
        return ""


def malformed(record: TableRow, content: Any, problem: str) -> TableRow:
    return record._replace(hints=record.hints._replace(problem=problem, unparsed=content))


def with_segment(record: TableRow, segment: Any) -> TableRow:
    if isinstance(segment, list) and len(segment) == 2:
        return derive(record, start=segment[0], end=segment[1])
    return malformed(record, segment, "its segment is not a pair of times; give [start, end]")


def count_unannotated(origin: Origin) -> None:
    origin.remarks["Made no clip of {videos} without annotations"] += 1
