"""Large libraries, loaded when first used.

A codec or a field says in one module how it is written and how TensorFlow reads it. Importing that
module must not load TensorFlow into a build, nor OpenCV into a reader.
"""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

__all__ = ["coco_mask", "cv2", "exports", "tf"]


_NO_TENSORFLOW = (
    "reading with tf.data needs TensorFlow: run pip install tensorflow, or in a checkout of "
    "clipshard pip install '.[tensorflow]'. The views of a dataset's .arrays need none"
)


def exports(package: str, modules: Mapping[str, Sequence[str]]) -> Callable[[str], Any]:
    """A package's `__getattr__`, which takes each of the names from its module."""

    def get(name: str) -> Any:
        if not (module := next((key for key, names in modules.items() if name in names), None)):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(module, package), name)

    return get


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        try:
            module = importlib.import_module(self._name)
        except ModuleNotFoundError as error:
            if error.name != "tensorflow":
                raise
            raise ImportError(_NO_TENSORFLOW) from None
        setattr(self, attribute, value := getattr(module, attribute))
        return value


if TYPE_CHECKING:
    import cv2
    import tensorflow as tf
    from pycocotools import mask as coco_mask
else:
    cv2, tf = _LazyModule("cv2"), _LazyModule("tensorflow")
    coco_mask = _LazyModule("pycocotools.mask")
