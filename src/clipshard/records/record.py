"""One record, which is a clip or a part of one, to and from its bytes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from clipshard.options import Encoding

from . import keys
from .example import Feature, SequenceExample, floats, ints, starts_from_end, strings, text_of
from .schema import Schema


@dataclass(frozen=True, kw_only=True)
class EncodedFrames:
    """`count` frames of one size. `data` has an image a frame, or for `video` a single MP4.

    The MP4 is padded to even sides; `height` and `width` are those without the padding.
    """

    encoding: Encoding
    count: int
    height: int
    width: int
    channels: int
    data: Sequence[bytes]


@dataclass(frozen=True, kw_only=True)
class Footage:
    """A record's frames and their times, in microseconds from the video's first frame."""

    data_path: str
    start_us: int
    end_us: int
    frame_rate: float
    timestamps_us: Sequence[int]
    frames: EncodedFrames


@dataclass(frozen=True, kw_only=True)
class Record:
    """`values` has a value for each of the schema's fields, by name.

    `first_frame` counts the frames in the clip's earlier parts.
    """

    id: str
    labels: tuple[int, ...] = ()
    label_names: tuple[str, ...] = ()
    part: int = 0
    first_frame: int = 0
    footage: Footage | None = None
    values: Mapping[str, Any] = field(default_factory=dict)

    def to_bytes(self, schema: Schema) -> bytes:
        return b"".join(self.to_chunks(schema))

    def to_chunks(self, schema: Schema) -> list[bytes]:
        example = SequenceExample(
            {
                keys.ID: strings(self.id),
                keys.LABEL_INDEX: ints(*self.labels),
                keys.LABEL_STRING: strings(*self.label_names),
                keys.LABEL_TEXT: strings(*self.label_names),
                keys.PART_INDEX: ints(self.part),
                keys.PART_FIRST_FRAME: ints(self.first_frame),
            }
        )
        if self.footage is not None:
            _write_footage(self.footage, example)
        for each in schema.fields:
            each.write(self.values[each.name], example)
        return example.to_chunks(last=keys.FRAMES)

    @classmethod
    def from_bytes(cls, data: bytes, schema: Schema) -> Self:
        """Raises `ValueError` if `data` is not a record of that schema."""
        example = SequenceExample.from_bytes(data)
        context = example.context
        try:
            record = cls(
                id=text_of(context[keys.ID].values[0]),
                labels=tuple(context[keys.LABEL_INDEX].values),
                label_names=tuple(map(text_of, context[keys.LABEL_STRING].values)),
                part=context[keys.PART_INDEX].values[0],
                first_frame=context[keys.PART_FIRST_FRAME].values[0],
                footage=_read_footage(example, schema.video.encoding) if schema.video else None,
                values={each.name: each.read(example) for each in schema.fields},
            )
            if record.footage and record.footage.frames.encoding != "video":
                _check_places(record.footage.frames.data, example, data)
        except KeyError as error:
            raise ValueError(f"it has no {error.args[0]}") from None
        except (AttributeError, IndexError, TypeError) as error:
            raise ValueError("one of its values is empty or of the wrong type") from error
        return record


def _write_footage(footage: Footage, example: SequenceExample) -> None:
    frames = footage.frames
    example.context |= {
        keys.DATA_PATH: strings(footage.data_path),
        keys.START: ints(footage.start_us),
        keys.END: ints(footage.end_us),
        keys.FRAME_RATE: floats(footage.frame_rate),
        keys.FORMAT: Feature("bytes", [keys.FORMATS[frames.encoding]]),
        keys.HEIGHT: ints(frames.height),
        keys.WIDTH: ints(frames.width),
        keys.CHANNELS: ints(frames.channels),
    }
    example.lists[keys.TIMESTAMPS] = [ints(time) for time in footage.timestamps_us]
    if frames.encoding == "video":
        example.context[keys.MEDIA] = Feature("bytes", frames.data)
        return
    example.lists[keys.FRAMES] = [Feature("bytes", [image]) for image in frames.data]
    sizes = list(map(len, frames.data))
    example.context[keys.IMAGE_STARTS] = ints(*starts_from_end(sizes))
    example.context[keys.IMAGE_SIZES] = ints(*sizes)


def _read_footage(example: SequenceExample, encoding: Encoding) -> Footage:
    def one(key: str) -> Any:
        return example.context[key].values[0]

    def steps(key: str) -> list[Any]:
        return [step.values[0] for step in example.lists[key]]

    timestamps = steps(keys.TIMESTAMPS)
    return Footage(
        data_path=text_of(one(keys.DATA_PATH)),
        start_us=one(keys.START),
        end_us=one(keys.END),
        frame_rate=one(keys.FRAME_RATE),
        timestamps_us=timestamps,
        frames=EncodedFrames(
            encoding=encoding,
            count=len(timestamps),
            height=one(keys.HEIGHT),
            width=one(keys.WIDTH),
            channels=one(keys.CHANNELS),
            data=[one(keys.MEDIA)] if encoding == "video" else steps(keys.FRAMES),
        ),
    )


def _check_places(images: Sequence[bytes], example: SequenceExample, data: bytes) -> None:
    """The tf.data reader finds the images by their starts and sizes alone."""
    starts, sizes = (example.context[key].values for key in (keys.IMAGE_STARTS, keys.IMAGE_SIZES))
    is_sized = list(sizes) == list(map(len, images)) and len(starts) == len(images)
    if not is_sized or not all(map(data.startswith, images, (-start for start in starts))):
        raise ValueError(f"its images are not where {keys.IMAGE_STARTS} says")
