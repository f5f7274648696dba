"""Build a dataset, or check what a build would do.

result = pipeline.build("labels.csv", "out", fps=10)
"""

from clipshard.errors import (
    BuildError,
    ClipshardError,
    DatasetError,
    ManifestError,
    OptionError,
    OutputError,
    StorageError,
    TooManyRejectedError,
)
from clipshard.records.rejections import Rejection
from .building import BuildResult, build
from .checking import check
from .checking.report import CheckReport
from .progress import Progress

__all__ = [
    "BuildError",
    "BuildResult",
    "CheckReport",
    "ClipshardError",
    "DatasetError",
    "ManifestError",
    "OptionError",
    "OutputError",
    "Progress",
    "Rejection",
    "StorageError",
    "TooManyRejectedError",
    "build",
    "check",
]
