"""The datasets that are read. Each is built when it is first asked for, unless it is there."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.timing import clipshard_build
from benchmarks.workloads import SMALL, copies, loop, moving_ball, sample_video
from clipshard.records import layout
from .repeating import repeat_clip

RECORDING_RATE = 10  # frames a second


@dataclass(frozen=True)
class Datasets:
    folder: Path
    tiny: bool

    def kinetics(self) -> Path:
        """128 copies of a Kinetics clip: 303 frames of 256 x 340."""

        def write(inputs: Path) -> list[str]:
            videos = copies(SMALL, 2 if self.tiny else 128, inputs)
            return ["video,label", *(f"{video.name},a" for video in videos)]

        return self._built("kinetics", write)

    def boxes(self) -> Path:
        """`kinetics` with ten boxes a frame. Each track lasts 100 frames."""

        def write(inputs: Path) -> list[str]:
            rows = ["frame,track,label,xmin,ymin,xmax,ymax"]
            for frame, lane in np.ndindex(303, 10):
                turn, age = divmod(frame + 10 * lane, 100)
                x, y = 2.9 * age, 22 * lane
                rows.append(
                    f"{frame},{10 * turn + lane},{'ab'[lane % 2]},{x},{y},{x + 40},{y + 50}"
                )
            (inputs / "boxes.csv").write_text("\n".join(rows), encoding="utf-8")
            videos = copies(SMALL, 2 if self.tiny else 128, inputs)
            return ["video,label,tracks", *(f"{video.name},a,boxes.csv" for video in videos)]

        return self._built("boxes", write, "--objects", "tracks")

    def as_source(self, name: str, count: int) -> Path:
        """So many copies of that sample video, with `--encoding source`."""

        def write(inputs: Path) -> list[str]:
            video = sample_video(name, inputs, tiny=self.tiny)
            videos = copies(video, 2 if self.tiny else count, inputs)
            return ["video,label", *(f"{video.name},a" for video in videos)]

        flags = "--encoding", "source", "--trust-videos"
        return self._built(f"source-{Path(name).stem}", write, *flags)

    def videos_of(self, dataset: Path) -> list[Path]:
        return sorted(dataset.with_name("inputs").glob("*.mp4"))

    def small_frames(self) -> Path:
        """64 clips of 300 frames of 60 x 80."""

        def write(inputs: Path) -> list[str]:
            ball = moving_ball(inputs / "ball.mp4", 60, 80, 300)
            videos = copies(ball, 2 if self.tiny else 64, inputs)
            return ["video,label", *(f"{video.name},a" for video in videos)]

        return self._built("small-frames", write)

    def tiny_records(self) -> Path:
        """20,480 records of a label and 16 floats."""

        def write(_: Path) -> list[str]:
            rows = np.random.default_rng(0).normal(size=(256 if self.tiny else 20_480, 16))
            return ["feats,label", *(f'"{row.tolist()}",{"ab"[int(row[0] > 0)]}' for row in rows)]

        return self._built("tiny-records", write, "--tensor", "feats")

    def recording(self) -> Path:
        """An hour of 112 x 112 frames, with sound at 16 kHz and 512 floats a frame."""

        def write(inputs: Path) -> list[str]:
            frames, loops = 10 * RECORDING_RATE, 2 if self.tiny else 360
            unit = moving_ball(
                inputs / "unit.mp4", 112, 112, frames, rate=RECORDING_RATE, with_sound=True
            )
            loop(unit, inputs / "hour.mp4", loops, with_sound=True)
            features = np.random.default_rng(0).random((loops * frames, 512), np.float32)
            np.save(inputs / "features.npy", features)
            return ["video,features", "hour.mp4,features.npy"]

        return self._built("recording", write, "--audio", "16000", "--frame-tensor", "features")

    def many_clips(self, shards: int) -> Path:
        """One clip a million times, with an id of 35 characters. Shards link to one file."""

        def write(inputs: Path) -> list[str]:
            video = moving_ball(inputs / "videos_000001_000050_1066674784.mp4", 32, 32, 8)
            return ["video,label", f"{video.name},a"]

        one = self._built("one-clip", write)
        folder = one.with_name(f"in-{shards}-shards")
        if not (folder / layout.INFO_FILE).exists():
            shutil.rmtree(folder, ignore_errors=True)
            repeat_clip(one, folder, shards, (200 if self.tiny else 1_000_000) // shards)
        return folder

    def _built(self, name: str, write: Callable[[Path], list[str]], *flags: str) -> Path:
        """`write` makes the inputs in a folder, and gives the lines of their manifest."""
        home = self.folder.resolve() / (f"{name}-tiny" if self.tiny else name)
        inputs, output = home / "inputs", home / "dataset"
        if not (output / "dataset.json").exists():
            shutil.rmtree(output, ignore_errors=True)
            inputs.mkdir(parents=True, exist_ok=True)
            manifest = inputs / "manifest.csv"
            manifest.write_text("\n".join(write(inputs)), encoding="utf-8")
            subprocess.run(clipshard_build(manifest, output, *flags), check=True, stdout=sys.stderr)
        return output
