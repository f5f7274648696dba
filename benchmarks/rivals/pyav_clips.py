"""Training samples decoded straight from the videos, as a competent user of PyAV gets them."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray


@dataclass(frozen=True)
class PyavClips:
    """Endless random samples, uint8 `[T, H, W, C]`, from a decoder with one thread.

    It seeks to the key frame before a sample, and converts only the frames that it keeps. The
    videos' frames must be evenly spaced.
    """

    videos: Sequence[Path]
    num_frames: int
    stride: int
    crop: int

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        reformatter = VideoReformatter()  # a frame's own would be set up anew for each
        while True:
            with av.open(str(random.choice(self.videos))) as container:
                sample = self._sample(container, reformatter)
            yield sample

    def _sample(
        self, container: av.container.InputContainer, reformatter: VideoReformatter
    ) -> NDArray[np.uint8]:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        span = (self.num_frames - 1) * self.stride + 1
        start = random.randint(0, stream.frames - span)
        wanted = range(start, start + span, self.stride)
        top, left = (random.randint(0, side - self.crop) for side in (stream.height, stream.width))
        zero, step = stream.start_time, 1 / (stream.average_rate * stream.time_base)
        container.seek(zero + round(start * step), stream=stream)
        frames = []
        for frame in container.decode(stream):
            if round((frame.pts - zero) / step) in wanted:
                pixels = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                frames.append(pixels[top : top + self.crop, left : left + self.crop])
                if len(frames) == self.num_frames:
                    return np.stack(frames)
        raise ValueError(f"{container.name} lacks some of the frames {wanted}")
