"""Charades: a row a video, whose `actions` are `class start end;...`."""

import contextlib
from collections.abc import Iterator

from clipshard.manifests.tables.table import Origin, TableRow
from .layout import Layout, count_unannotated, derive, malformed, rewriting, word


def _actions(origin: Origin, record: TableRow) -> Iterator[TableRow]:
    listed = [action.split() for action in word(record, "actions").split(";") if action.strip()]
    if not listed:
        count_unannotated(origin)
    for words in listed:
        if len(words) == 3:
            label, start, end = words
            end = _clamp(origin, start, end, word(record, "length"))
            yield derive(record, label=label, start=start, end=end)
        else:
            yield malformed(record, " ".join(words), "give each action as: class start end")


def _clamp(origin: Origin, start: str, end: str, length: str) -> str:
    """Actions that differ only in how far they overrun the video are the same frames."""
    with contextlib.suppress(ValueError):  # the row's parser reports it
        if float(end) > float(length):
            origin.remarks["Clamped the end of {rows} to the video's length"] += 1
            return length if float(start) < float(length) else end
    return end


LAYOUT = Layout(
    columns=("id", "subject", "actions"),
    convert=rewriting(_actions, "label", "start", "end", video="id", group="subject"),
)
