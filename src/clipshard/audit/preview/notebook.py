"""A dataset as a notebook shows it: plain HTML, since notebooks drop scripts and style sheets."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from html import escape
from typing import Any

from clipshard import storage
from clipshard.errors import StorageError
from clipshard.records.dataset import DatasetInfo
from clipshard.records.describing import class_tables, facts
from clipshard.text import printable
from .card import make_card
from .sample import sample_split, take_turns

_CLIPS = 6
_FRAMES = 6
_SPLITS = 3
_INDEXES = 4  # of each split: a cell must show at once, however large the dataset


def show_dataset(folder: str, info: DatasetInfo) -> str:
    parts = [
        f"<p><b>Dataset</b> {_text(storage.redact(folder))}</p>",
        _table([f"<b>{_text(title)}</b>", _text(line)] for title, line in facts(info)),
        *(_counts(table) for table in class_tables(info)),
        _table(map(_clip, _cards(folder, info))),
    ]
    return f"<div class='tex2jax_ignore mathjax_ignore'>{''.join(parts)}</div>"  # `$` is no formula


def _cards(folder: str, info: DatasetInfo) -> list[dict[str, Any]]:
    samples = (
        sample_split(folder, name, replace(split, shards=split.shards[:_INDEXES]), _CLIPS, 0)
        for name, split in list(info.splits.items())[:_SPLITS]
    )
    try:
        picks = take_turns([sample.picks for sample in samples], _CLIPS)
        return [make_card(folder, info, pick, most_frames=_FRAMES).content for pick in picks]
    except StorageError:  # as in a folder that only TensorFlow can reach
        return []


def _counts(table: list[list[str]]) -> str:
    header, *rows = ([_text(cell) for cell in row] for row in table)
    return _table([[f"<b>{cell}</b>" for cell in header], *rows])


def _clip(card: dict[str, Any]) -> list[str]:
    about = [", ".join(card["labels"]), card.get("text"), card["split"], card.get("error")]
    lines = [f"<b>{_text(card['id'])}</b>", *(_text(line) for line in about if line)]
    values = (_text(f"{name}: {fact}") for name, fact in card["facts"])
    return ["<br>".join(lines), " ".join(map(_frame, card["frames"])) or "<br>".join(values)]


def _frame(frame: dict[str, Any]) -> str:
    title = _text(", ".join([f"{frame['seconds']:.2f} s", *(frame["labels"] or ())]))
    source = f"data:image/jpeg;base64,{frame['jpeg']}"
    return f'<img src="{source}" alt="{title}" title="{title}" width="96" style="display:inline">'


def _table(rows: Iterable[Sequence[str]]) -> str:
    cells = ("".join(f'<td style="text-align:left">{cell}</td>' for cell in row) for row in rows)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def _text(text: str) -> str:
    return escape(printable(text))
