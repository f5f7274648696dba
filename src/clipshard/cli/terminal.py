"""Prints text that holds users' labels and paths."""

from typing import TextIO

from clipshard.text import printable


def say(text: str, stream: TextIO | None = None) -> None:
    print("\n".join(line and printable(line) for line in text.split("\n")), file=stream)
