"""ActivityNet Captions: for each video, parallel lists of spans and sentences."""

from collections.abc import Iterator

from clipshard.manifests.tables.table import Hints, Origin, TableRow
from .layout import Layout, count_unannotated, derive, malformed, rewriting, with_segment, word


def _captions(origin: Origin, record: TableRow) -> Iterator[TableRow]:
    record = derive(record, Hints(also_try=[word(record, "video").removeprefix("v_")]))
    spans, texts = (record.cells.get(key) or [] for key in ("timestamps", "sentences"))
    if not (isinstance(spans, list) and isinstance(texts, list) and len(spans) == len(texts)):
        yield malformed(record, [spans, texts], "give as many timestamps as sentences")
        return
    if not spans:
        count_unannotated(origin)
    for span, text in zip(spans, texts, strict=True):
        yield with_segment(derive(record, text=text), span)


LAYOUT = Layout(
    columns=("video", "timestamps", "sentences"),
    fits=lambda _, table: not table.is_untyped,
    convert=rewriting(_captions, "text", "start", "end", video="video"),
)
