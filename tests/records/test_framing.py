import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipshard.records.framing import DamagedRecordError, frame, read_records

payloads = st.lists(st.binary(max_size=200), min_size=1, max_size=6)


def framed(records):
    return b"".join(chunk for record in records for chunk in frame(record))


def read(data):
    return list(read_records(io.BytesIO(data), "shard"))


@given(payloads)
def test_records_come_back(records):
    assert read(framed(records)) == records


@given(payloads, st.data())
def test_any_flipped_bit_names_its_record(records, data):
    damaged = bytearray(framed(records))
    at = data.draw(st.integers(0, len(damaged) - 1))
    damaged[at] ^= 1 << data.draw(st.integers(0, 7))
    with pytest.raises(DamagedRecordError) as caught:
        read(bytes(damaged))
    record = caught.value.record
    assert caught.value.offset == len(framed(records[:record])) <= at
    assert at < len(framed(records[: record + 1]))


@given(payloads, st.data())
def test_a_cut_inside_a_record_is_noticed(records, data):
    cut = data.draw(st.integers(1, len(framed(records[-1:])) - 1))
    with pytest.raises(DamagedRecordError, match="ends inside"):
        read(framed(records)[:-cut])


def test_tensorflow_writes_the_same_bytes(tmp_path):
    import tensorflow as tf

    records = [b"", b"a", bytes(range(256)) * 9]
    with tf.io.TFRecordWriter(str(tmp_path / "file")) as writer:
        for record in records:
            writer.write(record)
    assert (tmp_path / "file").read_bytes() == framed(records)
