"""JSON, JSON Lines, and the lists of dicts and DataFrames that come from Python."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...records.errors import ManifestError
from ..cells import show
from ..columns import FIELDS, known_names, normal_name
from ..finder import suffix_of
from ..tables import SPLIT_NAMES, Origin, Record, Table, unparsed
from ..text import TOO_DEEP, parse_json

_VIDEO_NAMES = frozenset({"video", *FIELDS["video"]})
# The keys under which a document keeps its rows, beside its version and the like.
_WRAPPERS = ("database", "sentences", "annotations", "data", "videos", "clips", "rows", "items")


def is_json_lines(origin: Origin, text: str) -> bool:
    """Whether the text has an object on each line, and is not one document."""
    first, _, rest = text[:1_000_000].lstrip().partition("\n")
    if first.startswith("["):
        return False
    if suffix_of(origin.path.lower().removesuffix(".gz")) in (".jsonl", ".ndjson"):
        return first.strip() != "{"
    return first.rstrip().endswith("}") and rest.lstrip().startswith("{")


def read_json_lines(origin: Origin, lines: list[str]) -> Table:
    def records() -> Iterator[Record]:
        for number, line in enumerate(map(str.strip, lines), 1):
            if line and not line.startswith("//"):
                yield _parse_line(number, line)

    return _tabulate(origin, records)


def read_json(origin: Origin, text: str) -> Table:
    document = parse_json(origin.name, text)
    if not isinstance(document, list | dict):
        raise ManifestError(f"{origin.name} holds {show(document)}; give a list of objects")
    return replace(_tabulate(origin, lambda: _walk(origin, document)), document=document)


def read_dicts(origin: Origin, rows: Iterable[Any]) -> Table:
    return _tabulate(origin, lambda: (_record(number, row) for number, row in enumerate(rows, 1)))


def read_data_frame(frame: Any) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    names = [normal_name(name) for name in frame.columns]
    rows = enumerate(frame.itertuples(index=False, name=None), 1)
    records = (Record(number, dict(zip(names, row, strict=True))) for number, row in rows)
    return Table(columns=names, records=records)


def _tabulate(origin: Origin, records: Callable[[], Iterator[Record]]) -> Table:
    """Goes through the records twice, as any of them may bring a column, rather than keep them."""
    columns: dict[str, Any] = {}
    for record in records():
        columns.update(record.cells)
    if not columns and (first := next(records(), None)) and first.hints.problem:
        raise ManifestError(f"{origin.name}:{first.place}: {first.hints.problem}")
    return Table(columns=list(columns), records=records())


def _parse_line(number: int, line: str) -> Record:
    try:
        return _record(number, json.loads(line.removesuffix(",")))
    except RecursionError:
        return unparsed(number, line[:1000], TOO_DEEP)
    except ValueError as error:
        cause = getattr(error, "msg", "a number is too long")
        return unparsed(number, line, f"it is not valid JSON ({cause}); give one object a line")


def _record(place: int | str, item: Any, **given: Any) -> Record:
    if isinstance(item, str):
        return Record(place, given | {"video": item})
    if not isinstance(item, Mapping):
        advice = 'give an object such as {"video": "a.mp4", "label": "cat"}'
        return unparsed(place, item, f"it is {show(item)}; {advice}")
    return Record(place, given | {normal_name(key): cell for key, cell in item.items()})


def _walk(origin: Origin, document: Any, prefix: str = "", **given: Any) -> Iterator[Record]:
    if isinstance(document, list):
        for number, item in enumerate(document, 1):
            yield _record(f"{prefix}item {number}", item, **given)
        return
    parts = {key: part for key, part in document.items() if isinstance(part, list | dict)}
    wrapper = next((key for key in _WRAPPERS if key in parts), None)
    names = set(map(normal_name, document))
    if names & (_VIDEO_NAMES | (known_names(origin.options) - {"labels", *_WRAPPERS})) and (
        wrapper is None or names & _VIDEO_NAMES
    ):
        yield from _by_column(origin, document, given)
    elif prefix == "" and parts and SPLIT_NAMES.issuperset(map(str.lower, parts)):
        for key, part in parts.items():
            yield from _walk(origin, part, f"{key} ", split=key.lower())
    elif prefix == "" and wrapper is not None:
        yield from _walk(origin, parts[wrapper], f"{wrapper} ")
    else:
        for key, value in document.items():
            yield from _by_video(key, value, given)


def _by_column(origin: Origin, document: dict[str, Any], given: dict[str, Any]) -> Iterator[Record]:
    """One row, or a column under each key, as pandas writes them."""
    if not all(isinstance(column, list | dict) for column in document.values()):
        yield _record(1, document, **given)
        return
    columns = [
        list(each.values()) if isinstance(each, dict) else each for each in document.values()
    ]
    if len(set(map(len, columns))) > 1:
        raise ManifestError(f"{origin.name} has columns of unequal length; give a list of objects")
    for number, row in enumerate(zip(*columns, strict=True), 1):
        yield _record(f"item {number}", dict(zip(document, row, strict=True)), **given)


def _by_video(key: str, value: Any, given: dict[str, Any]) -> Iterator[Record]:
    """Under a video's key is a row, a list of rows, or its labels."""
    if isinstance(value, dict):
        has_video = not _VIDEO_NAMES.isdisjoint(map(normal_name, value))
        yield _record(key, value, **given, **{"id" if has_video else "video": key})
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value, 1):
            yield _record(f"{key} item {number}", item, **given, video=key)
    else:
        yield Record(key, given | {"video": key, "label": value})
