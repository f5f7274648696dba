"""The demo's videos: a coloured ball that moves in the way that its label says."""

import csv
import math
from collections.abc import Callable
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import NDArray

_HEIGHT, _WIDTH, _RATE = 120, 160, 15

# From the share of the clip that has passed to a place in the frame, as shares of (x, y).
_MOTIONS: dict[str, Callable[[float], tuple[float, float]]] = {
    "bounce": lambda t: (0.2 + 0.6 * t, 0.8 - 0.6 * abs(math.sin(3 * math.pi * t))),
    "orbit": lambda t: (0.5 + 0.3 * math.cos(math.tau * t), 0.5 + 0.3 * math.sin(math.tau * t)),
    "slide": lambda t: (0.15 + 0.7 * t, 0.5),
}
_COLOURS = {
    "red": (235, 87, 87),
    "yellow": (242, 201, 76),
    "green": (111, 207, 151),
    "blue": (86, 174, 242),
}


def write_demo_videos(folder: Path) -> Path:
    """Writes a video for each motion and colour, and returns the path of their manifest."""
    (folder / "videos").mkdir(exist_ok=True)
    rows = [("video", "label", "text")]
    for label in _MOTIONS:
        for number, colour in enumerate(_COLOURS):
            name, count = f"videos/{label}-{colour}.mp4", 20 + 6 * number + len(rows)
            _write(folder / name, [_draw(label, colour, n / count) for n in range(count)])
            rows.append((name, label, f"a {colour} ball {label}s"))
    manifest = folder / "labels.csv"
    with manifest.open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)
    return manifest


def _draw(label: str, colour: str, share: float) -> NDArray[np.uint8]:
    frame = np.empty((_HEIGHT, _WIDTH, 3), np.uint8)
    frame[:] = np.linspace((24, 28, 48), (56, 64, 96), _HEIGHT)[:, None]
    x, y = _MOTIONS[label](share)
    centre = round(x * _WIDTH), round(y * _HEIGHT)
    cv2.circle(frame, centre, 14, _COLOURS[colour], cv2.FILLED, cv2.LINE_AA)
    return frame


def _write(path: Path, frames: list[NDArray[np.uint8]]) -> None:
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("h264", rate=_RATE)
        stream.height, stream.width = _HEIGHT, _WIDTH
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
