"""Test videos that say in their pixels which frame each is."""

from fractions import Fraction

import av
import numpy as np

BITS = 12


def numbered_frame(number, height=48, width=96):
    """Twelve bars across the top half, lowest bit on the left, and a red square at lower left."""
    frame = np.full((height, width, 3), 96, np.uint8)
    bits = (number >> (np.arange(width) * BITS // width)) & 1
    frame[: height // 2] = (bits * 255)[None, :, None]
    frame[-height // 4 :, : height // 4] = (255, 0, 0)
    return frame


def frame_numbers(frames):
    """The numbers of `[T, H, W, C]` frames from `numbered_frame`, at any size."""
    frames = np.asarray(frames)
    _, height, width, _ = frames.shape
    columns = ((np.arange(BITS) + 0.5) * width / BITS).astype(int)
    bits = frames[:, height // 4, columns].mean(axis=-1) > 127
    return (bits << np.arange(BITS)).sum(axis=1).tolist()


def write_video(path, frames=10, *, rate=25, first=0, height=48, width=96, codec="libx264", gop=12):
    """Writes `frames` numbered frames, counting from `first`, and returns `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=Fraction(rate))
        stream.height, stream.width, stream.pix_fmt = height, width, "yuv420p"
        stream.codec_context.gop_size = gop
        stream.codec_context.thread_count = 1
        for number in range(first, first + frames):
            picture = av.VideoFrame.from_ndarray(numbered_frame(number, height, width), "rgb24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def write_shots(path, lengths, *, rate=25):
    """Numbered frames, small at the top of a still picture that changes from shot to shot."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=Fraction(rate))
        stream.height, stream.width, stream.thread_count = 96, 96, 1
        stream.codec_context.gop_size = 12
        for number, shot in enumerate(np.repeat(range(len(lengths)), lengths)):
            frame = scene(shot, 96)
            frame[:4] = numbered_frame(number)[:4]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def scene(seed, side):
    """A square of coloured blocks, 12 pixels a side."""
    blocks = np.random.default_rng(seed).integers(0, 256, (side // 12, side // 12, 3), np.uint8)
    return blocks.repeat(12, axis=0).repeat(12, axis=1)
