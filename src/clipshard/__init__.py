"""Videos and label files to sharded TFRecords, and back.

    import clipshard

    clipshard.build("labels.csv", "out", split={"train": 0.8, "val": 0.2})
    batches = clipshard.open("out").clips("train", num_frames=16, crop=112, batch_size=8)

Names are imported on first use: Beam loads when a build starts, and TensorFlow for a tf.data view.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import lazy

if TYPE_CHECKING:
    from .pipeline import build, check
    from .reader import Augment, open_records
    from .reader.dataset import open as open

    __version__: str

# `open` is public too, but `import *` must not replace the built-in one.
__all__ = ["Augment", "__version__", "build", "check", "open_records"]

_exported = lazy.exports(
    __name__,
    {
        ".pipeline": ("build", "check"),
        ".reader": ("Augment", "open_records"),
        ".reader.dataset": ("open",),
    },
)

if not TYPE_CHECKING:  # an editor would take every misspelled name for one of ours

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return importlib.import_module("importlib.metadata").version(__name__)
        if name in ("pipeline", "reader", "transforms"):
            return importlib.import_module(f".{name}", __name__)
        return _exported(name)


def __dir__() -> list[str]:
    return [*__all__, "open"]
