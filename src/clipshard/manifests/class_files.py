"""The files of `--classes` and `--vocabulary`: names in index order."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

from clipshard.errors import ManifestError
from . import cells, limits
from .columns import normal_name
from .text import TextReader, is_json, parse_json, split_lines

_LONGEST_LINE = 10_000
_COMMENT = re.compile(r"# [^\W\d]")
_NUMBER_FIRST = re.compile(r"(\d{1,9})(?:\.0)?(?:\s*[,;:\t]\s*|\s+)(.*[^\s,;])[\s,;]*")
_NUMBER_LAST = re.compile(r"(.*?[^\s,;:])(?:\s*[,;:\t]\s*|\s+)(\d{1,9})(?:\.0)?[\s,;]*")
_MAP_TOKEN = re.compile(r"""#.*|(\w+)\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\d+)|(\})""")
_NUMBER_HEADERS = ("id", "index", "idx", "class_id", "label_id", "number")
_NAME_HEADERS = ("name", "label", "class", "category", "class_name", "label_name", "key")


class ClassFile(NamedTuple):
    """`first` is the number that the file gives `names[0]`. A gap is named by its number."""

    names: tuple[str, ...]
    first: int = 0


def read_classes(path: str, texts: TextReader) -> ClassFile:
    """Takes a name a line, `index name` or `name index` lines, a CSV file, JSON or `.pbtxt`."""
    text = texts.read(path)
    if is_json(text):
        pairs = _from_json(path, parse_json(path, text))
    elif path.lower().endswith(".pbtxt") and "{" in text:
        pairs = _from_label_map(path, text)
    else:
        lines = [line.strip() for line in text.split("\n") if line.strip(" \t,;")]
        pairs = _from_lines(path, [line for line in lines if not _COMMENT.match(line)])
    try:
        return _in_order(path, [(number, cells.name(name)) for number, name in pairs])
    except ValueError:
        raise ManifestError(f"{path} has a class that is not a name; give a flat list") from None


def read_tokens(path: str, texts: TextReader) -> tuple[str, ...]:
    """A token a line, or JSON. A line of one space is the space."""
    text = texts.read(path)
    if is_json(text) and not re.match(r"\s*[\[{]\n.\n", text):
        pairs = sorted(_from_json(path, parse_json(path, text)), key=lambda pair: pair[0])
        tokens = [str(token) for _, token in pairs]
    else:
        tokens = [
            line.strip() or " " for line in split_lines(path, text) if line.strip() or line == " "
        ]
    tokens = [
        " " if token == "<space>" else unicodedata.normalize("NFC", token) for token in tokens
    ]
    _check_unique(path, tokens)
    return tuple(tokens)


def _from_json(path: str, document: Any) -> list[tuple[int, Any]]:
    if isinstance(document, list):
        if not all(isinstance(item, dict) for item in document):
            return list(enumerate(document))
        return _from_records(path, [{normal_name(k): v for k, v in it.items()} for it in document])
    if len(document) == 1 and isinstance(inner := next(iter(document.values())), list | dict):
        return _from_json(path, inner)
    if all(map(_is_number, document.values())):
        return [(int(cells.name(number)), name) for name, number in document.items()]
    if all(map(_is_number, document)):
        return [(int(cells.name(number)), name) for number, name in document.items()]
    raise ManifestError(
        f"{path} is no list of names and no map between names and indices; "
        'give ["cat", "dog"] or {"cat": 0, "dog": 1}'
    )


def _from_label_map(path: str, text: str) -> list[tuple[int, Any]]:
    """Blocks such as `item { name: "stand" id: 12 }`, as AVA and TensorFlow's detectors have."""
    records: list[dict[str, Any]] = [{}]
    for key, value, brace in _MAP_TOKEN.findall(text):
        if brace:
            records.append({})
        elif key:
            records[-1][key] = re.sub(r"\\(.)", r"\1", value[1:-1]) if value[0] in "\"'" else value
    return _from_records(path, list(filter(None, records)))


def _from_table(path: str, lines: list[str]) -> list[tuple[int, Any]] | None:
    """`None` unless a line near the top is a header."""
    for index, separator in product(range(min(len(lines), limits.ROWS_ABOVE_HEADER)), ",;\t"):
        header = [normal_name(cell.strip('" ')) for cell in lines[index].split(separator)]
        is_lone = index == 0 and path.lower().endswith(".csv") and lines[0].isalpha()
        if (len(header) > 1 or is_lone) and set(header) & set(_NAME_HEADERS):
            if index and not set(header) & set(_NUMBER_HEADERS):
                continue  # a line such as `7,label`
            rows = csv.reader(lines[index + 1 :], delimiter=separator, skipinitialspace=True)
            filled = (row for row in rows if any(map(str.strip, row)))
            return _from_records(path, [dict(zip(header, row, strict=False)) for row in filled])
    return None


def _from_lines(path: str, lines: list[str]) -> list[tuple[int, Any]]:
    if long := next((line for line in lines if len(line) > _LONGEST_LINE), None):
        raise ManifestError(f"{path} has the line {cells.show(long)}; give one class a line")
    if (in_table := _from_table(path, lines)) is not None:
        return in_table
    for pattern, number, name in ((_NUMBER_FIRST, 1, 2), (_NUMBER_LAST, 2, 1)):
        found = [match for line in lines if (match := pattern.fullmatch(line))]
        pairs = [(int(match[number]), _unquoted(match[name])) for match in found]
        # In "level 1" and "level 2" the numbers are part of the names.
        is_numbered = all(len(set(side)) == len(lines) for side in zip(*pairs, strict=True))
        if found and len(found) == len(lines) and (is_numbered or pattern is _NUMBER_FIRST):
            return pairs
    return list(enumerate(map(_unquoted, lines)))


def _from_records(path: str, records: list[dict[str, Any]]) -> list[tuple[int, Any]]:
    def column(names: Sequence[str]) -> str | None:
        return next((name for name in names if any(name in record for record in records)), None)

    name, number = column(_NAME_HEADERS), column(_NUMBER_HEADERS)
    pairs = []
    for index, record in enumerate(records):
        place = record.get(number) if number else index
        if cells.is_blank(record.get(name or "")) or not _is_number(place):
            raise ManifestError(
                f"{path} has {cells.show(record)}; give each class an id and a name"
            )
        pairs.append((int(cells.name(place)), record[name or ""]))
    return pairs


def _is_number(value: Any) -> bool:
    return re.fullmatch(r"\d{1,9}(\.0)?", str(value).strip()) is not None


def _unquoted(name: str) -> str:
    is_quoted = len(name) > 2 and name[0] == name[-1] == '"'
    return name[1:-1].replace('""', '"') if is_quoted else name


def _in_order(path: str, pairs: list[tuple[int, str]]) -> ClassFile:
    _check_unique(path, [name for _, name in pairs])
    _check_unique(path, [f"number {number}" for number, _ in pairs])
    named = dict(pairs)
    if max(named) > limits.CLASS_INDEX:
        raise ManifestError(f"{path} has the index {max(named)}; the limit is {limits.CLASS_INDEX}")
    first = 1 if min(named) == 1 else 0
    return ClassFile(tuple(named.get(n, str(n)) for n in range(first, max(named) + 1)), first)


def _check_unique(path: str, names: list[str]) -> None:
    if not names:
        raise ManifestError(f"{path} is empty; give a name on each line")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ManifestError(f"{path} has {name!r} {count} times; keep one")
