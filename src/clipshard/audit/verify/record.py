"""What can be wrong inside one record that parses."""

from collections.abc import Iterator

from clipshard.records.dataset import DatasetInfo
from clipshard.records.fields import FrameLabels, FrameTensor, Tensor
from clipshard.records.index import IndexEntry
from clipshard.records.record import EncodedFrames, Record
from clipshard.records.schema import VideoSpec

_DECODED_BYTES = 32_000_000  # at a time, in each thread


def check_record(
    record: Record, entry: IndexEntry, first_frame: int, info: DatasetInfo
) -> Iterator[str]:
    """How the record differs from its index entry and from the dataset's schema."""
    count = record.footage.frames.count if record.footage else 0
    yield from _differences(
        "the index",
        labels=(record.labels, entry.labels),
        frames=(count, entry.parts[record.part].frames),
        first_frame=(record.first_frame, first_frame),
    )
    classes = info.names.classes
    if not all(0 <= label < len(classes) for label in record.labels):
        yield f"has the labels {record.labels}, and dataset.json has {len(classes)} classes"
    else:
        names = tuple(classes[label] for label in record.labels)
        yield from _differences("dataset.json", label_names=(record.label_names, names))
    if record.footage and info.schema.video:
        yield from _check_frames(record.footage.frames, entry, info.schema.video)
    for field in info.schema.fields:
        value = record.values[field.name]
        if isinstance(field, FrameLabels | FrameTensor) and record.footage and len(value) != count:
            yield f"has {len(value)} steps of {field.name} for {count} frames"
        if isinstance(field, Tensor) and not _fits(value.shape, field.shape):
            yield f"has {field.name} of shape {value.shape}, and dataset.json says {field.shape}"


def check_decoding(frames: EncodedFrames) -> Iterator[str]:
    """Decodes every frame, a few at a time."""
    from clipshard.media.stored import decode_frames  # PyAV and OpenCV, which only this check needs

    step = max(1, _DECODED_BYTES // max(1, frames.height * frames.width * frames.channels))
    try:
        for start in range(0, frames.count, step):
            decode_frames(frames, range(start, min(start + step, frames.count)))
    except ValueError as error:
        yield f"does not decode: {error}"


def _check_frames(frames: EncodedFrames, entry: IndexEntry, video: VideoSpec) -> Iterator[str]:
    size = frames.height, frames.width
    yield from _differences("the index", size=(size, (entry.height, entry.width)))
    shape, expected = (*size, frames.channels), (video.height, video.width, video.channels)
    if not _fits(shape, expected):
        yield f"has frames of shape {shape}, and dataset.json says {expected}"
    if frames.encoding != "video" and len(frames.data) != frames.count:
        yield f"has {len(frames.data)} images for {frames.count} timestamps"


def _differences(source: str, **pairs: tuple[object, object]) -> Iterator[str]:
    for name, (found, expected) in pairs.items():
        if found != expected:
            yield f"has {name.replace('_', ' ')} {found}, and {source} says {expected}"


def _fits(shape: tuple[int, ...], expected: tuple[int | None, ...]) -> bool:
    return len(shape) == len(expected) and all(
        wanted in (None, size) for size, wanted in zip(shape, expected, strict=True)
    )
