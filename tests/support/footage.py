"""Made-up recordings of blobs that wander over a scene, for the tests of duplicates."""

import av
import cv2
import numpy as np

from clipshard.media.scan.fingerprints import Fingerprinter


def film(seed, seconds=3, *, scene=None, start=0, rate=25, speed=1):
    """Grey `[T, 64, 64]` frames from `start` on. Recordings of one `scene` have a fixed camera."""
    backdrop = np.random.default_rng([1, seed if scene is None else scene]).uniform(60, 190, (8, 8))
    pitches, phases = np.random.default_rng([2, seed]).uniform(0.3, 3, (2, 2, 3, 3, 1))
    times = start + np.arange(round(seconds * rate)) / rate
    places = 32 + 10 * np.sin(pitches * times * speed + 7 * phases).sum(axis=2)
    down, across = np.exp(-(((np.arange(64) - places[..., None]) / 5) ** 2))
    blobs = np.einsum("b,bty,btx->tyx", [60, -50, 40], down, across, optimize=True)
    frames = cv2.resize(backdrop, (64, 64), interpolation=cv2.INTER_CUBIC) + blobs
    return frames.clip(0, 255).astype(np.uint8)


def fingerprint(frames, rate=25):
    fingerprinter = Fingerprinter()
    for number, frame in enumerate(frames):
        fingerprinter.add(round(number * 10**6 / rate), (frame,))
    return fingerprinter.finish(round(len(frames) * 10**6 / rate))


def write_film(path, frames, *, rate=25, size=(64, 64), codec="libx264"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, bit_rate=200_000)
        (stream.width, stream.height), stream.pix_fmt = size, "yuv420p"
        stream.codec_context.thread_count = 1
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        container.mux(stream.encode())
