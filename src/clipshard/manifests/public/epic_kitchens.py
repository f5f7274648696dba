"""EPIC-KITCHENS 55 and 100. The times are used: its frame numbers are of frames extracted at 60."""

from collections.abc import Iterator

from clipshard.manifests.tables.table import Hints, Origin, TableRow
from .layout import Layout, derive, rewriting, word


def _place(origin: Origin, record: TableRow) -> Iterator[TableRow]:
    name, person = word(record, "video_id"), word(record, "participant_id")
    yield derive(record, Hints(also_try=(f"{person}/videos/{name}", f"{person}/{name}")))


LAYOUT = Layout(
    columns=("participant_id", "video_id", "start_timestamp", "stop_timestamp"),
    convert=rewriting(
        _place,
        video="video_id",
        id="narration_id",
        label="verb",
        text="narration",
        start="start_timestamp",
        end="stop_timestamp",
    ),
)
