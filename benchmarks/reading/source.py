"""Samples of `--encoding source` beside the same from the videos themselves, each on one core.

A sample's cost depends on how far it lies from its key frame. So each that clipshard draws is then
read by PyAV, and by torchcodec if that is installed, from the same frame of the same video.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import av
import numpy as np

import clipshard
from benchmarks.rivals import pyav_clips
from benchmarks.timing import print_table
from benchmarks.workloads import HD_720, SMALL
from .datasets import Datasets
from .rates import (
    RATIOS,
    SAMPLE,
    TRAINING,
    Rate,
    Turns,
    bytes_read,
    keep_to_one_core,
    megabytes_an_item,
    side_by_side,
)

T = TypeVar("T")
Rivals = Mapping[str, Callable[..., object]]

_OURS = "clipshard"


def compare(datasets: Datasets, turns: Turns) -> None:
    folders = {"Kinetics": datasets.as_source(SMALL, 128), "720p": datasets.as_source(HD_720, 32)}
    keep_to_one_core()
    rivals = {"PyAV": pyav_clips.read_sample}
    if find_spec("torchcodec"):
        from benchmarks.rivals import torchcodec_clips

        rivals["torchcodec"] = torchcodec_clips.read_sample

    def rows() -> Iterator[list[str]]:
        for name, folder in folders.items():
            rates = _race(folder, datasets.videos_of(folder), rivals, turns)
            for rival in rivals:
                pair = [[turn[each] for turn in rates] for each in (_OURS, rival)]
                yield [name, rival, *side_by_side(*pair), *map(megabytes_an_item, pair)]

    header = ["`source`, one core", "Rival", "Samples a second", "The rival's", *RATIOS]
    print_table([*header, "MB read a sample", "The rival's, MB"], rows())


def _race(folder: Path, videos: list[Path], rivals: Rivals, turns: Turns) -> list[dict[str, Rate]]:
    """Every reader's rate in each turn, after one in which they warm up."""
    options: Any = TRAINING | {"keys": ("video", "label", "id", "timestamps")}
    samples = iter(clipshard.open(folder).arrays.clips(**options))
    by_id = {video.name.encode(): video for video in videos}
    with av.open(str(videos[0])) as container:
        frame_rate = float(container.streams.video[0].average_rate)

    def turn(seconds: float) -> dict[str, Rate]:
        costs, count = defaultdict(lambda: np.zeros(3)), 0
        while not count or costs[_OURS][0] < seconds:
            *_, name, times_us = _charged(costs[_OURS], next, samples)
            start = round(times_us[0] / 1e6 * frame_rate)
            for rival, read in rivals.items():
                _charged(costs[rival], read, by_id[name], start, **SAMPLE)
            count += 1
        return {
            reader: Rate(count / wall, count / cpu, size / count)
            for reader, (wall, cpu, size) in costs.items()
        }

    turn(turns.seconds / 3)
    return [turn(turns.seconds) for _ in range(turns.count)]


def _charged(cost: np.ndarray, call: Callable[..., T], *args: object, **keywords: object) -> T:
    """Adds the call's seconds, CPU seconds and bytes read to `cost`."""
    read, wall, cpu = bytes_read(), time.perf_counter(), time.process_time()
    result = call(*args, **keywords)
    cost += time.perf_counter() - wall, time.process_time() - cpu, bytes_read() - read
    return result
