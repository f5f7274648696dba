"""Exporting, and what people and spreadsheets then do to the file."""

import csv
import re

import openpyxl

from clipshard import pipeline
from clipshard.cli.main import main
from clipshard.records.dataset import load_info
from clipshard.records.example import SequenceExample
from clipshard.records.framing import read_records
from clipshard.records.provenance import load_clips

AWKWARD = [
    "=1+1", "+x", "-x", "@SUM(A1)", "\uff1d1+1", "\uff0b1", "007", "1E5", "3/4", "TRUE", "false",
    "12", "12,5", "1.50", "12345678901234567890", "1:05", "2020-01-02", "Mar 1", "SEPT2", "5%",
    "$5", "(5)", "#N/A", "'", "'tis", "'007", "''=x", 'say "hi"', '"', "a;=b", "a|b", "a,b", "[a]",
    "[1, 2]", "1 2", "two\nlines", "cr\r\nlf", "x\nb.mp4,y", "a\tb", "bell\x07", "\\u{d}",
    "_x000D_", "(stored)", "nan", "日本語", "مرحبا", "😀",
]  # fmt: skip


def export(dataset, path):
    assert main(["export", str(dataset), "--output", str(path)]) == 0
    return path


def rebuild(manifest, dataset, **options):
    output = manifest.with_name(f"{manifest.name}.built")
    pipeline.build(manifest, output, reuse=dataset, max_rejected=0, workers=1, **options)
    return output


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def contents(folder):
    """All that a reader sees: the schema, the names, and each clip's records, split and groups."""
    info = load_info(str(folder))
    records = {}
    for shard in info.shards:
        with (folder / shard.name).open("rb") as stream:
            for data in read_records(stream, shard.name):
                example = SequenceExample.from_bytes(data)
                records.setdefault(example.one("example/id"), []).append(example.to_bytes())
    places = {
        clip.entry.id: (clip.split, clip.entry.video, clip.entry.group, clip.entry.other_groups)
        for clip in load_clips(str(folder), info)
    }
    return info.schema, info.names, places, records


def save_as_spreadsheet(path, name, *, delimiter=",", drops_apostrophe=False):
    """Numbers get 15 digits and the delimiter's decimal mark. A formula or a date fails."""

    def opened(cell):
        if re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", cell):
            return float(f"{float(cell):.15g}")
        assert not re.fullmatch(r"(?is)[-+=@\t\r].*|true|false|[\d/:,%$()-]+", cell)
        return (cell.removeprefix("'") if drops_apostrophe else cell) or None

    def shown(value):
        mark = "," if delimiter == ";" else "."
        return f"{value:.15G}".replace(".", mark) if isinstance(value, float) else value

    with path.open(newline="", encoding="utf-8-sig") as stream:
        grid = [list(map(opened, row)) for row in csv.reader(stream)]
    saved = path.with_name(name)
    if saved.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in grid:
            book.active.append(row)
        for cell in (cell for row in book.active for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"
        book.save(saved)
    else:
        with saved.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream, delimiter=delimiter).writerows(map(shown, row) for row in grid)
    return saved
