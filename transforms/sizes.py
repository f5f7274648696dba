"""Guesses each clip's size in a shard, from the files' sizes and a look at a few videos.

A wrong guess makes shards uneven, and nothing else.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from statistics import fmean
from typing import NamedTuple

from ..manifests.rows import Entry
from ..media import pool
from ..media.geometry import stored_size
from ..media.messages import VideoFacts
from ..records.filesystem import File
from ..records.options import Options
from .observer import tick

_SAMPLE = 16
_PROBE_SECONDS = Fraction(30)
_RECORD_BYTES = 500
_BYTES_A_PIXEL = {"jpeg": 0.22, "png": 1.5, "raw": 3.0, "video": 0.03}  # in colour, quality 90


class _Video(NamedTuple):
    seconds: float
    frame_rate: float
    frame_bytes: float


_TYPICAL = _Video(seconds=10, frame_rate=30, frame_bytes=20_000)


def guess_sizes(entries: Sequence[Entry], options: Options) -> dict[str, float]:
    """Bytes by clip id. The result depends on the inputs and options alone."""
    seen = _probe_sample(entries, options)
    mean = _Video(*map(fmean, zip(*seen.values(), strict=True))) if seen else _TYPICAL
    mean_file_size = fmean(file.size for file in seen) if seen else 0

    def video_of(file: File) -> _Video:
        if file in seen:
            return seen[file]
        if not file.size or not mean_file_size:  # a folder of images
            return mean
        return mean._replace(seconds=mean.seconds * file.size / mean_file_size)

    def size_of(entry: Entry) -> float:
        row = entry.rows[0]
        side_files = sum(value.size for value in row.extras.values() if isinstance(value, File))
        footage = _footage_bytes(entry, video_of(row.file), options) if row.file else 0
        return _RECORD_BYTES + side_files + footage

    return {entry.id: size_of(entry) for entry in entries}


def _footage_bytes(entry: Entry, video: _Video, options: Options) -> float:
    span = entry.span
    scale = video.frame_rate if span.unit == "frames" else 1
    end = video.seconds if span.end is None else float(span.end) / scale
    seconds = max(0.0, end - float(span.start) / scale)
    frames = options.num_frames or seconds * float(options.fps or video.frame_rate)
    return frames * video.frame_bytes + seconds * (options.audio or 0) * 4


def _probe_sample(entries: Sequence[Entry], options: Options) -> dict[File, _Video]:
    def rank(name: str) -> bytes:
        return hashlib.blake2b(ascii(name).encode(), digest_size=8).digest()

    files = {row.video: row.file for entry in entries if (row := entry.rows[0]).video and row.file}
    if len(entries) < 2:  # nothing to balance
        return {}
    quick = replace(options, timeout=min(options.timeout, _PROBE_SECONDS))
    with pool.lease() as decoder:
        probed = {
            files[name]: decoder.probe(files[name], quick, tick)
            for name in sorted(files, key=rank)[:_SAMPLE]
        }
    return {
        file: _Video(facts.seconds, facts.frame_rate, _frame_bytes(facts, options))
        for file, facts in probed.items()
        if isinstance(facts, VideoFacts) and facts.seconds > 0 and facts.frame_rate > 0
    }


def _frame_bytes(facts: VideoFacts, options: Options) -> float:
    height, width = stored_size(facts.height, facts.width, options)
    is_lossy = options.encoding in ("jpeg", "video")
    gray_share = 1 if options.color == "rgb" else 0.85 if is_lossy else 1 / 3
    return height * width * _BYTES_A_PIXEL[options.encoding] * gray_share
