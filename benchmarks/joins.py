"""Videos with known cuts, joined from stretches of the sample videos."""

import random
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from .workloads import SAMPLES

Frames = NDArray[np.uint8]  # `[T, H, W, 3]`

HEIGHT, WIDTH, RATE = 216, 384, 25
# Ranges of frames that are one shot each, model-labelled. A dissolve and glitches are left out.
_SHOTS = {
    "R6llTwEh07w.mp4": [(0, 303)],
    "RATRACE_wave_f_nm_np1_fr_goo_37.avi": [(0, 72)],
    "av1_video.mkv": [(0, 125)],
    "bt709_full_range.mp4": [(0, 30)],
    "car-detection.mp4": [(0, 377)],
    "hdr10-av1.mp4": [(0, 127)],
    "id2_vcd_swwp2s.mpg": [(0, 75)],
    "mmaction2_demo_sar.mp4": [(0, 205)],
    "nasa_13013.mp4": [(0, 148), (185, 240), (240, 390)],
    "no_duration.webm": [(0, 74)],
    "sample_fragmented.mp4": [(0, 30)],
    "sowt-with-video.mov": [(0, 100)],
    "ssv2_166766.mp4": [(0, 49)],
    "v_SoccerJuggling_g23_c01.avi": [(0, 240)],
    "video2tfrecord_720p.mp4": [(0, 128), (128, 153), (153, 184), (184, 255), (255, 354)],
}
KINDS = ("Plain", "Flashes", "Fast motion", "Dim and gray", "Short shots", "Same scene")


def pick_shots(kind: str, count: int, seed: int) -> list[Frames]:
    """`count` shots to be joined, of one of the `KINDS`."""
    draw = random.Random(f"{kind} {seed}")
    if kind == "Same scene":
        return list(_reframed(draw, count))
    shots: list[Frames] = []
    last = None
    while len(shots) < count:
        if (footage := draw.choice(_footage())) is not last:
            shots.append(_altered(kind, footage, draw))
            last = footage
    return shots


def cuts_between(shots: Sequence[Frames]) -> list[int]:
    return list(accumulate(map(len, shots[:-1])))


def write_join(path: Path, shots: Sequence[Frames]) -> Path:
    """In H.264, with key frames that say nothing of the cuts."""
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "x264-params": "scenecut=0:keyint=60:cpu-independent=1"}
        stream = container.add_stream("libx264", rate=RATE, options=options)
        stream.height, stream.width, stream.thread_count = HEIGHT, WIDTH, 1
        for frame in (frame for shot in shots for frame in shot):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


@cache
def _footage() -> list[Frames]:
    shots = []
    for name, ranges in _SHOTS.items():
        with av.open(str(SAMPLES / name), metadata_errors="ignore") as container:
            stream = max(container.streams.video, key=lambda each: each.width)
            size = {"height": HEIGHT, "width": WIDTH, "interpolation": "AREA"}
            frames = [each.to_ndarray(format="rgb24", **size) for each in container.decode(stream)]
        shots += [np.stack(frames[start:end]) for start, end in ranges]
    return shots


def _stretch(frames: Frames, length: int, draw: random.Random) -> Frames:
    start = draw.randint(0, max(0, len(frames) - length))
    return frames[start : start + length].copy()


def _altered(kind: str, footage: Frames, draw: random.Random) -> Frames:
    if kind == "Fast motion":
        footage = footage[:: min(4, max(1, len(footage) // 20))]
    length = draw.randint(5, 14) if kind == "Short shots" else draw.randint(20, 50)
    shot = _stretch(footage, length, draw)
    if kind == "Flashes":  # of one to three frames
        start = draw.randint(4, len(shot) - 7)
        lit = shot[start : start + draw.randint(1, 3)]
        lit[:] = np.minimum(255, lit * draw.uniform(1.2, 2) + draw.uniform(20, 120))
    if kind == "Dim and gray":
        shot[:] = shot.mean(axis=-1, keepdims=True) * 0.4
    return shot


def _reframed(draw: random.Random, count: int) -> Iterator[Frames]:
    """A wide view of one scene by turns with a close one, as from two cameras."""
    for number in range(count):
        if number % 4 == 0:
            footage = draw.choice([each for each in _footage() if each.std() > 20])
        shot = _stretch(footage, draw.randint(20, 50), draw)
        if number % 2:
            top, left = draw.randint(0, HEIGHT // 2), draw.randint(0, WIDTH // 2)
            part = shot[:, top : top + HEIGHT // 2, left : left + WIDTH // 2]
            shot = part.repeat(2, axis=1).repeat(2, axis=2)
        yield shot
