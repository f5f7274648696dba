"""Numbered videos of many kinds."""

from dataclasses import dataclass, field
from fractions import Fraction

import av
import cv2
import numpy as np

from tests.support.videos import numbered_frame

# Without `cpu-independent`, the bytes differ from run to run, and so does what damage hits.
X264 = {"x264-params": "bframes=3:b-adapt=0:scenecut=0:cpu-independent=1"}
OPEN_X264 = {"x264-params": X264["x264-params"] + ":open-gop=1"}
X265 = {"x265-params": "log-level=none:pools=none:frame-threads=1:keyint=12", "preset": "ultrafast"}
VPX = {"auto-alt-ref": "1", "lag-in-frames": "16", "cpu-used": "5", "b": "200k"}


@dataclass(frozen=True)
class Kind:
    codec: str = "libx264"
    options: dict = field(default_factory=dict)
    pix_fmt: str = "yuv420p"
    muxing: dict = field(default_factory=dict)


KINDS = {
    "h264.mp4": Kind(options=X264, muxing={"movflags": "faststart"}),
    "open_gop.mp4": Kind(options=OPEN_X264),
    "fragments.mp4": Kind(options=X264, muxing={"movflags": "frag_keyframe+empty_moov"}),
    "hevc.mp4": Kind("libx265", X265, muxing={"movflags": "faststart"}),
    "ten_bit.mp4": Kind(options=X264, pix_fmt="yuv420p10le"),
    "no_key_frames.mp4": Kind(options={"x264-params": "bframes=2:b-adapt=0:intra-refresh=1"}),
    "prores.mov": Kind("prores_ks", pix_fmt="yuv422p10le"),
    "h264.mkv": Kind(options=X264, muxing={"cluster_time_limit": "400"}),
    "full_chroma.mkv": Kind(options=X264, pix_fmt="yuv444p"),
    "gray.mkv": Kind("ffv1", pix_fmt="gray"),
    "vp8.webm": Kind("libvpx", VPX),
    "vp9.webm": Kind("libvpx-vp9", VPX),
    "h264.ts": Kind(options=X264),
    "open_gop.ts": Kind(options=OPEN_X264),
    "interlaced.ts": Kind(options={"x264-params": "tff=1:bframes=2"}),
    "mpeg2.ts": Kind("mpeg2video", {"bf": "2"}),
    "mpeg2.mpg": Kind("mpeg2video", {"bf": "2"}),
    "h264.vob": Kind(options=X264),
    "mpeg4.avi": Kind("mpeg4"),
    "b_frames.avi": Kind("mpeg4", {"bf": "2"}),
    "h264.avi": Kind(options=X264),
    "mjpeg.avi": Kind("mjpeg", pix_fmt="yuvj422p"),
    "h264.flv": Kind(options=X264),
    "wmv2.wmv": Kind("wmv2"),
    "alpha.mov": Kind("png", pix_fmt="rgba"),
    "palette.gif": Kind("gif", pix_fmt="rgb8"),
    "bare.h264": Kind(options=X264),
    "bare.hevc": Kind("libx265", X265),
}


def write(path, images, kind=None, *, rate=25, times=None, gop=12, prepare=None, sound=None):
    """Encodes RGB arrays or frames. `times` are in milliseconds; `prepare` gets the stream.

    `sound` is `(codec, sample rate, [(start in seconds, float32 [channels, S]), ...])`.
    """
    kind = kind or Kind(options=X264)
    frames = [
        av.VideoFrame.from_ndarray(each, "rgb24") if isinstance(each, np.ndarray) else each
        for each in images
    ]
    with av.open(str(path), "w", container_options=kind.muxing) as container:
        stream = container.add_stream(kind.codec, rate=Fraction(rate), options=dict(kind.options))
        stream.height, stream.width = frames[0].height, frames[0].width
        stream.pix_fmt, stream.gop_size, stream.thread_count = kind.pix_fmt, gop, 1
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare is not None:
            prepare(stream)
        packets = _encode_sound(container, *sound) if sound else []
        for number, frame in enumerate(frames):
            frame.pts = number if times is None else times[number]
            packets += stream.encode(frame)
        packets += stream.encode()
        container.mux(sorted(packets, key=lambda each: (each.dts or 0) * each.time_base))
    return path


def write_tracks(path, *tracks):
    """A lossless Matroska file. A track is `(images, rate, milliseconds before its first)`."""
    with av.open(str(path), "w") as container:
        streams, packets = [container.add_stream("ffv1", rate=each[1]) for each in tracks], []
        for stream, (images, _, _) in zip(streams, tracks, strict=True):
            stream.height, stream.width = images[0].shape[:2]
            stream.pix_fmt = "gray16le" if images[0].ndim == 2 else "bgr0"
            stream.codec_context.time_base = Fraction(1, 1000)
        for stream, (images, rate, start) in zip(streams, tracks, strict=True):
            for number, image in enumerate(images):
                frame = av.VideoFrame.from_ndarray(
                    image, "gray16le" if image.ndim == 2 else "rgb24"
                )
                frame.pts = round(start + 1000 * number / rate)
                packets += stream.encode(frame)
        container.mux(sorted(packets, key=lambda each: each.pts))
    return path


def numbered(count, height=48, width=96, first=0):
    return [numbered_frame(number, height, width) for number in range(first, first + count)]


def save_images(folder, names, images):
    for name, image in zip(names, images, strict=True):
        (folder / name).write_bytes(cv2.imencode(name[name.rfind(".") :], image[..., ::-1])[1])
    return folder


def remux(source, target, change, **muxing):
    """Copies the video's packets through `change`, which takes and returns a list of them."""
    with av.open(str(source)) as old, av.open(str(target), "w", options=muxing) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in change([each for each in old.demux(video=0) if each.size]):
            packet.stream = stream
            new.mux(packet)
    return target


def packet_places(path):
    """The offset and size of each video packet, in decoding order."""
    with av.open(str(path)) as container:
        return [(each.pos, each.size) for each in container.demux(video=0) if each.size]


def _encode_sound(container, codec, rate, stretches):
    layout = ("mono", "stereo")[len(stretches[0][1]) - 1]
    stream = container.add_stream(codec, rate=rate, layout=layout)
    packets = []
    for start, samples in stretches:
        for offset in range(0, samples.shape[1], 1024):
            piece = np.ascontiguousarray(samples[:, offset : offset + 1024], np.float32)
            frame = av.AudioFrame.from_ndarray(piece, "fltp", layout)
            frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
            frame.pts = round(start * rate) + offset
            packets += stream.encode(frame)
    return packets + stream.encode()
