"""A kind of field belongs to the class that names it."""

from clipshard.records.fields.base import KINDS
from clipshard.records.fields.tensor import Tensor


def test_a_subclass_does_not_take_over_its_parents_kind():
    class Special(Tensor):
        pass

    assert KINDS[Special.kind] is Tensor
