"""A dataset back to a manifest, which a person mends and builds again with `--reuse`."""

import os
from typing import NamedTuple

from clipshard import storage
from clipshard.columnar import Column
from clipshard.errors import OptionError, OutputError
from clipshard.records import layout
from clipshard.records.dataset import DatasetInfo, load_info
from clipshard.records.parts import tells_of_trust
from clipshard.records.provenance import SourcedClip, load_clips
from clipshard.text import plural
from .rows import make_rows
from .sheets import describe_excess, encode_csv, encode_xlsx, to_grid


class Export(NamedTuple):
    """The dataset `is_trusted` if only a build with `--trust-videos` copies all its clips."""

    clips: int
    rows: int
    notes: list[str]
    is_trusted: bool


def export_manifest(folder: str, output: str, *, overwrite: bool = False) -> Export:
    """Writes the dataset in `folder` to the .csv or .xlsx file `output`. Both are absolute."""
    name, is_workbook = storage.redact(output), output.lower().endswith(".xlsx")
    if not is_workbook and not output.lower().endswith(".csv"):
        raise OptionError(f"--output is {name!r}; give a name that ends in .csv or .xlsx")
    if _real(output).startswith(storage.join(_real(folder), "")):
        raise OutputError(f"{name} is inside the dataset; give an --output outside it")
    info = load_info(folder)
    if (existing := storage.stat(output)) and existing.is_folder:
        raise OutputError(f"{name} is a folder; give another --output")
    if existing and not overwrite:
        raise OutputError(
            f"{name} exists, and may hold your corrections; give another --output, or --overwrite"
        )
    clips = Column(load_clips(folder, info))
    grid = to_grid(*make_rows(clips, info))
    notes = _describe(folder, info, clips)
    if excess := describe_excess(grid):
        if is_workbook:
            raise OptionError(f"{excess}; export to a .csv file, and mend that with a program")
        notes.append(f"Mend it with a program or a text editor: {excess}")
    storage.write_bytes(output, encode_xlsx(grid) if is_workbook else encode_csv(grid))
    return Export(len(clips), len(grid) - 1, notes, tells_of_trust(info.notes))


def _real(path: str) -> str:
    return path if storage.is_remote(path) else os.path.realpath(path)


def _describe(folder: str, info: DatasetInfo, clips: Column[SourcedClip]) -> list[str]:
    notes = []
    if rejected := sum(info.rejected.values()):
        path = storage.redact(storage.join(folder, layout.REJECTED_FILE))
        notes.append(f"It leaves out {plural(rejected, 'rejected row')}; see {path}")
    if guessed := sum(clips.each("provenance.is_span_guessed")):
        notes.append(
            f"For {plural(guessed, 'clip')}, start and end are the times that the records cover: "
            "the dataset does not keep the spans that were asked for"
        )
    videos = zip(clips.each("entry.video"), clips.each("provenance.file.path"), strict=True)
    is_unplaced = any(video and not path for video, path in videos)
    if is_unplaced and not info.options.get("video_root"):
        notes.append(
            "The dataset does not say where its videos were; "
            "if you add clips or change spans, build with --video-root"
        )
    return notes
