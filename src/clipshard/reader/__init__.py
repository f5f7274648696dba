"""Read datasets: with tf.data, or with NumPy alone.

Names are imported on first use, so this module loads quickly and without TensorFlow.
"""

from typing import TYPE_CHECKING

from clipshard.errors import DatasetError, OptionError
from clipshard.lazy import exports

if TYPE_CHECKING:
    from .arrays.whole import Arrays, open_arrays
    from .augment import Augment
    from .dataset import Dataset, open_dataset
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

if not TYPE_CHECKING:
    __getattr__ = exports(
        __name__,
        {
            ".arrays.whole": ("Arrays", "open_arrays"),
            ".dataset": ("Dataset", "open_dataset"),
            ".augment": ("Augment",),
            ".tf.foreign": ("Records", "open_records"),
        },
    )


def __dir__() -> list[str]:
    return __all__
