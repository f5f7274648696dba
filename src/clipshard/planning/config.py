"""The options of a build, from the three places that give them."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from clipshard import storage
from clipshard.errors import DatasetError, ManifestError, OptionError
from clipshard.manifests.finder import resolve
from clipshard.manifests.text import TOO_DEEP, TextReader
from clipshard.options import DECLARATIONS, Options, Scope, names_in, parse_option
from clipshard.records.dataset import load_info

_PATHS = ("video_root", "classes", "vocabulary", "like", "config")
_SIZES = ("size", "short_side")
# An option that is given replaces these too, which could not stand beside it.
_RIVALS = {
    "fps": ("num_frames",),
    "num_frames": ("fps",),
    "size": ("short_side",),
    "short_side": ("size", "fit"),
    "cut": ("cut_shift", "min_seconds"),
}


def resolve_options(values: Mapping[str, object]) -> Options:
    """The options of the datasets in `like` and `reuse`, under those in `config`, under `values`.

    `None` in `values` means not given. Paths come back absolute; those in a config file are
    relative to that file. Raises `OptionError`, or `ManifestError` for a file that cannot be read.
    """
    given = {
        key: item for key, item in values.items() if item is not None or key not in DECLARATIONS
    }
    texts = TextReader(parse_option("text_encoding", given.get("text_encoding")))
    if config := _path(given, "config"):
        given = _overlay(_read_config(config, texts.read(config)), given)
    reuse = tuple(
        dict.fromkeys(map(storage.absolute, parse_option("reuse", given.get("reuse")) or ()))
    )
    if reuse:
        given = _inherit(given, "reuse", reuse[0], "records", "frames")
    elif like := _path(given, "like"):
        given = _inherit(given, "like", like, "division", "records", "frames")
    options = Options.parse(given)
    paths: dict[str, Any] = {name: _path(given, name) for name in _PATHS} | {"reuse": reuse}
    return replace(options, notes=tuple(texts.notes()), **paths)


def _path(values: Mapping[str, object], name: str) -> str | None:
    if name not in values:
        return None
    try:
        return storage.absolute(str(DECLARATIONS[name].parse(values[name])))
    except ValueError:
        raise OptionError(f"{name} is {values[name]!r}; give a path") from None


def _overlay(lower: Mapping[str, object], upper: Mapping[str, object]) -> dict[str, object]:
    displaced = {rival for name in upper for rival in _RIVALS.get(name, ())}
    return {name: value for name, value in lower.items() if name not in displaced} | dict(upper)


def _inherit(
    given: Mapping[str, object], option: str, folder: str, *scopes: Scope
) -> dict[str, object]:
    try:
        stored = load_info(folder).options
    except DatasetError as error:
        raise OptionError(f"--{option} needs a dataset: {error}") from None
    inherited = {name: stored[name] for name in names_in(*scopes) if stored.get(name) is not None}
    was = stored.get("encoding")
    now = parse_option("encoding", given.get("encoding")) or was
    # `source` has another default size than the rest, and a default goes with its encoding.
    if (was == "source") != (now == "source"):
        default = Options.parse({"encoding": was}).stored()
        if all(stored.get(name) == default[name] for name in _SIZES):
            inherited = {name: value for name, value in inherited.items() if name not in _SIZES}
    return _overlay(inherited, given)


def _read_config(path: str, text: str) -> dict[str, object]:
    document = _parse_yaml(path, text.replace("\xa0", " "))
    if not isinstance(document, dict | None):
        raise OptionError(f"{path} is not a mapping of options; give lines such as fps: 10")
    values: dict[str, object] = {}
    for key, value in (document or {}).items():
        name = _option_name(key)
        if name in (*_PATHS, "reuse"):
            value = _beside(path, value)
        if name == "config":
            raise OptionError(f"{path} names another config file; put all the options in one")
        if value is not None:
            values[name] = value
        try:
            parse_option(name, value, f"{key} is {str(value)[:80]!r}")
        except OptionError as error:
            raise OptionError(f"{path}: {error}") from None
    return values


def _beside(config: str, value: object) -> object:
    """A path, or a list of them, from the folder of the config file."""
    if isinstance(value, list):
        return [_beside(config, each) for each in value]
    is_path = isinstance(value, str)
    return resolve(storage.parent(config), str(value).replace("\\", "/")) if is_path else value


def _option_name(key: object) -> str:
    return str(key).strip().lstrip("-").replace("-", "_").lower()


def _repeated_key(node: Any, name_of: Callable[[object], str] = str) -> str | None:
    """A key that a YAML mapping, or one inside it, has twice. A loader would keep the last."""
    pairs = node.value if node is not None and node.id == "mapping" else []
    keys = Counter(name_of(key.value) for key, _ in pairs)
    inner = (_repeated_key(value) for _, value in pairs)
    return next(chain((key for key, n in keys.items() if n > 1), filter(None, inner)), None)


def _parse_yaml(path: str, text: str) -> object:
    import yaml

    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise OptionError(f"{path} has a YAML alias; write the value out, or put it in quotes")
        if twice := _repeated_key(yaml.compose(text, yaml.SafeLoader), _option_name):
            raise OptionError(
                f"{path} gives {twice} twice; keep one, with a list if it has several"
            )
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ManifestError(
            f"{path}{f':{mark.line + 1}' if mark else ''} is not valid YAML: "
            f"{getattr(error, 'problem', error)}. Indent with spaces, and put quotes around a "
            "value that starts with { or %"
        ) from None
    except RecursionError:
        raise ManifestError(f"cannot read {path}: {TOO_DEEP}") from None
