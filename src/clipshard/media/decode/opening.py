"""Tells which kind of source a file is, and opens it."""

from clipshard.errors import FaultError
from clipshard.media.files import Files
from clipshard.media.sources import VideoSource
from clipshard.options import Options
from clipshard.storage import File
from .stills import NPY_MAGIC, Cube, ImageFolder
from .video import VideoFile


def open_source(file: File, options: Options, files: Files) -> VideoSource:
    """Goes by what the file holds, never by its name."""
    file = files.refresh(file)
    if file.is_folder:
        return ImageFolder(file, files, options.source_fps)
    if file.size == 0:
        raise FaultError("unreadable", "the file is empty (0 bytes)")
    stream = files.open(file)
    try:
        if stream.read_at(0, len(NPY_MAGIC)) == NPY_MAGIC:
            return Cube(stream, options.source_fps)
    except BaseException:
        stream.close()
        raise
    stream.close()
    return VideoFile(file, files, options.source_fps)
