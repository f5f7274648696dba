"""What a row holds of its objects: where they are, and what planning needs, but no box."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from clipshard import storage
from clipshard.errors import Fault

# The keys of `rejected.jsonl`.
FILE = "objects_file"
FORMAT = "objects_format"
KEY = "objects_key"
WITH = "objects_with"
CLASSES = "objects_classes"
MASKS = "masks_file"


@dataclass(frozen=True, kw_only=True, slots=True)
class ObjectFile:
    """A file or folder of annotations. `name` is for messages; `digest` covers all its videos.

    `read_with` are the other sources that bear on it, as AVA's lists of excluded seconds do.
    """

    path: str
    name: str
    format: str
    is_folder: bool
    read_with: tuple[str, ...] = ()
    digest: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class ObjectTraits:
    """What a video's objects ask of a dataset's names and schema.

    `classes` are those in use, and `declared` any that the file lists besides.
    """

    classes: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()
    keypoint_names: tuple[str, ...] = ()
    multi_label: bool = False
    has_scores: bool = False
    has_keypoint_scores: bool = False
    has_masks: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class ObjectsRef:
    """The tracks of the video `key` of a file, whose content has that `digest`.

    `paths` and `frame_rate` are those of its `AnnotatedVideo`. One with a `fault` rejects its row.
    """

    file: ObjectFile
    key: str
    digest: str
    traits: ObjectTraits
    paths: tuple[str, ...] = ()
    frame_rate: Fraction | None = None
    fault: Fault | None = None

    def to_json(self) -> dict[str, Any]:
        """Its share of a line of `rejected.jsonl`."""
        return {
            FILE: storage.redact(self.file.path),
            FORMAT: self.file.format,
            KEY: self.key,
            WITH: list(map(storage.redact, self.file.read_with)) or None,
            CLASSES: self.traits.classes or None,
        }
