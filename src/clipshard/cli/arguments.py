"""The flags that come from the options' declaration, and those that are Beam's."""

import argparse
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import islice
from typing import Any

from clipshard.errors import ClipshardWarning, OptionError
from clipshard.options import DECLARATIONS, TOPICS, Options, flag_of

_EXAMPLES = """\
examples:
  whole clips from a folder of class folders, as 16 small frames each:
    %(prog)s videos --output out --split train=0.8,val=0.2 \\
        --num-frames 16 --size 112x112
  long recordings with labelled intervals, as a label for each frame:
    %(prog)s events.csv --output out --timeline --background none --fps 10

Beam's own options, such as --runner FlinkRunner, may stand anywhere."""


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def _split_lines(self, text: str, width: int) -> list[str]:
        return textwrap.wrap(text, width, break_on_hyphens=False)


class _Last(argparse.Action):
    """Keeps the last value, but not quietly: the user may think that both count."""

    def __call__(self, _: Any, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        if getattr(args, self.dest) not in (self.default, value):
            message = f"{flag} is given more than once, and only the last counts"
            warnings.warn(message, ClipshardWarning, stacklevel=1)
        setattr(args, self.dest, value)


def add_build_options(parser: argparse.ArgumentParser) -> None:
    sources = "a manifest, a glob of them, or a folder of videos; val=SOURCE names its split"
    parser.add_argument("source", nargs="+", metavar="SOURCE", help=sources)
    defaults = Options()
    for name, declared in DECLARATIONS.items():
        if name in TOPICS:
            topic = parser.add_argument_group(TOPICS[name])
        default, explained = getattr(defaults, name), declared.help
        if declared.metavar and isinstance(default, str | int | Fraction):
            explained += f" (default: {default})"
        explained += "; repeatable" * declared.repeats
        how: dict[str, Any] = {"action": "store_true"}
        if declared.metavar:
            how = {"action": "append" if declared.repeats else _Last, "metavar": declared.metavar}
        topic.add_argument(flag_of(name), default=None, help=explained.replace("%", "%%"), **how)
    parser.epilog, parser.formatter_class = _EXAMPLES, _Formatter


def add_output(
    parser: argparse.ArgumentParser, help: str, metavar: str = "DIR", **how: Any
) -> None:
    parser.add_argument("--output", "-o", action=_Last, metavar=metavar, help=help, **how)


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in DECLARATIONS if (value := getattr(args, name)) is not None}


def divide(words: Sequence[str], flags: Mapping[str, set[str]]) -> tuple[list[str], list[str]]:
    """Our arguments, and Beam's. Our parser would take the X of `--runner X` for a source.

    `flags` are those of each command, and under `""` those that need none.
    """
    command = next((word for word in words if word in flags), "")
    own_flags = set[str]().union(*flags.values())
    ours, beams, rest = [], [], iter(words)
    for word in rest:
        flag = word.partition("=")[0]
        if word == "--":
            ours += [word, *rest]
        elif not word.startswith("--") or flag in own_flags or " " in flag:
            ours.append(word)
        else:
            from clipshard.pipeline.runners.flags import takes_value  # imports Beam

            beams += [word, *islice(rest, takes_value(word, flags[command]))]
    return ours, beams


def take_beam_args(args: argparse.Namespace, beams: list[str], unknown: list[str]) -> None:
    """Sets `args.beam_args`, and connects to storage. An argument that nobody knows is an error."""
    if hasattr(args, "source"):  # argparse takes sources only up to the first option
        args.source += [word for word in unknown if not word.startswith("-")]
        unknown = [word for word in unknown if word.startswith("-")]
    args.beam_args = unknown = beams + unknown
    if not unknown:
        return
    if not getattr(args.command, "TAKES_BEAM_ARGS", False) or not unknown[0].startswith("-"):
        raise OptionError(f"{args.parser.prog} does not take {unknown[0].partition('=')[0]}")
    from clipshard.pipeline.runners.cluster import connect_storage

    connect_storage(unknown)
