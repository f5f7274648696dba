"""The converter that a competent user writes around the ffmpeg program."""

import re
import subprocess

from .common import SHORT_SIDE, Clip, convert_all

_QSCALE = "3"  # ffmpeg's nearest to libjpeg's quality 90
_SCALE = f"scale='if(gt(iw,ih),-1,min({SHORT_SIDE},iw))':'if(gt(iw,ih),min({SHORT_SIDE},ih),-1)'"


def jpegs_of(clip: Clip) -> list[bytes]:
    span = [] if clip.end is None else ["-ss", str(clip.start), "-t", str(clip.end - clip.start)]
    filters = f"fps={clip.fps},{_SCALE}" if clip.fps else _SCALE
    command = [
        *("ffmpeg", "-nostdin", "-v", "error", "-filter_threads", "1", "-threads", "1", *span),
        *("-i", f"file:{clip.video}", "-an", "-vf", filters, "-fps_mode", "passthrough"),
        *("-threads", "1", "-c:v", "mjpeg", "-q:v", _QSCALE, "-f", "image2pipe", "-"),
    ]
    stream = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    starts = [match.start() for match in re.finditer(b"\xff\xd8\xff", stream)]
    return [stream[a:b] for a, b in zip(starts, [*starts[1:], None], strict=False)]


if __name__ == "__main__":
    convert_all(jpegs_of)
