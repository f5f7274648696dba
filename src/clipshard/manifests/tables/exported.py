"""What `clipshard export` writes, as a manifest. It is known by its column `DATASET`."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from clipshard import storage
from clipshard.columnar import Column
from clipshard.errors import DatasetError
from clipshard.manifests import cells, escapes
from clipshard.manifests.columns import FIELDS, extra_names, normal_name
from clipshard.manifests.finder import resolve
from clipshard.manifests.rows import EPISODE
from clipshard.manifests.span_columns import side_of
from clipshard.manifests.stream_columns import match_stream_columns
from clipshard.options import Options
from clipshard.records.dataset import load_info
from clipshard.records.fields.scalar import Scalar
from clipshard.records.spans import Span
from .table import Origin, Table, TableRow

DATASET = "clipshard_dataset"  # the `tag_of` the dataset that holds the row's clip
ROOT = "video_root"  # where the row's relative path starts
WINDOW = ("window_start", "window_end")  # the clip's span, in a timeline that `--cut` divided
DEFAULT_ID = "default_id"  # repeats an id that no manifest gave, so that an edit may renew it
OBJECTS = "objects"  # stands for --objects, unless that names a column of the table
OWN_COLUMNS = (*WINDOW, EPISODE, DEFAULT_ID, ROOT, DATASET)
MOVED = "/*"  # ends a root that holds the video itself, whatever folders its path names
_EXTRA = "feature:"  # keeps a feature's column apart from a field of the same name


def is_exported_file(table: Table) -> bool:
    return table.has(DATASET)


def name_columns(extras: Iterable[str]) -> dict[str, str]:
    """The header of each feature, tensor and stream: its name, unless that could be misread."""
    taken = {
        "",
        OBJECTS,
        *OWN_COLUMNS,
        *FIELDS,
        *(name for names in FIELDS.values() for name in names),
    }
    headers = {}
    for name in sorted(extras):
        header = _EXTRA + name if side_of(normal_name(name)) else name
        while normal_name(header) in taken:
            header = _EXTRA + header
        taken.add(normal_name(header))
        headers[name] = header
    return headers


def read_exported(origin: Origin, table: Table) -> tuple[Origin, Table]:
    """Undoes the escapes, and turns the export's own columns into hints."""
    options = origin.options
    column = dict(_find_columns(extra_names(options), table)) | dict(options.column)
    extras = {name: normal_name(column.get(name, name)) for name in extra_names(options)}
    texts = {extras[name] for name in _text_features(options) if name in extras}
    records = Column(
        each._replace(cells={key: _unescape(it, key in texts) for key, it in each.cells.items()})
        for each in table.records
    )
    roots = {_spelled(record, ROOT) for record in records} - {""}
    usual_root = roots.pop() if len(roots) == 1 else None
    streams = match_stream_columns(origin.name, table, replace(options, column=column))
    of_clip = ["id", DEFAULT_ID, *extras.values(), *streams.values()]
    shared = [DATASET, ROOT, *(of_clip if options.timeline else [])]
    placed = (_with_root(each, origin, usual_root) for each in _complete_added(records, shared))
    is_named = options.objects and table.has(normal_name(options.objects))
    if table.has(OBJECTS) and not is_named and OBJECTS not in extras.values():
        options = replace(options, objects=OBJECTS)
    return replace(origin, options=replace(options, column=column)), replace(
        table,
        columns=[name for name in table.columns if name not in OWN_COLUMNS],
        records=(_with_clip(record, table) for record in placed),
    )


def _find_columns(extras: Collection[str], table: Table) -> Iterator[tuple[str, str]]:
    for name, header in name_columns(extras).items():
        escaped = escapes.escape_header(header)
        for spelled in (escaped.removeprefix("'"), escaped):
            if table.has(normal_name(spelled)):
                yield name, spelled


def _text_features(options: Options) -> list[str]:
    """A spreadsheet keeps no types, so only the dataset knows that `12,5` was a string."""
    for folder in options.reuse[:1]:
        with suppress(DatasetError):  # the planner reports it
            fields = load_info(storage.absolute(folder)).schema.fields
            return [it.name for it in fields if isinstance(it, Scalar) and it.dtype == "string"]
    return []


def _unescape(cell: Any, is_text: bool) -> Any:
    if not isinstance(cell, str):
        return cell
    spelled = escapes.without_apostrophe(cell.strip())
    if (decoded := escapes.decode(spelled)) != spelled:
        return cells.Verbatim(decoded)
    return cells.Verbatim(cells.text(spelled)) if is_text else spelled


def _complete_added(records: Sequence[TableRow], columns: Sequence[str]) -> Iterator[TableRow]:
    """A row that the user added takes what it lacks of `columns` from its video's other rows."""

    def key(record: TableRow) -> tuple[str, ...]:
        return tuple(_spelled(record, name) for name in ("video", *WINDOW))

    exported: dict[tuple[str, ...], dict[tuple[str, str], TableRow]] = defaultdict(dict)
    added = {key(each) for each in records if not _spelled(each, DATASET) and key(each)[0]}
    for record in records if added else ():
        if (tag := _spelled(record, DATASET)) and key(record) in added:
            exported[key(record)].setdefault((tag, _spelled(record, ROOT)), record)
    for record in records:
        others = [] if _spelled(record, DATASET) else list(exported.get(key(record), {}).values())
        if len(others) == 1:
            taken = {n: others[0].cells.get(n) for n in columns if not _spelled(record, n)}
            yield record._replace(cells={**record.cells, **taken})
        elif others and not _spelled(record, ROOT):
            yield _refused(record, "several videos have this name; copy a row of the one you mean")
        else:
            yield record


def _with_root(record: TableRow, origin: Origin, usual: str | None) -> TableRow:
    """A new video lies beside the manifest, or else under the `usual` root of the others."""
    root, video = _spelled(record, ROOT), _spelled(record, "video")
    if origin.options.video_root or not video:
        return record
    if root.endswith(MOVED):
        path = cells.Verbatim(resolve(root.removesuffix("*"), posixpath.basename(video)))
        hints = record.hints._replace(as_written=video)
        return TableRow(record.place, {**record.cells, "video": path}, hints)
    if not root and usual and not _spelled(record, DATASET):
        here, there = (resolve(each, cells.path(video)) for each in (origin.root, usual))
        root = usual if origin.finder.holds(there) and not origin.finder.holds(here) else ""
    hints = record.hints._replace(root=resolve(origin.root, root))
    return record._replace(hints=hints) if root else record


def _with_clip(record: TableRow, table: Table) -> TableRow:
    hints = record.hints._replace(exported_from=_spelled(record, DATASET) or None)
    hints = hints._replace(episode=_spelled(record, EPISODE) or None)
    with suppress(ValueError):  # a blank one
        hints = hints._replace(default_id=cells.text(record.cells.get(DEFAULT_ID)))
    if not table.has(*WINDOW):
        return record._replace(hints=hints)
    with suppress(ValueError):
        start, end = (cells.seconds(record.cells.get(name), table.decimal_comma) for name in WINDOW)
        if start < end:
            return record._replace(hints=hints._replace(window=Span(start, end)))
    return _refused(record, f"give its clip's {' and '.join(WINDOW)}, as the other rows do")


def _refused(record: TableRow, problem: str) -> TableRow:
    hints = record.hints._replace(problem=problem, unparsed=dict(record.cells))
    return record if record.hints.problem else record._replace(hints=hints)


def _spelled(record: TableRow, column: str) -> str:
    cell = record.cells.get(column)
    return "" if cells.is_blank(cell) else str(cell)
