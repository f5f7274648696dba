"""Every view of `--encoding source` gives what that of `png` gives."""

import numpy as np
import pytest

import clipshard
from clipshard import reader
from clipshard.errors import OptionError
from clipshard.pictures.packets.playing import PacketPlayer
from clipshard.planning.config import resolve_options
from clipshard.records import mapped
from clipshard.records.dataset import load_info
from clipshard.records.example import SequenceExample
from clipshard.records.framing import read_records
from tests.media.making import KINDS, numbered, write
from tests.support.builds import write_manifest
from tests.support.videos import frame_numbers

VIEWS = {
    "videos": {},
    "clips": {"num_frames": 5, "stride": 3, "views": 2, "crop": 32},
    "windows": {"size": 8, "shift": 3},
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """`source` and `png`. The split `val` has a video that is encoded again."""
    folder, draw = tmp_path_factory.mktemp("source"), np.random.default_rng(0)
    noisy = numbered(240)
    for image in noisy:
        image[24:] = draw.integers(0, 256, image[24:].shape)
    write(folder / "long.mp4", noisy, KINDS["open_gop.mp4"])
    write(folder / "hevc.mp4", numbered(40), KINDS["hevc.mp4"])
    write(folder / "jpegs.avi", numbered(20), KINDS["mjpeg.avi"])
    write(folder / "one_key.mp4", noisy, gop=1000)
    rows = [
        {"video": "long.mp4", "split": "train", "start": 0.2, "end": 5},
        {"video": "hevc.mp4", "split": "train", "start": 0.45, "end": 1.5},
        {"video": "jpegs.avi", "split": "val"},
        {"video": "hevc.mp4", "split": "val", "start": 0, "end": 0.8},
        {"video": "one_key.mp4", "split": "test"},
    ]
    manifest = write_manifest(folder / "clips.csv", rows)
    clipshard.build(manifest, folder / "source", encoding="source", part_size=0.03, shards=1)
    clipshard.build(manifest, folder / "png", encoding="png", shards=1)
    return folder


def opened(folder, way):
    data = clipshard.open(folder, pure_graph=way == "pure")
    return data.arrays if way == "arrays" else data


@pytest.mark.parametrize("way", ["arrays", "ranged", "pure"])
@pytest.mark.parametrize("view", VIEWS)
def test_a_view_gives_what_png_gives(built, way, view):
    samples = getattr(opened(built / "source", way), view)("train", **VIEWS[view])
    right = list(getattr(opened(built / "png", "arrays"), view)("train", **VIEWS[view]))
    assert right
    for sample, png in zip(samples, right, strict=True):
        assert sample.keys() == png.keys()
        for key, value in png.items():
            np.testing.assert_array_equal(np.asarray(sample[key]), value, key)


def test_a_video_that_was_encoded_again_lies_beside_the_others(built):
    for clips in (
        reader.open_arrays(built / "source", "val"),
        opened(built / "source", "pure").videos("val"),
    ):
        assert [frame_numbers(clip["video"]) for clip in clips] == [[*range(20)]] * 2
    info = load_info(str(built / "source"))
    assert info.schema.format_version == 2
    assert [note for note in info.notes if note.startswith("1 clip got encoded again")]


def test_the_start_of_each_mp4_is_its_records_first_timestamp(built):
    with next((built / "source").glob("train-*")).open("rb") as stream:
        examples = [SequenceExample.from_bytes(each) for each in read_records(stream, "train")]
    starts = [each.one("clip/encoded_media_start_timestamp") for each in examples]
    assert starts == [each.steps("image/timestamp")[0] for each in examples]
    assert len(starts) > 2


def test_windows_in_order_fetch_and_decode_a_long_gop_about_once(built, monkeypatch):
    sizes, packets, read, send = [], [], mapped.read_ranges, PacketPlayer._send
    monkeypatch.setattr(
        mapped, "read_ranges", lambda path, it: sizes.extend(n for _, n in it) or read(path, it)
    )
    monkeypatch.setattr(PacketPlayer, "_send", lambda *a, **k: packets.append(a) or send(*a, **k))
    windows = opened(built / "source", "arrays").windows("test", size=40, shift=20)
    assert [frame_numbers(each["video"])[0] for each in windows] == [*range(0, 201, 20)]
    assert len(packets) < 300
    assert sum(sizes) < 3.5 * next((built / "source").glob("test-*")).stat().st_size


def test_the_size_is_the_sources_unless_another_is_asked_for(built):
    def size(**options):
        resolved = resolve_options(options)
        return resolved.size or resolved.short_side

    (config := built / "options.yaml").write_text("encoding: source")
    assert size(encoding="source") == size(config=config) == size(like=built / "source") == "source"
    assert size(like=built / "png", encoding="source") == "source"
    assert size(reuse=built / "png", config=config) == "source"
    assert size(encoding="source", short_side=256) == size(like=built / "png") == 256
    assert size(like=built / "source", short_side=64) == 64


def test_only_source_can_trust_videos():
    with pytest.raises(OptionError, match="--encoding source"):
        resolve_options({"trust_videos": True})
