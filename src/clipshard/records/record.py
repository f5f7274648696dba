"""One record, which is a clip or a part of one, to and from its bytes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from . import keys
from .codecs.base import EncodedFrames
from .example import SequenceExample, floats, ints, strings, text_of
from .index import Census
from .parts import Part
from .schema import Schema


@dataclass(frozen=True, kw_only=True)
class Record:
    """`streams` and `values` hold the schema's streams and fields, by name.

    `data_path` is the video as the manifest wrote it.
    """

    id: str
    labels: tuple[int, ...] = ()
    label_names: tuple[str, ...] = ()
    data_path: str = ""
    part: Part = field(default_factory=Part)
    streams: Mapping[str, EncodedFrames] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)

    def census(self, schema: Schema) -> Census | None:
        found = (each.census(self.values[each.name]) for each in schema.fields)
        return next(filter(None, found), None)

    def to_bytes(self, schema: Schema) -> bytes:
        return b"".join(self.to_chunks(schema))

    def to_chunks(self, schema: Schema) -> list[bytes]:
        part = self.part
        example = SequenceExample(
            {
                keys.ID: strings(self.id),
                keys.LABEL_INDEX: ints(*self.labels),
                keys.LABEL_STRING: strings(*self.label_names),
                keys.LABEL_TEXT: strings(*self.label_names),
                keys.PART_INDEX: ints(part.number),
                keys.PART_FIRST_FRAME: ints(part.first_frame),
            }
        )
        if schema.streams:
            example.lists[keys.TIMESTAMPS] = [ints(time) for time in part.timestamps_us]
            example.context |= {
                keys.DATA_PATH: strings(self.data_path),
                keys.START: ints(part.start_us),
                keys.END: ints(part.end_us),
                keys.FRAME_RATE: floats(part.frame_rate),
            }
        for stream in schema.streams:
            stream.codec.write(self.streams[stream.name], example, stream.prefix)
        for each in schema.fields:
            each.write(self.values[each.name], example)
        return example.to_mapped_chunks()

    @classmethod
    def from_example(cls, example: SequenceExample, schema: Schema) -> Self:
        """Raises `ValueError` if `example` is not a record of that schema."""
        try:
            return cls(
                id=text_of(example.one(keys.ID)),
                labels=tuple(example.context[keys.LABEL_INDEX].values),
                label_names=tuple(map(text_of, example.context[keys.LABEL_STRING].values)),
                data_path=text_of(example.one(keys.DATA_PATH)) if schema.streams else "",
                part=_read_part(example, has_frames=bool(schema.streams)),
                streams={s.name: s.codec.read(example, s.prefix) for s in schema.streams},
                values={each.name: each.read(example) for each in schema.fields},
            )
        except KeyError as error:
            raise ValueError(f"it has no {error.args[0]}") from None
        except (AttributeError, IndexError, TypeError) as error:
            raise ValueError("one of its values is empty or of the wrong type") from error


def _read_part(example: SequenceExample, *, has_frames: bool) -> Part:
    place = example.one(keys.PART_INDEX), example.one(keys.PART_FIRST_FRAME)
    if not has_frames:
        return Part(*place)
    start, end, rate = map(example.one, (keys.START, keys.END, keys.FRAME_RATE))
    return Part(*place, start, end, rate, example.steps(keys.TIMESTAMPS))
