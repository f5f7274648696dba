"""SubRip subtitles."""

from functools import partial

from clipshard.manifests.finder import suffix_of
from clipshard.manifests.tables.content import SourceFile
from .common.cues import TIMES
from .common.subtitles import has_vtt_header, read_subtitles
from .common.tool import Tool


def _fits(source: SourceFile) -> bool:
    """Whether it starts with times, or with a cue's number and then an arrow.

    A file that is named as subtitles may also be empty, or have a title above them.
    """
    is_named_so = suffix_of(source.origin.path) in (".srt", ".vtt") and not has_vtt_header(source)
    if is_named_so and (TIMES.search(source.head) or not source.text.strip()):
        return True
    first, second, *_ = [*filter(str.strip, source.head[:1000].split("\n")), "", ""]
    return bool(TIMES.match(first)) or (first.strip().isdecimal() and "->" in second)


TOOL = Tool(fits=_fits, read=partial(read_subtitles, is_vtt=False), suffix=".srt")
