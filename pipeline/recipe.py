"""All that decides a dataset's bytes, and how one build's differs from another's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, Self

from clipshard.options import Options, flag_of
from clipshard.records.dataset import DatasetInfo

_LIBRARIES = ("clipshard", "av", "simplejpeg")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """`versions` matter only to an unfinished build, whose bytes must all come from one set."""

    options: Mapping[str, Any]
    digests: Mapping[str, str]
    has_transform: bool
    resume_key: str | None
    versions: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_build(
        cls, options: Options, digests: Mapping[str, str], transform: object, resume_key: str | None
    ) -> Self:
        return cls(
            options=options.stored(),
            digests=digests,
            has_transform=transform is not None,
            resume_key=resume_key,
            versions={name: _version(name) for name in _LIBRARIES},
        )

    @classmethod
    def of_dataset(cls, info: DatasetInfo) -> Self:
        return cls(
            options=info.options,
            digests=info.inputs.get("digests", {}),
            has_transform=info.inputs.get("has_transform", False),
            resume_key=info.inputs.get("resume_key"),
        )

    @property
    def inputs(self) -> dict[str, Any]:
        """What `dataset.json` keeps, besides the options."""
        return {name: vars(self)[name] for name in ("digests", "has_transform", "resume_key")}

    def difference_from(self, old: Self) -> str | None:
        """How this build differs from `old`, in words."""
        defaults = Options().stored()
        changed = [
            f"{flag_of(name)} was {_spelled(was)} and is now {_spelled(now)}"
            for name, now in self.options.items()
            if (was := old.options.get(name, defaults[name])) != now
        ]
        changed += [
            f"{name} was version {was} and is now {now}"
            for name, now in self.versions.items()
            if (was := old.versions.get(name, now)) != now
        ]
        if self.has_transform != old.has_transform:
            changed.append(f"it was built {'with' if old.has_transform else 'without'} a transform")
        elif self.resume_key != old.resume_key:
            changed.append(f"resume_key was {old.resume_key!r} and is now {self.resume_key!r}")
        elif self.has_transform and self.resume_key is None:
            changed.append("a transform's work is kept only under the same resume_key=")
        inputs = [name for name, now in self.digests.items() if old.digests.get(name) != now]
        return "; ".join(changed) or (f"{inputs[0]} differ" if inputs else None)


def _spelled(value: object) -> str:
    return "not given" if value in (None, [], {}) else json.dumps(value, ensure_ascii=False)


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:  # copied into place, not installed
        return "unknown"
