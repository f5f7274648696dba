"""The videos and manifests that the benchmarks build."""

import csv
import functools
import math
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "videos"
HD_720, HD_1080, SMALL = "video2tfrecord_720p.mp4", "sowt-with-video.mov", "R6llTwEh07w.mp4"
SAMPLE_RATE = 44_100  # of the sound that `moving_ball` makes

WORKLOADS = ("HD", "HD at 5 fps", "Small", "Segments")

# The height, width and frames of what stands for each in a tiny run.
_TINY = {HD_720: (288, 512, 40), HD_1080: (320, 576, 8), SMALL: (256, 340, 40)}
_RECORDING_SECONDS = 300
_VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm"}

Span = tuple[Path, float | None, float | None]


@dataclass(frozen=True)
class Workload:
    """`samples` are its distinct videos, on which quality is measured.

    It has `whole_videos` if it takes every frame of each.
    """

    name: str
    manifest: Path
    samples: Sequence[Path]
    flags: Sequence[str] = ()
    whole_videos: Sequence[Path] = ()


def sample_video(name: str, folder: Path, *, tiny: bool) -> Path:
    return moving_ball(folder / name, *_TINY[name], rate=30) if tiny else SAMPLES / name


def standard_workloads(folder: Path, *, tiny: bool) -> list[Workload]:
    def many(count: int) -> int:
        return 1 if tiny else count

    p720, p1080, kinetics = (sample_video(n, folder, tiny=tiny) for n in (HD_720, HD_1080, SMALL))
    hd_videos = copies(p720, many(64), folder) + copies(p1080, many(32), folder)
    small_videos = copies(kinetics, many(256), folder)
    hd = write_manifest(folder / "hd.csv", whole(hd_videos))
    small = write_manifest(folder / "small.csv", whole(small_videos))
    looped = loop(p720, folder / "looped.mp4", many(11))
    spans = [span for video in copies(looped, many(4), folder) for span in cuts(video, many(50))]
    return [
        Workload("HD", hd, [p720, p1080], whole_videos=hd_videos),
        Workload("HD at 5 fps", hd, [p720, p1080], ["--fps", "5"]),
        Workload("Small", small, [kinetics], whole_videos=small_videos),
        Workload("Segments", write_manifest(folder / "segments.csv", spans), [p720]),
    ]


def lopsided_workload(folder: Path, *, tiny: bool) -> Workload:
    """One video that is far longer than the rest, and has most of the clips."""
    unit = sample_video(HD_720, folder, tiny=tiny)
    looped = loop(unit, folder / "long.mp4", 3 if tiny else 66)
    spans = cuts(looped, 2 if tiny else 300) + whole(copies(unit, 1 if tiny else 8, folder))
    return Workload("One long video", write_manifest(folder / "lopsided.csv", spans), [])


def recording_workload(folder: Path, *, tiny: bool) -> Workload:
    """A single clip: five minutes of 720p."""
    unit = sample_video(HD_720, folder, tiny=tiny)
    with av.open(str(unit)) as container:
        stream = container.streams.video[0]
        times = 1 if tiny else math.ceil(_RECORDING_SECONDS / (stream.duration * stream.time_base))
    recording = whole([loop(unit, folder / "recording.mp4", times)])
    return Workload("One recording", write_manifest(folder / "recording.csv", recording), [])


def own_workloads(videos: Path, folder: Path) -> list[Workload]:
    found = videos_in(videos)
    if not found:
        raise SystemExit(f"there is no video in {videos}")
    manifest = write_manifest(folder / "own.csv", whole(found))
    return [
        Workload("Your videos", manifest, found[:4], whole_videos=found),
        Workload("Your videos at 5 fps", manifest, found[:4], ["--fps", "5"]),
    ]


def videos_in(folder: Path) -> list[Path]:
    return sorted(p for p in folder.resolve().rglob("*") if p.suffix.lower() in _VIDEO_SUFFIXES)


@functools.cache
def picture_bytes(videos: tuple[Path, ...]) -> int:
    """The packets of their picture tracks, without the sound and the containers."""
    total = 0
    for video in videos:
        with av.open(str(video)) as container:
            total += sum(packet.size for packet in container.demux(container.streams.best("video")))
    return total


def whole(videos: Iterable[Path]) -> list[Span]:
    return [(video, None, None) for video in videos]


def cuts(video: Path, count: int) -> list[Span]:
    """Four-second clips that start three seconds apart."""
    return [(video, 3 * n, 3 * n + 4) for n in range(count)]


def copies(video: Path | str, count: int, folder: Path) -> list[Path]:
    source = SAMPLES / video
    paths = [folder / f"{n}-{source.name}" for n in range(count)]
    for path in paths:
        shutil.copyfile(source, path)
    return paths


def loop(source: Path, target: Path, times: int, *, with_sound: bool = False) -> Path:
    """Repeats the video's packets, without encoding them again."""
    with av.open(str(target), "w") as output:
        streams = {}
        for turn in range(times):
            with av.open(str(source)) as container:
                kept = [container.streams.video[0], *container.streams.audio[: int(with_sound)]]
                streams = streams or {s.index: output.add_stream_from_template(s) for s in kept}
                packets = [each for each in container.demux(kept) if each.dts is not None]
                lengths = Counter()
                for packet in packets:
                    lengths[packet.stream.index] += packet.duration
                for packet in packets:
                    shift = turn * lengths[packet.stream.index]
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = streams[packet.stream.index]
                    output.mux(packet)
    return target


def write_manifest(path: Path, spans: Iterable[Span]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as stream:
        rows = ((number, *span) for number, span in enumerate(spans))
        csv.writer(stream).writerows([("id", "video", "start", "end"), *rows])
    return path


def moving_ball(
    path: Path, height: int, width: int, frames: int, *, rate: int = 10, with_sound: bool = False
) -> Path:
    noise = np.random.default_rng(0).integers(0, 256, (height // 16, width // 16, 3), np.uint8)
    background = cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", rate=rate, options={"preset": "veryfast"})
        stream.height, stream.width = height, width
        if with_sound:
            _add_tone(container, frames / rate)
        for number in range(frames):
            centre = width * number // frames, height // 2
            frame = cv2.circle(background.copy(), centre, height // 8, (255, 255, 255), cv2.FILLED)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return path


def moving_slope(path: Path, height: int, width: int, frames: int, rate: int) -> Path:
    """A depth camera's 16-bit video."""
    slope = np.add.outer(20 * np.arange(height), np.arange(width)).astype(np.uint16)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=rate)
        stream.height, stream.width, stream.pix_fmt = height, width, "gray16le"
        for number in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(slope + number, "gray16le")))
        container.mux(stream.encode())
    return path


def _add_tone(container: av.container.OutputContainer, seconds: float) -> None:
    stream = container.add_stream("aac", rate=SAMPLE_RATE, layout="mono")
    tone = np.sin(np.arange(round(seconds * SAMPLE_RATE), dtype=np.float32) / 16) / 2
    frame = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    container.mux(stream.encode(frame) + stream.encode())
