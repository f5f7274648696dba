"""Tells which kind of source a file is, and opens it."""

from clipshard.errors import FaultError
from clipshard.media.files import Files
from clipshard.media.sources import VideoSource
from clipshard.options import Options
from clipshard.storage import File, pointers
from .stills.cubes import NPY_MAGIC, Cube
from .stills.folders import ImageFolder
from .stills.stacks import Stack, is_stack
from .video import VideoFile


def open_source(file: File, options: Options, files: Files) -> VideoSource:
    """Goes by what the file holds, never by its name."""
    files.confirm(file)
    if file.is_folder:
        return ImageFolder(file, files, options)
    if file.size == 0:
        raise FaultError("unreadable", "the file is empty (0 bytes)")
    stream = files.open(file)
    try:
        head = stream.read_at(0, pointers.HEAD_BYTES)
        if head.startswith(NPY_MAGIC):
            return Cube(stream, options.source_fps)
    except BaseException:
        stream.close()
        raise
    stream.close()
    if pointer := pointers.describe_pointer(head):
        raise FaultError("unreadable", f"it is {pointer}")
    if is_stack(head):
        return Stack(file, files, options.source_fps)
    return VideoFile(file, files, options.source_fps)
