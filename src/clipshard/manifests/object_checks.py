"""What shows of the rows' objects only once all sources are read."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from clipshard.errors import DatasetError, Fault
from clipshard.options import Options
from clipshard.records.dataset import load_info
from clipshard.records.rejections import Rejection
from .columns import annotation_columns, list_names, require_column
from .object_files import NameFit
from .object_refs import ObjectsRef
from .rows import UNPARSED, Row


def check_columns(
    options: Options,
    sources: Mapping[str, tuple[Sequence[str], Collection[str]]],
    remarks: Counter[str],
) -> None:
    """Takes each source's columns and fields. Raises `ManifestError` if none has a named column."""
    for option, column in annotation_columns(options).items():
        lacking = {name: own for name, (own, fields) in sources.items() if option not in fields}
        if lacking and len(lacking) == len(sources) and not _is_inherited(option, options):
            name = next(iter(lacking))
            require_column(name, column, lacking[name])
        # An export keeps its masks under its column of objects.
        if names := [name for name in lacking if "objects" not in sources[name][1]]:
            note = f"There is no column {column} in {list_names(names, 4)}, so no {option} there"
            remarks[note] += 1


def _is_inherited(option: str, options: Options) -> bool:
    for folder in filter(None, options.reuse[:1] or [options.like]):
        with suppress(DatasetError):  # the planner reports it
            return bool(load_info(folder).options.get(option) == getattr(options, option))
    return False


def settle_rows(
    rows: Sequence[Row], fits: Mapping[NameFit, int], remarks: Counter[str]
) -> Iterator[Row | Rejection]:
    """Rejects the rows that took another video's objects, and gives a folder of frames one rate.

    `fits` says how well the name of each video fits that of the annotations that it was given.
    """
    best: dict[tuple[str, str], tuple[int, str]] = defaultdict(lambda: (-1, ""))
    for (file, key, video), fit in fits.items():
        best[file, key] = max(best[file, key], (fit, video))
    rated = {row.file.path: row for row in reversed(rows) if row.file and row.file.frame_rate}
    for row in rows:
        if row.file is None:
            yield row
        elif fault := _misnamed(row, fits, best, remarks) or _misrated(row, rated):
            # Built without the other row, it would pass; so it stays rejected until it is mended.
            yield row.reject(fault, **{UNPARSED: ""})
        else:
            yield replace(row, file=first.file) if (first := rated.get(row.file.path)) else row


def _misnamed(
    row: Row,
    fits: Mapping[NameFit, int],
    best: Mapping[tuple[str, str], tuple[int, str]],
    remarks: Counter[str],
) -> Fault | None:
    if not isinstance(ref := row.objects, ObjectsRef) or row.file is None:
        return None
    if (fit := fits.get(NameFit(ref.file.path, ref.key, row.file.path))) is None:
        return None
    most, owner = best[ref.file.path, ref.key]
    if fit < most:
        return Fault(
            "mismatch",
            f"the objects that it would take from {ref.file.name} are those of {owner}; give its "
            "own file, or leave the cell blank if nothing is annotated",
        )
    if not fit:
        remarks["Took objects for {rows} from a file that names another video; check its cell"] += 1
    return None


def _misrated(row: Row, rated: Mapping[str, Row]) -> Fault | None:
    first = rated.get(row.file.path) if row.file and row.file.frame_rate else None
    if first is None or first.file == row.file:
        return None
    reason = f"its objects and those of {first.source} state two frame rates for one folder"
    return Fault("mismatch", f"{reason}; make them agree, or give --source-fps")
