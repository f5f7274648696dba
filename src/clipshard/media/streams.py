"""The streams of a build: how each is stored, and where a clip's further ones come from."""

import posixpath
from fractions import Fraction
from typing import NamedTuple

from clipshard.options import Options
from clipshard.records.colors import COLORS
from clipshard.records.schema import FIRST_STREAM, Stream
from clipshard.storage import File, parent, redact


class StreamSource(NamedTuple):
    """A clip's video for a further stream. Its first video starts `offset` seconds into this."""

    file: File
    offset: Fraction = Fraction(0)


def describe_stream(name: str, file: File) -> str:
    """For the reason of a rejection."""
    track = "" if file.track is None else f"track {file.track} of "
    return f"its stream {name}, {track}{redact(file.path)}"


def place_beside(file: File, video: File) -> str:
    """The path from the folder of a clip's first video, which stays the same if both are moved."""
    return posixpath.relpath(f"/{redact(file.path)}", f"/{parent(redact(video.path))}")


def stream_of(name: str, options: Options) -> Stream:
    own = options.of_stream(name)
    color = COLORS[own.color]
    return Stream(name=name, encoding=own.encoding, channels=color.channels, dtype=color.dtype)


def streams_of(options: Options) -> tuple[Stream, ...]:
    names = FIRST_STREAM, *options.stream, *options.depth
    return tuple(stream_of(name, options) for name in names)
