import numpy as np
import pytest

from clipshard import storage
from clipshard.errors import FaultError
from clipshard.planning.config import resolve_options
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.frame_tensor import FrameTensor
from clipshard.records.fields.scalar import Scalar
from clipshard.records.fields.tensor import Tensor
from clipshard.records.parts import DecodedPart
from clipshard.records.writing.drafts import RecordAssembler
from clipshard.storage.npy import HEADER_BYTES
from tests.manifests.helpers import catalog, has_note, touch, write


def assembler(found, clip=0, **options):
    return RecordAssembler(found.clips[clip], found, resolve_options(options))


def values(found, clip=0, frames=(), length=None, **options):
    """The values for those frames of a video of `length` frames, ten a second."""
    numbers = np.array(frames, np.int64)
    part = DecodedPart(
        timestamps_us=list(numbers * 100_000), source_frames=numbers, source_length=length
    )
    return assembler(found, clip, **options).assemble(part).record.values


@pytest.mark.parametrize(
    ("column", "dtype", "expected"),
    [
        (["1", "-2"], "int64", [1, -2]),
        (["0.1", "2", "1e3"], "float32", [0.1, 2.0, 1000.0]),
        (["0,5", "1.234,5"], "float32", [0.5, 1234.5]),
        (["007", "12"], "string", ["007", "12"]),
        (["x", ""], "string", ["x", ""]),
        (["1700000000.123", "1"], "float64", [1700000000.123, 1.0]),
        (["0.5", "16777217"], "float64", [0.5, 16777217.0]),
    ],
)
def test_a_feature_takes_the_narrowest_type_that_loses_nothing(tmp_path, column, dtype, expected):
    path = write(tmp_path / "m.csv", "id;x\n" + "".join(f"{n};{x}\n" for n, x in enumerate(column)))
    found = catalog(path, feature="x")
    wide = Tensor(name="x", dtype=dtype, shape=())
    assert found.schema.fields == (wide if dtype == "float64" else Scalar(name="x", dtype=dtype),)
    assert [values(found, n)["x"] for n in range(len(column))] == expected


def test_a_string_from_python_stays_a_string(plan):
    assert values(plan([{"x": "12"}], feature="x")) == {"x": "12"}


def test_features_with_no_column_of_videos_are_noted(plan):
    assert has_note(plan([{"clip": "a.mp4", "x": 1}], feature="x"), "no video", "--column video=")


def test_a_gap_in_a_column_of_numbers_rejects_its_row(tmp_path):
    found = catalog(write(tmp_path / "m.csv", "id,x\na,1\nb,\nc,n/a\n"), feature="x")
    assert [each.reason for each in found.rejections] == [
        "x is empty; give every row a value",
        "x is 'n/a'; give a number",
    ]


def test_numbers_that_are_kept_as_text_are_noted(tmp_path):
    found = catalog(write(tmp_path / "m.csv", "x\n1\n2\nabout 3\n"), feature="x")
    assert has_note(found, "kept as text", "about 3")


@pytest.mark.parametrize(
    ("column", "dtype", "shape"),
    [
        ([[[1, 2]], [[3, 4], [5, 6]]], "int64", (None, 2)),
        ([[1], [0.1], []], "float64", (None,)),
        ([[True], [False]], "bool", (None,)),
        ([np.ones((2, 3), np.float16)], "float16", (None, 3)),
        ([2.5], "float64", ()),
    ],
)
def test_inline_tensors_share_a_type_and_need_no_video(plan, column, dtype, shape):
    found = plan([{"labels": each} for each in column], tensor="labels")
    assert found.schema.streams == ()
    assert found.schema.fields == (Tensor(name="labels", dtype=dtype, shape=shape),)
    assert [each.id for each in found.clips] == [f"rows:{n + 1}" for n in range(len(column))]
    for n, each in enumerate(column):
        np.testing.assert_array_equal(
            values(found, n)["labels"], np.array(each, dtype), strict=True
        )


@pytest.mark.parametrize(
    ("odd", "kind"),
    [([[1, 2, 3]], "mismatch"), ([[2**53 + 1, 0]], "mismatch"), ([[1], [2, 3]], "bad_row"),
     ([["a", "b"]], "bad_row"), ("absent.npy", "missing")],
)  # fmt: skip
def test_a_tensor_that_does_not_fit_is_rejected(plan, odd, kind):
    found = plan([{"x": odd}, {"x": "[[0.5, 1]]"}, {"x": "[[0.5 1.]\n [2. 3.]]"}], tensor="x")
    assert ([each.kind for each in found.rejections], len(found.clips)) == ([kind], 2)


