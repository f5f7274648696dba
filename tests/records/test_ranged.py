import multiprocessing
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest

from clipshard.errors import DatasetError
from clipshard.pictures.geometry import Box
from clipshard.records import keys
from clipshard.records.clips import read_parts
from clipshard.records.codecs import codec_of
from clipshard.records.dataset import load_index, load_info
from clipshard.records.example import SequenceExample
from clipshard.records.fields.audio import Audio, _sample_edges
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.frame_tensor import FrameTensor
from clipshard.records.fields.tensor import Tensor
from clipshard.records.fields.text import Text
from clipshard.records.ranged import RecordPlace, RecordReader
from clipshard.records.record import Record
from clipshard.records.spans import sample_at
from clipshard.storage.filesystem import LocalFileSystem
from clipshard.storage.remote import RemoteFileSystem
from tests.support.datasets import Clip, write_dataset

AUDIO = Audio(sample_rate=2000)
SAMPLES = 80  # a frame
POSE = Tensor(name="pose", dtype="float32", shape=(None,))
FLOW = FrameTensor(name="flow", dtype="float32", shape=(5,))
FIELDS = (AUDIO, POSE, FLOW, FrameLabels(), Text())
RAW = codec_of("raw")
ROOM = 1 << 20


def clip_of(name, frames, height=16, width=24):
    draw = np.random.default_rng(frames)
    values = {
        "audio": draw.random(SAMPLES * frames, np.float32),
        "pose": draw.random(40 * frames, np.float32),
        "flow": draw.random((frames, 5), np.float32),
        "frame_labels": [(n % 2,) for n in range(frames)],
        "text": f"about {name}",
    }
    pixels = draw.integers(0, 256, (frames, height, width, 3), np.uint8)
    return Clip(name, frames, height=height, width=width, values=values, pixels=pixels)


def write(folder, clips, encoding="raw", fields=FIELDS, **options):
    """The places of the records of a new dataset."""
    write_dataset(folder, clips, encoding=encoding, fields=fields, frame_classes="ab", **options)
    (shard,) = load_info(str(folder)).splits["train"].shards
    return [
        RecordPlace(str(folder / shard.name), offset, *size, entry.id, part)
        for entry in load_index(str(folder), shard)
        for offsets in [accumulate((each.bytes for each in entry.parts), initial=entry.offset)]
        for part, (size, offset) in enumerate(zip(entry.parts, offsets, strict=False))
    ]


def assert_holds(record, clip, numbers):
    numbers, first, stop = list(numbers), numbers[0], numbers[-1] + 1
    with record.checking():
        frames, indices = RAW.fetch(record, numbers, "")
        values = {each.name: each.fetch(record, numbers) for each in FIELDS[1:]}
        values["audio"] = AUDIO.fetch(record, range(first, stop))
        timestamps = record.timestamps(numbers)
    assert np.array_equal(frames.decode(indices), clip.pixels[numbers])
    assert timestamps == [40_000 * n for n in numbers]
    assert np.array_equal(values["audio"], clip.values["audio"][SAMPLES * first : SAMPLES * stop])
    assert np.array_equal(values["pose"], clip.values["pose"])
    assert np.array_equal(values["flow"], clip.values["flow"][numbers])
    assert values["frame_labels"] == [clip.values["frame_labels"][n] for n in numbers]
    assert values["text"] == clip.values["text"]


@pytest.fixture
def no_maps(monkeypatch):
    """Records are written as the first release wrote them."""
    monkeypatch.setattr(SequenceExample, "to_mapped_chunks", SequenceExample.to_chunks)


@pytest.fixture(params=["mapped", "unmapped"])
def either_way(request):
    if request.param == "unmapped":
        request.getfixturevalue("no_maps")


@pytest.fixture
def reads(monkeypatch):
    """The size of each read of the disk."""
    sizes, read_each = [], LocalFileSystem.read_each

    def counted(self, path, ranges):
        sizes.extend(length for _, length in ranges)
        return read_each(self, path, ranges)

    monkeypatch.setattr(LocalFileSystem, "read_each", counted)
    return sizes


