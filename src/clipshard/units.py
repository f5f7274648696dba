"""Numbers and other values as people read them."""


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
