"""An export's `<track>`s, one at a time and unparsed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from clipshard.errors import ManifestError
from clipshard.manifests.tools.common.xml_files import stream_xml
from .shapes import Attributes


class ShapeElement(NamedTuple):
    """`parts` are a skeleton's points."""

    kind: str
    line: int
    attributes: Attributes
    parts: list[Attributes]


@dataclass
class TrackElement:
    """`others` counts what it holds besides shapes. A tag has only that."""

    line: int
    attributes: Attributes
    shapes: list[ShapeElement] = field(default_factory=list)
    others: Counter[str] = field(default_factory=Counter)

    @property
    def label(self) -> str:
        return self.attributes.get("label", "").strip()


def read_elements(where: str, text: str) -> Iterator[TrackElement]:
    """Raises `ManifestError`."""
    track = None
    for depth, tag, attributes, line in stream_xml(where, text):
        if depth == 1:
            if track:
                yield track
            track = _opened(where, tag, attributes, line)
        elif not track:
            continue
        elif tag == "attribute":
            track.others["attribute value"] += 1
        elif depth == 2:
            track.shapes.append(ShapeElement(tag, line, attributes, []))
        elif track.shapes:
            track.shapes[-1].parts.append(attributes)
    if track:
        yield track


def _opened(where: str, tag: str, attributes: Attributes, line: int) -> TrackElement | None:
    if tag == "image":
        raise ManifestError(
            f'{where} is a "CVAT for images" export, which has no tracks; export the task as '
            '"CVAT for video 1.1"'
        )
    if tag in ("version", "meta"):
        return None
    return TrackElement(line, attributes, others=Counter([tag] * (tag != "track")))