def test_any_frames_of_records_of_any_size_are_those_written(tmp_path, either_way):
    clips = [clip_of(f"clip{n}", n) for n in (1, 3, 4, 5, 6, 30, 250)]
    places, draw, reader = write(tmp_path, clips), random.Random(0), RecordReader(ROOM)
    for _ in range(10):
        for record, clip in zip(reader.open(places), clips, strict=True):
            count = draw.randint(1, min(clip.frames, 12))
            assert_holds(record, clip, sorted(draw.sample(range(clip.frames), count)))


def test_the_context_has_every_key_but_the_map(tmp_path, either_way):
    (place,) = write(tmp_path, [clip_of("a", 40)])
    expected = SequenceExample.from_bytes(Path(place.path).read_bytes()[12:-4]).context
    expected.pop(keys.BLOCKS, None)
    context = RecordReader(0).open([place])[0].context
    assert {key: (f.kind, list(f.values)) for key, f in context.items()} == {
        key: (f.kind, list(f.values)) for key, f in expected.items()
    }
    assert context.get("absent") is None


def test_only_a_large_record_has_a_map(tmp_path):
    small, large = write(tmp_path, [clip_of("small", 3), clip_of("large", 6)])
    data = Path(small.path).read_bytes()
    assert keys.BLOCKS.encode() not in data[: large.offset]
    assert next(iter(SequenceExample.from_bytes(data[large.offset + 12 : -4]).context)) == (
        keys.BLOCKS
    )


def test_a_map_that_outgrows_the_first_read_is_read_on(tmp_path):
    pose = np.arange(2_000_000, dtype=np.float32)
    (place,) = write(tmp_path, [Clip("a", values={"pose": pose})], None, [POSE])
    assert np.array_equal(POSE.fetch(RecordReader(0).open([place])[0], []), pose)


def test_a_flipped_byte_is_an_error_or_changes_nothing(tmp_path, either_way):
    clips = [clip_of("small", 2, 4, 4), clip_of("large", 30, 4, 8)]
    places, draw = write(tmp_path, clips), random.Random(0)
    sound, warm, errors = Path(places[0].path).read_bytes(), RecordReader(ROOM), 0
    warm.open(places)
    # All of the framing and of the start of the map, and a sample of the rest.
    offsets = [*range(20), *range(places[1].offset - 8, places[1].offset + 80)]
    offsets += draw.sample(range(len(sound)), 300)
    for offset in offsets:
        damaged = bytearray(sound)
        damaged[offset] ^= 1 << draw.randrange(8)
        Path(places[0].path).write_bytes(damaged)
        for reader in (RecordReader(ROOM), warm):
            try:
                for record, clip in zip(reader.open(places), clips, strict=True):
                    assert_holds(record, clip, range(clip.frames))
            except DatasetError:
                errors += 1
    assert errors > 1.5 * len(offsets)


@pytest.mark.parametrize("frames", [2, 40])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "b"}, "in the clip 'b': it holds part 0 of 'a' instead. Run clipshard verify"),
        ({"part": 1}, "it holds part 0 of 'a' instead"),
        ({"frames": 7}, "frames, and the index says 7"),
        ({"offset": 1}, "its length fails its checksum"),
        ({"offset": 10**6}, "the file ends first"),
        ({"bytes": 1000}, "it is not the size that the index gives"),
        ({"path": "absent"}, "absent is missing"),
    ],
)
def test_a_record_that_is_not_what_the_index_says_is_an_error(tmp_path, frames, change, message):
    (place,) = write(tmp_path, [clip_of("a", frames)])
    with pytest.raises(DatasetError, match=message):
        RecordReader(0).open([place._replace(**change)])


@pytest.mark.parametrize("frames", [2, 40])
def test_a_file_cut_short_is_an_error(tmp_path, either_way, frames):
    (place,) = write(tmp_path, [clip := clip_of("a", frames)])
    Path(place.path).write_bytes(Path(place.path).read_bytes()[:-100])
    with pytest.raises(DatasetError, match="in the clip 'a': the file ends inside it"):
        assert_holds(RecordReader(0).open([place])[0], clip, [frames - 1])


