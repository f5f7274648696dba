"""Prints text that holds users' labels and paths."""

import re
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str, stream: TextIO | None = None) -> None:
    """Control characters are spelled out, so that none can drive the terminal."""
    print(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text), file=stream)
