"""Objects for tests that need no video."""

import numpy as np

from clipshard.pictures import Pictures
from clipshard.records.objects.builder import TracksBuilder
from clipshard.records.objects.clip import ClipObjects
from clipshard.records.objects.tracks import Setting
from clipshard.records.parts import DecodedPart, SourceVideo
from clipshard.records.spans import Span


def source_video(length=10, size=(100, 200), rate=10, times_us=None, pixels=None):
    step = 1_000_000 / rate
    times = np.int64(np.round(np.arange(length) * step) if times_us is None else times_us)
    return SourceVideo(size, pixels or size, rate, times.tobytes(), int(times[-1] + round(step)))


def part_of(video, frames=None, stored=None, **changes):
    """A part with those of the video's frames, all black."""
    numbers = np.arange(len(video.times_us)) if frames is None else np.int64(frames)
    picture = (np.zeros(stored or video.size, np.uint8),)
    return DecodedPart(
        timestamps_us=video.times_us[numbers].tolist(),
        streams={"video": Pictures([picture] * len(numbers))},
        source_frames=numbers,
        source_length=len(video.times_us),
        video=video,
        **changes,
    )


def tracks_of(*keys, **setting):
    """Each key frame is `(at, track, keywords)`, and is on the line of its place from 1."""
    builder = TracksBuilder(len(setting.get("keypoint_names", ())))
    for line, (at, track, given) in enumerate(keys, 1):
        builder.add(line, at, track, **given)
    return builder.build(Setting(file="a.csv", **setting))


def clip_objects(tracks, span=None, **options):
    classes = sorted({name for each in tracks.label_sets for name in each})
    options = {"keypoint_names": tracks.setting.keypoint_names, **options}
    return ClipObjects(tracks=tracks, span=span or Span(), class_index=classes.index, **options)


def regions_of(tracks, video, frames=None, **options):
    """The `Regions` that a build at the video's own size would store."""
    return clip_objects(tracks, **options).regions(part_of(video, frames))


def corners(regions, size):
    """`[M, 4]`: xmin, ymin, xmax and ymax in pixels of a picture of that size."""
    return regions.boxes[:, [1, 0, 3, 2]] * np.tile(size[::-1], 2)
