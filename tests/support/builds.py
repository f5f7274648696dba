"""Making manifests, and looking at what a build wrote."""

import csv
import hashlib
import json

from clipshard.records.dataset import load_info
from clipshard.records.example import SequenceExample
from clipshard.records.framing import read_records
from clipshard.records.record import Record
from tests.support.videos import frame_numbers, write_video


def write_manifest(path, rows):
    with path.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_corpus(folder, videos=6, frames=10):
    """A manifest of videos in two classes. Video `n` has the id `vn` and counts from `100 * n`."""
    rows = []
    for n in range(videos):
        write_video(folder / f"v{n}.mp4", frames + n, first=100 * n)
        rows.append({"id": f"v{n}", "video": f"v{n}.mp4", "label": ("cat", "dog")[n % 2]})
    return write_manifest(folder / "labels.csv", rows)


def records_of(folder, split=None):
    info = load_info(str(folder))
    for name, each in info.splits.items():
        for shard in each.shards if split in (None, name) else ():
            with (folder / shard.name).open("rb") as stream:
                for data in read_records(stream, shard.name):
                    yield Record.from_example(SequenceExample.from_bytes(data), info.schema)


def numbers_by_id(folder):
    """Each clip's frame numbers, with its parts joined in the order in which they are stored."""
    numbers = {}
    for record in records_of(folder):
        numbers.setdefault(record.id, []).extend(frame_numbers(record.streams["video"].decode()))
    return numbers


def rejected_rows(folder):
    return [json.loads(line) for line in (folder / "rejected.jsonl").read_text().splitlines()]


def shard_digests(folder):
    """A digest of every shard and index, by name."""
    files = sorted([*folder.glob("*.tfrecord"), *folder.glob("index/*")])
    assert files
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