@pytest.mark.parametrize("frames", [2, 40])
def test_checking_names_what_a_record_lacks(tmp_path, frames):
    (record,) = RecordReader(0).open(write(tmp_path, [clip_of("a", frames)]))
    with pytest.raises(DatasetError, match="'a': it has no other/feature"), record.checking():
        replace(FLOW, name="other").fetch(record, [0])
    with pytest.raises(DatasetError, match="'a': it has too few values"), record.checking():
        record.timestamps([frames])


@pytest.mark.parametrize("frames", [5, 60])
def test_sound_is_cut_where_the_graph_cuts_it(tmp_path, monkeypatch, frames):
    draw, to_bytes = random.Random(frames), Record.to_bytes
    gaps = [draw.choice([0, 0, 100, 33_367, 150_000]) for _ in range(frames)]  # 0 repeats a frame
    times = list(accumulate(gaps[1:], initial=12_345))

    def retimed(record, schema):
        return to_bytes(replace(record, part=replace(record.part, timestamps_us=times)), schema)

    monkeypatch.setattr(Record, "to_bytes", retimed)
    (record,) = RecordReader(0).open(write(tmp_path, [clip := clip_of("a", frames)]))
    sound, starts = clip.values["audio"], sample_at(np.array(times), AUDIO.sample_rate)
    edges = _sample_edges(starts - starts[0], np.int64(len(sound))).numpy()
    for first in range(frames):
        stop = draw.randint(first + 1, frames)
        fetched = AUDIO.fetch(record, range(first, stop))
        assert np.array_equal(fetched, sound[edges[first] : edges[stop]])


def test_a_clip_without_sound_has_none(tmp_path):
    clip = clip_of("a", 40)
    clip.values["audio"] = np.empty(0, np.float32)
    (record,) = RecordReader(0).open(write(tmp_path, [clip]))
    assert AUDIO.fetch(record, range(3, 9)).shape == (0,)


def test_windows_of_a_long_recording_read_little_more_than_they_use(tmp_path, reads):
    clip = clip_of("a", 1500, 32, 32)
    places, reader = write(tmp_path, [clip], part_frames=500), RecordReader(ROOM)
    reader.open(places)
    assert sum(reads) < 0.02 * sum(place.bytes for place in places)
    reads.clear()
    used, draw = 0, random.Random(0)
    for _ in range(20):
        (record,) = reader.open([draw.choice(places)])
        numbers = range(first := draw.randrange(480), first + 16)
        used += RAW.fetch(record, numbers, "")[0].nbytes
        used += AUDIO.fetch(record, numbers).nbytes + FLOW.fetch(record, numbers).nbytes
    assert used < sum(reads) < 1.15 * used


def test_frames_two_apart_are_skipped_on_a_disk_and_one_request_elsewhere(
    tmp_path, monkeypatch, reads
):
    (place,) = write(tmp_path, [clip_of("a", 100, 90, 100)], fields=())
    (record,) = RecordReader(0).open([place])
    assert len(record.timestamps(range(100))) == 100
    assert reads == [4096 + 32 * 100]
    reads.clear()
    used = RAW.fetch(record, range(10, 42, 2), "")[0].nbytes
    assert sum(reads) < 1.01 * used
    reads.clear()
    monkeypatch.setattr(LocalFileSystem, "cheap_gap", RemoteFileSystem.cheap_gap)
    RAW.fetch(record, range(10, 42, 2), "")
    assert len(reads) == 1
    assert reads[0] < 2 * used


def test_a_record_without_a_map_is_read_whole_only_once(tmp_path, no_maps, reads):
    places, reader = write(tmp_path, [clip_of("a", 200), clip_of("b", 200)]), RecordReader(ROOM)
    for place in places:
        reads.clear()
        RAW.fetch(reader.open([place])[0], [7, 150], "")
        assert sum(reads) == place.bytes
    assert len(reads) == 1  # by now the shard is known to have no maps
    reads.clear()
    (record,) = reader.open(places[:1])
    assert record.timestamps([7, 150]) == [280_000, 6_000_000]
    assert reads == []
    assert RAW.fetch(record, [7, 150], "")[0].nbytes < sum(reads) < 2400


