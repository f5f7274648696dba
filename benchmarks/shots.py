"""`--cut shots` beside PySceneDetect's content detector, each with its defaults."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from clipshard import storage
from clipshard.media.decode.opening import open_source
from clipshard.media.files import Files
from clipshard.media.messages import ScanRequest
from clipshard.media.scan.scanning import scan_video
from clipshard.options import Options
from clipshard.pipeline.runners.launch import usable_cores
from .joins import KINDS, RATE, cuts_between, pick_shots, write_join
from .timing import print_table, ratio
from .workloads import HD_720, HD_1080, SAMPLES, SMALL

_SEED = 2  # the detector's thresholds were chosen on the joins of seed 1

Detector = Callable[[Path], list[int]]


def shots(folder: Path, rounds: int, *, tiny: bool) -> None:
    joins = {}
    for kind in KINDS[:1] if tiny else KINDS:
        picked = pick_shots(kind, 4 if tiny else 101, _SEED)
        joins[kind] = write_join(folder / f"{kind}.mp4", picked), cuts_between(picked)
    print_table(
        ["Joins", "Cuts", "Precision", "Recall", "PySceneDetect's precision", "And recall"],
        (
            [kind, len(cuts), *score(our_cuts(video), cuts), *score(their_cuts(video), cuts)]
            for kind, (video, cuts) in joins.items()
        ),
    )
    videos = [SAMPLES / name for name in ([SMALL] if tiny else [SMALL, HD_720, HD_1080])]
    header = ["Times as fast on", "A video on each core", "One video alone", "By CPU time"]
    print_table(header, _speeds(videos, rounds))


def our_cuts(video: Path) -> list[int]:
    """What one decoder does for a build, in this process. The frame numbers hold for joins."""
    file = storage.stat(str(video))
    assert file is not None
    files = Files(ask=None, beat=lambda: None)
    with closing(open_source(file, Options(), files)) as source:
        scan = scan_video(ScanRequest(file, Options(), cuts=True), source, files)
    return [round(time_us * RATE / 1e6) for _, time_us in scan.cuts_us or ()]


def their_cuts(video: Path) -> list[int]:
    from scenedetect import ContentDetector, detect

    return [start.frame_num for start, _ in detect(str(video), ContentDetector())[1:]]


def score(found: Sequence[int], true: Sequence[int]) -> tuple[str, str]:
    """Precision and recall. A true cut is found, once, by a cut within a frame of it."""
    hits = sum(not {cut - 1, cut, cut + 1}.isdisjoint(found) for cut in true)
    return f"{hits / max(1, len(found)):.0%}", f"{hits / len(true):.0%}"


def _speeds(videos: Sequence[Path], rounds: int) -> Iterator[list[str]]:
    """How many times as fast we are. PySceneDetect spreads one video over several threads."""
    cores = usable_cores()
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:

        def timed(detector: Detector, video: Path, copies: int) -> tuple[float, float]:
            started = time.perf_counter()
            cpu = sum(pool.map(_cpu_seconds, [detector] * copies, [video] * copies))
            return time.perf_counter() - started, cpu

        timed(their_cuts, SAMPLES / SMALL, cores)  # starts the processes, and loads the libraries
        for video in videos:
            row = [video.name]
            for copies in (cores, 1):
                turns = [
                    (*timed(our_cuts, video, copies), *timed(their_cuts, video, copies))
                    for _ in range(rounds)
                ]
                ours, our_cpu, theirs, their_cpu = zip(*turns, strict=True)
                row.append(ratio(theirs, ours))
            yield [*row, ratio(their_cpu, our_cpu)]


def _cpu_seconds(detector: Detector, video: Path) -> float:
    started = time.process_time()
    detector(video)
    return time.process_time() - started
