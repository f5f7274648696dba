"""Values that contradict each other, or that no build could meet."""

import pytest

from clipshard.cli.main import main
from clipshard.errors import OptionError
from clipshard.planning.config import resolve_options


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--column video=top --column video=side", "video cannot be both top and side"),
        ("--size 16384x16384", "at most 67,108,864 pixels"),
    ],
)
def test_the_command_exits_2_before_it_looks_for_the_manifest(tmp_path, capsys, flags, words):
    assert main(["build", "absent.csv", "-o", str(tmp_path / "out"), *flags.split()]) == 2
    assert words in capsys.readouterr().err


def test_one_column_may_be_given_twice():
    assert resolve_options({"column": ["video=top", "video = top"]}).column == {"video": "top"}


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("column: {video: top, video: side}", "video"),
        ("split: {train: 0.1, val: 0.2, train: 0.8}", "train"),
        ("short-side: 100\nshort_side: 200", "short_side"),
    ],
)
def test_a_config_file_may_not_give_a_key_twice(tmp_path, text, key):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(OptionError, match=f"gives {key} twice"):
        resolve_options({"config": tmp_path / "c.yaml"})
