"""Videos whose packets outweigh their tables, and what a dataset of `--encoding source` holds."""

import numpy as np

import clipshard
from clipshard.records.codecs.source import is_original
from tests.media.making import numbered, packet_places, write
from tests.support.builds import records_of, write_manifest

FRAMES = 36  # in three GOPs
NUMBERS = {"a": list(range(FRAMES)), "b": list(range(117, 130))}
ROWS = [
    {"id": "a", "video": "a.mp4", "label": "cat"},
    {"id": "b", "video": "b.mp4", "label": "dog", "start": "0.68", "end": "1.2"},
]


def write_noisy(path, first=0):
    images = numbered(FRAMES, 64, first=first)
    noise = np.random.default_rng(first).integers(0, 256, (FRAMES, 12, 96, 3), np.uint8)
    for image, band in zip(images, noise, strict=True):
        image[34:46] = band
    return write(path, images)


def damage(video):
    """Spoils the inside of the second key frame, which the container does not show."""
    data, (start, size) = bytearray(video.read_bytes()), packet_places(video)[12]
    data[start + 20 : start + size] = b"\xff" * (size - 20)
    video.write_bytes(data)


def build(folder, name, rows=ROWS, **options):
    """Builds `folder / name`, as `source` unless it takes its options from another dataset."""
    inherits = "reuse" in options or "like" in options
    options = {"encoding": None if inherits else "source", "workers": 1} | options
    return clipshard.build(write_manifest(folder / "clips.csv", rows), folder / name, **options)


def forms(folder, stream="video"):
    """By id, whether each part holds its video's own packets."""
    found = {}
    for record in records_of(folder):
        found.setdefault(record.id, []).append(is_original(record.streams[stream]))
    return found
