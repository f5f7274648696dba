"""SubRip subtitles."""

from functools import partial

from clipshard.manifests.tables.content import SourceFile
from .common.cues import TIMES
from .common.subtitles import read_subtitles
from .common.tool import Tool


def _fits(source: SourceFile) -> bool:
    """Whether it starts with times, or with a cue's number and then an arrow."""
    first, second, *_ = [*filter(str.strip, source.head[:1000].split("\n")), "", ""]
    return bool(TIMES.match(first)) or (first.strip().isdecimal() and "->" in second)


TOOL = Tool(fits=_fits, read=partial(read_subtitles, is_vtt=False), suffix=".srt")
