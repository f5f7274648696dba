"""Makes the README's picture: the preview of a few drawn clips. Needs Chromium."""

import csv
import subprocess
import tempfile
from pathlib import Path

import av
import cv2
import numpy as np

import clipshard
from clipshard.cli.main import main as command

PICTURE = Path(__file__).resolve().parents[1] / "docs/reference/preview.png"
HEIGHT, WIDTH = 192, 256
# Each kind's half length and half width, and its colour.
KINDS = {"carp": (34, 13, (214, 160, 96)), "minnow": (20, 6, (170, 190, 205))}
SPEEDS = {"drift": 0.02, "swim": 0.05, "dart": 0.09}


def draw_fish(frame, mask, track, kind, phase):
    """Draws one on its way round the tank, and returns its cells of the table."""
    length, girth, color = KINDS[kind]
    centre = np.array([WIDTH / 2 + 76 * np.cos(phase), HEIGHT / 2 + 48 * np.sin(phase)])
    heading = np.arctan2(48 * np.cos(phase), -76 * np.sin(phase))
    ahead = np.array([np.cos(heading), np.sin(heading)])
    head, tail, across = (
        centre + 0.8 * length * ahead,
        centre - length * ahead,
        ahead[::-1] * (1, -1),
    )
    body = cv2.ellipse2Poly(
        centre.astype(int).tolist(), (length, girth), int(np.degrees(heading)), 0, 360, 5
    )
    fin = np.int32(
        [tail + 4 * ahead, *(tail - girth * (ahead + side * across) for side in (1, -1))]
    )
    for shape in (body, fin):
        cv2.fillPoly(frame, [shape], color, cv2.LINE_AA)
        cv2.fillPoly(mask, [shape], track)
    corners = np.vstack([body, fin])
    return [track, kind, *corners.min(0), *corners.max(0) + 1, *head, *tail]


def write_clip(stem, frames, speed, kinds, start):
    columns = [
        "frame",
        "track",
        "label",
        "xmin",
        "ymin",
        "xmax",
        "ymax",
        "head_x",
        "head_y",
        "tail_x",
        "tail_y",
    ]
    rows, masks = [columns], np.zeros((frames, HEIGHT, WIDTH), np.uint8)
    with av.open(f"{stem}.mp4", "w") as container:
        stream = container.add_stream("h264", rate=15, height=HEIGHT, width=WIDTH)
        for number, mask in enumerate(masks):
            frame = np.empty((HEIGHT, WIDTH, 3), np.uint8)
            frame[:] = np.linspace((36, 84, 118), (12, 28, 54), HEIGHT)[:, None]
            for track, kind in enumerate(kinds, 1):
                phase = start + speed * number + track * 2 * np.pi / len(kinds)
                rows.append([number, *draw_fish(frame, mask, track, kind, phase)])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    np.save(f"{stem}.npy", masks)
    with open(f"{stem}.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)


def main(folder):
    random, rows = np.random.default_rng(0), []
    for number, label in enumerate([*SPEEDS] * 4):
        name, kinds = f"tank{number + 1}", ["carp", *["minnow"] * random.integers(1, 3)]
        write_clip(folder / name, random.integers(24, 60), SPEEDS[label], kinds, number)
        rows.append({"label": label, **{key: f"{name}.{key}" for key in ("csv", "npy")}})
        rows[-1]["video"] = f"{name}.mp4"
    output, page = folder / "fish", folder / "page.html"
    options = {"objects": "csv", "masks": "npy", "split": "train=0.75,val=0.25"}
    clipshard.build(rows, output, video_root=folder, **options)
    command(["preview", str(output), "--output", str(page)])
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--disable-background-networking"]
    shot = [f"--screenshot={PICTURE}", "--window-size=1400,800"]
    subprocess.run(["chromium", *flags, *shot, page.as_uri()], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
