from hypothesis import given
from hypothesis import strategies as st

from clipshard.records.example import Feature, SequenceExample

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
