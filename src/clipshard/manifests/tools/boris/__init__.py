"""BORIS: its aggregated and tabular exports, and its project files."""

from clipshard.errors import ManifestError
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Table
from clipshard.manifests.tools.common.tool import Tool
from .events import tabulate
from .exports import is_export, read_export
from .projects import is_project, read_project


def _read(source: SourceFile) -> Table:
    if is_project(source):
        return tabulate(source.origin, read_project(source))
    if is_export(source):
        return tabulate(source.origin, read_export(source))
    raise ManifestError(
        f"{source.origin.name} is no BORIS project, nor an export with its columns Subject, "
        "Behavior and Time or Start; in BORIS, export the aggregated or the tabular events"
    )


TOOL = Tool(
    fits=lambda source: is_project(source) or is_export(source),
    read=_read,
    suffix=".csv",
    yields_to=("end", "end_frame"),
)
