"""Charades: a row a video, whose `actions` are `class start end;...`."""

from collections.abc import Iterator

from ..tables import Origin, Record, Table
from .layout import Layout, count_unannotated, derive, malformed, rewrite, word


def _convert(origin: Origin, table: Table) -> Table:
    def actions(record: Record) -> Iterator[Record]:
        listed = [action.split() for action in word(record, "actions").split(";") if action.strip()]
        if not listed:
            count_unannotated(origin)
        for words in listed:
            if len(words) == 3:
                yield derive(record, label=words[0], start=words[1], end=words[2])
            else:
                yield malformed(record, " ".join(words), "give each action as: class start end")

    return rewrite(table, actions, ("label", "start", "end"), video="id", group="subject")


LAYOUT = Layout(columns=("id", "subject", "actions"), convert=_convert)
