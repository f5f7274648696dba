"""Annotation tools' files, read as the tools write them.

Each module here but `common` describes one format as its `TOOL`. Adding a module adds a format.
"""

import importlib
import pkgutil
from collections import Counter
from dataclasses import replace

from clipshard import storage
from clipshard.errors import OptionError
from clipshard.manifests.columns import field_of, given_columns, list_names
from clipshard.manifests.span_columns import SPAN_FIELDS
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Origin, SeenSoFar, Table
from clipshard.options import Options
from .common.object_rows import table_of_objects
from .common.tiers import check_tiers
from .common.tool import Tool

TOOLS: dict[str, Tool] = {
    module.name.replace("_", "-"): importlib.import_module(f"{__name__}.{module.name}").TOOL
    for module in sorted(pkgutil.iter_modules(__path__), key=lambda module: module.name)
    if module.name != "common"
}


def read_tool(source: SourceFile) -> tuple[Origin, Table] | None:
    """The source's rows, if `--format` names a tool or the content is that of one."""
    origin, is_folder = source.origin, source.is_folder
    for owner, tool in TOOLS.items():
        if tool.is_auxiliary and tool.takes(source) and tool.is_auxiliary(source):
            origin.remarks[f"Applied {origin.name} only to files in the format {owner}"] += 1
            return origin, Table(columns=(), records=())
    name = origin.options.format or _detect(source)
    if name not in TOOLS:
        return None
    tool = TOOLS[name]
    if is_folder and not tool.takes_folders:
        raise OptionError(
            f"--format {name} needs files, and {origin.path} is a folder; "
            f"give them with a pattern in quotes, such as '{origin.path}/**/*{tool.suffix}'"
        )
    if not tool.takes(source):
        raise OptionError(f"--format {name} needs a folder, and {origin.name} is a file")
    source.format = name
    if tool.read_objects:
        root = root_of_objects(origin.path, is_folder, origin.options)
        source.origin = origin = replace(origin, root=root)
    if tool.read:
        table = tool.read(source)
    else:
        assert tool.read_objects
        table = table_of_objects(source, tool.read_objects(source))
    is_labelled = "label" in (*table.preset, *_given(origin))
    if origin.options.timeline and "text" in table.preset and not is_labelled:
        origin.remarks["Text is no frame label; --column label=text makes it one"] += 1
    return _without_span_columns(origin) if table.is_fixed else origin, table


def root_of_objects(path: str, is_folder: bool, options: Options) -> str:
    """The base of the relative paths in a file or folder of objects."""
    return storage.absolute(options.video_root or (path if is_folder else storage.parent(path)))


def check_together(options: Options, seen: SeenSoFar, remarks: Counter[str]) -> None:
    """What only shows once all sources are read. Raises `OptionError` for an unknown tier."""
    check_tiers(options, seen.tiers, remarks)
    if options.label_fps and "label_fps" not in seen.used_options:
        remarks["--label-fps was not used, as no source has Label Studio's frames"] += 1
    if shared := [storage.name_of(path) for path, each in seen.coders.items() if len(each) > 1]:
        remarks[
            f"Several files, observations or tasks lead to one video ({list_names(shared, 4)}), "
            "and all were taken; give only one, or put each one's own video at its path"
        ] += 1


def _detect(source: SourceFile) -> str | None:
    given = _given(source.origin)
    for name, tool in TOOLS.items():
        if tool.is_fallback or not tool.takes(source) or not tool.fits(source):
            continue
        if given.isdisjoint(tool.yields_to):
            return name
        source.origin.remarks[
            f"Read {{files}} by --column or --path-template alone; --format {name} follows "
            "the rules of the tool that wrote it"
        ] += 1
    return None


def _given(origin: Origin) -> set[str | None]:
    """The fields that the options take from columns."""
    options = origin.options
    return {*given_columns(options), "video" if options.path_template else None}


def _without_span_columns(origin: Origin) -> Origin:
    """The tool's rules give the video and the span, so no other column may."""
    options = origin.options
    kept = {name for name, _ in options.kept_columns}
    dropped = [key for key in options.column if field_of(key) in ("video", *SPAN_FIELDS)]
    if not (dropped := [key for key in dropped if key not in kept]):
        return origin
    origin.remarks[f"Ignored --column for {list_names(dropped)}, which the tool's file gives"] += 1
    column = {key: name for key, name in options.column.items() if key not in dropped}
    return replace(origin, options=replace(options, column=column))
