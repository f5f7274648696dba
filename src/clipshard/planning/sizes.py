"""Guesses each clip's size in a shard, from the files' sizes and a look at a few videos.

A wrong guess makes shards uneven, and nothing else.
"""

import hashlib
import heapq
import json
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from clipshard import storage
from clipshard.manifests.rows import PlannedClip
from clipshard.media.messages import VideoFacts
from clipshard.media.sizes import stored_size
from clipshard.media.worker import pool
from clipshard.options import Options
from clipshard.records import layout
from clipshard.records.writing.events import tick
from clipshard.storage.filesystem import File

_SAMPLE = 16
_RECORD_BYTES = 500
_BYTES_A_PIXEL = {"jpeg": 0.22, "png": 1.5, "raw": 3.0, "video": 0.03}  # in colour, quality 90


class _Video(NamedTuple):
    seconds: float
    frame_rate: float
    frame_bytes: float


_TYPICAL = _Video(seconds=10, frame_rate=30, frame_bytes=20_000)


def guess_sizes(
    entries: Sequence[PlannedClip], options: Options, folder: str | None
) -> dict[str, float]:
    """Bytes by clip id. A resumed build in `folder` gets the guesses that it began with."""
    files = {row.video: row.file for entry in entries if (row := entry.rows[0]).video and row.file}
    sample = _sample(files, options, folder) if len(entries) > 1 else {}
    seen = {files[name]: video for name, video in sample.items()}
    mean = _Video(*map(fmean, zip(*seen.values(), strict=True))) if seen else _TYPICAL
    mean_file_size = fmean(file.size for file in seen) if seen else 0

    def video_of(file: File) -> _Video:
        if file in seen:
            return seen[file]
        if not file.size or not mean_file_size:  # a folder of images
            return mean
        return mean._replace(seconds=mean.seconds * file.size / mean_file_size)

    def size_of(entry: PlannedClip) -> float:
        row = entry.rows[0]
        side_files = sum(value.size for value in row.extras.values() if isinstance(value, File))
        footage = _footage_bytes(entry, video_of(row.file), options) if row.file else 0
        return _RECORD_BYTES + side_files + footage

    return {entry.id: size_of(entry) for entry in entries}


def _footage_bytes(entry: PlannedClip, video: _Video, options: Options) -> float:
    span = entry.span
    scale = video.frame_rate if span.unit == "frames" else 1
    end = video.seconds if span.end is None else float(span.end) / scale
    seconds = max(0.0, end - float(span.start) / scale)
    frames = options.num_frames or seconds * float(options.fps or video.frame_rate)
    return frames * video.frame_bytes + seconds * (options.audio or 0) * 4


def _sample(files: Mapping[str, File], options: Options, folder: str | None) -> dict[str, _Video]:
    if folder is None:
        return _probe(files, options)
    # A video that timed out at first and opens now would change the plan, and void the work done.
    path = storage.join(folder, layout.WORK_FOLDER, layout.SAMPLE_FILE)
    try:
        return {name: _Video(*each) for name, each in json.loads(storage.read_bytes(path)).items()}
    except (FileNotFoundError, ValueError):
        sample = _probe(files, options)
    storage.write_bytes(path, [json.dumps(sample).encode()])
    return sample


def _probe(files: Mapping[str, File], options: Options) -> dict[str, _Video]:
    def rank(name: str) -> bytes:
        return hashlib.blake2b(ascii(name).encode(), digest_size=8).digest()

    with pool.lease() as decoder:
        names = heapq.nsmallest(_SAMPLE, files, key=rank)
        probed = {name: decoder.probe(files[name], options, tick) for name in names}
    return {
        name: _Video(facts.seconds, facts.frame_rate, _frame_bytes(facts, options))
        for name, facts in probed.items()
        if isinstance(facts, VideoFacts) and facts.seconds > 0 and facts.frame_rate > 0
    }


def _frame_bytes(facts: VideoFacts, options: Options) -> float:
    height, width = stored_size(facts.height, facts.width, options)
    is_lossy = options.encoding in ("jpeg", "video")
    gray_share = 1 if options.color == "rgb" else 0.85 if is_lossy else 1 / 3
    return height * width * _BYTES_A_PIXEL[options.encoding] * gray_share
