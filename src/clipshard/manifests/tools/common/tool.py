"""How a tool's format is described."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Table, TableRow


@dataclass(frozen=True, kw_only=True)
class Tool:
    """`fits` is asked of every source, so it looks at little. `suffix` is for messages only.

    A file is read as a plain table if `--column` names one of the fields in `yields_to`.
    """

    fits: Callable[[SourceFile], bool]
    read: Callable[[SourceFile], Table]
    suffix: str = ""
    takes_folders: bool = False
    yields_to: tuple[str, ...] = ()


def span_table(records: Iterable[TableRow], *fields: str, spare: Iterable[str] = ()) -> Table:
    """Rows with a `video`, a `start`, an `end` and `fields`. Options may name `spare` columns."""
    fields = ("video", "start", "end", *fields)
    return Table(
        columns=list(dict.fromkeys((*fields, *spare))),
        records=records,
        preset={field: field for field in fields},
        is_fixed=True,
        is_untyped=True,
    )
