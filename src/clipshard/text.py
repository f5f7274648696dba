"""Text from a file, made fit to show."""

import re

# Controls but for the tab, marks that hide or reorder text, and undecodable bytes of file names.
_UNSAFE = re.compile(
    r"[\x00-\x08\n-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    r"\ud800-\udfff]"
)


def printable(text: str) -> str:
    """One line that cannot drive a terminal: controls are escaped, and blank text is quoted."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text) if text.strip() else repr(text)


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters. The middle goes, since paths and ids differ at their ends."""
    if len(text) <= limit:
        return text
    tail = (limit - 3) // 2
    return f"{text[: limit - 3 - tail]}...{text[-tail:]}"
