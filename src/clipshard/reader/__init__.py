"""Read datasets: with tf.data, or with NumPy alone through `open_arrays`.

Names are imported on first use, so this module loads quickly and without TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

from clipshard.errors import DatasetError, OptionError

if TYPE_CHECKING:
    from .arrays import Arrays, open_arrays
    from .tf.augment import Augment
    from .tf.dataset import Dataset, open_dataset
    from .tf.foreign import Records, open_records

__all__ = [
    "Arrays",
    "Augment",
    "Dataset",
    "DatasetError",
    "OptionError",
    "Records",
    "open_arrays",
    "open_dataset",
    "open_records",
]

_MODULES = {
    ".arrays": ("Arrays", "open_arrays"),
    ".tf.augment": ("Augment",),
    ".tf.dataset": ("Dataset", "open_dataset"),
    ".tf.foreign": ("Records", "open_records"),
}


def __getattr__(name: str) -> Any:
    if not (module := next((key for key, names in _MODULES.items() if name in names), None)):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(importlib.import_module(module, __name__), name)
    except ModuleNotFoundError as error:
        if error.name != "tensorflow":
            raise
        raise ImportError(
            f"reader.{name} needs TensorFlow, which comes with clipshard's `tensorflow` extra: "
            "run pip install '.[tensorflow]' in a checkout, or pip install tensorflow. "
            "reader.open_arrays reads a dataset without it"
        ) from None


def __dir__() -> list[str]:
    return __all__
