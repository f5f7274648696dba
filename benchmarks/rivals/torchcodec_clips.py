"""Training samples decoded straight from the videos, as PyTorch users get them."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torchcodec.decoders import VideoDecoder


@dataclass(frozen=True)
class TorchcodecClips:
    """Endless random samples, uint8 `[T, H, W, C]`, from a decoder with one thread."""

    videos: Sequence[Path]
    num_frames: int
    stride: int
    crop: int

    def __iter__(self) -> Iterator[torch.Tensor]:
        while True:
            yield self._sample(random.choice(self.videos))

    def _sample(self, video: Path) -> torch.Tensor:
        decoder = VideoDecoder(video, dimension_order="NHWC", num_ffmpeg_threads=1)
        span = (self.num_frames - 1) * self.stride + 1
        start = random.randint(0, len(decoder) - span)
        frames = decoder.get_frames_in_range(start, start + span, self.stride).data
        top, left = (random.randint(0, side - self.crop) for side in frames.shape[1:3])
        return frames[:, top : top + self.crop, left : left + self.crop]
