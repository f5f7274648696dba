"""Times the reader beside the tf.data code that people write by hand.

    python benchmarks/reading.py                  # builds a dataset of Kinetics-sized clips first
    python benchmarks/reading.py --dataset DIR    # a JPEG dataset of your own

The two readers take turns on the same files, after a warm-up, and each turn gives one ratio.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

import av
import numpy as np
import tensorflow as tf

from clipshard import reader

KINETICS_CLIP = Path(__file__).resolve().parents[2] / "shared" / "videos" / "R6llTwEh07w.mp4"
NUM_FRAMES, STRIDE, CROP, WINDOW = 16, 2, 224, 10
AUTOTUNE = tf.data.AUTOTUNE


class Rate(NamedTuple):
    """Samples a second of wall-clock time, and a second of CPU time on all cores together."""

    wall: float
    cpu: float


def our_clips(folder: Path, split: str) -> tf.data.Dataset:
    return reader.open_dataset(folder).clips(
        split,
        num_frames=NUM_FRAMES,
        stride=STRIDE,
        crop=CROP,
        random=True,
        shuffle=True,
        repeat=True,
        keys=("video", "label"),
    )


def hand_written_clips(folder: Path, split: str) -> tf.data.Dataset:
    """Parses, picks the frames, decodes those with `map_fn`, and crops."""

    def sample(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        images, label = _parse(record)
        count = tf.size(images)
        slack = tf.maximum(count - (NUM_FRAMES - 1) * STRIDE, 1)
        start = tf.random.uniform([], 0, slack, tf.int32)
        picked = tf.gather(images, tf.minimum(start + tf.range(NUM_FRAMES) * STRIDE, count - 1))
        return tf.image.random_crop(_decode(picked), [NUM_FRAMES, CROP, CROP, 3]), label

    files = _shards(folder, split)
    records = (
        tf.data.Dataset.from_tensor_slices(files)
        .shuffle(len(files))
        .repeat()
        .interleave(tf.data.TFRecordDataset, num_parallel_calls=AUTOTUNE)
    )
    return records.shuffle(64).map(sample, AUTOTUNE).prefetch(AUTOTUNE)


def our_windows(folder: Path, split: str) -> tf.data.Dataset:
    data = reader.open_dataset(folder)
    return data.windows(split, size=WINDOW, repeat=True, keys=("video", "label"))


def hand_written_windows(folder: Path, split: str) -> tf.data.Dataset:
    """Slides over the encoded frames, and decodes each window anew."""

    def windows(images: tf.Tensor, label: tf.Tensor) -> tf.data.Dataset:
        starts = tf.data.Dataset.range(tf.size(images, tf.int64) - WINDOW + 1)
        return starts.map(lambda start: (images[start : start + WINDOW], label))

    def decode(images: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return _decode(images), label

    records = tf.data.TFRecordDataset(_shards(folder, split)).repeat()
    return records.map(_parse, AUTOTUNE).flat_map(windows).map(decode, AUTOTUNE).prefetch(AUTOTUNE)


def _shards(folder: Path, split: str) -> list[str]:
    return sorted(str(path) for path in folder.glob(f"{split}-*.tfrecord"))


def _parse(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    context, lists = tf.io.parse_single_sequence_example(
        record,
        {"clip/label/index": tf.io.VarLenFeature(tf.int64)},
        {"image/encoded": tf.io.FixedLenSequenceFeature([], tf.string)},
    )
    return lists["image/encoded"], context["clip/label/index"].values


def _decode(images: tf.Tensor) -> tf.Tensor:
    return tf.map_fn(
        lambda image: tf.io.decode_jpeg(image, 3), images, fn_output_signature=tf.uint8
    )


def measure(samples: tf.data.Dataset, seconds: float) -> Rate:
    """The rate of an endless dataset, once its buffers are full."""
    iterator = iter(samples)
    next(iterator)
    _drain(iterator, seconds / 4)
    wall, cpu = time.perf_counter(), time.process_time()
    count = _drain(iterator, seconds)
    return Rate(count / (time.perf_counter() - wall), count / (time.process_time() - cpu))


def _drain(iterator: Iterator[Any], seconds: float) -> int:
    count, deadline = 0, time.perf_counter() + seconds
    while not count or time.perf_counter() < deadline:
        next(iterator)
        count += 1
    return count


def clips_per_second(folder: str | Path, *, split: str = "train", seconds: float = 4.0) -> float:
    """The rate of shuffled, randomly cropped training clips from a dataset in any encoding."""
    return measure(our_clips(Path(folder), split), seconds).wall


Reader = Callable[[Path, str], tf.data.Dataset]

# Ours, the rival, and the least ratio that is aimed for.
COMPARISONS: dict[str, tuple[Reader, Reader, float]] = {
    "clips": (our_clips, hand_written_clips, 1.4),
    "windows": (our_windows, hand_written_windows, 5.0),
}


def compare(name: str, folder: Path, split: str, turns: int, seconds: float) -> dict[str, Any]:
    """Median rates, and the ratio of ours to the rival's in each turn."""
    *readers, target = COMPARISONS[name]
    datasets = [make(folder, split) for make in readers]  # type: ignore[operator]
    rates: tuple[list[Rate], list[Rate]] = ([], [])
    for turn in range(turns):
        for side in (turn % 2, 1 - turn % 2):
            rates[side].append(measure(datasets[side], seconds))
    ours, rival = rates
    return {
        "name": name,
        "target": target,
        "ours": statistics.median(rate.wall for rate in ours),
        "hand_written": statistics.median(rate.wall for rate in rival),
        "ratios": [one.wall / other.wall for one, other in zip(ours, rival, strict=True)],
        "cpu_ratios": [one.cpu / other.cpu for one, other in zip(ours, rival, strict=True)],
    }


