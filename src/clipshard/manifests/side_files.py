"""The files that rows name beside their video. A bad one raises `FaultError`."""

from clipshard.errors import FaultError, ManifestError
from clipshard.storage import File
from clipshard.storage.npy import ArrayFile
from . import cells
from .finder import suffix_of
from .text import TextReader


def read_frame_labels(file: File, texts: TextReader) -> tuple[str, ...]:
    """A label a line, where an empty line is no label; or a one-dimensional `.npy`."""
    try:
        if suffix_of(file.path) == ".npy":
            array = ArrayFile.open(file)
            if len(array.shape) != 1:
                raise ValueError(f"its shape is {array.shape}, so give one with a label a frame")
            return cells.frame_labels(array.read().tolist())
        text = texts.read(file.path).removesuffix("\n")
        is_list = text.startswith("[") and suffix_of(file.path) == ".json"
        return cells.frame_labels(text if is_list else text.split("\n") if text else [])
    except ManifestError as error:
        raise FaultError("unreadable", str(error)) from None
    except ValueError as error:
        raise FaultError("unreadable", f"{file.path} is no list of labels; {error}") from None