def test_small_neighbours_are_one_read_in_any_order(tmp_path, reads):
    places = write(tmp_path, [Clip(f"clip{n}") for n in range(50)], None, ())
    asked = [*random.Random(0).sample(places, 50), places[0]]
    found = [record.context[keys.ID].values[0].decode() for record in RecordReader(0).open(asked)]
    assert found == [place.id for place in asked]
    assert reads == [sum(place.bytes for place in places)]


def test_the_cache_drops_the_head_that_was_used_longest_ago(tmp_path, reads):
    places = write(tmp_path, [clip_of(f"clip{n}", 20) for n in range(12)])
    reader = RecordReader(20_000)
    for place in places[1:]:
        reader.open([places[0]])
        reader.open([place])
    reads.clear()
    reader.open([places[0], places[-1]])
    assert reads == []
    reader.open([places[1]])
    assert len(reads) == 1


def test_threads_share_a_reader_whose_cache_is_too_small(tmp_path, either_way):
    clips = [clip_of(f"clip{n}", 20 + n) for n in range(6)]
    places, reader = write(tmp_path, clips), RecordReader(15_000)

    def sample(n):
        assert_holds(reader.open([places[n % 6]])[0], clips[n % 6], [n % 20])

    with ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(sample, range(120)))) == 120


def test_a_pickled_reader_leaves_its_cache_behind(tmp_path):
    places, reader = write(tmp_path, [clip := clip_of("a", 40)]), RecordReader(ROOM)
    reader.open(places)
    pickled = pickle.dumps(reader)
    assert len(pickled) < 200
    assert_holds(pickle.loads(pickled).open(places)[0], clip, [3])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_the_cache_is_locked_still_reads(tmp_path):
    places, reader = write(tmp_path, [clip_of("a", 40)]), RecordReader(ROOM)
    child = multiprocessing.get_context("fork").Process(target=reader.open, args=[places])
    with reader._cache._lock:
        child.start()
    child.join(20)
    status = child.exitcode
    child.kill()
    assert status == 0


def test_a_large_mp4_is_read_only_where_the_frames_need_it(tmp_path, either_way, reads):
    (place,) = write(tmp_path, [clip_of("a", 200, 64, 64)], "video", ())
    info, reader = load_info(str(tmp_path)), RecordReader(ROOM)
    (entry,) = load_index(str(tmp_path), info.splits["train"].shards[0])
    pixels = next(read_parts(place.path, entry, info.schema)).streams["video"].decode()
    reader.open([place])
    for numbers in ([0], [31, 32], [5, 199], range(100, 132, 2)):
        reads.clear()
        frames, indices = codec_of("video").fetch(reader.open([place])[0], numbers, "")
        assert np.array_equal(frames.decode(indices), pixels[list(numbers)])
        assert sum(reads) < place.bytes / 2.5


@pytest.mark.parametrize("encoding", ["jpeg", "png", "raw", "video"])
def test_a_box_is_a_crop_of_the_whole_frames(tmp_path, encoding):
    (record,) = RecordReader(0).open(write(tmp_path, [clip_of("a", 6, 33, 47)], encoding, ()))
    frames, indices = codec_of(encoding).fetch(record, [1, 4], "")
    twice = [*indices, indices[0]]
    cropped = frames.decode(twice, Box(3, 5, 30, 20))
    assert np.array_equal(cropped, frames.decode(twice)[:, 3:, 5:25])
    with pytest.raises(IndexError, match=r"top=4, left=5, height=30, width=20\) is not within"):
        frames.decode(indices, Box(4, 5, 30, 20))


def test_a_list_without_one_value_a_step_is_an_error(tmp_path):
    clip = clip_of("a", 40)
    clip.values["frame_labels"][3] = ()
    (record,) = RecordReader(0).open(write(tmp_path, [clip]))
    with pytest.raises(DatasetError, match="does not have one value a step"), record.checking():
        FrameLabels().fetch(record, [5])
