"""The least that decoding costs: every frame of each video, once, and nothing kept."""

import csv
import sys
from multiprocessing import Pool

import av


def decode(path: str) -> None:
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        for _ in container.decode(stream):
            pass


if __name__ == "__main__":
    with open(sys.argv[1], newline="", encoding="utf-8") as manifest, Pool() as pool:
        videos = dict.fromkeys(row["video"] for row in csv.DictReader(manifest))
        list(pool.imap_unordered(decode, videos))
