"""ActivityNet, and THUMOS in its layout: a `database` of videos with labelled segments."""

from collections.abc import Iterator

from clipshard.manifests.columns import normal_name
from clipshard.manifests.tables.table import Hints, Origin, TableRow
from .layout import Layout, count_unannotated, derive, malformed, rewriting, with_segment, word


def _segments(origin: Origin, record: TableRow) -> Iterator[TableRow]:
    record = derive(record, Hints(also_try=[f"v_{word(record, 'video')}"]))
    annotations = record.cells.get("annotations") or []
    if not annotations:
        count_unannotated(origin)
    for each in annotations if isinstance(annotations, list) else [annotations]:
        if isinstance(each, dict):
            cells = {normal_name(key): cell for key, cell in each.items()}
            times = [cells["start"], cells["end"]] if {"start", "end"} <= set(cells) else None
            labelled = derive(record, label=cells.get("label"))
            yield with_segment(labelled, cells.get("segment", times))
        else:
            yield malformed(record, each, "give each annotation a segment and a label")


LAYOUT = Layout(
    columns=("video", "annotations"),
    fits=lambda _, table: not table.is_untyped and not table.has("label"),
    convert=rewriting(_segments, "label", "start", "end", video="video"),
)
