"""Training samples decoded straight from the videos, as PyTorch users get them."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torchcodec.decoders import VideoDecoder


def read_sample(
    video: Path, start: int | None, *, num_frames: int, stride: int, crop: int
) -> torch.Tensor:
    """uint8 `[T, H, W, C]` from the frame `start`, or a random one, by a decoder with one thread.

    The video's frames must be evenly spaced, which spares a scan of the file.
    """
    decoder = VideoDecoder(
        video, dimension_order="NHWC", num_ffmpeg_threads=1, seek_mode="approximate"
    )
    span = (num_frames - 1) * stride + 1
    start = random.randint(0, len(decoder) - span) if start is None else start
    frames = decoder.get_frames_in_range(start, start + span, stride).data
    top, left = (random.randint(0, side - crop) for side in frames.shape[1:3])
    return frames[:, top : top + crop, left : left + crop]


@dataclass(frozen=True)
class TorchcodecClips:
    """Endless random samples."""

    videos: Sequence[Path]
    num_frames: int
    stride: int
    crop: int

    def __iter__(self) -> Iterator[torch.Tensor]:
        shape = {"num_frames": self.num_frames, "stride": self.stride, "crop": self.crop}
        while True:
            yield read_sample(random.choice(self.videos), None, **shape)
