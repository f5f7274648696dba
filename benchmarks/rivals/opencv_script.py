"""The converter that a competent user writes with OpenCV."""

from collections.abc import Iterator

import cv2
from cv2.typing import MatLike

from .common import QUALITY, SHORT_SIDE, Clip, convert_all


def frames_of(clip: Clip) -> Iterator[MatLike]:
    capture = cv2.VideoCapture(clip.video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    rate = capture.get(cv2.CAP_PROP_FPS)
    if clip.start:
        capture.set(cv2.CAP_PROP_POS_MSEC, clip.start * 1000)
    count = None if clip.end is None else round((clip.end - clip.start) * rate)
    number = kept = 0
    while number != count and capture.grab():
        if clip.fps is None or number >= int(kept * rate / clip.fps):
            kept += 1
            yield capture.retrieve()[1]
        number += 1


def jpeg_of(frame: MatLike) -> bytes:
    height, width = frame.shape[:2]
    if (scale := SHORT_SIDE / min(height, width)) < 1:
        size = round(width * scale), round(height * scale)
        frame = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()


def jpegs_of(clip: Clip) -> list[bytes]:
    cv2.setNumThreads(0)
    return list(map(jpeg_of, frames_of(clip)))


if __name__ == "__main__":
    convert_all(jpegs_of)
