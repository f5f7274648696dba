import json
from fractions import Fraction
from pathlib import Path

import pytest

from clipshard.errors import OptionError
from clipshard.options import DECLARATIONS, Options, flag_of


@pytest.mark.parametrize(
    ("name", "given", "parsed"),
    [
        ("fps", "29.97", Fraction(2997, 100)),
        ("fps", 29.97, Fraction(2997, 100)),
        ("fps", "30000/1001", Fraction(30000, 1001)),
        ("size", "112x160", (112, 160)),
        ("size", [112, 160], (112, 160)),
        ("size", "Source", "source"),
        ("split", "train=0.8, val=0.2", {"train": Fraction(4, 5), "val": Fraction(1, 5)}),
        ("split", dict.fromkeys("abc", 0.333), dict.fromkeys("abc", Fraction(1, 3))),
        ("multi_label", True, "yes"),
        ("column", ["label=verb", "text=a=b"], {"label": "verb", "text": "a=b"}),
        ("feature", "speed", ("speed",)),
    ],
)
def test_values_are_parsed_and_survive_being_stored(name, given, parsed):
    options = Options.parse({name: given})
    assert getattr(options, name) == parsed
    assert Options.parse(json.loads(json.dumps(options.stored()))) == options


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"fps": 0}, "--fps is 0; give a number above 0"),
        ({"fps": "nan"}, "--fps is 'nan'"),
        ({"fps": "1e999999999"}, "--fps is"),
        ({"quality": 101}, "from 1 to 100"),
        ({"workers": True}, "--workers is True"),
        ({"shards": 1.5}, "whole number"),
        ({"size": "224"}, "HEIGHTxWIDTH"),
        ({"encoding": "gif"}, "one of jpeg, none, png, raw, source, video"),
        ({"split": "train=0.8,val=0.8"}, "add up to 1"),
        ({"split": "../up=1"}, "--split is"),
        ({"max_rejected": "-1"}, "such as 5%"),
        ({"overwrite": "no"}, "true or false"),
        ({"fsp": 5}, "did you mean fps"),
        ({"fps": 5, "num_frames": 8}, "give one of them"),
        ({"size": "8x8", "short_side": 64}, "give one of them"),
        ({"fit": "pad"}, "add --size"),
        ({"background": "none"}, "add --timeline"),
    ],
)
def test_a_wrong_option_is_named_with_its_fix(values, message):
    with pytest.raises(OptionError, match=message):
        Options.parse(values)


@pytest.mark.parametrize(
    ("given", "rows", "limit"),
    [(None, 50, 10), (None, 5000, 50), (0, 5000, 0), ("7", 5, 7), ("2.5%", 1000, 25)],
)
def test_rejection_limit(given, rows, limit):
    assert Options.parse({"max_rejected": given}).rejection_limit(rows) == limit


def test_stored_options_have_no_credentials_and_nothing_about_the_run():
    root = "azfs://me:secret@account/videos?sig=secret"
    stored = Options.parse({"video_root": root, "workers": 3, "timeout": 5}).stored()
    assert stored["video_root"] == "azfs://account/videos"
    assert not stored.keys() & {"workers", "timeout", "max_rejected", "overwrite"}


def test_every_option_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "options.md").read_text()
    assert [name for name in DECLARATIONS if f"| `{flag_of(name)}" not in manual] == []
