"""A project to correct: videos, a manifest, and the dataset `old` that was built from them."""

import hashlib

import clipshard
from clipshard.records.dataset import load_info
from clipshard.records.framing import read_records
from tests.support.builds import records_of, write_manifest
from tests.support.videos import write_video


class Project:
    """Video `vn.mp4` has ten frames, which count from `100 * n`."""

    def __init__(self, folder, videos=4):
        self.folder, self.old, self.new = folder, folder / "old", folder / "new"
        self.rows = [{"video": f"v{n}.mp4", "label": ("cat", "dog")[n % 2]} for n in range(videos)]
        for n in range(videos):
            write_video(folder / f"v{n}.mp4", first=100 * n)

    def build(self, name="old", rows=None, **options):
        manifest = write_manifest(self.folder / "labels.csv", rows or self.rows)
        return clipshard.build(manifest, self.folder / name, workers=1, **options)

    def reuse(self, rows=None, name="new", **options):
        return self.build(name, rows, **{"reuse": self.old} | options)

    def remove_videos(self):
        for video in self.folder.glob("*.mp4"):
            video.unlink()


def counts(copied=0, decoded=0, relabelled=0, dropped=0):
    return {"copied": copied, "decoded": decoded, "relabelled": relabelled, "dropped": dropped}


def labels_of(folder):
    return {record.id: record.label_names for record in records_of(folder)}


def splits_of(folder):
    splits = load_info(str(folder)).splits
    return {record.id: split for split in splits for record in records_of(folder, split)}


def record_digests(folder):
    """Of each split's records, whatever their order."""
    found = {}
    for name, split in load_info(str(folder)).splits.items():
        for shard in split.shards:
            with (folder / shard.name).open("rb") as stream:
                records = read_records(stream, shard.name)
                found.setdefault(name, []).extend(hashlib.sha256(r).hexdigest() for r in records)
    return {name: sorted(digests) for name, digests in found.items() if digests}


def said(result, words):
    return any(words in note for note in result.notes)
