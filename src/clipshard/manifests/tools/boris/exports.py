"""BORIS's exports. An aggregated one has a row an event, and a tabular one a row a key press.

Since version 8 each row lists its observation's videos, their lengths and the time offset. Before
that, a tabular export has the videos and the offset above its header, and an aggregated one none.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import Any, NamedTuple

from clipshard.manifests import cells
from clipshard.manifests.columns import normal_name
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.delimited import numbered_rows, split_line
from clipshard.manifests.tables.grids import to_records
from clipshard.manifests.tables.table import TableRow
from .clock import Observation
from .events import NO_SUBJECT, CodedEvent

_MOST_ABOVE_HEADER = 500
_VIDEO_COLUMNS = ("media_file_name", "media_file_path", "media_file")
_PLAYER = re.compile(r"player #(\d+):\s*", re.IGNORECASE)
_MODIFIER = re.compile(r"modifiers|modifier_#?\d+")
_SIGNED = re.compile(r"[-+]?\d{1,15}([.,]\d{1,20})?")


class _ExportSheet(NamedTuple):
    above: Sequence[Sequence[Any]]
    names: list[str]
    rows: Iterable[tuple[int | str, Sequence[Any]]]


def is_export(source: SourceFile) -> bool:
    return next(_sheets(source), None) is not None


def read_export(source: SourceFile) -> list[CodedEvent]:
    events, sheets = [], list(_sheets(source))
    for sheet in sheets:
        observations: dict[object, Observation] = {}
        for record in to_records(source.origin, sheet.names, sheet.rows):
            key = tuple(_word(record.cells, column) for column in ("observation_id", "source"))
            if key not in observations:
                observations[key] = _observation(sheet.above, record.cells)
            events.append(_event(record, observations[key]))
    for event in sorted(events, key=lambda event: event.start):
        observation = event.observation
        if not observation.has_every_video and event.video not in ("", *observation.videos):
            observation.videos.append(event.video)
    source.origin.remarks["Made no clip of {files} without events"] += not events
    if source.is_workbook:
        others = sum(map(bool, source.sheets.values())) - len(sheets)
        source.origin.remarks[f"Skipped the other sheets of {source.origin.name}"] += others
    return events


def _sheets(source: SourceFile) -> Iterator[_ExportSheet]:
    if source.is_workbook:
        for title, rows in source.sheets.items():
            if header := _find_header(rows[:_MOST_ABOVE_HEADER]):
                at, names = header
                prefix = f"{title}!" * (len(source.sheets) > 1)
                below = [(f"{prefix}{n}", row) for n, row in enumerate(rows[at + 1 :], at + 2)]
                yield _ExportSheet(rows[:at], names, below)
    elif "behavio" in source.head.lower():
        top = [line[:10_000] for line in source.head.split("\n")[:_MOST_ABOVE_HEADER]]
        for separator in "\t,;|":
            if header := _find_header(split_line(line, separator) for line in top):
                at, names = header
                above = [split_line(line, separator) for line in islice(top, at)]
                numbered = numbered_rows(source.origin, source.lines, at + 1, separator)
                yield _ExportSheet(above, names, numbered)


def _find_header(rows: Iterable[Sequence[Any]]) -> tuple[int, list[str]] | None:
    for index, row in enumerate(rows):
        names = ["" if cells.is_blank(cell) else normal_name(cell) for cell in row]
        found = set(names)
        has_times = "time" in found or {"start", "stop"} <= found
        has_kinds = found & {"status", "behavior_type"}
        has_videos = found.intersection(_VIDEO_COLUMNS) or {"source", "observation_id"} <= found
        is_someones_own = found & {"end", "end_time", "end_frame"}
        if "behavior" in found and has_times and has_kinds and has_videos and not is_someones_own:
            return index, names
    return None


def _observation(above: Sequence[Sequence[Any]], row: Mapping[str, Any]) -> Observation:
    """From the rows above the header, and the observation's first row."""
    filled = ([cell for cell in line if not cells.is_blank(cell)] for line in above)
    pairs = [(normal_name(line[0]), line[1]) for line in filled if len(line) > 1]
    facts = {**dict(pairs), **row}
    listed = _word(row, "source") or _word(row, *_VIDEO_COLUMNS)
    if _word(row, "observation_type").startswith("Media") and listed and not _PLAYER.match(listed):
        listed = f"player #1:{listed}"  # early releases of version 8 do not number a lone player
    players = _players(listed)
    for key, video in pairs:
        if key.startswith("player_#"):
            players.setdefault(key.removeprefix("player_#"), []).append(cells.text(video))
    found = Observation(
        _word(facts, "observation_id"),
        videos=players.get("1", []),
        has_every_video=bool(players),
        has_other_players=len(players) > 1,
    )
    try:
        found.offset = read_time(facts.get("time_offset") or 0, "the time offset")
    except ValueError as error:
        found.problem = str(error)
    with suppress(ValueError):  # what is not stated is measured
        total = _word(row, "total_length", "total_media_length", "media_total_length")
        found.total = read_time(total, "")
    with suppress(ValueError):
        lengths = _word(row, "media_duration").partition("|")[0].split(";")
        found.lengths = dict(zip(found.videos, (read_time(n, "") for n in lengths), strict=True))
    return found


