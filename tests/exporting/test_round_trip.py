"""An export that nobody edits builds the dataset that it came from."""

import random
import shutil
from fractions import Fraction
from pathlib import Path

import pytest

from clipshard import pipeline
from clipshard.records.example import SequenceExample, ints
from tests.exporting.helpers import AWKWARD, contents, export, rebuild, save_as_spreadsheet
from tests.support.marks import slow
from tests.support.videos import write_video

FORMATS = Path(__file__).parents[1] / "formats"
VIDEOS = {"a.mp4": 25, "007/b.mp4": Fraction(30000, 1001), "=c.mp4": 10}  # and their rates
FRAMES = 12
SAVES = [
    {"name": "semicolons.csv", "delimiter": ";", "drops_apostrophe": True},
    None,
    {"name": "book.xlsx", "drops_apostrophe": True},
    {"name": "tabs.csv", "delimiter": "\t"},
    {"name": "book.xlsx"},
]
NUMBERS = [[1, -2, 2**60], [2.0, -0.0, 1e-30, 123456792.0], [0.5, 0.1 + 0.2, 1 / 3], [2.0, 3.0]]


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    for n, (name, rate) in enumerate(VIDEOS.items()):
        write_video(folder / name, FRAMES, rate=rate, first=100 * n, height=16, width=48)
    return folder


def random_span(rng, video, unit):
    start, end = sorted(rng.sample(range(FRAMES + 1), 2))
    if unit == "frames":
        return {"start_frame": start, "end_frame": rng.choice([end, None])}
    times = [Fraction(frame) / VIDEOS[video] for frame in (start, end)]
    start, end = map(rng.choice([str, float]), times)
    return {"start": start, "end": rng.choice([end, end, None])}


def random_clips(rng):
    features = {name: rng.choice([AWKWARD, ["1", "2,5"], *NUMBERS]) for name in "pqr"}
    names = rng.sample(["split", "subject", "start_ms", "=f", "007", "Age", "age", "reason"], 3)
    options = {
        "feature": names,
        "column": dict(zip(names, features, strict=True)),
        "multi_label": rng.choice(["auto", "yes", "no"]),
        "tokenizer": rng.choice([None, "chars"]),
        "tensor": "pose",
        "frame_tensor": "time",
        "split": rng.choice([None, "train=0.5,1E5=0.5"]),
    }
    rows = []
    for name in rng.sample(AWKWARD, 12):
        video, unit = rng.choice(list(VIDEOS)), rng.choice(["frames", "seconds", None])
        row = {
            "video": rng.choice([video, video.removesuffix(".mp4")]),
            "id": rng.choice([name, None]),
            "label": rng.sample(AWKWARD, rng.choice([0, 1, 1, 2])),
            "group": rng.choice([None, *AWKWARD]),
            "text": rng.choice(AWKWARD),
            "tokens": None if options["tokenizer"] else rng.sample(range(9), rng.randrange(3)),
            "frame_labels": rng.choices(["x", "y", ""], k=FRAMES),
            "pose": [[rng.random(), 1]],
            "time": list(range(FRAMES)),
            **{column: rng.choice(values) for column, values in features.items()},
            **(random_span(rng, video, unit) if unit else {}),
        }
        rows += [row] * (1 if row["id"] else rng.choice([1, 1, 2]))
    lost = {"video": "lost.mp4", "id": None, "label": "!first", "text": "\x01"}
    return rows + [rows[0] | lost] * rng.randrange(2), options


def random_timelines(rng):
    labels = rng.sample(AWKWARD, 4)
    options = {
        "timeline": True,
        "multi_label": rng.choice(["auto", "yes"]),
        "background": rng.choice([None, "rest", labels[0]]),
        "fps": rng.choice([None, 4, 60]),
        "cut": rng.choice([None, None, 0.2]),
        "part_size": 0.02,
        "feature": "take",
    }
    rows = []
    for take, video in enumerate(VIDEOS):
        own = {"video": video, "id": rng.choice([None, f"00{take}"]), "take": take}
        edges = sorted(rng.sample(range(FRAMES + 1), 4))
        spans = [{"start_frame": edges[n], "end_frame": edges[n + 1]} for n in range(3)]
        if options["multi_label"] == "yes":
            spans = [random_span(rng, video, "seconds") for _ in range(4)]
        for span in spans:
            label = rng.choice([None, *labels]) if take else None
            said = {"group": rng.choice([None, "g", "007"]), "text": rng.choice([None, "=x", "y"])}
            rows.append(own | span | said | {"label": label and [label]})
    return rows, options


@pytest.mark.parametrize("seed", [0, 1, *map(slow, range(2, 10))])
@pytest.mark.parametrize("draw", [random_clips, random_timelines])
def test_any_dataset_comes_back_the_same(footage, tmp_path, draw, seed):
    rng = random.Random(seed)
    rows, options = draw(rng)
    videos, old = shutil.copytree(footage, tmp_path / "videos"), tmp_path / "old"
    pipeline.build(rows, old, video_root=videos, workers=1, **options)
    if seed % 2:
        shutil.rmtree(videos)
    manifest = export(old, tmp_path / "elsewhere" / "clips.csv")
    if save := SAVES[seed % len(SAVES)]:
        manifest = save_as_spreadsheet(manifest, **save)
    assert contents(rebuild(manifest, old)) == contents(old)


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("finished_v1/clips", "clips.xlsx"),
        ("finished_v1/timeline", "clips.csv"),
        ("finished_v1/tensors", "clips.csv"),
        *(slow(f"v1/{encoding}", "clips.csv") for encoding in ("jpeg", "png", "raw")),
    ],
)
def test_a_dataset_of_the_first_release_comes_back_the_same(tmp_path, name, output):
    manifest = export(FORMATS / name, tmp_path / output)
    assert contents(rebuild(manifest, FORMATS / name)) == contents(FORMATS / name)


def test_its_mp4s_come_back_the_same_and_gain_their_start(tmp_path):
    old = FORMATS / "v1" / "video"
    *described, records = contents(old)
    dated = {name: list(map(with_media_start, parts)) for name, parts in records.items()}
    assert dated != records
    assert contents(rebuild(export(old, tmp_path / "clips.csv"), old)) == (*described, dated)


def with_media_start(record):
    example = SequenceExample.from_bytes(record)
    example.context["clip/encoded_media_start_timestamp"] = ints(
        example.steps("image/timestamp")[0]
    )
    return example.to_bytes()


@pytest.mark.parametrize("name", ["clips", "timeline"])
@pytest.mark.slow
def test_it_does_so_with_its_videos_there(tmp_path, name):
    kept = shutil.copytree(FORMATS / "finished_v1", tmp_path / "kept")
    (kept / name / "dataset.json").touch()  # git does not keep the videos older than it
    manifest = export(kept / name, kept / "inputs" / "exported.csv")
    assert contents(rebuild(manifest, kept / name)) == contents(kept / name)
