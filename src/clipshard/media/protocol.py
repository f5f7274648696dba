"""What a `Decoder` and its child say to each other, besides requests and their answers."""

from dataclasses import dataclass

from clipshard.options import Options
from clipshard.storage.filesystem import File

from .messages import DecodeRequest


@dataclass(frozen=True)
class Probe:
    """Asks for the `VideoFacts` of a video, or its `Fault`."""

    video: File
    options: Options


@dataclass(frozen=True)
class Command:
    """One piece of work. With `is_verbose` FFmpeg's log is printed."""

    work: DecodeRequest | Probe
    is_verbose: bool


@dataclass(frozen=True)
class Heartbeat:
    """The child has started, or is getting on."""


@dataclass(frozen=True)
class ReadRange:
    """The child wants bytes of a remote file. It gets them, or the `OSError` about the file."""

    path: str
    offset: int
    length: int


@dataclass(frozen=True)
class ListFolder:
    """The child wants the files in a remote folder."""

    path: str
