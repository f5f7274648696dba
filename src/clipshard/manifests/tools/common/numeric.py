"""Delimited files of numbers, whose columns go by place and not by name."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from clipshard import storage
from clipshard.manifests.columns import FIELDS
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.delimited import numbered_rows, split_line

# The fields that `--column` can give by place. With one of them, a file is a list of videos.
BY_PLACE = tuple(field for field in FIELDS if field != "video")
_NO_ROW = ("# ", "sep=")  # a comment, and Excel's line that names the separator
_TOP = 200  # lines that tell a file's format
_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")


class NumericFile:
    """Its rows have no empty cells at their end. Empty lines are no rows."""

    def __init__(self, source: SourceFile, separators: str = ";\t,") -> None:
        self._source = source
        lines = source.head.split("\n", _TOP)[:_TOP]
        self._top = top = [line for line in lines if line.strip() and not line.startswith(_NO_ROW)]
        usual = (each for each in separators if 2 * sum(each in line for line in top) > len(top))
        self._separator = next(usual, ",")
        self.decimal_comma = self._separator != ","

    def top(self, count: int = _TOP) -> list[list[str]]:
        rows = (_trimmed(split_line(line, self._separator)) for line in self._top)
        return list(islice(filter(None, rows), count))

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each with its line."""
        source = self._source
        for line, row in numbered_rows(source.origin, source.lines, 0, self._separator):
            if _trimmed(row) and not row[0].startswith(_NO_ROW):
                yield line, row


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def companion(source: SourceFile, path: str, base: str) -> SourceFile:
    """Another file of the same source, which messages name by its path below `base`."""
    name = path.removeprefix(base).lstrip("/\\")
    return SourceFile(replace(source.origin, path=path, name=storage.redact(name)))


def _trimmed(row: list[str]) -> list[str]:
    while row and (not row[-1] or row[-1].isspace()):
        row.pop()
    return row
