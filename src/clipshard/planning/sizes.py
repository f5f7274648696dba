"""Estimates the bytes of a clip's records.

The plan takes these figures as they are, since a wrong one only makes shards uneven. `check` scales
them by what a few clips really took.
"""

import hashlib
import heapq
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clipshard import storage
from clipshard.columnar import first_seen, is_first
from clipshard.media.messages import VideoFacts
from clipshard.media.sizes import stored_size
from clipshard.media.streams import streams_of
from clipshard.media.worker import pool
from clipshard.media.worker.decoder import Decoder
from clipshard.options import Options
from clipshard.records import layout
from clipshard.records.fields.flow import likely_flow_bytes
from clipshard.records.schema import FIRST_STREAM, Schema
from clipshard.records.spans import Span
from .catalog import Catalog
from .clip_columns import PlannedClips
from .clips import PlannedClip
from .job import Job

_SAMPLE = 16
_RECORD_BYTES = 500
_TABLE_BYTES = 40  # of a frame beside its packet: its time, and its rows in the MP4's tables
_TIMESTAMP_BYTES = 10  # all that a frame with no pixels takes


class VideoSize(NamedTuple):
    """`frame_bytes` is the likely size of one stored frame, in all streams.

    Streams that are stored as they are add their `packet_bytes` a second, and have key frames
    `group_seconds` apart, if that is known.
    """

    seconds: float
    frame_rate: float
    frame_bytes: float
    packet_bytes: float = 0
    group_seconds: float = 0

    @classmethod
    def of(cls, facts: Mapping[str, VideoFacts], options: Options) -> Self:
        """`facts` are by stream. One that has none is taken to be like the first."""
        first, frame_bytes, packet_bytes, group_seconds = facts[FIRST_STREAM], 0.0, 0.0, 0.0
        for stream in streams_of(options):
            seen = facts.get(stream.name, first)
            if stream.encoding == "source" and seen.packets.bytes_a_second and not seen.fallback:
                frame_bytes += _TABLE_BYTES
                packet_bytes += seen.packets.bytes_a_second
                group_seconds = group_seconds or seen.packets.group_seconds
            else:
                size = stored_size(seen.height, seen.width, options)
                frame_bytes += stream.codec.frame_bytes(*size, stream.channels)
        if options.flow:
            frame_bytes += likely_flow_bytes(*stored_size(first.height, first.width, options))
        frame_bytes = frame_bytes or _TIMESTAMP_BYTES
        return cls(first.seconds, first.frame_rate, frame_bytes, packet_bytes, group_seconds)

    @classmethod
    def mean(cls, videos: Collection["VideoSize"]) -> Self:
        """Its packets take the mean of their totals, so that a file's follow from its size."""
        mean = cls(*map(fmean, zip(*videos, strict=True)))
        total = fmean(each.packet_bytes * each.seconds for each in videos)
        return mean._replace(packet_bytes=total / mean.seconds)

    def to_json(self) -> tuple[float, ...]:
        return self[:] if self.packet_bytes else self[:3]

    def bytes_of(self, seconds: float, schema: Schema, options: Options, start: float = 0) -> float:
        """The likely bytes of so many seconds of the video's frames and sound, from `start` on."""
        frames = options.num_frames or seconds * float(options.fps or self.frame_rate)
        frame_bytes = self.frame_bytes + sum(f.likely_bytes_a_frame for f in schema.fields)
        size = frames * frame_bytes + seconds * sum(f.bytes_a_second for f in schema.fields)
        if self.packet_bytes and frames:
            size += self.packet_bytes * self._packet_seconds(start, seconds, frames)
        return size

    def _packet_seconds(self, start: float, seconds: float, frames: float) -> float:
        """A clip needs each group of packets from its key frame to the last frame that it takes."""
        if not (group := self.group_seconds):
            return seconds
        gap = max(0.0, seconds / frames - 1 / self.frame_rate)
        share = 1 - gap / (2 * group) if gap < group else (group + 1 / self.frame_rate) / (2 * gap)
        return min(start, group / 2) + seconds * share


