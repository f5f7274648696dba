"""Large libraries, loaded when first used.

A codec or a field says in one module how it is written and how TensorFlow reads it. Importing that
module must not load TensorFlow into a build, nor OpenCV into a reader.
"""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["cv2", "tf"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        setattr(self, attribute, value := getattr(importlib.import_module(self._name), attribute))
        return value


if TYPE_CHECKING:
    import cv2
    import tensorflow as tf
else:
    cv2, tf = _LazyModule("cv2"), _LazyModule("tensorflow")
