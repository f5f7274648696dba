"""Surveying foreign files for `open_records`, with the user's word in place of a guess."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO, Literal

from clipshard import storage
from clipshard.errors import DatasetError, OptionError
from clipshard.foreign import files as foreign
from clipshard.foreign.arrays import Array, SizeKey
from clipshard.foreign.contents import IMAGES, ITEM_BYTES, TENSORS, Content
from clipshard.foreign.survey import Survey
from clipshard.lazy import tf
from clipshard.reader.core import checks

Pattern = str | os.PathLike[str]

# A name, or an array as {"dtype": ..., "shape": ...}.
Decoding = Literal["stored", "image", "tensor"] | Mapping[str, Any]

_NAMED: dict[str, tuple[Content, ...]] = {"stored": (), "image": IMAGES, "tensor": TENSORS}


def survey_records(
    patterns: Pattern | Iterable[Pattern], decode: Mapping[str, Decoding], sample: int | None
) -> Survey:
    """Raises `DatasetError` for files with nothing to read, `OptionError` if `decode` is wrong."""
    if not isinstance(decode, Mapping):
        raise OptionError(f"decode is {decode!r}; give a dict, such as {{'frames': 'image'}}")
    survey = Survey(
        sample=None if sample is None else checks.whole("sample", sample),
        choices={key: _contents(key, decoding) for key, decoding in decode.items()},
    )
    listed = [patterns] if isinstance(patterns, str | os.PathLike) else patterns
    for path in foreign.find_files(listed, _match):
        with _open(path) as stream:
            survey.add_file(stream, storage.absolute(path))
    if not survey.guesses():
        raise DatasetError(f"there is no record with a key to read in {patterns}")
    for key, decoding in decode.items():
        _check_fit(survey, key, decoding)
    return survey


def _match(pattern: str) -> list[str]:
    """Remote files are reached as tf.data will reach them, which also spares importing Beam."""
    if not storage.is_remote(pattern):
        return foreign.match_files(pattern)
    scheme = pattern.partition("://")[0]
    if scheme not in tf.io.gfile.get_registered_schemes():
        raise DatasetError(f"TensorFlow cannot open {scheme}:// files; copy or mount them locally")
    try:
        return list(tf.io.gfile.glob(pattern))
    except tf.errors.NotFoundError:
        return []


def _open(path: str) -> BinaryIO:
    return tf.io.gfile.GFile(path, "rb") if storage.is_remote(path) else storage.open_read(path)


def _contents(key: str, decoding: Any) -> tuple[Content, ...]:
    if isinstance(decoding, str) and decoding in _NAMED:
        return _NAMED[decoding]
    if (
        not isinstance(decoding, Mapping)
        or "dtype" not in decoding
        or {*decoding} - {"dtype", "shape"}
    ):
        raise OptionError(
            f"decode[{key!r}] is {decoding!r}; give 'stored', 'image', 'tensor', or an array such "
            "as {'dtype': 'uint8', 'shape': (-1, 'height', 'width', 3)}"
        )
    return (Array("the array", _dtype(key, decoding["dtype"]), _shape(key, decoding.get("shape"))),)


def _dtype(key: str, dtype: Any) -> str:
    try:
        name: str | None = tf.as_dtype(dtype).name
    except TypeError:
        name = None
    if name is None or name not in ITEM_BYTES:
        raise OptionError(f"the dtype of {key!r} is {dtype!r}; give one of {', '.join(ITEM_BYTES)}")
    return name


def _shape(key: str, shape: Any) -> tuple[int | SizeKey, ...]:
    if shape is None:
        return (-1,)
    if not isinstance(shape, tuple | list) or sum(size in (-1, None) for size in shape) > 1:
        raise OptionError(
            f"the shape of {key!r} is {shape!r}; give sizes and keys, and one -1 at most"
        )
    return tuple(
        SizeKey(size) if isinstance(size, str) else checks.whole(f"a size of {key!r}", size, -1)
        for size in (-1 if size is None else size for size in shape)
    )


def _check_fit(survey: Survey, name: str, decoding: Decoding) -> None:
    keys = [key for key in survey.keys if key.key == name]
    if not keys:
        there = ", ".join(key.key for key in survey.keys)
        raise OptionError(f"decode has the key {name!r}, and these files have {there}")
    guesses = [survey.guess(key) for key in keys]
    if decoding != "stored" and not any(guess and guess.content for guess in guesses):
        where = f" ({keys[0].doubt})" if keys[0].doubt else ""
        raise OptionError(
            f"the values of {name!r} do not decode as {decoding!r}{where}; "
            "clipshard inspect shows what they hold"
        )