def _players(listed: str) -> dict[str, list[str]]:
    """Of a cell such as `player #1:a.mp4;b.mp4|player #2:c.mp4`."""
    _, *parts = _PLAYER.split(listed)
    return {
        player: [video.strip() for video in videos.rstrip("|; ").split(";")]
        for player, videos in zip(parts[::2], parts[1::2], strict=True)
    }


def _event(record: TableRow, observation: Observation) -> CodedEvent:
    row, problem = record.cells, record.hints.problem
    is_tabular = "stop" not in row and "time" in row
    kind = _word(row, *(("status", "behavior_type") if is_tabular else ("behavior_type",))).upper()
    kinds = ("START", "STOP", "POINT") if is_tabular else ("STATE", "POINT")
    start, end = Fraction(0), None
    try:
        start = read_time(row.get("time" if is_tabular else "start"), "its time")
        end = read_time(row.get("stop"), "its stop") if kind == "STATE" else None
        if kind not in kinds:
            raise ValueError(f"its type is {cells.show(kind)}; give {' or '.join(kinds)}")
    except ValueError as error:
        problem = problem or str(error)
    video = _word(row, *_VIDEO_COLUMNS)
    modifiers = (_word(row, column) for column in row if _MODIFIER.fullmatch(column))
    return CodedEvent(
        place=record.place,
        observation=observation,
        subject=_word(row, "subject") or NO_SUBJECT,
        behavior=_word(row, "behavior"),
        modifiers=split_modifiers("|".join(modifiers)),
        kind=kind,
        start=start,
        end=end,
        video="" if video in ("NA", "LIVE", "Not found") else video,
        cells={column: cell for column, cell in row.items() if column},
        problem=problem,
    )


def split_modifiers(joined: str) -> tuple[str, ...]:
    return tuple(each for each in joined.split("|") if each not in ("", "None"))


def read_time(cell: Any, what: str) -> Fraction:
    """Seconds, which an offset can make negative or as large as a date. Raises `ValueError`.

    BORIS marks no thousands, so a comma is a decimal one.
    """
    try:
        if isinstance(cell, str | int | float) and _SIGNED.fullmatch(spelled := cells.text(cell)):
            return Fraction(spelled.replace(",", "."))
        return cells.seconds(cell, decimal_comma=True)
    except ValueError:
        raise ValueError(f"{what} is {cells.show(cell)}; give seconds, such as 12.5") from None


def _word(row: Mapping[str, Any], *columns: str) -> str:
    """The first of those cells that is filled, as text."""
    filled = (row[column] for column in columns if not cells.is_blank(row.get(column)))
    return cells.name(str(next(filled, "")))
