"""The cells that may name a side file: tensors, signals, frame labels, objects and masks."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from clipshard import storage
from clipshard.errors import FaultError
from clipshard.records.objects.mask_files import describe_masks
from clipshard.records.objects.tracks import MaskSource
from . import cells, episode_columns, object_refs, paths
from .finder import resolve
from .object_files import ObjectFiles, ObjectRequest
from .object_refs import ObjectsRef
from .row_faults import RowFaults, SideFileError, parse_cells
from .tables.table import Hints, Origin, TableRow

_ARRAY_SUFFIXES = frozenset({".npy"})
_LABEL_SUFFIXES = frozenset({".txt", ".csv", ".npy"})
_TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"})


class SideFileParser:
    """Finds the side files of one table. `fields` has the column of each standard field."""

    def __init__(
        self, origin: Origin, fields: Mapping[str, str], object_files: ObjectFiles
    ) -> None:
        self._origin, self._object_files = origin, object_files
        self._objects, self._masks = fields.get("objects", ""), fields.get("masks", "")
        self._describe_masks = lru_cache(maxsize=2**16)(describe_masks)

    def read_ahead(self, records: Iterable[TableRow]) -> Iterable[TableRow]:
        """The same records, with the remote files of their objects fetched many at a time."""
        places = self._origin.root, self._origin.path
        if not self._objects or not any(map(storage.is_remote, places)):
            return records
        records, requests = list(records), []
        for record in records:
            cell = record.cells.get(self._objects)
            if isinstance(cell, str) and not cells.is_blank(cell):
                with suppress(ValueError, FaultError, SideFileError):  # `parse` reports it
                    requests.append(self._request(cell, record.hints))
        self._object_files.read_ahead(requests)
        return records

    def find_objects(
        self, record: TableRow, video: str | None, file: storage.File | None, trouble: RowFaults
    ) -> ObjectsRef | cells.Marker | None:
        """A tool's own row has the reference as its cell."""
        hints, kept = record.hints, dict[str, Any]()

        def find(cell: Any) -> ObjectsRef | cells.Marker:
            if isinstance(cell, ObjectsRef):
                return cell
            if marker := self._marker(cell):
                return marker
            request, paths = self._request(cell, hints), [video or "", file.path if file else ""]
            try:
                return self._object_files.find(request, hints.objects_key, paths)
            except FaultError as error:
                raise SideFileError(error.fault, storage.redact(request.file.path)) from None

        column = [("objects", self._objects, find)]
        objects = parse_cells(column, record.cells, trouble, kept).get("objects")
        if kept:
            trouble.kept[object_refs.FILE] = kept["objects"]
            trouble.kept[object_refs.FORMAT] = hints.objects_format
            trouble.kept[object_refs.KEY] = hints.objects_key
            trouble.kept[object_refs.WITH] = list(hints.objects_with) or None
        if isinstance(objects, ObjectsRef) and objects.fault:
            trouble.add(objects.fault)
        return objects

    def find_masks(
        self, record: TableRow, objects: ObjectsRef | cells.Marker | None, trouble: RowFaults
    ) -> MaskSource | cells.Marker | None:
        def find(cell: Any) -> MaskSource | cells.Marker:
            marker = self._marker(cell)
            if objects and (objects is cells.Marker.STORED) != bool(marker):
                raise ValueError(
                    "objects and masks are only kept together, so give the files of both, or "
                    "leave the objects blank to take them from the masks"
                )
            if marker:
                return marker
            found = self._side_file(cell, _ARRAY_SUFFIXES)
            try:
                return self._describe_masks(found)
            except FaultError as error:
                raise SideFileError(error.fault, storage.redact(found.path)) from None

        kept: dict[str, Any] = {}
        found = parse_cells([("masks", self._masks, find)], record.cells, trouble, kept)
        if kept:
            trouble.kept[object_refs.MASKS] = kept["masks"]
        return found.get("masks")

    def tensor(self, cell: Any) -> Any:
        if isinstance(cell, dict) and (path := cell.get(episode_columns.PATH)):
            try:
                return episode_columns.parse_column(cell, self._side_file(path, frozenset()))
            except SideFileError as error:  # the whole cell is to be kept
                raise FaultError(error.fault.kind, error.fault.reason) from None
        return self._marker(cell) or (
            cells.array(cell) if cells.is_inline(cell) else self._side_file(cell, _ARRAY_SUFFIXES)
        )

    def signal(self, cell: Any) -> storage.File | cells.Marker:
        return self._marker(cell) or self._side_file(cell, _TABLE_SUFFIXES)

    def frame_labels(self, cell: Any) -> tuple[str, ...] | storage.File | cells.Marker:
        if marker := self._marker(cell):
            return marker
        if cells.is_inline(cell):
            return cells.frame_labels(cell)
        try:
            return self._side_file(cell, _LABEL_SUFFIXES)
        except SideFileError:
            if re.search(r"[/\\]|\.[A-Za-z]\w*$|^[^\s,;|]+$", cells.text(cell)):
                raise
        return cells.frame_labels(cell)

    def _marker(self, cell: Any) -> cells.Marker | None:
        if not isinstance(cell, str) or cell.strip().lower() != cells.Marker.STORED:
            return None
        if not self._origin.options.reuse:
            raise ValueError("add --reuse with the dataset that stores it, or give its file")
        return cells.Marker.STORED

    def _side_file(self, cell: Any, suffixes: frozenset[str]) -> storage.File:
        """Side files lie under `--video-root`, or else beside the manifest."""
        origin, written = self._origin, cells.path(cell)
        for root in (origin.root, storage.parent(origin.path)):
            if file := origin.finder.find(resolve(root, written), suffixes):
                return file
        path = resolve(origin.root, written)
        raise SideFileError(paths.absent("file", path, origin).fault, path)

    def _request(self, cell: Any, hints: Hints) -> ObjectRequest:
        file, name = self._side_file(cell, frozenset()), storage.redact(cells.path(cell))
        return ObjectRequest(file, name, hints.objects_format, hints.objects_with)
