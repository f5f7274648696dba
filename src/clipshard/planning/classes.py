"""Which index each label has."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from clipshard.errors import FaultError
from clipshard.manifests import limits
from clipshard.manifests.class_files import ClassFile
from clipshard.manifests.columns import list_names

NO_LABEL = ("", "-1")
_MOST_SUGGESTIONS = 100  # each is slow, and the wrong column makes every label unknown
_INTEGER = re.compile(r"-?[0-9]{1,30}")


class Classes:
    """Looks a label up by its name, by the code that starts its name, or as an index."""

    def __init__(self, names: Sequence[str], *, takes_indices: bool = True) -> None:
        self.names = tuple(names)
        self._takes_indices = takes_indices
        self._indices = _codes(names) | {name: index for index, name in enumerate(names)}
        self._reasons: dict[str, str] = {}

    def __contains__(self, label: str) -> bool:
        return label in self._indices

    @property
    def renumbers(self) -> bool:
        """Whether a label that is an integer has another for its index."""
        return any(_is_integer(name) and int(name) != n for n, name in enumerate(self.names))

    def index(self, label: str) -> int:
        """-1 for a label that stands for none. Raises `FaultError` for one that is unknown."""
        if (index := self._indices.get(label)) is not None:
            return index
        if label in NO_LABEL:
            return -1
        if self._takes_indices and _is_integer(label) and 0 <= int(label) < len(self.names):
            return int(label)
        if label not in self._reasons:
            self._reasons[label] = self._explain(label)
        raise FaultError("bad_row", self._reasons[label])

    def _explain(self, label: str) -> str:
        if self._takes_indices and _is_integer(label):
            return (
                f"the label {label} is not an index from 0 to {max(len(self.names) - 1, 0)}; "
                "correct it, or list such labels as names in a --classes file"
            )
        candidates = self.names[:2000] if len(self._reasons) < _MOST_SUGGESTIONS else ()
        close = difflib.get_close_matches(label[:100], candidates, n=1)
        advice = f"did you mean {close[0]!r}?" if close else "add it there, or correct it"
        return f"the label {label[:100]!r} is not in the --classes file; {advice}"


def choose_classes(
    labels: Collection[str],
    *,
    later: Collection[str] = (),
    inherited: Sequence[str] = (),
    file: ClassFile | None = None,
    background: str | None = None,
) -> Classes:
    """The `inherited` names, and then the file's or else the labels' own.

    `later` are the labels of rejected rows. They get their places now, so that mending those rows
    moves no index, but they do not decide whether the labels are indices.
    """
    used = {label for label in labels if label not in NO_LABEL}
    spare = {label for label in later if label not in NO_LABEL}
    are_integers = all(map(_is_integer, used or spare)) and bool(used or spare)
    listed = list(file.names) if file else []
    if (
        file
        and file.first
        and are_integers
        and not inherited
        and not any(int(n) == 0 for n in used)
    ):
        listed = listed if used & set(listed) else ["0", *listed]  # both count from 1
    names = list(dict.fromkeys([*inherited, *listed]))
    known = Classes(names)
    are_indices = are_integers and all(known.index(n) == int(n) for n in used if n in known)
    extra = [] if background is None or background in NO_LABEL else [background]
    if file is None and are_indices:
        names += _numbered(used | spare | set(extra), len(names))
    elif file is None:
        new = {label for label in (*used, *spare, *extra) if label not in known}
        names += sorted(new | ({"-1"} & set(labels) if used and not are_integers else set()))
    classes = Classes(names, takes_indices=are_indices)
    if extra and extra[0] not in classes and not (are_indices and _is_integer(extra[0])):
        return Classes([*names, *extra], takes_indices=are_indices)
    return classes


def lookalikes(names: Iterable[str]) -> list[list[str]]:
    """The sets of names that differ only in case, spacing or a final full stop."""
    alike = defaultdict(list)
    for name in names:
        key = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        alike[re.sub(r"[\s_]+|(?<=\w)-", "", key)].append(name)
    return [names for names in alike.values() if len(names) > 1]


def describe(classes: Classes) -> list[str]:
    """Notes on names that are probably not what was meant."""
    notes = []
    if sets := lookalikes(classes.names):
        shown = list_names([" and ".join(map(repr, names)) for names in sets], 3)
        notes.append(f"Labels that differ only in case or spacing are separate classes: {shown}")
    if joined := next((name for name in classes.names if re.search(r"\w[;|] ?\w", name)), None):
        notes.append(f"{joined!r} is one class; --multi-label yes would divide it at ; and |")
    words = [name for name in classes.names if not _is_integer(name)]
    if 0 < 2 * len(words) < len(classes.names) and classes.renumbers:
        notes.append(
            f"Integer labels are names, and not their own indices, as {words[0]!r} is no integer"
        )
    return notes


def _is_integer(label: str) -> bool:
    return _INTEGER.fullmatch(label) is not None


def _numbered(labels: set[str], first: int) -> list[str]:
    """Names for the indices from `first` to the largest label. `007` keeps its zeros."""
    spelled = {int(label): label for label in sorted(labels) if _is_integer(label)}
    last = max((index for index in spelled if index <= limits.CLASS_INDEX), default=-1)
    return [spelled.get(index, str(index)) for index in range(first, last + 1)]


def _codes(names: Sequence[str]) -> dict[str, int]:
    """`c092` for the name `c092 Watching a window`, if every name starts with its own code."""
    found = [re.match(r"([A-Za-z]+\d+)\s", name) for name in names]
    codes = {match[1]: index for index, match in enumerate(found) if match}
    return codes if len(codes) == len(names) else {}
