"""Text, numbers and other values, made fit for people to read."""

import re
from collections.abc import Sequence
from typing import TextIO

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


def quote(value: object) -> str:
    """A value for a message: quoted, on one line, and short."""
    spelled = repr(value)
    return spelled if len(spelled) <= 80 else spelled[:77] + "..."


def as_typed(value: object) -> str:
    """A value as a person would type it: `3` and not `3.0`."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e16
    return f"{value:z.0f}" if is_whole else str(value)


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def abridge(items: Sequence[str], most: int) -> str:
    """The first few, and a count of the rest: `a, b and 3 more`."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def format_bytes(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.95:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def format_duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60:,} h {minutes % 60} min"


def printable_lines(text: str) -> str:
    return "\n".join(line and printable(line) for line in text.split("\n"))


def say(text: str, stream: TextIO | None = None) -> None:
    print(printable_lines(text), file=stream)