_TYPICAL = VideoSize(seconds=10, frame_rate=30, frame_bytes=20_000)


def take_sample(catalog: Catalog, job: Job) -> dict[str, VideoSize]:
    """A look at a few videos, by name. Those that a reused dataset's plan saw are not opened."""
    if not job.is_resumable or len(catalog.clips) == 1:  # whose shard no sample can change
        return _probe_sample(catalog, job.options)
    # A video that timed out at first and opens now would change the plan, and void the work done.
    path = layout.work_path(job.folder, layout.SAMPLE_FILE)
    try:
        stored = json.loads(storage.read_bytes(path))
        return {name: VideoSize(*each) for name, each in stored.items()}
    except (FileNotFoundError, ValueError):
        sample = _probe_sample(catalog, job.options)
    storage.write_bytes(path, [json.dumps(sample).encode()])
    return sample


def video_guesser(
    catalog: Catalog, sample: Mapping[str, VideoSize]
) -> Callable[[storage.File], VideoSize]:
    """Guesses at any video from the size of its file and the `sample`."""
    sampled = _clips_of(sample, catalog.clips)
    seen = {file: video for name, video in sample.items() if (file := sampled[name].file)}
    mean = VideoSize.mean(seen.values()) if seen else _TYPICAL
    mean_file_size = fmean(file.size for file in seen) if seen else 0

    def video_of(file: storage.File) -> VideoSize:
        if file in seen:
            return seen[file]
        if not file.size or not mean_file_size:  # a folder of images
            return mean
        return mean._replace(seconds=mean.seconds * file.size / mean_file_size)

    return video_of


def guess_sizes(
    catalog: Catalog, sample: Mapping[str, VideoSize], options: Options
) -> NDArray[np.float64]:
    """Each clip's bytes, from the files' sizes and the `sample`."""
    clips, video_of = catalog.clips, video_guesser(catalog, sample)

    def size_of(file: storage.File | None, span: Span, extras: Mapping[str, object]) -> float:
        fixed = _RECORD_BYTES
        if extras:
            stored = (each for name, each in extras.items() if name not in options.signal)
            fixed += sum(each.size for each in stored if isinstance(each, storage.File))
        if file is None:
            return fixed
        video = video_of(file)
        start, end = span.in_seconds(video.frame_rate, video.seconds)
        return fixed + video.bytes_of(max(0.0, end - start), catalog.schema, options, start)

    columns = clips.first("file"), clips.spans(), clips.first("extras")
    return np.fromiter(map(size_of, *columns), np.float64)


def _clips_of(videos: Collection[str], clips: PlannedClips) -> dict[str | None, PlannedClip]:
    """The last clip of each."""
    last = {video: at for at, video in enumerate(clips.first("video")) if video in videos}
    return {clip.video: clip for clip in clips.at(np.fromiter(last.values(), np.int64))}


def _probe_sample(catalog: Catalog, options: Options) -> dict[str, VideoSize]:
    def rank(name: str) -> bytes:
        return hashlib.blake2b(ascii(name).encode(), digest_size=8).digest()

    filmed = catalog.clips.where(catalog.clips.first("file.path"))
    videos = filmed.where(is_first(first_seen(filmed.first("video")))).first("video")
    names = heapq.nsmallest(_SAMPLE, filter(None, videos), key=rank)
    clips, known, sample = _clips_of(set(names), filmed), catalog.history.sample, {}
    with pool.lease() as decoder:
        for name in names:
            if name in known:
                sample[name] = VideoSize(*known[name])
            elif FIRST_STREAM in (facts := dict(_probe_streams(clips[name], decoder, options))):
                sample[name] = VideoSize.of(facts, options)
    return sample


def _probe_streams(
    clip: PlannedClip, decoder: Decoder, options: Options
) -> Iterator[tuple[str, VideoFacts]]:
    for name, file in clip.files.items():
        if not isinstance(file, storage.GoneFile):
            facts = decoder.probe(file, options.of_stream(name))
            if isinstance(facts, VideoFacts) and facts.seconds > 0 and facts.frame_rate > 0:
                yield name, facts
