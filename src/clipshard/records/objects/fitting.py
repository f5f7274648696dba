"""Whether annotations were made on this video, and how their coordinates meet its picture."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.pictures.geometry import Size
from clipshard.records.parts import RESIZED, DecodedPart, SourceVideo
from clipshard.records.spans import MICROSECONDS
from .tracks import Clock, Setting, Tracks

_FAR = 0.25  # of the picture: how far outside it an object's nearest edge may lie
_WIDEST = 4  # pictures, of a box
_RATE_TOLERANCE = 0.005  # lets 30 stand for 29.97
_SCALED = "{clips} had annotations made at another size, which were scaled to the video's"
_STRETCHED = (
    "{clips} had pixels that are not square; coordinates were taken to count those pixels, "
    "and not the ones that a player shows"
)
_RUNS_ON = (
    "{clips} had a video that runs on past the frames given to the annotation tool; if the tool "
    "had all of it, this is another copy, and its objects are misplaced"
)
_OTHER_RATE = "{clips} had annotations that state another frame rate; they go by frame number"


def has_shape_of(size: Size, video: SourceVideo) -> bool:
    """Whether a picture could be a resized frame, with its sides rounded to even numbers."""
    return any(
        abs(math.log(size[0] * own[1] / (size[1] * own[0]))) <= 0.002 + 1 / min(*size, *own)
        for own in (video.size, video.pixels)
    )


def canvas_of(setting: Setting, video: SourceVideo) -> Size:
    """The size of the whole picture in the file's coordinates."""
    return (1, 1) if setting.is_relative else setting.size or video.pixels


def check_setting(setting: Setting, video: SourceVideo) -> Iterator[str]:
    """Yields remarks. Raises `FaultError` if the file describes another video."""
    if setting.needs_images and setting.images:
        reason = f"{setting.file} annotates images that are not this video's frames as they are"
        raise FaultError("mismatch", f"{reason}; give the folder of those images as the video")
    if setting.size and not has_shape_of(setting.size, video):
        raise _another_video(setting, _spell(setting.size), _spell(video.size))
    if setting.size not in (None, video.size, video.pixels) and not setting.is_relative:
        yield _SCALED
    if not setting.size and not setting.is_relative and video.size != video.pixels:
        yield _STRETCHED
    yield from _check_timing(setting, video)


def _check_timing(setting: Setting, video: SourceVideo) -> Iterator[str]:
    length = len(video.times_us)
    # Decoders differ over a video's last frame.
    if setting.length and abs(setting.length - length) > 1:
        raise _another_video(setting, f"{setting.length:,} frames", f"{length:,}")
    if setting.least_length and length < setting.least_length - 1:
        raise _another_video(setting, f"at least {setting.least_length:,} frames", f"{length:,}")
    if setting.least_length and length > 1.02 * setting.least_length + 1:
        yield _RUNS_ON
    seconds = video.end_us / MICROSECONDS
    if setting.duration and abs(setting.duration - seconds) > max(1, 0.02 * seconds):
        raise _another_video(setting, f"{setting.duration:.2f} s", f"{seconds:.2f}")
    rate = setting.frame_rate if setting.clock is Clock.FRAMES else None
    if rate and abs(rate / video.frame_rate - 1) > _RATE_TOLERANCE:
        if not setting.length:
            raise _another_video(setting, f"{rate:.4g} frames a second", f"{video.frame_rate:.4g}")
        yield _OTHER_RATE


def check_places(tracks: Tracks, video: SourceVideo) -> None:
    """Raises `FaultError` for an object that can only have been drawn on another picture."""
    height, width = canvas_of(tracks.setting, video)
    boxes = with_boxes_around(tracks.boxes, tracks.points) / np.array([width, height] * 2)
    near, far = boxes[:, :2], boxes[:, 2:]
    is_wrong = ((near > 1 + _FAR) | (far < -_FAR) | (far - near > _WIDEST)).any(1)
    if (is_wrong := is_wrong & ~tracks.is_absent).any():
        picture = "" if tracks.setting.is_relative else f" of {_spell((height, width))}"
        raise FaultError(
            "mismatch",
            f"{tracks.source_of(int(is_wrong.argmax()))} has an object far outside the "
            f"frame{picture}; mend it, or give the video that was annotated",
        )


def check_frame_sizes(tracks: Tracks, part: DecodedPart) -> None:
    """Raises `FaultError` if coordinates count the pixels of frames whose size changes."""
    setting = tracks.setting
    if RESIZED in part.remarks and len(tracks) and not (setting.size or setting.is_relative):
        raise FaultError(
            "mismatch",
            f"its frames differ in size, and {setting.file} does not say which size its pixels "
            "count; give frames of one size, with coordinates to match",
        )


def with_boxes_around(
    boxes: NDArray[np.float32], points: NDArray[np.float32]
) -> NDArray[np.float32]:
    """The boxes, with the one around its points for an object that has none."""
    if not points.size:
        return boxes
    around = np.concatenate([np.fmin.reduce(points, 1), np.fmax.reduce(points, 1)], 1)
    return np.where(np.isnan(boxes), around, boxes)


def around_rectangles(
    rectangles: NDArray[np.float32], setting: Setting, video: SourceVideo
) -> NDArray[np.float32]:
    """The box around each of `Tracks.rectangles`. A turn depends on the picture's shape."""
    scale = np.divide(video.size, canvas_of(setting, video))[::-1]
    angles, (width, height) = np.radians(rectangles[:, 4]), (rectangles[:, 2:4] * scale).T
    cos, sin = np.cos(angles), np.sin(angles)
    sides = np.array([[width * cos, width * sin], [-height * sin, height * cos]])
    reaches = (sides.clip(None, 0).sum(0).T, sides.clip(0, None).sum(0).T)
    return np.hstack([rectangles[:, :2] + reach / scale for reach in reaches]).astype(np.float32)


def _another_video(setting: Setting, stated: str, found: str) -> FaultError:
    reason = f"{setting.file} was made on a video of {stated}, and this one has {found}"
    return FaultError("mismatch", f"{reason}; give the video that was annotated")


def _spell(size: Size) -> str:
    return f"{size[1]} by {size[0]} pixels"
