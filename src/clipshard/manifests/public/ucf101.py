"""UCF101: `Class/v_Class_g08_c01.avi`, in the train lists with a number that starts at 1."""

import re
from collections.abc import Iterator

from clipshard import storage
from clipshard.manifests.tables.table import Hints, Origin, Table, TableRow, unparsed
from .layout import Layout

_LINE = re.compile(r"((\w+)[/\\](v_\w+_(g\d\d)_c\d\d)\.\w+)(\s+[1-9]\d*)?")


def _split_of(origin: Origin) -> str | None:
    found = re.search(r"(train|test)list", storage.name_of(origin.path).lower())
    return found[1] if found else None


def _fits(origin: Origin, table: Table) -> bool:
    # Other tools' lists of these videos have other names, and numbers that are indices.
    first = next(filter(None, map(str.strip, table.lines)), "")
    found = _LINE.fullmatch(first)
    return found is not None and (_split_of(origin) is not None or found[5] is None)


def _convert(origin: Origin, table: Table) -> Table:
    split = _split_of(origin)

    def records() -> Iterator[TableRow]:
        for number, line in enumerate(map(str.strip, table.lines), 1):
            if found := _LINE.fullmatch(line):
                cells = {"video": found[1], "label": found[2], "group": found[4], "split": split}
                yield TableRow(number, cells, Hints(also_try=(f"{found[2]}/{found[3]}", found[3])))
            elif line:
                yield unparsed(number, line, "give a path such as Archery/v_Archery_g08_c01.avi")

    return Table(columns=("video", "label", "group", "split"), records=records())


LAYOUT = Layout(fits=_fits, convert=_convert)
