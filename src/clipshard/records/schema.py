"""What every record of a dataset holds: streams of pictures, and fields."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from .codecs import codec_of
from .codecs.base import Codec
from .colors import COLORS
from .fields import field_from_json
from .fields.base import Field
from .fields.frame_labels import FrameLabels

FIRST_STREAM = "video"


@dataclass(frozen=True, kw_only=True)
class Stream:
    """A picture for each frame of a clip. A side is `None` where it differs between clips."""

    name: str = FIRST_STREAM
    encoding: str
    channels: int
    height: int | None = None
    width: int | None = None
    dtype: str = "uint8"

    @property
    def codec(self) -> Codec:
        return codec_of(self.encoding, self.dtype)

    @property
    def is_depth(self) -> bool:
        """Whether its values are measurements, which are never blended, scaled or recoloured."""
        return self.dtype == "uint16"

    @property
    def form(self) -> str:
        """Its type and encoding, in a user's words."""
        names = {(each.channels, each.dtype): name for name, each in COLORS.items()}
        color = names.get((self.channels, self.dtype), f"{self.channels} x {self.dtype}")
        return f"{color}, {self.encoding}" if self.codec.has_pixels else "no pixels"

    @property
    def format_version(self) -> int:
        return self.codec.format_version if self.name == FIRST_STREAM and not self.is_depth else 2

    @property
    def prefix(self) -> str:
        """What its keys in a record start with, by MediaSequence's rule."""
        return "" if self.name == FIRST_STREAM else f"{self.name.upper()}/"

    @property
    def shape(self) -> tuple[int | None, int | None, int]:
        return self.height, self.width, self.channels

    def to_json(self) -> dict[str, Any]:
        """Without its name; and without the usual `dtype`, which format version 1 does not have."""
        left_out = ("name",) if self.is_depth else ("name", "dtype")
        return {key: item for key, item in asdict(self).items() if key not in left_out}


@dataclass(frozen=True, kw_only=True)
class Schema:
    """A dataset of tensors alone has no `streams`. `multi_label` is about the clips' labels."""

    streams: tuple[Stream, ...] = ()
    multi_label: bool = False
    fields: tuple[Field, ...] = ()

    @property
    def has_frame_labels(self) -> bool:
        return any(isinstance(field, FrameLabels) for field in self.fields)

    @property
    def has_placed_fields(self) -> bool:
        return any(field.is_placed for field in self.fields)

    @property
    def bytes_a_frame(self) -> int:
        """What the fields add to each frame of a part."""
        return sum(field.bytes_a_frame for field in self.fields)

    @property
    def format_version(self) -> int:
        """The oldest that can hold it."""
        versions = [each.format_version for each in self.streams]
        return max(versions + [each.format_version for each in self.fields], default=1)

    def field(self, name: str) -> Field | None:
        return next((field for field in self.fields if field.name == name), None)

    def with_fields(self, fields: Mapping[str, Field | None]) -> Self:
        """Each in the place of the one that has its name, or else last, by name. `None` removes."""
        known: dict[str, Field | None] = {each.name: each for each in self.fields}
        known |= sorted(fields.items())
        return replace(self, fields=tuple(filter(None, known.values())))

    def length_key(self, field: Field) -> str | None:
        """The readers' key for the field's first dimension, unless that name is taken."""
        is_taken = any(each.name == field.length_key for each in self.streams) or self.field(
            field.length_key or ""
        )
        return None if is_taken else field.length_key

    def to_json(self) -> dict[str, Any]:
        others = {each.name: each.to_json() for each in self.streams}
        return {
            FIRST_STREAM: others.pop(FIRST_STREAM, None),
            **({"streams": others} if others else {}),
            "multi_label": self.multi_label,
            "fields": [field.to_json() for field in self.fields],
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Raises `UnknownKindError` for an encoding or a kind of field that is not known here."""
        described = {FIRST_STREAM: data[FIRST_STREAM], **data.get("streams", {})}
        streams = tuple(Stream(name=name, **each) for name, each in described.items() if each)
        for stream in streams:
            codec_of(stream.encoding)
        fields = tuple(map(field_from_json, data["fields"]))
        return cls(streams=streams, multi_label=data["multi_label"], fields=fields)
