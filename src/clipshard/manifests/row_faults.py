"""What is wrong with a row. All its cells are parsed even so, for `rejected.jsonl` to keep."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from clipshard.errors import Fault, FaultError
from . import cells

CellParser = Callable[[Any], Any]
ParsedColumn = tuple[str, str, CellParser]  # a field's name, its column, and its cells' parser


class SideFileError(Exception):
    """A cell's file cannot be used. The rejected row keeps the `path` that was tried."""

    def __init__(self, fault: Fault, path: str) -> None:
        super().__init__(fault, path)
        self.fault, self.path = fault, path


@dataclass(slots=True)
class RowFaults:
    """A row's first fault, and the raw cells that `rejected.jsonl` keeps for correction."""

    fault: Fault | None = None
    kept: dict[str, Any] = field(default_factory=dict)

    def add(self, fault: Fault, **kept: Any) -> None:
        self.fault = self.fault or fault
        self.kept |= kept


def parse_cells(
    parsers: Sequence[ParsedColumn],
    row: Mapping[str, Any],
    trouble: RowFaults,
    kept: dict[str, Any],
) -> dict[str, Any]:
    """The cells that have a value, by name. One that cannot be parsed goes into `kept`."""
    values = {}
    for name, column, parser in parsers:
        if cells.is_blank(cell := row.get(column)):
            continue
        try:
            values[name] = parser(cell)
        except ValueError as error:
            trouble.add(Fault("bad_row", f"{name} is {cells.show(cell)}; {error}"))
            kept[name] = cell
        except FaultError as error:
            trouble.add(error.fault)
            kept[name] = cell
        except SideFileError as error:
            trouble.add(error.fault)
            kept[name] = error.path
    return values
