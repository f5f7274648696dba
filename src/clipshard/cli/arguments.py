"""The flags that come from the options' declaration, and those that are Beam's."""

import argparse
from fractions import Fraction
from typing import Any

from clipshard.errors import OptionError
from clipshard.options import DECLARATIONS, Options, flag_of


def add_build_options(parser: argparse.ArgumentParser) -> None:
    sources = "a manifest, a glob of them, or a folder of videos; val=SOURCE names its split"
    parser.add_argument("source", nargs="+", metavar="SOURCE", help=sources)
    defaults = Options()
    for name, declared in DECLARATIONS.items():
        default, explained = getattr(defaults, name), declared.help
        if declared.metavar and isinstance(default, str | int | Fraction):
            explained += f" (default: {default})"
        how: dict[str, Any] = {"action": "store_true"}
        if declared.metavar:
            how = {"action": "append" if declared.repeats else "store", "metavar": declared.metavar}
        parser.add_argument(flag_of(name), default=None, help=explained.replace("%", "%%"), **how)
    parser.epilog = "Beam's own options, such as --runner=FlinkRunner, may follow."


def add_output(
    parser: argparse.ArgumentParser, help: str, metavar: str = "DIR", **how: Any
) -> None:
    parser.add_argument("--output", "-o", metavar=metavar, help=help, **how)


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in DECLARATIONS if (value := getattr(args, name)) is not None}


def take_beam_args(args: argparse.Namespace, unknown: list[str]) -> None:
    """Sets `args.beam_args`, and connects to storage. An argument that nobody knows is an error."""
    if hasattr(args, "source"):  # argparse takes sources only up to the first option
        strays = [
            n for n, word in enumerate(unknown) if _is_stray(word, unknown[n - 1] if n else "")
        ]
        args.source += [unknown[n] for n in strays]
        unknown = [word for n, word in enumerate(unknown) if n not in strays]
    args.beam_args = unknown
    if not unknown:
        return
    if not getattr(args.command, "TAKES_BEAM_ARGS", False) or not unknown[0].startswith("-"):
        raise OptionError(f"{args.parser.prog} does not take {unknown[0].partition('=')[0]}")
    from clipshard.pipeline.runners.cluster import connect_storage

    connect_storage(unknown)


def _is_stray(word: str, previous: str) -> bool:
    """Whether `word` is neither a flag nor the value of the one before it."""
    return not word.startswith("-") and ("=" in previous or not previous.startswith("-"))
