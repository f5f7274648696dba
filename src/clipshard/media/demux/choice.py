"""Which of a file's video streams is the video."""

import av
from av.stream import Disposition

from clipshard.errors import FaultError
from clipshard.pictures.planes import is_gray
from .container import Container

_NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image


def choose_video(container: Container) -> tuple[int, frozenset[str]]:
    """The main stream's index, and remarks. Consumes packets if there are several streams."""
    footage = [each for each in container.streams.video if not each.disposition & _NOT_FOOTAGE]
    if not footage:
        held = ", ".join(sorted({each.type for each in container.streams} - {"video"})) or "nothing"
        raise FaultError("no_video_stream", f"it has no video stream; it holds {held}")
    playable = [each for each in footage if each.codec_context is not None]
    if not playable:
        raise FaultError("unreadable", "FFmpeg has no decoder for its video codec")
    if len(footage) == 1:
        return footage[0].index, frozenset()
    seen = container.count_first_packets(footage)
    moving = [each for each in footage if max(each.frames, seen[each.index]) > 1]
    main = max(playable, key=lambda each: (each in moving, *_rank(each)))
    if len(moving) < 2:
        return main.index, frozenset()
    place = container.streams.video.index(main)
    remark = (
        f"The source of {{clips}} has {len(moving)} video tracks; took track {place} "
        f"({main.height}x{main.width}). For another, copy it out first: "
        "ffmpeg -i IN -map 0:v:N -c copy OUT"
    )
    return main.index, frozenset({remark})


def _rank(stream: av.VideoStream) -> tuple[bool, bool, bool, int]:
    form = stream.codec_context.format
    is_colour = form is None or not is_gray(form)
    is_depth = form is not None and is_gray(form) and form.components[0].bits >= 16
    is_default = Disposition.default in stream.disposition
    return not is_depth, is_default, is_colour, stream.width * stream.height
