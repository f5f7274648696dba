"""Tells which kind of source a file is, and opens it."""

from clipshard.errors import FaultError
from clipshard.media.demux.choice import no_such_track
from clipshard.media.files import Files
from clipshard.media.sources import VideoSource
from clipshard.media.timing import FrameTable
from clipshard.options import Options
from clipshard.storage import File, pointers
from .stills.cubes import NPY_MAGIC, Cube
from .stills.folders import ImageFolder
from .stills.stacks import Stack, is_stack
from .video import VideoFile

_last_table: dict[object, FrameTable] = {}  # a long video's next run need not be scanned again


def open_source(file: File, options: Options, files: Files) -> VideoSource:
    """Goes by what the file holds, never by its name. `options` are those of its stream."""
    files.confirm(file)
    track = options.video_track if file.track is None else file.track
    if (stills := _open_stills(file, options, files)) is None:
        return VideoFile(file, files, options, track)
    if track:
        stills.close()
        raise no_such_track(track, "only images, which are track 0")
    return stills


def table_of(video: File, source: VideoSource, known: FrameTable | None = None) -> FrameTable:
    """`known` is the table, if another process has found it."""
    if not isinstance(source, VideoFile):
        return source.table()
    if (key := (video, source.choice, source.frame_rate)) not in _last_table:
        _last_table.clear()
        _last_table[key] = known or source.table()
    return _last_table[key]


def _open_stills(file: File, options: Options, files: Files) -> VideoSource | None:
    if file.is_folder:
        return ImageFolder(file, files, options)
    if file.size == 0:
        raise FaultError("unreadable", "the file is empty (0 bytes)")
    stream = files.open(file)
    try:
        head = stream.read_at(0, pointers.HEAD_BYTES)
        if head.startswith(NPY_MAGIC):
            return Cube(stream, options)
    except BaseException:
        stream.close()
        raise
    stream.close()
    if pointer := pointers.describe_pointer(head):
        raise FaultError("unreadable", f"it is {pointer}")
    return Stack(file, files, options) if is_stack(head) else None
