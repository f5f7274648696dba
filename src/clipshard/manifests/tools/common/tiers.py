"""`--tier`: which of a file's tiers, subjects, controls or languages to take."""

import shlex
from collections import Counter
from collections.abc import Collection

from clipshard.errors import ManifestError, OptionError
from clipshard.manifests import cells
from clipshard.manifests.columns import list_names
from clipshard.manifests.tables.table import Origin
from clipshard.options import Options

_MOST_LISTED = 30


def choose_tiers(origin: Origin, rows: Counter[str], noun: str, *, may_mix: bool) -> set[str]:
    """The tiers to take, given how many `rows` each has. The rows of the others are counted.

    Without `--tier`, several that have rows raise `ManifestError`, unless they `may_mix`.
    """
    origin.seen.tiers.update(dict.fromkeys(map(cells.text, rows)))
    filled = list(+rows)
    if asked := _asked(origin.options):
        chosen = {tier for tier in rows if cells.text(tier) in asked}
    elif may_mix or len(filled) < 2:
        chosen = set(filled)
    else:
        raise ManifestError(
            f"{origin.name} has several {noun}s; choose one or more with {_spell(filled)}"
        )
    for tier in filled:
        if tier not in chosen:
            name = cells.show(tier)
            origin.remarks[f"Left out {{rows}} of the {noun} {name}, not in --tier"] += rows[tier]
    return chosen


def check_tiers(options: Options, offered: Collection[str], remarks: Counter[str]) -> None:
    """Raises `OptionError` for a name that no source has. One source alone may well lack it."""
    unknown = sorted(_asked(options).difference(offered))
    if unknown and offered:
        raise OptionError(f"no source has the tier {unknown[0]!r}; give {_spell(offered)}")
    remarks["--tier was not used, as no source has tiers"] += bool(unknown)


def _asked(options: Options) -> set[str]:
    return set(map(cells.text, options.tier))


def _spell(tiers: Collection[str]) -> str:
    flags = [f"--tier {shlex.quote(tier)}" for tier in tiers]
    return " or ".join(flags) if len(flags) <= _MOST_LISTED else f"--tier: {list_names(tiers)}"
