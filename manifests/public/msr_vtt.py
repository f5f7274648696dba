"""MSR-VTT: a sentence a row, in CSV or under the JSON file's `sentences`."""

from dataclasses import replace

from ..tables import Origin, Table
from .layout import Layout, names_no_video


def _fits(origin: Origin, table: Table) -> bool:
    return (table.has("sentence") or table.has("caption")) and names_no_video(origin, table)


LAYOUT = Layout(
    columns=("video_id",),
    fits=_fits,
    convert=lambda _, table: replace(table, preset={"video": "video_id"}),
)
