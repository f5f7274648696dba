"""Training samples decoded straight from the videos, as a competent user of PyAV gets them."""

import random
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray


def read_sample(
    video: Path, start: int, *, num_frames: int, stride: int, crop: int
) -> NDArray[np.uint8]:
    """uint8 `[T, H, W, C]` from the frame `start`, by a decoder with one thread.

    It seeks to the key frame before, and converts only the frames that it keeps. The video's frames
    must be evenly spaced.
    """
    wanted, frames = range(start, start + num_frames * stride, stride), []
    reformatter = VideoReformatter()  # a frame's own would be set up anew for each
    with av.open(str(video)) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        top, left = (random.randint(0, side - crop) for side in (stream.height, stream.width))
        zero, step = stream.start_time, 1 / (stream.average_rate * stream.time_base)
        container.seek(zero + round(start * step), stream=stream)
        for frame in container.decode(stream):
            if round((frame.pts - zero) / step) in wanted:
                pixels = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                frames.append(pixels[top : top + crop, left : left + crop])
                if len(frames) == num_frames:
                    return np.stack(frames)
    raise ValueError(f"{video} lacks some of the frames {wanted}")
