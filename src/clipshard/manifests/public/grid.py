"""GRID: an `.align` file a video, with a line `start end word` for each word."""

import functools
import posixpath
import re
from collections import defaultdict
from fractions import Fraction

from clipshard import storage
from clipshard.manifests.finder import VIDEO_SUFFIXES, Finder, resolve, suffix_of
from clipshard.manifests.tables.table import Hints, Origin, Table, TableRow, unparsed
from .layout import Layout

_LINE = re.compile(r"(\d{1,12})\s+(\d{1,12})\s+(\S+)")
_TICKS_A_SECOND = 25_000
_SILENCES = ("sil", "sp")
_COLUMNS = ("video", "text", "label", "start", "end")


def _convert(origin: Origin, table: Table) -> Table:
    lines = {number: line for number, line in enumerate(map(str.strip, table.lines), 1) if line}
    words = {}
    for number, line in lines.items():
        if (found := _LINE.fullmatch(line)) is None:
            bad = unparsed(number, line, "give each line as: start end word")
            return Table(columns=_COLUMNS, records=[bad])
        if found[3] not in _SILENCES:
            words[number] = found
    video, *others = _paths(origin)
    cells = {"video": video, "text": " ".join(found[3] for found in words.values())}
    hints = Hints(also_try=others)
    if not origin.options.timeline or not words:
        return Table(columns=_COLUMNS, records=[TableRow(1, cells, hints)])
    records = []
    for number, found in words.items():
        start, end = (Fraction(int(found[side]), _TICKS_A_SECOND) for side in (1, 2))
        records.append(
            TableRow(number, cells | {"label": found[3], "start": start, "end": end}, hints)
        )
    return Table(columns=_COLUMNS, records=records)


def _paths(origin: Origin) -> list[str]:
    """Speakers say the same sentences, so the speaker's folder comes first."""
    stem = storage.name_of(origin.path).partition(".")[0]
    speakers = re.findall(r"[/\\](s\d+)(?=[/\\])", origin.path)[-1:]
    folders = [*speakers, "", "../video", "../videos"]
    paths = [posixpath.join(folder, stem) for folder in folders]
    if any(origin.finder.holds(resolve(origin.root, path)) for path in paths):
        return paths
    # Copies put a prefix before the sentence's code.
    code = stem.rpartition("_")[2]
    prefixed = [
        posixpath.join(folder, name)
        for folder in folders
        for name in _by_code(origin.finder, resolve(origin.root, folder)).get(code, ())
    ]
    return prefixed if len({resolve(origin.root, path) for path in prefixed}) == 1 else paths


@functools.lru_cache(maxsize=8)
def _by_code(finder: Finder, folder: str) -> dict[str, list[str]]:
    names = defaultdict(list)
    for file in finder.files_in(folder):
        if suffix_of(name := storage.name_of(file.path)) in VIDEO_SUFFIXES:
            names[posixpath.splitext(name)[0].rpartition("_")[2]].append(name)
    return names


LAYOUT = Layout(
    fits=lambda origin, _: origin.path.lower().removesuffix(".gz").endswith(".align"),
    convert=_convert,
)
