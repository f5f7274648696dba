"""How close stored frames are to a full-precision area resize of the decoded ones."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from clipshard import pipeline, reader

from .rivals.common import Clip
from .rivals.opencv_script import frames_of, jpeg_of

Frame = NDArray[np.uint8]


def compare_quality(video: Path, folder: Path) -> tuple[float, float]:
    """The PSNR in dB of clipshard's frames, and of the OpenCV script's.

    The reference is made from OpenCV's decoded frames, which favours the script.
    """
    pipeline.build([{"video": str(video)}], folder / "quality", overwrite=True)
    theirs = (
        cv2.imdecode(np.frombuffer(jpeg_of(frame), np.uint8), cv2.IMREAD_COLOR_RGB)
        for frame in frames_of(_whole(video))
    )
    return psnr(stored_frames(folder / "quality"), video), psnr(theirs, video)


def stored_frames(dataset: Path) -> Iterator[Frame]:
    for clip in reader.open_arrays(dataset):
        yield from clip["video"]


def psnr(frames: Iterable[Frame], video: Path) -> float:
    """Of RGB `frames`, one for each of the video's, over all their pixels."""
    errors = []
    for frame, decoded in zip(frames, frames_of(_whole(video)), strict=False):
        rgb = decoded[..., ::-1].astype(np.float32)
        right = cv2.resize(rgb, frame.shape[1::-1], interpolation=cv2.INTER_AREA)
        errors.append(np.mean((frame - right) ** 2))
    return 10 * math.log10(255**2 / max(float(np.mean(errors)), 1e-10))


def _whole(video: Path) -> Clip:
    return Clip(video.name, str(video), 0, None, None)
