"""Something-Something v2: the class is `template` without its brackets, and `label` is the text."""

from collections.abc import Iterator

from clipshard.manifests.tables.table import Origin, Table, TableRow
from .layout import Layout, derive, names_no_video, rewriting, word


def _fits(origin: Origin, table: Table) -> bool:
    is_test_set = list(table.columns) == ["id"] and origin.path.lower().endswith(".json")
    return is_test_set or (table.has("template") and names_no_video(origin, table))


def _name_class(origin: Origin, record: TableRow) -> Iterator[TableRow]:
    name = word(record, "template").replace("[", "").replace("]", "")
    yield derive(record, template=[name])  # a list, as the names hold commas


LAYOUT = Layout(
    columns=("id",),
    fits=_fits,
    convert=rewriting(_name_class, video="id", id="id", label="template", text="label"),
)
