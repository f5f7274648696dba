"""Text from a file, made fit to show."""


def printable(text: str) -> str:
    """`text` itself, or a quoted form if it is empty or could move a terminal's cursor."""
    return text if text and text.isprintable() else repr(text)


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters. The middle goes, since paths and ids differ at their ends."""
    if len(text) <= limit:
        return text
    tail = (limit - 3) // 2
    return f"{text[: limit - 3 - tail]}...{text[-tail:]}"
