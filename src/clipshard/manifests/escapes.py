"""Text that a spreadsheet and a CSV file both leave as it is, and the way back.

An apostrophe goes before what a spreadsheet would calculate or convert. Some programs keep it and
some drop it, so it carries no meaning. A character that would be lost is spelled `\\u{d}`.
"""

import re
import unicodedata

from .finder import VIDEO_SUFFIXES

_FRAGILE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]"
    r"|\A['\s\u200b\ufeff]|[\s\u200b\ufeff]\Z"  # dropped by a spreadsheet, or stripped on reading
    r"|\\(?=u\{)|(?<=x[0-9A-Fa-f]{4})_"  # would be taken for our escape, or for Excel's `_x000D_`
)
_CODE = re.compile(r"\\u\{((?!d[89abd-f]\w\w|dc[0-7]\w)[0-9a-f]{1,4})\}")  # never half a character
_VIDEO_NAME = re.compile("|".join(map(re.escape, sorted(VIDEO_SUFFIXES))), re.IGNORECASE)

_BOOLEANS = "true|false|wahr|falsch|vrai|faux|verdadero|verdadeiro|falso|vero|waar|onwaar"
_MONTHS = (
    "jan|ene|gen|feb|f[eé]v|m[aä]r|mrz|mrt|a[pvb]r|ma[iyg]|mei|jun|jul|jui|giu|lug|aug|ago|ao[uû]"
    "|se[pt]|o[ckut]t|nov|d[eé][cz]|dic"
)
_UNITS = "[aeptz]|am|pm|usd|eur|gbp|chf|kr|r|[年月日時时分秒년월일]"
_CONVERTED = re.compile(
    rf"[=+\-@#\N{{MINUS SIGN}}].*|{_BOOLEANS}"
    rf"|(?=.*\d)(?:[\d\s.,:/%()+\-'$¢-¥\u20a0-\u20c0]|(?:(?:{_MONTHS})[a-zéû]*|{_UNITS})(?![a-z]))++",
    re.IGNORECASE | re.DOTALL,
)
_SAVED_ALIKE = re.compile("0|[1-9][0-9]{0,10}")  # a number to a spreadsheet, with the same digits


def escape(text: str) -> str:
    spelled = _FRAGILE.sub(lambda match: _code(match[0]), text)
    if "\n" in spelled and _VIDEO_NAME.search(spelled):  # the next line could pass for a row
        spelled = spelled.replace("\n", _code("\n"))
    return f"'{spelled}" if _would_change(spelled) else spelled


def escape_header(name: str) -> str:
    return escape(name).replace("\n", _code("\n"))


def without_apostrophe(cell: str) -> str:
    """One that protects nothing, as in `'tis`, was typed as part of the text."""
    is_escape = cell.startswith("'") and _CONVERTED.fullmatch(_folded(cell[1:]))
    return cell[1:] if is_escape else cell


def decode(cell: str) -> str:
    return _CODE.sub(lambda match: chr(int(match[1], 16)), cell)


def _would_change(text: str) -> bool:
    return bool(_CONVERTED.fullmatch(_folded(text))) and not _SAVED_ALIKE.fullmatch(text)


def _folded(text: str) -> str:
    """A spreadsheet takes full-width signs and digits for the plain ones."""
    return unicodedata.normalize("NFKC", text)


def _code(character: str) -> str:
    return f"\\u{{{ord(character):x}}}"
