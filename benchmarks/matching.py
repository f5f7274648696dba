"""How the time to match fingerprints grows with their number.

The fingerprints are made up, from the pictures and motions of real ones, and are skewed: a tenth
have one intro, a tenth are copies, of which a tenth are of one video, a tenth are still, and three
tenths come from fixed cameras, of which the busiest has an eighth of all.
"""

import time
from bisect import bisect
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from clipshard.manifests.read import read_manifest
from clipshard.media.scan.fingerprints import (
    FEATURES,
    FIRST_ROWS,
    LEVEL,
    Steps,
    pack_changes,
    unpack_changes,
    unpack_steps,
)
from clipshard.media.scan.results import VideoScan
from clipshard.options import Options
from clipshard.planning.duplicates.alignment import align
from clipshard.planning.duplicates.matching import match_fingerprints
from clipshard.planning.scans import scan_in_threads, scan_requests
from .timing import print_table
from .workloads import SAMPLES, videos_in

Array = NDArray[Any]

_KINDS = {"scene": 0.4, "camera": 0.3, "intro": 0.1, "still": 0.1, "copy": 0.09, "popular": 0.01}
_WAYS_TO_MOVE = 8
_BATCH = 200


def matching(*, tiny: bool) -> None:
    real = _real_steps([SAMPLES / "ssv2_166766.mp4"] if tiny else videos_in(SAMPLES))
    rows, seconds = [], []
    counts = (100, 1000) if tiny else (10_000, 100_000)
    # The smaller collection is the start of the larger, so that both have the same cameras.
    collection = _Footage(real).collection(counts[-1])
    for count in counts:
        fingerprints, originals = collection[0][:count], collection[1][:count]
        started = time.process_time()
        lists, compared = _match(fingerprints)
        seconds.append(time.process_time() - started)
        copies = sum(original != number for number, original in enumerate(originals))
        found = {n for each in lists for n in each if originals[n] != n and originals[n] in each}
        wrong = sum(len({originals[number] for number in each}) > 1 for each in lists)
        times = f"{seconds[-1]:.1f}", f"{seconds[-1] / seconds[0]:.2f}"
        work = f"{compared / count:.2f}"
        rows.append([f"{count:,}", *times, work, f"{len(found):,} of {copies:,}", wrong])
    header = ["Fingerprints", "CPU seconds", "Times the first", "Pairs compared for each"]
    print_table([*header, "Copies found", "Wrong lists"], rows)


def _match(fingerprints: Sequence[bytes]) -> tuple[list[list[int]], int]:
    """The lists, and how many pairs were compared to find them."""
    compared = 0

    def counted(short: Steps, long: Steps) -> float | None:
        nonlocal compared
        compared += 1
        return align(short, long)

    with patch("clipshard.planning.duplicates.matching.align", counted):
        return match_fingerprints(fingerprints), compared


def _real_steps(videos: Sequence[Path]) -> list[Array]:
    options = Options(group_duplicates=True)
    manifest = read_manifest([{"video": str(video)} for video in videos], options)
    scans = scan_in_threads(scan_requests(manifest, options), 1).values()
    return [unpack_steps(each.fingerprint or b"") for each in scans if isinstance(each, VideoScan)]


def _pack(videos: Sequence[Array]) -> list[bytes]:
    """What a `Fingerprinter` does with each video's steps, for all at once."""
    rows = [np.concatenate([steps[[0] * (FIRST_ROWS - 1)], steps]) for steps in videos]
    lengths = np.array([len(each) for each in rows])
    starts, values = lengths.cumsum() - lengths, (np.concatenate(rows) * LEVEL).astype(np.int64)
    stored = np.zeros((len(rows), FEATURES), np.int64)
    table = np.empty(len(values), f"V{len(pack_changes(stored[:1]))}")
    for row in range(lengths.max()):
        longer = np.flatnonzero(lengths > row)
        packed = pack_changes(values[starts[longer] + row] - stored[longer])
        stored[longer] += unpack_changes(packed)
        table[starts[longer] + row] = np.frombuffer(packed, table.dtype)
    return [each.tobytes() for each in np.split(table, starts[1:])]


class _Footage:
    def __init__(self, real: Sequence[Array]) -> None:
        self._random = np.random.default_rng(0)
        self._pictures = np.concatenate(real)
        motions = np.concatenate([np.diff(steps, axis=0) for steps in real])
        sizes = np.linalg.norm(motions, axis=1, keepdims=True)
        self._motions = (motions / np.maximum(sizes, 1))[sizes[:, 0] > 1]

    def collection(self, count: int) -> tuple[list[bytes], list[int]]:
        """Fingerprints, and for each the index of its original."""
        random, cameras = self._random, dict[int, tuple[Array, Array]]()
        intro = self._recording(*self._scene())[:20]
        fingerprints, originals, scenes = list[bytes](), list[int](), list[int]()
        waiting = []
        for number, kind in enumerate(random.choice(list(_KINDS), count, p=list(_KINDS.values()))):
            original = number
            if kind in ("copy", "popular") and (packed := bisect(scenes, len(fingerprints) - 1)):
                original = scenes[0 if kind == "popular" else random.integers(packed)]
                steps = self._trimmed(unpack_steps(fingerprints[original]))
            elif kind == "camera":
                camera = cameras.setdefault(random.zipf(1.5), self._scene())
                steps = self._recording(*camera)
            elif kind == "intro":
                steps = np.concatenate([intro, self._recording(*self._scene())])
            elif kind == "still":
                picture, ways = self._scene()
                steps = self._recording(picture, 0 * ways)
            else:
                steps = self._recording(*self._scene())
                scenes.append(number)
            waiting.append(steps + random.normal(0, 0.015, steps.shape))
            originals.append(original)
            if len(waiting) == min(_BATCH, count // 100) or number == count - 1:
                fingerprints += _pack(waiting)
                waiting = []
        return fingerprints, originals

    def _scene(self) -> tuple[Array, Array]:
        """A picture, and the ways in which it can change."""
        random = self._random
        picture = random.choice(self._pictures, 2).mean(axis=0) + random.normal(0, 1, FEATURES)
        return picture, random.choice(self._motions, _WAYS_TO_MOVE) * random.lognormal(0, 0.7)

    def _recording(self, picture: Array, ways: Array) -> Array:
        length = 20 + int(self._random.lognormal(4, 0.7))  # about nine seconds, on average
        pushes = self._random.normal(size=(length + 1, len(ways)))
        steps: Array = picture + (pushes[1:] + pushes[:-1]).cumsum(axis=0) / 2 @ ways
        return steps

    def _trimmed(self, steps: Array) -> Array:
        start, rest = self._random.integers(len(steps) // 4, size=2)
        steps, phase = steps[start : len(steps) - rest], self._random.random()
        return steps[:-1] * (1 - phase) + steps[1:] * phase
