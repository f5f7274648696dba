"""WebVTT subtitles, with the automatic captions of video sites."""

from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Table
from .common.subtitles import has_vtt_header, read_subtitles
from .common.tool import Tool


def _read(source: SourceFile) -> Table:
    if "\nX-TIMESTAMP-MAP" in source.head:
        note = "Ignored the X-TIMESTAMP-MAP of {files}: times count from the video's first frame"
        source.origin.remarks[note] += 1
    return read_subtitles(source, is_vtt=True)


TOOL = Tool(fits=has_vtt_header, read=_read, suffix=".vtt")
