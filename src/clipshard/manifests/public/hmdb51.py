"""HMDB51: a file `CLASS_test_splitN.txt` for each class, whose numbers are splits."""

import posixpath
import re
from collections.abc import Iterator

from clipshard import storage
from clipshard.errors import ManifestError
from clipshard.manifests.tables.table import Hints, Origin, Table, TableRow, unparsed
from .layout import Layout

_FILE_NAME = re.compile(r"(?:hmdb(?:51)?_)?(.+)_test_split\d\.txt(\.gz)?", re.IGNORECASE)
_LINE = re.compile(r"(.+?)\s+([012])")
_SPLITS = {"1": "train", "2": "test"}


def _fits(origin: Origin, table: Table) -> bool:
    return bool(table.lines and _FILE_NAME.fullmatch(storage.name_of(origin.path)))


def _convert(origin: Origin, table: Table) -> Table:
    named = _FILE_NAME.fullmatch(storage.name_of(origin.path))
    if named is None:
        raise ManifestError(f"{origin.name} does not name its class; call it CLASS_test_split1.txt")
    label = named[1]

    def records() -> Iterator[TableRow]:
        for number, line in enumerate(map(str.strip, table.lines), 1):
            found = _LINE.fullmatch(line)
            if found and found[2] in _SPLITS:
                cells = {"video": f"{label}/{found[1]}", "label": label, "split": _SPLITS[found[2]]}
                stem = posixpath.splitext(found[1])[0]
                yield TableRow(number, cells, Hints(also_try=(f"{label}/{stem}", stem)))
            elif found:
                origin.remarks["Made no clip of {videos} that HMDB51 marks as unused"] += 1
            elif line:
                yield unparsed(number, line, "give a file's name and then 0, 1 or 2")

    return Table(columns=("video", "label", "split"), records=records())


LAYOUT = Layout(fits=_fits, convert=_convert)
