from hypothesis import given
from hypothesis import strategies as st

from clipshard.records import blocks
from clipshard.records.example import Feature, SequenceExample
from clipshard.records.wire import ChunkView

blobs = st.builds(lambda data, times: data * times, st.binary(max_size=9), st.integers(0, 3000))
features = st.one_of(
    st.builds(Feature, st.just(kind), st.lists(values, max_size=4))
    for kind, values in (
        ("bytes", blobs),
        ("int64", st.integers(-(2**63), 2**63 - 1)),
        ("float", st.floats(width=32, allow_nan=False)),
    )
)
keys = st.text(min_size=1, max_size=5)


@given(
    st.dictionaries(keys, features, max_size=3),
    st.dictionaries(keys, st.lists(features, max_size=3), max_size=3),
)
def test_protobuf_reads_back_whatever_is_written(context, lists):
    example = SequenceExample(context, lists)
    assert SequenceExample.from_bytes(example.to_bytes()) == example


@given(st.dictionaries(keys, st.lists(features, max_size=5), max_size=3), st.lists(blobs))
def test_the_map_and_starts_that_a_writer_gives_are_those_of_its_bytes(lists, images):
    example = SequenceExample({"large": Feature("bytes", [bytes(blocks.LARGEST_UNMAPPED)])}, lists)
    starts = example.add_at_end("images", images)
    payload = b"".join(example.to_mapped_chunks())
    assert blocks.has_true_map(payload)
    assert [payload[-at:][: len(image)] for at, image in zip(starts, images, strict=True)] == images


@given(st.lists(st.binary(max_size=4), min_size=1), st.integers(0, 20), st.integers(0, 20))
def test_chunks_are_sliced_as_if_they_were_joined(chunks, start, length):
    span = slice(start, start + length)
    assert ChunkView(chunks)[span] == b"".join(chunks)[span]
