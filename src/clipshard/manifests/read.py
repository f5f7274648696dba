"""Sources to rows."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from clipshard import storage
from clipshard.collector import collector_paused
from clipshard.columnar import Column
from clipshard.errors import ManifestError, OptionError
from clipshard.options import Options
from clipshard.records.rejections import Rejection
from clipshard.text import plural
from . import public, tables, tools
from .columns import check_names, describe_unused, list_names
from .finder import Finder
from .lerobot import info as lerobot
from .lerobot.table import name_datasets, read_lerobot, refuse_datasets_under
from .object_checks import check_columns, settle_rows
from .object_files import ObjectFiles
from .parsing import RowParser
from .rows import PLANNED, Manifest, Row
from .sources import Source, SourceItem, expand
from .stream_columns import check_stream_names, setting_names
from .tables.content import SourceFile
from .tables.exported import is_exported_file, read_exported
from .tables.folders import read_folder
from .tables.objects import read_data_frame, read_dicts
from .tables.rejected import is_rejected_file, read_rejected
from .tables.table import Origin, SeenSoFar, Table
from .text import TextReader

_COUNTED = "row video file cue task annotation observation prediction result"


@collector_paused()
def read_manifest(source: Source, options: Options) -> Manifest:
    """Reads every source, and finds the files that its rows name with one listing a folder.

    Each row ends in `rows` or `rejections`, or is counted in a note where its format says that it
    is no clip. Raises `ManifestError` for a source that cannot be used at all.
    """
    _check_options(options)
    finder, texts, seen = Finder(), TextReader(options.text_encoding), SeenSoFar()
    remarks: Counter[str] = Counter()
    repeats: Counter[str] = Counter()
    rows, rejections = Column[Row](), Column[Rejection]()
    parts = expand(source, finder)
    files = (part.content for part in parts if isinstance(part.content, storage.File))
    given = tuple(file.path for file in files if not file.is_folder)
    shared = Origin("", "", "", options, finder, texts, remarks, seen, given=given)
    object_files, headers = ObjectFiles(shared), {}
    robots = name_datasets(parts, options, texts)
    for number, part in enumerate(parts):
        path, root = _locate(part, options)
        origin = replace(shared, path=path, name=part.name, root=root)
        if number in robots:
            origin, table = read_lerobot(origin, *robots[number], has_split=bool(part.split))
        else:
            origin, table = _open(part, origin)
        if not table.columns:
            continue
        parser = RowParser(origin, table, part.split, repeats, object_files)
        headers[part.name] = table.columns, parser.fields
        records = parser.side_files.read_ahead(table.records)
        _divide(
            map(parser.parse, records, itertools.count(len(rows) + len(rejections))),
            rows,
            rejections,
        )
        if parser.unused and not table.preset:
            remarks[describe_unused(parser.unused)] += 1
    tools.check_together(options, seen, remarks)
    check_columns(options, headers, remarks)
    if any(rows.each("objects")):
        unsettled, rows = rows, Column()
        _divide(settle_rows(unsettled, object_files.fits, remarks), rows, rejections)
    notes = (*texts.notes(), *(_spell(each, count) for each, count in remarks.items() if count))
    if not rows and not rejections:
        names = list_names([part.name for part in parts])
        raise ManifestError(". ".join((f"there are no rows in {names}", *notes)))
    if options.split and None in rows.each("split"):
        rejections = Column(map(_with_split_settled, rejections))
    return Manifest(rows=rows, rejections=rejections, notes=notes)


def _divide(
    found: Iterable[Row | Rejection], rows: Column[Row], rejections: Column[Rejection]
) -> None:
    for each in found:
        if isinstance(each, Row):
            rows.append(each)
        else:
            rejections.append(each)


def _with_split_settled(rejection: Rejection) -> Rejection:
    """`--split` is leaving named splits alone, which a build of the rejected rows cannot see."""
    has_split = "split" in rejection.row
    return replace(rejection, row={**rejection.row, PLANNED: True}) if has_split else rejection


def _check_options(options: Options) -> None:
    check_names(options, setting_names(options))
    check_stream_names(options)
    names = (*tables.NAMES, *public.LAYOUTS, *tools.TOOLS, lerobot.FORMAT)
    if options.format is not None and options.format not in names:
        raise OptionError(f"--format is {options.format!r}; give one of {', '.join(names)}")


def _locate(part: SourceItem, options: Options) -> tuple[str, str]:
    """The source's path, and the base of the relative paths in it."""
    is_file = isinstance(part.content, storage.File)
    path = part.content.path if is_file else storage.absolute(part.name)
    is_folder = is_file and part.content.is_folder
    return path, path if is_folder else storage.absolute(options.video_root or storage.parent(path))


def _open(part: SourceItem, origin: Origin) -> tuple[Origin, Table]:
    is_folder = isinstance(part.content, storage.File) and part.content.is_folder
    source = SourceFile(origin, is_folder=is_folder)
    if isinstance(part.content, list):
        table = read_dicts(origin, part.content)
    elif not isinstance(part.content, storage.File):
        table = read_data_frame(part.content)
    elif opened := tools.read_tool(source):
        return opened
    elif is_folder:
        refuse_datasets_under(origin)
        return origin, read_folder(origin)
    elif origin.options.format == "folders":
        raise OptionError(f"--format folders needs a folder, and {origin.name} is a file")
    else:
        table = tables.read_table(source)
    if is_exported_file(table):
        return read_exported(origin, table)
    if is_rejected_file(table):
        return read_rejected(origin, table)
    return origin, public.convert(origin, table) if table.columns else table


def _spell(remark: str, count: int) -> str:
    for noun in _COUNTED.split():
        remark = remark.replace(f"{{{noun}s}}", plural(count, noun))
    return remark
