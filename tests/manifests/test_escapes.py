import random

import pytest

from clipshard.manifests.escapes import decode, escape, without_apostrophe
from tests.exporting.helpers import AWKWARD


@pytest.mark.parametrize(
    "text",
    ["=A1", "+1", "-", "@a", "\uff1d1", "\uff20a", "007", "1E5", "3/4", "True", "123456789012",
     "1.50", "1 PM", "2-Mar", "MARCH1", "1. Mai", "2020-01-02T10:00", "€5", "\uff11\uff12", "#N/A"],
)  # fmt: skip
def test_what_a_spreadsheet_would_change_gets_an_apostrophe(text):
    assert escape(text) == f"'{text}"


@pytest.mark.parametrize(
    "text",
    ["cat", "12", "0", "1.mp4", "take 2", "a=b", "[1, 2]", "it's", "two\nlines", "C:\\users"],
)
def test_other_text_is_written_as_it_is(text):
    assert escape(text) == text


@pytest.mark.parametrize(
    ("text", "written"), [("\t=1", "\\u{9}=1"), ("\r=1", "\\u{d}=1"), ("'tis", "\\u{27}tis")]
)
def test_a_character_that_would_be_lost_is_spelled(text, written):
    assert escape(text) == written


def test_any_text_reads_back_with_its_apostrophe_kept_or_dropped():
    rng = random.Random(0)
    pieces = [*AWKWARD, *" \t\r\n'\\u{}\0\udc80"]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 3)))
        for saved in (escape(text), escape(text).removeprefix("'")):
            assert decode(without_apostrophe(saved.encode().decode().strip())) == text


def test_an_apostrophe_that_protects_nothing_is_text():
    assert without_apostrophe("'tis") == "'tis"
