"""What the manifest gives each field of a clip, with the names of labels turned into indices."""

import functools
import operator
from itertools import takewhile
from typing import Any

import numpy as np

from clipshard.errors import FaultError
from clipshard.manifests import cells
from clipshard.manifests.side_files import read_frame_labels
from clipshard.manifests.text import TextReader
from clipshard.options import Options
from clipshard.records.fields.base import Field
from clipshard.records.fields.frame_labels import FrameLabels, LabelledSpans, LabelList
from clipshard.records.fields.tensor import Tensor
from clipshard.records.fields.text import Text
from clipshard.records.fields.tokens import Tokens
from clipshard.records.schema import Schema
from clipshard.storage import File
from clipshard.storage.npy import LARGEST_READ
from .classes import Classes
from .clips import PlannedClip


def load_fields(
    clip: PlannedClip, schema: Schema, frame_classes: tuple[str, ...], options: Options
) -> dict[Field, Any]:
    """Each field with the result of its `load`, but for the clip's `kept_fields`.

    Reads side files, and raises `FaultError`.
    """
    kept = clip.kept_fields
    given = {**clip.extras, Text.name: clip.text, Tokens.name: clip.tokens}
    if schema.field(FrameLabels.name) and FrameLabels.name not in kept:
        classes = classes_of(frame_classes)
        is_timeline = options.timeline
        labels = _spans(clip, classes, options) if is_timeline else _list(clip, classes, options)
        given[FrameLabels.name] = labels
    loaded = {f: f.load(given.get(f.name)) for f in schema.fields if f.name not in kept}
    tensors = {field.name: it.nbytes for field, it in loaded.items() if isinstance(field, Tensor)}
    if sum(tensors.values()) > LARGEST_READ:
        reason = f"the tensors {', '.join(tensors)} are over 1 GiB together"
        raise FaultError("too_large", f"{reason}, too much for one record; use --frame-tensor")
    return loaded


def _spans(clip: PlannedClip, classes: Classes, options: Options) -> LabelledSpans:
    spans = [(row.span, set(map(classes.index, row.labels)) - {-1}) for row in clip.rows]
    return LabelledSpans(spans, classes.index(cells.name(options.background or "")))


def _list(clip: PlannedClip, classes: Classes, options: Options) -> LabelList | None:
    names, blank = clip.frame_labels, 0
    if isinstance(names, File):
        names = _read_labels(names, options.text_encoding)
        blank = len(list(takewhile(operator.not_, reversed(names))))
    if names is None:
        return None
    indices = {name: classes.index(name) for name in set(names)}
    return LabelList(np.array([indices[name] for name in names], np.int64), blank)


@functools.lru_cache(maxsize=4)  # the clips of one video come one after another, and share it
def _read_labels(file: File, encoding: str | None) -> tuple[str, ...]:
    return read_frame_labels(file, TextReader(encoding))


classes_of = functools.lru_cache(maxsize=4)(Classes)
