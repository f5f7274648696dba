"""A toy kind of field: a point in each frame, from a `--feature` of cells such as `12@30`.

The cell gives y and x in the first frame. The point then goes right by a pixel a source frame.
"""

from dataclasses import dataclass

import numpy as np

from clipshard.lazy import tf
from clipshard.records.example import floats
from clipshard.records.fields.base import Field


@dataclass(frozen=True, kw_only=True)
class Spot(Field):
    kind = "spot"
    is_per_frame = True
    is_spatial = True

    @classmethod
    def from_column(cls, column, notes):
        return cls(name=column.name) if all("@" in str(cell) for cell in column.values) else None

    def load(self, given):
        return np.array(given.split("@"), np.float32)

    def needs_frame_numbers(self, loaded):
        return True

    def cut(self, loaded, part):
        return loaded + np.outer(part.source_frames, [0, 1])

    def move(self, value, geometry):
        y, x = geometry.apply(value[:, :1], value[:, 1:])
        return y * [1, 0] + x * [0, 1]

    def write(self, value, example):
        example.lists[self.name] = [floats(*point) for point in value]

    def read(self, example):
        return np.array([step.values for step in example.lists[self.name]], np.float32)

    def graph_features(self):
        return {self.name: tf.io.FixedLenSequenceFeature([2], tf.float32)}
