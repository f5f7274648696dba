"""Peak memory of all a build's processes together, on two workers, as the input grows."""

import shutil
from pathlib import Path

import numpy as np

from .timing import clipshard_build, peak_memory, print_table
from .workloads import (
    HD_1080,
    SAMPLE_RATE,
    copies,
    loop,
    moving_ball,
    moving_slope,
    sample_video,
    whole,
    write_manifest,
)

_LONG_RATE = 10  # frames a second of the long video, which keeps the hour's build to minutes
_TENSOR_RATE, _TENSOR_FLOATS = 30, 2048


def memory(folder: Path, *, tiny: bool) -> None:
    heavy_clips(folder, tiny=tiny)
    growth(folder, tiny=tiny)


def heavy_clips(folder: Path, *, tiny: bool) -> None:
    """Clips whose sound or tensors far outweigh their pixels."""
    loops, spans = (2, 3) if tiny else (360, 300)  # of ten seconds
    unit = moving_ball(
        folder / "talk.mp4", 112, 112, 10 * _LONG_RATE, rate=_LONG_RATE, with_sound=True
    )
    half, hour = (
        loop(unit, folder / f"talk{n}.mp4", n, with_sound=True) for n in (loops // 2, loops)
    )
    unit = moving_ball(folder / "track.mp4", 32, 32, 10 * _TENSOR_RATE, rate=_TENSOR_RATE)
    loop(unit, folder / "tracked.mp4", loops)
    shape = loops * 10 * _TENSOR_RATE, _TENSOR_FLOATS
    np.lib.format.open_memmap(folder / "features.npy", "w+", np.float32, shape).flush()
    (folder / "tensor.csv").write_text("video,features\ntracked.mp4,features.npy\n")
    overlapping = [(hour, n / 5, n / 5 + 60) for n in range(spans)]
    sound = f"--fps 1 --size 112x112 --audio {SAMPLE_RATE}"
    cases = {
        f"{5 * loops} s with sound": (write_manifest(folder / "half.csv", whole([half])), sound),
        f"{10 * loops} s with sound": (write_manifest(folder / "hour.csv", whole([hour])), sound),
        f"{spans} overlapping minutes with sound": (
            write_manifest(folder / "spans.csv", overlapping),
            "--fps 1 --size 112x112 --audio 16000",
        ),
        f"{10 * loops} s with {_TENSOR_FLOATS:,} floats a frame": (
            folder / "tensor.csv",
            "--frame-tensor features",
        ),
    }

    def row(name: str) -> list[str]:
        manifest, flags = cases[name]
        return [name, f"`{flags}`", f"{_measure(manifest, *flags.split())[0]:.0f}"]

    print_table(["Input", "Options", "Peak memory, MB"], map(row, cases))


def growth(folder: Path, *, tiny: bool) -> None:
    videos, seconds, clips = (1, 1, 10) if tiny else (10, 360, 10_000)
    hd = whole(copies(sample_video(HD_1080, folder, tiny=tiny), 10 * videos, folder))
    size = (108, 192) if tiny else (1080, 1920)
    unit = moving_ball(folder / "unit.mp4", *size, _LONG_RATE * min(seconds, 10), rate=_LONG_RATE)
    short, long = (
        whole([loop(unit, folder / f"{n}.mp4", max(1, seconds // 10) * n)]) for n in (1, 10)
    )
    small = whole(copies(moving_ball(folder / "tiny.mp4", 32, 32, 4), 10 * clips, folder))
    pairs = {
        f"{videos} and {10 * videos} videos of 1080p": (hd[:videos], hd),
        f"One 1080p video of {seconds} s and of {10 * seconds} s": (short, long),
        f"{clips:,} and {10 * clips:,} tiny videos": (small[:clips], small),
    }

    def row(name: str) -> list[str]:
        (peak, took), (later_peak, later_took) = (
            _measure(write_manifest(folder / "memory.csv", spans)) for spans in pairs[name]
        )
        return [
            name,
            f"{peak:.0f} and {later_peak:.0f} ({later_peak / peak - 1:+.0%})",
            f"{took:.1f} and {later_took:.1f} ({later_took / took:.1f} times)",
        ]

    print_table(["Input", "Peak memory, MB", "Seconds"], map(row, pairs))


def rig(folder: Path, *, tiny: bool) -> None:
    """One recording from three cameras at their own rates, with depth and flow."""
    unit, lengths = (1, (1, 2)) if tiny else (10, (360, 3600))
    units = {
        name: moving_ball(folder / f"{name}.mp4", 240, 320, unit * rate, rate=rate)
        for name, rate in {"video": _LONG_RATE, "left": 15, "right": 12}.items()
    }
    units["range"] = moving_slope(folder / "range.mkv", 120, 160, unit * _LONG_RATE, _LONG_RATE)
    flags = ["--stream", "left", "--stream", "right", "--depth", "range", "--flow"]

    def row(seconds: int) -> list[str]:
        videos = [
            loop(it, it.with_stem(f"{it.stem}{seconds}"), seconds // unit) for it in units.values()
        ]
        manifest = folder / "rig.csv"
        manifest.write_text(f"{','.join(units)}\n{','.join(video.name for video in videos)}\n")
        peak, took = _measure(manifest, *flags)
        return [f"{seconds} s of three cameras, depth and flow", f"{peak:.0f}", f"{took:.1f}"]

    print_table(["Input", "Peak memory, MB", "Seconds"], map(row, lengths))


def _measure(manifest: Path, *flags: str) -> tuple[float, float]:
    output = manifest.parent / "output"
    shutil.rmtree(output, ignore_errors=True)
    return peak_memory(clipshard_build(manifest, output, "--workers", "2", *flags))
