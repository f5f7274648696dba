"""What a name becomes in a mirror."""

import re
from collections.abc import Iterator, Mapping, Sequence

_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_STARTS = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"  # a word, also in camel case
# The word may also end a longer one, as in `earleft`. Those like `bright` and `upright` are short.
_WORD = re.compile(rf"{_STARTS}(?i:left|right)|(?<=[A-Za-z]{{3}})(?i:left|right)(?![a-z])")
# A letter starts a word, or is the second of two, as in `FL`.
_LETTER = re.compile(rf"(?:{_STARTS}|(?<![A-Za-z]{{2}})(?=.(?![A-Za-z])))[LRlr]")


def mirrored(names: Sequence[str], pairs: Mapping[str, str], *, is_sided: bool) -> list[int]:
    """For each name, the index of its opposite, or its own. `pairs` go both ways.

    With `is_sided`, the other names are opposites where they differ only by left and right.
    """
    opposite = {name: pairs[name] for name in names if pairs.get(name) in names}
    for name in names if is_sided else ():
        free = {other.lower(): other for other in names if other not in opposite}
        found = (free[each] for each in _opposites(name) if each in free)
        mutual = (other for other in found if name.lower() in _opposites(other))
        if name not in opposite and (other := next(mutual, None)):
            opposite |= {name: other, other: name}
    places = {name: at for at, name in enumerate(names)}
    return [places[opposite.get(name, name)] for name in names]


def one_sided(names: Sequence[str], pairs: Mapping[str, str]) -> list[str]:
    """The names that say left or right, and have no opposite."""
    new = mirrored(names, pairs, is_sided=True)
    alone = (name for at, name in enumerate(names) if new[at] == at and name not in pairs)
    return list(filter(_WORD.search, alone))


def _opposites(name: str) -> Iterator[str]:
    """In lower case, the likeliest first: every left and right swapped, and perhaps one letter."""
    words = {each.start(): each for each in _WORD.finditer(name)}
    letters = [[each] for each in _LETTER.finditer(name) if each.start() not in words]
    for letter in letters + [[]] * bool(words):
        other = name
        for side in sorted([*words.values(), *letter], key=re.Match.start, reverse=True):
            other = other[: side.start()] + _OTHER_SIDE[side[0].lower()] + other[side.end() :]
        yield other.lower()
