"""What every record of a dataset holds, and the names behind its indices."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from clipshard.options import Encoding

from .fields import Field, field_from_json


@dataclass(frozen=True, kw_only=True)
class VideoSpec:
    """How frames are stored. A side is `None` where it differs between clips."""

    encoding: Encoding
    channels: int
    height: int | None = None
    width: int | None = None


@dataclass(frozen=True, kw_only=True)
class Schema:
    """`video` is `None` in a dataset of tensors alone. `multi_label` is about the clips' labels."""

    video: VideoSpec | None
    multi_label: bool = False
    fields: tuple[Field, ...] = ()

    def field(self, name: str) -> Field | None:
        return next((field for field in self.fields if field.name == name), None)

    def to_json(self) -> dict[str, Any]:
        return {
            "video": asdict(self.video) if self.video else None,
            "multi_label": self.multi_label,
            "fields": [field.to_json() for field in self.fields],
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            video=VideoSpec(**data["video"]) if data["video"] else None,
            multi_label=data["multi_label"],
            fields=tuple(map(field_from_json, data["fields"])),
        )


@dataclass(frozen=True, kw_only=True)
class Names:
    """`classes[i]` names label `i`, and so on. Token 0 is padding and the CTC blank, 1 unknown."""

    classes: tuple[str, ...] = ()
    frame_classes: tuple[str, ...] = ()
    vocabulary: tuple[str, ...] = ()
