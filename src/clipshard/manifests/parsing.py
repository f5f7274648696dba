"""Records to rows: each cell parsed, and each file found."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

from clipshard import storage
from clipshard.errors import Fault, FaultError, ManifestError
from clipshard.options import Options
from clipshard.records.rejections import Rejection
from clipshard.records.spans import Span
from . import cells, paths
from .columns import FIELDS, groups_by_feature, list_names, match_columns
from .object_files import ObjectFiles
from .object_refs import ObjectsRef
from .row_faults import CellParser, RowFaults, parse_cells
from .rows import ALSO_TRY, AS_WRITTEN, TRIMMED_NAME, UNPARSED, WHOLE, Row, base_id
from .side_columns import SideFileParser
from .span_columns import describe_units, seconds_in
from .stream_columns import match_stream_columns
from .streams import StreamParser
from .tables.table import NO_HINTS, Hints, Origin, Table, TableRow

_ZERO = Fraction(0)
_REMEMBERED_VIDEOS = 2**16


class RowParser:
    """Parses the records of one table. `repeats` counts clips by id, over all tables."""

    def __init__(
        self,
        origin: Origin,
        table: Table,
        split: str | None,
        repeats: Counter[str],
        object_files: ObjectFiles,
    ) -> None:
        options = origin.options
        self._origin, self._split, self._repeats = origin, split, repeats
        streams = match_stream_columns(origin.name, table, options)
        fields, extras = match_columns(
            origin.name, table.columns, table.preset, options, table.is_fixed, streams.values()
        )
        self._template = None
        if options.path_template:
            self._template = paths.PathTemplate(options.path_template, origin, table, fields)
        self._found: dict[Any, tuple[str, storage.File]] = {}
        self._numbered: set[tuple[str | None, str]] = set()
        self._video, self._objects = fields.get("video"), fields.get("objects")
        self.fields, self.side_files = fields, SideFileParser(origin, fields, object_files)
        self._has_video = bool(self._template or self._video)
        needs_video = options.stream or options.depth or not (options.tensor or options.feature)
        if needs_video and not self._has_video:
            raise ManifestError(
                f"{origin.name} has no column of videos, only {list_names(table.columns)}; name it "
                "with --column video=NAME, or build the paths with --path-template"
            )
        origin.remarks.update(_describe_columns(fields, extras, options))
        self._is_grouped_by_feature = groups_by_feature(fields, extras, table.preset, options)
        parsers = self._field_parsers(table, fields)
        self._fields = [
            (name, column, parsers[name])
            for name, column in fields.items()
            if name not in ("video", "objects", "masks") and not (name == "split" and split)
        ]
        feature = partial(
            cells.feature, is_untyped=table.is_untyped, decimal_comma=table.decimal_comma
        )
        own: dict[str, CellParser] = dict.fromkeys(options.feature, feature)
        own |= dict.fromkeys(options.signal, self.side_files.signal)
        tensor = self.side_files.tensor
        self._extras = [(name, each, own.get(name, tensor)) for name, each in extras.items()]
        self._streams = None
        if self._has_video and (streams or options.video_track is not None):
            self._streams = StreamParser(origin, streams, table.decimal_comma)
        in_template = self._template.columns.values() if self._template else ()
        used = {"", *fields.values(), *extras.values(), *streams.values(), *in_template}
        self.unused = [column for column in table.columns if column not in used]

    def parse(self, record: TableRow, position: int) -> Row | Rejection:
        trouble, hints = RowFaults(), record.hints
        if hints.problem:
            trouble.add(Fault("bad_row", hints.problem), **{UNPARSED: hints.unparsed or ""})
        values = parse_cells(self._fields, record.cells, trouble, trouble.kept)
        extras: dict[str, Any] = {}
        if self._extras:
            extras |= parse_cells(self._extras, record.cells, trouble, extras)
        span = _span(values, trouble)
        video, file = self._find_video(record, trouble) if self._has_video else (None, None)
        if self._streams:
            file, further, fault = self._streams.parse(record, video or "", file)
            extras = further | extras
            if fault:
                trouble.add(fault)
        side = self.side_files
        objects = side.find_objects(record, video, file, trouble) if self._objects else None
        masks = side.find_masks(record, objects, trouble) if "masks" in self.fields else None
        if isinstance(masks, cells.Marker):  # masks are kept with their objects
            objects, masks = masks, None
        rate = objects.frame_rate if isinstance(objects, ObjectsRef) else None
        if rate and file and file.is_folder and not self._origin.options.source_fps:
            file = replace(file, frame_rate=rate)
        trimmed = hints.trimmed_name
        if file and trimmed and storage.name_of(file.path).startswith(trimmed):
            span = WHOLE
        name = values.get("id")
        if name and name == hints.default_id and not self._keeps_id(name, video, span, hints):
            del values["id"]
        labels = values.get("label", ())
        is_named = video is None or "id" in values
        row = Row(
            source=f"{self._origin.name}:{record.place}",
            video=video,
            file=file,
            id=values.get("id"),
            labels=labels,
            span=span,
            split=self._split or values.get("split"),
            group=values.get("group"),
            text=values.get("text"),
            tokens=values.get("tokens"),
            frame_labels=values.get("frame_labels"),
            objects=objects,
            masks=masks,
            extras=extras,
            position=position,
            repeat=1 if is_named else self._count(video or "", span, labels, hints.repeat, trouble),
            is_planned=hints.is_planned,
            window=hints.window,
            uncut=hints.uncut,
            episode=hints.episode,
            exported_from=hints.exported_from,
            is_grouped_by_feature=self._is_grouped_by_feature,
        )
        return row if trouble.fault is None else row.reject(trouble.fault, **trouble.kept)

    def _field_parsers(self, table: Table, fields: Mapping[str, str]) -> dict[str, CellParser]:
        separators = ";|" if self._origin.options.multi_label != "auto" else ""
        if fields.get("label") == "labels" and table.is_untyped:
            separators = ";|,"

        def time(side: str) -> CellParser:
            unit = seconds_in(fields.get(side, ""))
            parser = cells.seconds if unit == 1 else partial(cells.scaled_seconds, unit=unit)
            return _cached(partial(parser, decimal_comma=table.decimal_comma))

        return {
            "id": cells.text,
            "label": _cached(partial(cells.labels, separators=separators)),
            "start": time("start"),
            "end": time("end"),
            "start_frame": cells.frame_number,
            "end_frame": cells.frame_number,
            "split": _cached(cells.split),
            "group": cells.name,
            "text": cells.text,
            "tokens": cells.tokens,
            "frame_labels": self.side_files.frame_labels,
        }

    def _keeps_id(self, name: str, video: str | None, span: Span, hints: Hints) -> bool:
        """Of default ids, only one that ends in `#n` cannot be made again from its row.

        It stays with the first row that still has its video and span.
        """
        stem, _, number = name.rpartition("#")
        key = hints.exported_from, name
        if not number.isdigit() or stem != base_id(video or "", span) or key in self._numbered:
            return False
        self._numbered.add(key)
        return True

    def _count(
        self, video: str, span: Span, labels: tuple[str, ...], least: int, trouble: RowFaults
    ) -> int:
        if not trouble.kept.keys().isdisjoint(("start", "end", "start_frame", "end_frame")):
            return 1  # the row's clip cannot be identified
        key = base_id(video, span)
        repeat = max(self._repeats.get(key, 0) + 1, least)
        clips = len(labels) if labels and self._origin.options.multi_label == "no" else 1
        self._repeats[key] = repeat + clips - 1
        return repeat

    def _find_video(
        self, record: TableRow, trouble: RowFaults
    ) -> tuple[str | None, storage.File | None]:
        cell = record.cells.get(self._video or "")
        is_plain = type(cell) is str and self._template is None and record.hints is NO_HINTS
        if is_plain and cell in self._found:
            return self._found[cell]
        try:
            if self._template:
                cell = self._template.fill(record.cells)
            if cells.is_blank(cell):
                raise ValueError("give its path")
            places = paths.places_of(cells.path(cell), record.hints, self._origin)
        except ValueError as error:
            fault = Fault("bad_row", f"the row names no video; {error}")
            trouble.add(fault, video="", **{AS_WRITTEN: None})
            return "", None
        try:
            found = paths.locate(places, self._origin, record.hints.exported_from)
        except FaultError as error:
            others = list(record.hints.also_try) if len(places) > 1 else []
            kept = {ALSO_TRY: others or None, TRIMMED_NAME: record.hints.trimmed_name}
            trouble.add(error.fault, video=storage.redact(places[0].path), **kept)
            return storage.redact(places[0].written), None
        if is_plain:
            if len(self._found) == _REMEMBERED_VIDEOS:
                self._found.clear()
            self._found[cell] = found
        return found


def _describe_columns(
    fields: Mapping[str, str], extras: Mapping[str, str], options: Options
) -> Iterator[str]:
    """Notes on the columns that may not be taken as the user expects."""
    if "start" in fields and "end" not in fields:
        yield "There is a start column and no end: clips run to the video's end"
    if note := describe_units(fields):
        yield note
    filled = {*fields, "video"} if options.path_template else set(fields)
    for name in options.feature:
        column = extras[name]
        role = next((field for field, aliases in FIELDS.items() if column in aliases), None)
        if role and role not in filled and column not in fields.values():
            advice = f"--column {role}={column} makes it that too"
            yield f"The feature {name} is not taken as the {role}; {advice}"


def _span(values: dict[str, Any], trouble: RowFaults) -> Span:
    if "start" in values or "end" in values:
        span = Span(values.get("start", _ZERO), values.get("end"))
        for side, other in (("start", "end"), ("end", "start")):
            frame = values.get(f"{side}_frame")
            if frame and side not in values and f"{other}_frame" not in values:
                reason = f"it has {other} in seconds and {side}_frame; give both in one unit"
                trouble.add(Fault("bad_row", reason), **{f"{side}_frame": int(frame)})
    elif "start_frame" in values or "end_frame" in values:
        span = Span(values.get("start_frame", _ZERO), values.get("end_frame"), "frames")
    else:
        return WHOLE
    if span.end is not None and span.end <= span.start:
        times = f"ends at {float(span.end):.10g} and starts at {float(span.start):.10g}"
        trouble.add(Fault("bad_row", f"the span {times}; give an end after the start"))
    return span


def _cached(parser: CellParser) -> CellParser:
    """Rows that repeat a text share its value, which saves both time and memory."""
    remembering = lru_cache(maxsize=2**16)(parser)
    return lambda cell: remembering(cell) if type(cell) is str else parser(cell)
