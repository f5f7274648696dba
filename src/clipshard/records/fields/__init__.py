"""The kinds of field. Adding a module here, with a subclass of `Field`, adds a kind."""

import importlib
import pkgutil
from typing import Any

from clipshard.errors import UnknownKindError
from .base import KINDS, Field, ManifestColumn

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def field_from_json(data: dict[str, Any]) -> Field:
    values: Any = {
        key: tuple(item) if isinstance(item, list) else item for key, item in data.items()
    }
    if values.pop("kind") not in KINDS:
        raise UnknownKindError(f"a field of the kind {data['kind']!r}")
    return KINDS[data["kind"]](**values)


def field_for(column: ManifestColumn, notes: list[str]) -> Field:
    """The field of the first kind that takes the column. The general kinds are asked last."""
    kinds = sorted(KINDS.values(), key=lambda kind: (kind.is_general, kind.kind))
    return next(filter(None, (kind.from_column(column, notes) for kind in kinds)))
