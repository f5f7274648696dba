"""A `.npy` file is judged by its header, and read only as far as it is needed."""

import math
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from clipshard import storage
from clipshard.errors import FaultError
from clipshard.options import Options
from clipshard.planning.inputs import load_fields
from clipshard.records.fields.frame_tensor import FrameTensor
from clipshard.records.fields.tensor import Tensor
from clipshard.records.parts import DecodedPart
from clipshard.records.schema import Schema
from clipshard.storage import npy

PART = DecodedPart(source_frames=np.arange(2), source_length=2)


@pytest.fixture
def claim(tmp_path, monkeypatch):
    """Makes sparse files of float32, of which nothing but the header may be read."""
    read_bytes = storage.read_bytes

    def read_header(path, offset, length):
        assert offset + length <= npy.HEADER_BYTES
        return read_bytes(path, offset, length)

    def make(shape, *, is_whole=True, is_fortran=False):
        with (tmp_path / "a.npy").open("wb") as stream:
            header = {"descr": "<f4", "fortran_order": is_fortran, "shape": shape}
            np.lib.format.write_array_header_1_0(stream, header)
            stream.truncate(stream.tell() + 4 * math.prod(shape) * is_whole)
        return storage.stat(str(tmp_path / "a.npy"))

    monkeypatch.setattr(storage, "read_bytes", read_header)
    return make


@pytest.mark.parametrize("is_fortran", [False, True])
@pytest.mark.parametrize(
    ("field", "shape", "is_whole", "kind"),
    [
        (Tensor(name="x", dtype="float32", shape=(None, 1000)), (10**6, 1000), True, "too_large"),
        (Tensor(name="x", dtype="float32", shape=(None, 1000)), (10**6, 1000), False, "truncated"),
        (FrameTensor(name="x", dtype="float32", shape=(1000,)), (10**6, 1000), True, "mismatch"),
        (FrameTensor(name="x", dtype="float32", shape=(1000,)), (10**6, 1000), False, "truncated"),
        (FrameTensor(name="x", dtype="float32", shape=(2**29,)), (2, 2**29), True, "too_large"),
    ],
)
def test_a_claim_of_4_gb_is_refused_unread(claim, field, shape, is_whole, kind, is_fortran):
    file = claim(shape, is_whole=is_whole, is_fortran=is_fortran)
    with pytest.raises(FaultError) as caught:
        field.cut(field.load(file), PART)
    assert caught.value.fault.kind == kind


def test_no_other_use_reads_4_gb_either(claim):
    with pytest.raises(FaultError, match="over 1 GiB"):
        npy.ArrayFile.open(claim((10**9,))).read()


def test_tensors_that_fit_a_record_only_one_at_a_time_are_refused_unread(claim):
    file = claim((200_000_000,))
    clip = SimpleNamespace(extras=dict.fromkeys("abc", file), text="", tokens=(), kept_fields=[])
    fields = tuple(Tensor(name=name, dtype="float32", shape=(None,)) for name in "abc")
    assert len(load_fields(clip, Schema(fields=fields[:1]), (), Options())) == 1
    with pytest.raises(FaultError, match="the tensors a, b, c are over 1 GiB together"):
        load_fields(clip, Schema(fields=fields), (), Options())


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("step", [1, 7, 300])
def test_slices_are_read_without_holding_the_rest(tmp_path, monkeypatch, order, step):
    monkeypatch.setattr(npy, "_BLOCK_BYTES", 20_000)
    array = np.arange(2000 * 8 * 32, dtype=">i4").reshape(2000, 8, 32)
    np.save(tmp_path / "a.npy", np.asarray(array, order=order))
    file = npy.ArrayFile.open(storage.stat(str(tmp_path / "a.npy")))
    indices = np.array([5, 5, 0, *range(3, 2000, step)])
    tracemalloc.start()
    try:
        found = file[indices]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(found, array[indices])
    assert peak < found.nbytes + 300_000
