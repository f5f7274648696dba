"""All that decides a dataset's bytes, and how one build's differs from another's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, Self

from clipshard.options import DECLARATIONS, Options, flag_of
from clipshard.planning.catalog import Catalog
from clipshard.planning.digests import digests_of
from .runners.wheel import OPENCV_PACKAGES

# All that makes or changes a record's bytes, each with the packages that may provide it.
_LIBRARIES = {
    "clipshard": ["clipshard"],
    "av": ["av"],
    "simplejpeg": ["simplejpeg"],
    "opencv": OPENCV_PACKAGES,
    "pillow": ["pillow"],
    "numpy": ["numpy"],
}


@dataclass(frozen=True)
class Recipe:
    """`options` and `inputs` are as `dataset.json` keeps them.

    `versions` matter only to an unfinished build, whose bytes must all come from one set.
    """

    options: Mapping[str, Any]
    inputs: Mapping[str, Any]
    versions: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_build(
        cls, catalog: Catalog, options: Options, transform: object, key: str | None
    ) -> Self:
        inputs = {
            "digests": digests_of(catalog),
            "has_transform": transform is not None,
            "resume_key": key,
        }
        return cls(options.stored(), inputs, _versions())

    def difference_from(self, old: Self) -> str | None:
        """How this build differs from `old`, in words."""
        defaults = Options().stored()
        changed = [
            f"{flag_of(name)} was {_spelled(was)} and is now {_spelled(now)}"
            for name in DECLARATIONS
            if (was := old.options.get(name, defaults.get(name)))
            != (now := self.options.get(name, defaults.get(name)))
        ]
        changed += [
            f"{name} was version {was} and is now {now}"
            for name, now in self.versions.items()
            if old.versions and (was := old.versions.get(name, "unknown")) != now
        ]
        had_transform = old.inputs.get("has_transform", False)
        old_key = old.inputs.get("resume_key")
        if self.inputs["has_transform"] != had_transform:
            changed.append(f"it was built {'with' if had_transform else 'without'} a transform")
        elif (key := self.inputs["resume_key"]) != old_key:
            changed.append(f"resume_key was {old_key!r} and is now {key!r}")
        elif had_transform and key is None:
            changed.append("a transform's work is kept only under the same resume_key=")
        digests = old.inputs.get("digests", {})
        own = self.inputs["digests"]
        inputs = [name for name in own | digests if digests.get(name) != own.get(name)]
        return "; ".join(changed) or (f"{inputs[0]} differ" if inputs else None)


def _spelled(value: object) -> str:
    return "not given" if value in (None, [], {}) else json.dumps(value, ensure_ascii=False)


def _versions() -> dict[str, str]:
    import av

    versions = {
        library: " and ".join(sorted(set(filter(None, map(_version, packages))))) or "unknown"
        for library, packages in _LIBRARIES.items()
    }
    # Unless PyAV comes as a wheel, its FFmpeg is upgraded apart from it.
    return versions | {"ffmpeg": av.ffmpeg_version_info}


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
