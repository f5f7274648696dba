"""Subtitle cues, which SubRip and WebVTT lay out alike: a line of times, and the text below it.

pysubs2 and webvtt-py drop a cue with a mistyped time, or add it to the text of the one before, and
no library gives line numbers. Here each such cue is a rejected row.
"""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import groupby, pairwise

from clipshard.manifests import cells

_TIME = r"(?:(\d{1,6}):)?(\d{1,3}):(\d{1,3})(?:[.,](\d{1,9}))?"
TIMES = re.compile(rf"^[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}(?!\S)", re.MULTILINE)
_MEANT_AS_TIMES = re.compile(r"\s*(\S*\d:\S*?\s*--?>|\d+:\d\d:\d\d[.,]\d+\W+\d+:\d\d|-->\s*\d+:)")
_WORD_TIME = re.compile(r"<\d[\d:.]{4,20}>")
_MARKUP = re.compile(
    r"<rt>[^<]*|</?(?:[bcius]|ruby|rt)(?:\.[^\s<>]*)?\s*>|"
    r"</?(?:v|font|lang|span)(?:[.\s][^<>]*)?>|\{\\[^{}]*\}|" + _WORD_TIME.pattern,
    re.IGNORECASE,
)
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,32};")  # HTML takes `&not` without the semicolon too
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]+)>")
_NOT_A_CUE = re.compile(r"WEBVTT|(NOTE|STYLE|REGION)(\s|$)")
_BLINK = Fraction(1, 50)  # automatic captions hold a finished line for 10 ms

_Lines = list[tuple[int, str]]


@dataclass
class Cue:
    """`lines` are plain text. The first `settled` have no times of words, so may be repeats."""

    line: int
    start: Fraction | None = None
    end: Fraction | None = None
    lines: list[str] = field(default_factory=list)
    settled: int = 0
    voice: str | None = None
    has_odd_digits: bool = False
    problem: str | None = None


def parse_cues(lines: Sequence[str], *, is_vtt: bool) -> Iterator[Cue]:
    """Every cue in order, and one with a `problem` for any text that has no times."""
    marks = [index for index, line in enumerate(lines) if _MEANT_AS_TIMES.match(line)]
    for mark, following in pairwise([-1, *marks, len(lines)]):
        body = list(enumerate(lines[mark + 1 : following], mark + 2))
        blocks = _blocks(_without_name(body, is_vtt) if following < len(lines) else body)
        strays = [index for index, block in enumerate(blocks) if _is_apart(block, is_vtt) and index]
        count = 0 if mark < 0 else min(strays, default=len(blocks))
        if is_vtt and body and not body[0][1] and blocks and _NOT_A_CUE.match(blocks[0][0][1]):
            count = 0
        if mark >= 0:
            yield _cue(mark + 1, lines[mark], [text for each in blocks[:count] for _, text in each])
        for block in blocks[count:]:
            if not (is_vtt and _NOT_A_CUE.match(block[0][1].lstrip())):
                problem = "it has no times; put a line such as 00:00:01.000 --> 00:00:02.500 above"
                yield Cue(block[0][0], lines=[text for _, text in block], problem=problem)


def unroll(cues: list[Cue]) -> int:
    """Takes the repeated lines out of captions that roll, and returns how many there were.

    Elsewhere a repeat is meant, as in a song. A cue of nothing but repeats lengthens the last one.
    """
    repeats = [0, *(_repeats(before, cue) for before, cue in pairwise(cues))][: len(cues)]
    repeating = [(cue, count) for cue, count in zip(cues, repeats, strict=True) if count]
    blinks = any((cue.end or 0) - (cue.start or 0) <= _BLINK for cue, _ in repeating)
    scrolls = sum(count < len(cue.lines) for cue, count in repeating)
    has_word_times = any(cue.settled < len(cue.lines) for cue in cues)
    if not (blinks or (scrolls and has_word_times) or scrolls > max(1, len(cues) / 2)):
        return 0
    latest = cues[0]
    for cue, count in zip(cues, repeats, strict=True):
        del cue.lines[:count]
        if cue.lines:
            latest = cue
        elif count:
            latest.end = cue.end
    return sum(repeats)


def _repeats(before: Cue, cue: Cue) -> int:
    """How many of a cue's first lines are the last ones of the cue that it follows at once."""
    if cue.start is None or before.end is None or cue.start - before.end > 5 * _BLINK:
        return 0
    counts = range(min(cue.settled, len(before.lines), 4), 0, -1)
    return next((count for count in counts if cue.lines[:count] == before.lines[-count:]), 0)


def _without_name(body: _Lines, is_vtt: bool) -> _Lines:
    """The lines between two lines of times, less the number or name of the second cue."""
    filled = [index for index, (_, text) in enumerate(body) if text.strip()]
    if not filled:
        return body
    last = filled[-1]
    is_number, is_next = body[last][1].strip("\ufeff \t").isdecimal(), last == len(body) - 1
    is_alone = last > 0 and not body[last - 1][1].strip()
    is_name = (is_alone and (is_next or (is_number and not is_vtt))) or (is_number and is_next)
    return body[:last] if is_name or (is_number and body[last][0] == 1) else body


def _blocks(body: _Lines) -> list[_Lines]:
    runs = groupby(body, lambda line: bool(line[1].strip()))
    return [list(run) for is_filled, run in runs if is_filled]


def _is_apart(block: _Lines, is_vtt: bool) -> bool:
    """SubRip's text may go on after an empty line, unless a cue's number follows."""
    return is_vtt or block[0][1].strip().isdecimal()


def _cue(number: int, times: str, marked: list[str]) -> Cue:
    cue = Cue(number)
    for line in marked:
        if text := _plain(line):
            cue.settled += cue.settled == len(cue.lines) and not _WORD_TIME.search(line)
            cue.lines.append(text)
    voices = dict.fromkeys(name.strip() for line in marked for name in _VOICE.findall(line))
    cue.voice = ", ".join(voices) or None
    if found := TIMES.match(times):
        cue.start, cue.end = _seconds(*found.groups("0")[:4]), _seconds(*found.groups("0")[4:])
        cue.has_odd_digits = any(len(digits) != 3 for digits in found.groups("000")[3::4])
    else:
        cue.problem = f"its times are {cells.show(times)}; write 00:00:01.000 --> 00:00:02.500"
    return cue


def _plain(line: str) -> str:
    bare = _MARKUP.sub("", _BREAK.sub(" ", line))
    return " ".join(_ENTITY.sub(lambda found: html.unescape(found[0]), bare).split())


def _seconds(hours: str, minutes: str, seconds: str, decimals: str) -> Fraction:
    whole = int(hours) * 3600 + int(minutes) * 60 + int(seconds)
    return whole + Fraction(int(decimals), 10 ** len(decimals))