def describe(result: dict[str, Any]) -> str:
    def spread(ratios: list[float]) -> str:
        return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"

    return (
        f"{result['name']}: {result['ours']:,.0f} a second, hand-written "
        f"{result['hand_written']:,.0f}; ratio {spread(result['ratios'])}, by CPU time "
        f"{spread(result['cpu_ratios'])}; target {result['target']}"
    )


def build_dataset(folder: Path, clips: int, video: Path) -> Path:
    """Builds `clips` copies of `video` with the default options."""
    videos = folder / "videos" / "class"
    videos.mkdir(parents=True)
    for number in range(clips):
        shutil.copyfile(video, videos / f"{number}{video.suffix}")
    command = [sys.executable, "-m", "clipshard.cli", "build", str(videos.parent)]
    subprocess.run([*command, "--output", str(folder / "out")], check=True, stdout=sys.stderr)
    return folder / "out"


def write_video(path: Path, frames: int) -> Path:
    """Drifting waves at Kinetics' usual size, for where no real clip is at hand."""
    rows, columns, colours = np.ogrid[:256, :340, :3]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=30)
        stream.height, stream.width = 256, 340
        for number in range(frames):
            waves = np.sin((rows + number) / 5) * np.cos(columns / 3 + colours * math.pi / 3)
            pixels = (128 + 100 * waves).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", type=Path, help="an RGB JPEG dataset, 224 pixels or larger")
    parser.add_argument("--split", default="train")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=4.0, help="of each reader's turn")
    parser.add_argument("--tiny", action="store_true", help="only show that the benchmark works")
    parser.add_argument("--json", action="store_true", help="print one JSON object a comparison")
    args = parser.parse_args()
    turns, seconds = (1, 0.2) if args.tiny else (args.turns, args.seconds)
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.dataset or _default_dataset(Path(scratch), is_tiny=args.tiny)
        for name in COMPARISONS:
            result = compare(name, folder, args.split, turns, seconds)
            print(json.dumps(result) if args.json else describe(result), flush=True)


def _default_dataset(scratch: Path, *, is_tiny: bool) -> Path:
    if is_tiny:
        return build_dataset(scratch, 2, write_video(scratch / "waves.mp4", 40))
    if KINETICS_CLIP.is_file():
        return build_dataset(scratch, 128, KINETICS_CLIP)
    print(f"{KINETICS_CLIP} is absent, so the clips are generated ones", file=sys.stderr)
    return build_dataset(scratch, 128, write_video(scratch / "waves.mp4", 300))


if __name__ == "__main__":
    main()
