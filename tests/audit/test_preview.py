import base64
import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import simplejpeg

from clipshard import storage
from clipshard.audit.preview.page import write_preview
from clipshard.records.dataset import load_index, load_info
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.tensor import Tensor
from clipshard.records.rejections import Rejection, save_rejections
from tests.support.datasets import Clip, write_dataset
from tests.support.rich import write_rich_dataset
from tests.support.videos import frame_numbers


def data_of(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page.read_text())[1])


def preview(folder, clips=60, seed=0):
    write_preview(str(folder), str(folder / "page.html"), clips=clips, seed=seed)
    return data_of(folder / "page.html")


def numbers_of(card):
    jpegs = (base64.b64decode(frame["jpeg"]) for frame in card["frames"])
    return frame_numbers([simplejpeg.decode_jpeg(jpeg) for jpeg in jpegs])


def add_rejections(folder, rejections):
    save_rejections(str(folder), rejections)
    counts = Counter(each.kind for each in rejections)
    replace(load_info(str(folder)), rejected=counts).save(str(folder))


@pytest.mark.parametrize(
    ("encoding", "channels"), [("jpeg", 3), ("png", 1), ("raw", 3), ("video", 3)]
)
def test_a_card_has_its_clips_frames_labels_and_values(encoding, channels, tmp_path):
    write_rich_dataset(tmp_path, encoding=encoding, channels=channels, multi_label=True)
    card = next(card for card in preview(tmp_path)["clips"] if card["id"] == "clip2")
    assert numbers_of(card) == list(range(20, 27))
    assert [frame["seconds"] for frame in card["frames"]] == [n / 25 for n in range(20, 27)]
    assert [frame["labels"] for frame in card["frames"][3:6]] == [["sit"], ["sit", "run"], []]
    assert (card["labels"], card["text"]) == (["cat", "emu"], "café 2")
    facts = dict(card["facts"])
    assert facts["span"] == "0.80 to 1.08 s"
    assert facts["points"] == "float64 [2, 2]: 0, 1, 2, 3"
    assert facts["pose"].startswith("int16 [7, 3]")
    assert facts["audio"] == "0.3 s at 1,000 Hz, peak 1.00"


def test_a_dataset_of_tensors_alone_shows_their_values(tmp_path):
    clips = [Clip("row", values={"x": np.array([1.5, np.nan])})]
    kinds = [Tensor(name="x", dtype="float32", shape=(2,))]
    write_dataset(tmp_path, clips, encoding=None, fields=kinds)
    data = preview(tmp_path)
    assert data["clips"][0]["facts"] == [["x", "float32 [2]: 1.5, nan"]]
    assert data["clips"][0]["warnings"] == ["x has NaN or infinity in 1 of its 2 values"]
    assert [chart["title"] for chart in data["charts"]] == ["Shard size"]


