"""Public datasets, read as they are published.

Each module here but `layout` describes one as its `LAYOUT`. Adding a module adds a dataset.
"""

import importlib
import pkgutil

from clipshard.errors import ManifestError
from clipshard.manifests.tables.table import Origin, Table
from .layout import Layout

LAYOUTS: dict[str, Layout] = {
    module.name.replace("_", "-"): importlib.import_module(f"{__name__}.{module.name}").LAYOUT
    for module in sorted(pkgutil.iter_modules(__path__), key=lambda module: module.name)
    if module.name != "layout"
}
COLUMNS = frozenset(column for layout in LAYOUTS.values() for column in layout.columns)


def convert(origin: Origin, table: Table) -> Table:
    """The table in standard terms, if `--format` names a dataset or the table fits one."""
    if (name := origin.options.format) in LAYOUTS:
        layout = LAYOUTS[name]
        if not table.has(*layout.columns) or not (layout.columns or table.lines):
            wanted = f"the columns {', '.join(layout.columns)}" if layout.columns else "no header"
            raise ManifestError(f"{origin.name} does not fit --format {name}, which has {wanted}")
        return layout.convert(origin, table)
    for layout in LAYOUTS.values() if name is None else ():
        if table.has(*layout.columns) and layout.fits(origin, table):
            return layout.convert(origin, table)
    return table
