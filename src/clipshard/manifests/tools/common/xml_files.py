"""XML with line numbers. Nothing but the given text is ever read."""

import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from clipshard.errors import ManifestError

_ROOT = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->)*+<(?:!DOCTYPE\s+)?([\w:.-]+)", re.DOTALL)
_LINE = "{clipshard}line"


def root_name(text: str) -> str | None:
    """The name of the outermost element, if the text starts as XML does."""
    found = _ROOT.match(text)
    return found[1] if found else None


def parse_xml(where: str, text: str) -> Element:
    """Raises `ManifestError`, also for a DOCTYPE: only there can entities and files be named."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    content = text.lstrip()
    skipped = text.count("\n", 0, len(text) - len(content))

    def start(tag: str, attributes: dict[str, str]) -> None:
        builder.start(tag, {**attributes, _LINE: str(parser.CurrentLineNumber + skipped)})

    def refuse(*_: object) -> None:
        raise ManifestError(
            f"{where}:{parser.CurrentLineNumber + skipped} has a DOCTYPE, which could load "
            "entities or other files; remove it, or save the file again from its tool"
        )

    parser.StartDoctypeDeclHandler, parser.StartElementHandler = refuse, start
    parser.EndElementHandler, parser.CharacterDataHandler = builder.end, builder.data
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise ManifestError(
            f"{where}:{error.lineno + skipped} is not valid XML: {expat.ErrorString(error.code)} "
            f"at column {error.offset + 1}; save the file again from its tool"
        ) from None
    return builder.close()


def line_of(element: Element) -> int:
    return int(element.attrib[_LINE])
