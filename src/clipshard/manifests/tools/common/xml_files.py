"""XML with line numbers. Nothing but the given text is ever read."""

import re
from collections import deque
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from clipshard.errors import ManifestError

_ROOT = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->)*+<(?:!DOCTYPE\s+)?([\w:.-]+)", re.DOTALL)
_LINE = "{clipshard}line"
_PIECE = 2**20  # characters

StartTag = tuple[int, str, dict[str, str], int]  # its depth from 0, name, attributes and line


def root_name(text: str) -> str | None:
    """The name of the outermost element, if the text starts as XML does."""
    found = _ROOT.match(text)
    return found[1] if found else None


def parse_xml(where: str, text: str) -> Element:
    """Raises `ManifestError`, also for a DOCTYPE: only there can entities and files be named."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    skipped = _blank_lines(text)

    def start(tag: str, attributes: dict[str, str]) -> None:
        builder.start(tag, {**attributes, _LINE: str(parser.CurrentLineNumber + skipped)})

    parser.StartElementHandler = start
    parser.EndElementHandler, parser.CharacterDataHandler = builder.end, builder.data
    deque(_feed(parser, where, text), maxlen=0)
    return builder.close()


def stream_xml(where: str, text: str) -> Iterator[StartTag]:
    """The start tags in order, for a file too large for a tree. Raises as `parse_xml` does."""
    parser, skipped, depth = expat.ParserCreate(), _blank_lines(text), 0
    found: list[StartTag] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        found.append((depth, tag, attributes, parser.CurrentLineNumber + skipped))
        depth += 1

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser.StartElementHandler, parser.EndElementHandler = start, end
    for _ in _feed(parser, where, text):
        yield from found
        found.clear()


def line_of(element: Element) -> int:
    return int(element.attrib[_LINE])


def _feed(parser: expat.XMLParserType, where: str, text: str) -> Iterator[None]:
    """Gives the parser the text, and yields after each piece."""
    skipped = _blank_lines(text)

    def refuse(*_: object) -> None:
        raise ManifestError(
            f"{where}:{parser.CurrentLineNumber + skipped} has a DOCTYPE, which could load "
            "entities or other files; remove it, or save the file again from its tool"
        )

    parser.StartDoctypeDeclHandler = refuse
    try:
        for start in range(_start_of(text), len(text) + 1, _PIECE):
            parser.Parse(text[start : start + _PIECE], start + _PIECE > len(text))
            yield
    except expat.ExpatError as error:
        raise ManifestError(
            f"{where}:{error.lineno + skipped} is not valid XML: {expat.ErrorString(error.code)} "
            f"at column {error.offset + 1}; save the file again from its tool"
        ) from None


def _start_of(text: str) -> int:
    found = re.search(r"\S", text)
    return found.start() if found else 0


def _blank_lines(text: str) -> int:
    """Those before the XML declaration, which allows none."""
    return text.count("\n", 0, _start_of(text))
