"""Parsers for option values, which come as text from flags and as objects from YAML or Python.

Each raises `ValueError` with what to give instead; `Options` adds the option's name and value.
"""

import codecs
import contextlib
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from numbers import Integral
from typing import Literal

MAX_PIXELS = 8192 * 8192  # of a frame

_SPLIT_NAME = re.compile(r"\w[\w.-]{0,99}")


def is_split_name(name: str) -> bool:
    """Whether `name` is safe as the start of a shard's file name."""
    return _SPLIT_NAME.fullmatch(name) is not None


def text(value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        raise ValueError("give some text")
    return str(value)


def codec(value: object) -> str:
    from charset_normalizer.constant import IANA_SUPPORTED
    from charset_normalizer.utils import iana_name

    with contextlib.suppress(LookupError):
        if (name := iana_name(codecs.lookup(text(value)).name, strict=False)) in IANA_SUPPORTED:
            return name
    raise ValueError("give an encoding such as cp1251, gbk or shift_jis")


def flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("give true or false")
    return value


def whole(least: int, most: int | None = None) -> Callable[[object], int]:
    wanted = f"from {least} to {most}" if most is not None else f"of {least} or more"

    def parse(value: object) -> int:
        is_whole = isinstance(value, Integral | str) and re.fullmatch(r"-?\d+", str(value).strip())
        if not is_whole or not least <= int(str(value)) <= (math.inf if most is None else most):
            raise ValueError(f"give a whole number {wanted}")
        return int(str(value))

    return parse


def positive(most: int) -> Callable[[object], Fraction]:
    def parse(value: object) -> Fraction:
        number = _fraction(value)
        if number is None or not 0 < number <= most:
            raise ValueError(f"give a number above 0 and up to {most:,}, such as 10 or 12.5")
        return number

    return parse


def one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        # YAML reads a bare yes or no as a boolean.
        name = ("yes" if value else "no") if isinstance(value, bool) else str(value).strip().lower()
        if name not in choices:
            raise ValueError(f"give one of {', '.join(choices)}")
        return name

    return parse


def frame_size(value: object) -> tuple[int, int] | Literal["source"]:
    if isinstance(value, str) and value.strip().lower() == "source":
        return "source"
    sides = value if isinstance(value, list | tuple) else str(value).lower().split("x")
    try:
        height, width = map(whole(1, 16384), sides)
    except ValueError:
        raise ValueError("give HEIGHTxWIDTH, such as 224x224, or source") from None
    if height * width > MAX_PIXELS:
        raise ValueError(f"give a size of at most {MAX_PIXELS:,} pixels, which is 8192x8192")
    return height, width


def cut(value: object) -> Fraction | Literal["shots"]:
    if isinstance(value, str) and value.strip().lower() == "shots":
        return "shots"
    try:
        return positive(1_000_000)(value)
    except ValueError:
        raise ValueError("give a length in seconds, such as 10 or 2.5, or shots") from None


def texts(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(text, _items(value))))


def names(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text(item).strip() for item in _items(value)))


def pairs(value: object) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {text(key): text(item) for key, item in value.items()}
    found = [text(item).partition("=") for item in _items(value)]
    if not all(key.strip() and item.strip() for key, _, item in found):
        raise ValueError("give FIELD=NAME, such as label=verb")
    given: dict[str, str] = {}
    for key, _, item in found:
        if (first := given.setdefault(key.strip(), item.strip())) != item.strip():
            raise ValueError(f"{key.strip()} cannot be both {first} and {item.strip()}; keep one")
    return given


def shares(value: object) -> dict[str, Fraction]:
    advice = "give names with shares that add up to 1, such as train=0.8,val=0.2"
    if isinstance(value, Mapping):
        given = list(value.items())
    else:
        given = [item.partition("=")[::2] for item in str(value).split(",")]
    found = {str(name).strip(): _fraction(share) or Fraction(0) for name, share in given}
    if len(found) < len(given) or not all(map(is_split_name, found)):
        raise ValueError(advice)
    total = sum(found.values(), Fraction(0))
    if min(found.values(), default=0) <= 0 or abs(total - 1) > Fraction(1, 100):
        raise ValueError(advice)
    return {name: share / total for name, share in found.items()}


def count_or_percent(value: object) -> str:
    spelled = str(value).strip()
    percent = _fraction(spelled.removesuffix("%")) if spelled.endswith("%") else None
    if not spelled.isdecimal() and (percent is None or not 0 <= percent <= 100):
        raise ValueError("give a number of rows, such as 50, or a share, such as 5%")
    return spelled


def exact_json(number: Fraction) -> int | float | str:
    """The simplest JSON value that reads back as just this number."""
    if number.denominator == 1:
        return int(number)
    return float(number) if Fraction(str(float(number))) == number else str(number)


def _fraction(value: object) -> Fraction | None:
    # Through text, so that 29.97 is 2997/100 and not the nearest binary float.
    if not re.fullmatch(r"[-+\d./]+(e[-+]?\d\d?)?", str(value).strip().lower()):
        return None
    try:
        return Fraction(str(value))
    except (ValueError, ZeroDivisionError):
        return None


def _items(value: object) -> Iterable[object]:
    return value if isinstance(value, list | tuple) else [value]