def test_a_long_clip_is_shown_from_end_to_end_out_of_a_few_parts(tmp_path):
    write_dataset(tmp_path, [Clip("long", frames=600)], part_frames=30, encoding="raw")
    (card,) = preview(tmp_path)["clips"]
    numbers = numbers_of(card)
    assert numbers == [frame["number"] for frame in card["frames"]]
    assert (numbers[0], numbers[-1], len({number // 30 for number in numbers})) == (0, 599, 6)


@pytest.fixture
def skewed(tmp_path):
    """Forty clips of one class, and one each of a rare class and of another split."""
    clips = [Clip(f"common{n}", frames=1 + n % 2, labels=(1,)) for n in range(40)]
    clips += [Clip("rare", labels=(0,)), Clip("held", labels=(1,), split="val")]
    write_dataset(tmp_path, clips, shards=2, classes=["rare", "common", "unused"])
    return tmp_path


def test_the_sample_reaches_every_class_and_split_and_follows_the_seed(skewed):
    def sample(seed):
        return {card["id"] for card in preview(skewed, 8, seed)["clips"]}

    assert {"rare", "held"} < sample(0) == sample(0) != sample(1)
    assert len(sample(0)) == 8


def test_the_plots_count_the_whole_dataset(skewed):
    classes, lengths, shards = (
        {bar["name"]: bar["values"] for bar in chart["bars"]}
        for chart in preview(skewed, 2)["charts"]
    )
    assert classes == {"common": [40, 1], "rare": [1, 0], "unused": [0, 0]}
    assert lengths == {"1": [20, 0], "2": [20, 0], "3": [0, 0], "4": [0, 0], "5": [1, 1]}
    sizes = {path.stem: path.stat().st_size for path in skewed.glob("*.tfrecord")}
    assert {name: sum(values) for name, values in shards.items()} == sizes


def test_only_the_records_shown_are_read(skewed):
    before = preview(skewed, 5)
    shown = {card["id"] for card in before["clips"]}
    for shard in load_info(str(skewed)).splits["train"].shards:
        data = bytearray((skewed / shard.name).read_bytes())
        for entry in load_index(str(skewed), shard):
            if entry.id not in shown:
                data[entry.offset : entry.offset + entry.bytes] = bytes(entry.bytes)
        storage.write_bytes(str(skewed / shard.name), [data])
    assert preview(skewed, 5) == before


@pytest.mark.slow
def test_the_page_stays_under_20_mb_however_much_there_is_to_show(tmp_path):
    wide = "\N{PILE OF POO}<" * 200  # eighteen bytes a pair, once escaped
    noise = np.random.default_rng(0).integers(0, 256, (40, 288, 288, 3), np.uint8)
    clips = [
        Clip(f"{n}{wide}", 40, 0, tuple(range(n, n + 50)), height=288, width=288, pixels=noise)
        for n in range(16)
    ]
    classes = [f"{n}{wide}" for n in range(5000)]
    write_dataset(tmp_path, clips, classes=classes, multi_label=True)
    row = Rejection(source=wide, kind="missing", reason=wide, row={"video": wide})
    add_rejections(tmp_path, [replace(row, kind=f"kind{n % 20}") for n in range(5000)])
    data = preview(tmp_path)
    assert 14_000_000 < (tmp_path / "page.html").stat().st_size < 20_000_000
    assert len(data["clips"]) == 16
    assert all(1 < len(card["frames"]) < 40 for card in data["clips"])


def test_rejected_rows_are_counted_even_when_their_file_is_gone(skewed):
    row = Rejection(source="a.csv:2", kind="missing", reason="not there", row={"video": "a.mp4"})
    add_rejections(skewed, [row] * 30)
    (kind,) = preview(skewed, 1)["rejected"]["kinds"]
    assert (kind["count"], kind["rows"]) == (30, [["a.csv:2", "a.mp4", "not there"]] * 25)
    (skewed / "rejected.jsonl").unlink()
    rejected = preview(skewed, 1)["rejected"]
    assert (rejected["kinds"][0]["count"], "absent" in rejected["note"]) == (30, True)


def test_a_clip_that_cannot_be_read_is_said_so_on_the_page_and_fails(skewed, command):
    (skewed / "val-00001-of-00002.tfrecord").unlink()
    result = command("preview", skewed, "--output", skewed / "page.html", "--clips", 4)
    errors = {card["id"]: card.get("error") for card in data_of(skewed / "page.html")["clips"]}
    assert result.status == 1
    assert "val-00001-of-00002.tfrecord is missing" in errors.pop("held")
    assert "is missing" in result.err
    assert list(errors.values()) == [None] * 3


def test_a_file_that_is_no_page_is_never_replaced(skewed, command):
    before = (skewed / "dataset.json").read_bytes()
    assert command("preview", skewed, "--output", skewed / "dataset.json").status == 2
    assert (skewed / "dataset.json").read_bytes() == before


def test_frame_labels_are_plotted_from_the_sampled_clips(tmp_path):
    clips = [
        Clip("a", frames=4, values={"frame_labels": [(1,), (1,), (1,), (-1,)]}),
        Clip("b", frames=3, split="val", values={"frame_labels": [(1,), (0,), (0,)]}),
    ]
    names = ["sit", "run", "hop"]
    write_dataset(tmp_path, clips, fields=[FrameLabels()], frame_classes=names)
    chart = preview(tmp_path)["charts"][0]
    bars = [(bar["name"], bar["values"]) for bar in chart["bars"]]
    assert bars == [("run", [3, 1]), ("sit", [0, 2]), ("(no label)", [1, 0])]
    assert "2 of 3 classes" in chart["note"]


def opening_number(card):
    return card["frames"][card["opening"]]["number"]


@pytest.mark.parametrize(("lit", "opening"), [(range(1, 9), 4), (range(6, 9), 6), ((), 4)])
def test_a_clip_opens_near_its_middle_on_a_frame_that_is_not_blank(tmp_path, lit, opening):
    pixels = np.zeros((9, 16, 48, 3), np.uint8)
    pixels[list(lit), :, :24] = 200
    write_dataset(tmp_path, [Clip("a", 9, pixels=pixels)])
    assert opening_number(preview(tmp_path)["clips"][0]) == opening


def test_a_timeline_opens_on_an_event_even_if_one_frame_fits(tmp_path, monkeypatch):
    pixels = np.zeros((9, 16, 48, 3), np.uint8)
    pixels[:, :, :24] = 200
    steps = {"frame_labels": [(0,)] * 7 + [(1,), (-1,)]}
    names = {"frame_classes": ["background", "run"], "fields": [FrameLabels()]}
    write_dataset(tmp_path, [Clip("a", 9, pixels=pixels, values=steps)], **names)
    data = preview(tmp_path)
    assert opening_number(data["clips"][0]) == 7
    bars = next(chart["bars"] for chart in data["charts"] if chart["title"] == "Frame labels")
    assert [(bar["name"], bar["quiet"]) for bar in bars] == [
        ("run", False),
        ("background", True),
        ("(no label)", True),
    ]
    monkeypatch.setattr("clipshard.audit.preview.page._CARD_BYTES", 1900)
    (card,) = preview(tmp_path)["clips"]
    assert (len(card["frames"]), opening_number(card)) == (1, 7)
