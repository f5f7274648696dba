"""`mapped_v1` has block maps, with every kind of section. Never rewrite it."""

from pathlib import Path

import numpy as np

from clipshard.cli.main import main
from clipshard.records.dataset import load_index, load_info
from clipshard.records.ranged import RecordPlace, RecordReader
from tests.support.videos import frame_numbers

KEPT = str(Path(__file__).parent / "mapped_v1")


def test_it_is_read_by_range():
    info = load_info(KEPT)
    (shard,) = info.splits["train"].shards
    (entry,) = load_index(KEPT, shard)
    place = RecordPlace(f"{KEPT}/{shard.name}", 0, *entry.parts[0], "a", 0)
    (record,) = RecordReader(0).open([place])
    audio, pose, time = info.schema.fields
    frames, indices = info.schema.streams[0].codec.fetch(record, [2, 11], "")
    assert list(frame_numbers(frames.decode(indices))) == [2, 11]
    assert record.timestamps([2, 11]) == [80_000, 440_000]
    assert np.array_equal(audio.fetch(record, range(2, 12)), np.arange(200, 1200))
    assert np.array_equal(pose.fetch(record, []), np.arange(600))
    assert time.fetch(record, [2, 11]).tolist() == [1.0, 5.5]


def test_its_maps_are_still_right():
    assert main(["verify", KEPT, "--decode"]) == 0


def test_inspect_leaves_the_map_out(command):
    result = command("inspect", f"{KEPT}/train-00000-of-00001.tfrecord")
    assert "clip/part/index" in result.out
    assert "clip/part/blocks" not in result.out
