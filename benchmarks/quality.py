"""How close stored frames are to a full-precision area resize of the decoded ones."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation
from numpy.typing import NDArray

from clipshard import pipeline, reader
from .rivals.common import Clip
from .rivals.opencv_script import frames_of, jpeg_of

Frame = NDArray[Any]

_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def compare_quality(video: Path, folder: Path) -> list[float]:
    """The PSNR in dB of clipshard's frames and the OpenCV script's, against two references.

    The first is FFmpeg's accurate conversion to RGB. The second is its quick one, which
    OpenCV uses, and which rounds down.
    """
    pipeline.build([{"video": str(video)}], folder / "quality", overwrite=True)
    ours = reader.open_arrays(folder / "quality")[0]["video"]
    clip = Clip(video.name, str(video), 0, None, None)
    theirs = [
        cv2.imdecode(np.frombuffer(jpeg_of(frame), np.uint8), cv2.IMREAD_COLOR_RGB)
        for frame in frames_of(clip)
    ]
    exact = _psnrs([ours, theirs], _exact_frames(video))
    return exact + _psnrs([ours, theirs], (frame[..., ::-1] for frame in frames_of(clip)))


def _exact_frames(video: Path) -> Iterator[Frame]:
    with av.open(str(video)) as container:
        for frame in container.decode(video=0):
            rgb = frame.to_ndarray(format="rgb24", interpolation=_EXACT, threads=1)
            yield np.rot90(rgb, round(frame.rotation / 90))


def _psnrs(candidates: list[Iterable[Frame]], decoded: Iterable[Frame]) -> list[float]:
    errors = []
    for source, *frames in zip(decoded, *candidates, strict=False):
        pixels = np.ascontiguousarray(source, np.float32)
        right = {
            size: cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
            for size in {frame.shape[1::-1] for frame in frames}
        }
        errors.append([np.mean((frame - right[frame.shape[1::-1]]) ** 2) for frame in frames])
    return [10 * math.log10(255**2 / max(error, 1e-10)) for error in np.mean(errors, axis=0)]