@pytest.mark.parametrize("dtype", ["bool", "uint8", ">i2", "uint64", "float16", "complex64"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_in_files_come_back_bit_for_bit(plan, tmp_path, dtype, order):
    array = np.arange(24).reshape(4, 3, 2).astype(dtype, order=order)
    np.save(tmp_path / "x.npy", array)
    found = plan([{"video": "a.mp4", "x": "x.npy", "y": "x"}], tensor="x", frame_tensor="y")
    assert found.schema.fields[1] == FrameTensor(name="y", dtype=array.dtype.name, shape=(3, 2))
    loaded = values(found, frames=[1, 1, 3], length=4)
    np.testing.assert_array_equal(loaded["x"], array, strict=True)
    np.testing.assert_array_equal(loaded["y"], array[[1, 1, 3]])


@pytest.mark.parametrize(
    ("array", "cut", "kind"),
    [
        (np.zeros((2, 2)), 0, "mismatch"),
        (np.zeros((2, 3), np.float32), 0, "mismatch"),
        (np.array([{}]), 0, "unreadable"),
        (np.zeros((2, 2), np.float32), 1, "truncated"),
        (np.zeros((2, 2), np.float32), 100, "unreadable"),
    ],
)
def test_a_file_that_does_not_fit_rejects_its_clip(plan, tmp_path, array, cut, kind):
    touch(tmp_path, "empty.npy")
    np.save(tmp_path / "good.npy", np.zeros((5, 2), np.float32))
    np.save(tmp_path / "odd.npy", array)
    write(tmp_path / "odd.npy", (tmp_path / "odd.npy").read_bytes()[: -cut or None])
    found = plan([{"x": f"{name}.npy"} for name in ("empty", "good", "odd")], tensor="x")
    assert found.schema.fields == (Tensor(name="x", dtype="float32", shape=(None, 2)),)
    with pytest.raises(FaultError, match=r"odd\.npy") as raised:
        values(found, 2)
    assert raised.value.fault.kind == kind


def test_a_long_frame_tensor_is_read_by_slice(plan, tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", np.arange(1000)[:, None].repeat(100, axis=1))
    found = plan([{"video": "a.mp4", "x": "x.npy"}], frame_tensor="x")
    lengths, read_bytes = [], storage.read_bytes
    monkeypatch.setattr(storage, "read_bytes", lambda *a: lengths.append(a[2]) or read_bytes(*a))
    assert values(found, frames=[5, 7, 900], length=1000)["x"][:, 0].tolist() == [5, 7, 900]
    assert lengths == [HEADER_BYTES, 2400, 800]


@pytest.mark.parametrize(
    ("given", "classes", "expected"),
    [
        ([2, -1, 0], ("0", "1", "2"), [2, -1, 0]),
        ("1 0 1", ("0", "1"), [1, 0, 1]),
        (["walk", None, "run"], ("run", "walk"), [1, -1, 0]),
        ("names.txt", ("run", "walk on"), [1, -1, 0]),
        ("numbers.npy", ("0", "1"), [0, 1, 1]),
    ],
)
def test_frame_labels_are_numbers_or_names(plan, tmp_path, given, classes, expected):
    write(tmp_path / "names.txt", "walk on\r\n\r\nrun\r\n")
    np.save(tmp_path / "numbers.npy", np.array([0, 1, 1]))
    found = plan([{"video": "a.mp4", "frame_labels": given}, {"video": "b.mp4"}])
    assert found.names.frame_classes == classes
    assert [assembler(found, n).needs_frame_numbers for n in (0, 1)] == [True, False]
    assert values(found, frames=[0, 1, 2], length=3)["frame_labels"] == [(n,) for n in expected]
    assert values(found, 1, frames=[0])["frame_labels"] == [(-1,)]
    with pytest.raises(FaultError, match="3 frame labels, and the video has 4 frames"):
        values(found, frames=[0], length=4)


def spans(*triples):
    return [{"video": "a.mp4", "start": a, "end": b, "label": label} for a, b, label in triples]


@pytest.mark.parametrize(
    ("background", "classes", "expected"),
    [(None, ("a", "c"), [-1, 1, 1, 0, -1]), ("b", ("a", "b", "c"), [1, 2, 2, 0, 1])],
)
def test_a_timeline_labels_every_frame(plan, background, classes, expected):
    options = {"timeline": True, "background": background}
    found = plan(spans((0.3, 0.4, "a"), (0.1, 0.3, "c"), (0.2, 0.25, "c")), **options)
    assert ([each.id for each in found.clips], found.names.frame_classes) == (["a.mp4"], classes)
    assert values(found, frames=range(5), **options)["frame_labels"] == [(n,) for n in expected]


def test_a_named_background_follows_integer_labels(plan):
    found = plan(spans((0, 1, 1)), timeline=True, background="none")
    assert found.names.frame_classes == ("0", "1", "none")


def test_a_timeline_in_frames_needs_their_numbers(plan):
    found = plan([{"video": "a.mp4", "start_frame": 1, "end_frame": 2, "label": 0}], timeline=True)
    assert assembler(found, timeline=True).needs_frame_numbers
    assert values(found, frames=[0, 1, 2], timeline=True)["frame_labels"] == [(-1,), (0,), (-1,)]


def test_overlaps_reject_the_video_unless_multi_label(plan):
    rows = spans((0, 0.3, "a"), (0.1, 0.15, "a"), (0.2, 0.4, "b"))
    found = plan(rows, timeline=True)
    assert (found.clips, len(found.rejections)) == ([], 3)
    assert "rows:1 (a) and rows:3 (b) overlap" in found.rejections[0].reason
    options = {"timeline": True, "multi_label": "yes"}
    found = plan(rows, **options)
    assert found.schema.fields == (FrameLabels(multi_label=True),)
    assert values(found, frames=[1, 2, 3, 4], **options)["frame_labels"] == [(0,), (0, 1), (1,), ()]


def test_a_bad_span_rejects_its_whole_timeline(plan):
    found = plan(spans((0, 1, "a"), (2, "oops", "b")), timeline=True)
    assert (found.clips, len(found.rejections)) == ([], 2)
    assert "lack the span of rows:2" in found.rejections[1].reason


def test_blank_lines_at_the_end_of_frame_labels_are_frames_if_the_video_has_them(plan, tmp_path):
    write(tmp_path / "labels.txt", "1\n0\n\n\n")
    found = plan([{"video": "a.mp4", "frame_labels": "labels.txt"}])
    assert values(found, frames=[1, 3], length=4) == {"frame_labels": [(0,), (-1,)]}
    assert values(found, frames=[0, 1], length=2) == {"frame_labels": [(1,), (0,)]}
    for length in (1, 5):
        with pytest.raises(FaultError, match=f"the video has {length} frames"):
            values(found, frames=[0], length=length)
