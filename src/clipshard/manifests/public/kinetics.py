"""Kinetics 400, 600 and 700: YouTube ids, with times in the untrimmed video."""

from collections.abc import Iterator

from clipshard.manifests.tables.table import Hints, Origin, TableRow
from .layout import Layout, derive, rewriting, word


def _place(origin: Origin, record: TableRow) -> Iterator[TableRow]:
    name, label, split = (word(record, key) for key in ("youtube_id", "label", "split"))
    start, end = (word(record, key).partition(".")[0] for key in ("time_start", "time_end"))
    trimmed = f"{name}_{start:0>6}_{end:0>6}"
    classes = ("", label, label.replace(" ", "_"))
    folders = dict.fromkeys(f"{a}/{b}/".lstrip("/") for a in ("", split) for b in classes)
    paths = [f"{at}{stem}".replace("//", "/") for stem in (name, trimmed) for at in folders]
    yield derive(record, Hints(also_try=paths[1:], trimmed_name=trimmed))


LAYOUT = Layout(
    columns=("youtube_id", "time_start", "time_end"),
    convert=rewriting(_place, video="youtube_id", start="time_start", end="time_end"),
)
