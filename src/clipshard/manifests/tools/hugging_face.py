"""Hugging Face's video folders: a `metadata.csv` whose `file_name`s are relative to itself."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PureWindowsPath
from posixpath import splitext

from clipshard import storage
from clipshard.errors import FaultError, ManifestError
from clipshard.manifests import cells
from clipshard.manifests.columns import given_columns, list_names
from clipshard.manifests.finder import resolve
from clipshard.manifests.tables import read_table
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import SPLIT_NAMES, Origin, Table, TableRow
from clipshard.manifests.walking import Parts, walk
from .common.tool import Tool

_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_DEPTH = 2  # as in data/train/metadata.csv


def _fits(source: SourceFile) -> bool:
    origin = source.origin
    found = list(_metadata(origin, origin.path))
    if not found:
        return False
    name, videos = "/".join(found[0]), [v.parts for v in walk(origin.finder, origin.path).videos]
    classes, remarks = _class_folders(videos), origin.remarks
    if len(classes) > 1:
        remarks[
            f"Took the labels from the folders' names, and did not read {name}; "
            "--format hugging-face reads that instead"
        ] += 1
        return False
    try:
        is_read = any(_lists_any(origin, _open(origin, parts), videos) for parts in found)
    except ManifestError as error:
        remarks[f"Did not read the folder's metadata: {error}"] += 1
        return False
    if not is_read:
        remarks[f"Did not read {name}, which lists none of the videos in a column file_name"] += 1
    elif classes:
        remarks[f"Read {name}, and took {min(classes)} for no label; --format folders does"] += 1
    return is_read


def _read(source: SourceFile) -> Table:
    origin = source.origin
    found = list(_metadata(origin, origin.path))
    if not found:
        raise ManifestError(f"{origin.path} has none of {', '.join(_NAMES)}; leave out --format")
    if len({parts[:-1] for parts in found}) < len(found):
        names = list_names(["/".join(parts) for parts in found])
        raise ManifestError(f"a folder has two files of metadata ({names}); give one as the source")
    tables = [_with_paths(origin, parts) for parts in found]
    records = [record for table in tables for record in table.records]
    listed = {_file_of(origin, record) for record in records}
    unlisted = [v for v in walk(origin.finder, origin.path).videos if v.file.path not in listed]
    origin.remarks["Made no clip of {videos} that the metadata does not list"] += len(unlisted)
    return Table(
        columns=list(dict.fromkeys(column for table in tables for column in table.columns)),
        records=records,
        is_untyped=any(table.is_untyped for table in tables),
        decimal_comma=any(table.decimal_comma for table in tables),
    )


def _metadata(origin: Origin, folder: str, above: Parts = ()) -> Iterator[Parts]:
    for file in sorted(origin.finder.files_in(folder), key=lambda file: file.path):
        parts = (*above, storage.name_of(file.path))
        if not file.is_folder and parts[-1].lower() in _NAMES:
            yield parts
        elif file.is_folder and len(parts) <= _DEPTH:
            yield from _metadata(origin, file.path, parts)


def _class_folders(videos: list[Parts]) -> set[str]:
    """The folders that would be labels. Splits are none, but a lone `test` beside `control` is."""
    tops = {parts[0] for parts in videos if len(parts) > 1}
    if len(tops) > 1 and sum(top.lower() in SPLIT_NAMES for top in tops) == 1:
        return tops
    named = ([name for name in parts[:-1] if name.lower() not in SPLIT_NAMES] for parts in videos)
    return {names[0] for names in named if names}


def _lists_any(origin: Origin, table: Table, videos: list[Parts]) -> bool:
    """False for the metadata of thumbnails or of sound. Without videos, theirs may be elsewhere."""
    columns = _video_columns(origin, table)
    if not columns or not videos:
        return bool(columns)
    names = {_name_in(each) for parts in videos for each in (parts[-1], splitext(parts[-1])[0])}
    listed = (str(record.cells.get(column)) for record in table.records for column in columns)
    return not names.isdisjoint(map(_name_in, listed))


def _name_in(path: str) -> str:
    return unicodedata.normalize("NFC", PureWindowsPath(path.strip()).name).casefold()


def _open(origin: Origin, parts: Parts) -> Table:
    name = "/".join(parts)
    source = SourceFile(replace(origin, path=resolve(origin.path, name), name=name))
    if found := re.search(r"\b\w+_file_name", source.head[:10_000]):  # so that its header is known
        options = replace(origin.options, column={"video": found[0]})
        source.origin = replace(source.origin, options=options)
    return read_table(source)


def _video_columns(origin: Origin, table: Table) -> list[str]:
    usual = [column for column in table.columns if f"_{column}".endswith("_file_name")]
    own = [column for column in usual if column in ("file_name", "video_file_name")]
    given = given_columns(origin.options).get("video")
    return [given] if given and table.has(given) else own or usual


def _with_paths(origin: Origin, parts: Parts) -> Table:
    """The file's rows, with paths from the top folder and the split that those name."""
    table, name = _open(origin, parts), "/".join(parts)
    if not table.columns:
        return table
    columns = _video_columns(origin, table)
    if len(columns) != 1:
        raise ManifestError(
            f"{name} has {list_names(columns or table.columns)}, and not one column file_name; "
            "name the videos' column with --column video=NAME, or give --format folders"
        )
    column, is_split = columns[0], table.has("split") or table.has("subset")
    key = given_columns(origin.options).get("video", "video")

    def records() -> Iterator[TableRow]:
        for record in table.records:
            row = dict(record.cells)
            if isinstance(cell := row.pop(column, None), str) and not cells.is_blank(cell):
                path = cell.strip().replace("\\", "/").removeprefix("./")
                is_relative = not path.startswith("/") and "://" not in path
                cell = "/".join((*parts[:-1], path)) if is_relative else path
                folders = map(str.lower, cell.split("/")[:-1] if is_relative else parts[:-1])
                if not is_split:
                    row["split"] = next((each for each in folders if each in SPLIT_NAMES), None)
            yield TableRow(f"{name}:{record.place}", row | {key: cell}, record.hints)

    names = [key if each == column else each for each in table.columns]
    return replace(table, columns=names + ["split"] * (not is_split), records=records())


def _file_of(origin: Origin, record: TableRow) -> str | None:
    column = given_columns(origin.options).get("video", "video")
    try:
        path = cells.path(record.cells.get(column))
        file = origin.finder.find(resolve(origin.root, path))
    except (ValueError, FaultError):  # the row's parser reports it
        return None
    return file.path if file else None


TOOL = Tool(fits=_fits, read=_read, takes_files=False, takes_folders=True)
