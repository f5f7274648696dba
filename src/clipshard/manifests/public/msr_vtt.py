"""MSR-VTT: a sentence a row, in CSV or in JSON, whose list of `videos` has their splits."""

from collections.abc import Iterator
from dataclasses import replace

from clipshard.manifests.tables.table import Origin, Table, TableRow
from .layout import Layout, derive, names_no_video, rewriting, word


def _fits(origin: Origin, table: Table) -> bool:
    return (table.has("sentence") or table.has("caption")) and names_no_video(origin, table)


def _convert(origin: Origin, table: Table) -> Table:
    videos = table.document.get("videos") if isinstance(table.document, dict) else None
    if not isinstance(videos, list) or table.has("split"):
        return replace(table, preset={"video": "video_id"})
    splits = {str(each.get("video_id")): each.get("split") for each in videos if type(each) is dict}

    def add_split(_: Origin, record: TableRow) -> Iterator[TableRow]:
        yield derive(record, split=splits.get(word(record, "video_id")))

    return rewriting(add_split, "split", video="video_id")(origin, table)


LAYOUT = Layout(columns=("video_id",), fits=_fits, convert=_convert)
