"""`import clipshard`, and what people see of it in an editor, a shell and a notebook."""

import base64
import inspect
import re
from dataclasses import fields
from importlib import metadata
from pathlib import Path
from typing import get_args

import jedi
import pytest
import simplejpeg

import clipshard
from clipshard import pipeline, reader
from clipshard.options import DECLARATIONS
from clipshard.options.keywords import BuildKeywords
from clipshard.reader.core.options import ReadKeywords, ReadOptions
from tests.support.builds import write_corpus
from tests.support.datasets import Clip, write_dataset
from tests.support.rich import write_rich_dataset
from tests.support.videos import frame_numbers
from tests.test_layers import ROOT, run_without

VIEWS = [getattr(reader.Dataset, name) for name in ("videos", "clips", "windows", "examples")]


def test_the_names_are_those_of_the_subpackages():
    assert (clipshard.build, clipshard.check) == (pipeline.build, pipeline.check)
    assert (clipshard.Augment, clipshard.open_records) == (reader.Augment, reader.open_records)
    assert clipshard.__version__ == metadata.version("clipshard")
    assert {"build", "open", "__version__"} <= set(dir(clipshard))
    assert not hasattr(clipshard, "biuld")


def test_importing_loads_no_heavy_library(tmp_path, monkeypatch):
    heavy = ["apache_beam", "tensorflow", "av", "cv2", "numpy"]
    code = "import clipshard; print(clipshard.__version__)"
    assert run_without(heavy, code, tmp_path, monkeypatch) == clipshard.__version__ + "\n"


def test_all_but_a_view_does_without_tensorflow_and_beam(tmp_path, monkeypatch):
    write_rich_dataset(tmp_path / "out")
    code = """
import clipshard, pydoc
from clipshard import *
pydoc.render_doc(clipshard), open("out/dataset.json").close()
data = clipshard.open("out")
repr(data), data._repr_html_(), data.class_weights(), clipshard.Augment(pad=2), clipshard.build
print(data.splits, data.class_counts())
"""
    said = run_without(["tensorflow", "apache_beam"], code, tmp_path, monkeypatch)
    assert said == "{'train': 4} {'cat': 1, 'dog': 1, 'emu': 1}\n"


def test_a_build_is_read_back_and_prints_what_it_holds(tmp_path):
    manifest = write_corpus(tmp_path, videos=3)
    (tmp_path / "v2.mp4").unlink()
    result = clipshard.build(manifest, tmp_path / "out")
    assert re.match(
        r"<BuildResult: 2 clips \(21 frames, .* in .*out>\n  train: 2 clips", repr(result)
    )
    assert "1 missing: labels.csv:4" in str(result)
    videos = clipshard.open(tmp_path / "out").videos(keys="video").as_numpy_iterator()
    assert sorted(frame_numbers(video)[0] for video in videos) == [0, 100]


def test_the_keywords_are_the_options():
    assert list(BuildKeywords.__annotations__) == list(DECLARATIONS)
    assert list(ReadKeywords.__annotations__) == [each.name for each in fields(ReadOptions)]
    for name, declared in DECLARATIONS.items():
        if re.fullmatch(r"[a-z|]+", declared.metavar or ""):
            literal = get_args(BuildKeywords.__annotations__[name])[0]
            assert get_args(literal) == tuple(declared.metavar.split("|"))


@pytest.mark.parametrize("function", [clipshard.build, clipshard.check, *VIEWS])
def test_every_keyword_is_in_the_signature_and_explained(function):
    names = inspect.signature(function).parameters.keys() - {"self"}
    assert names > set(ReadKeywords.__annotations__ if function in VIEWS else DECLARATIONS)
    assert (
        names - set(re.findall(r"^    (\w+): \S", inspect.getdoc(function), re.MULTILINE)) == set()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "keywords"),
    [
        ("import clipshard\nclipshard.build('a', 'b', ", BuildKeywords),
        ("import clipshard\nclipshard.check('a', ", BuildKeywords),
        ("import clipshard\nclipshard.open('a').clips('train', ", ReadKeywords),
        ("import clipshard\nclipshard.open_records('a').examples(", ReadKeywords),
    ],
)
def test_an_editor_completes_every_keyword(call, keywords, tmp_path):
    package = tmp_path / "clipshard"  # as it is installed: an editor runs no import hook
    package.mkdir()
    for path in (*(ROOT / "src" / "clipshard").iterdir(), ROOT / "pipeline"):
        (package / path.name).symlink_to(path)
    offered = {each.name for each in jedi.Script(call, project=jedi.Project(tmp_path)).complete()}
    assert offered >= {f"{name}=" for name in keywords.__annotations__}
    assert "notes=" not in offered


def test_a_notebook_shows_the_counts_of_a_folder_that_only_tensorflow_reaches(tmp_path):
    import tensorflow as tf

    write_dataset(tmp_path, [Clip("a", labels=(0,))], classes=["cat"])
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        tf.io.gfile.copy(file, f"ram://shown/{file.relative_to(tmp_path)}")
    assert "clips by class" in reader.open_dataset("ram://shown")._repr_html_()


def test_a_dataset_prints_its_fields_and_class_counts(tmp_path):
    shown = re.sub(" +", " ", repr(clipshard.open(write_rich_dataset(tmp_path))))
    for line in (
        "train 4 clips, 24 frames",
        "frame_labels: a label for each frame",
        "audio: mono sound at 1,000 Hz",
        "age: a whole number for each clip",
        "points: float64 [varying, 2] for each clip",
        "pose: int16 [3] for each frame",
        "clips by class train\ncat 1\ndog 1\nemu 1",
    ):
        assert line in shown


def test_a_notebook_shows_frames_and_counts_and_labels_stay_text(tmp_path):
    markup = '"><script>alert(1)</script>'
    clips = [Clip(markup, 11, 100, (0,)), Clip("b", 2, 200, (0,), split="val")]
    page = clipshard.open(write_dataset(tmp_path, clips, classes=[markup]))._repr_html_()
    images = map(base64.b64decode, re.findall(r'base64,([^"]+)', page))
    numbers = frame_numbers([simplejpeg.decode_jpeg(image) for image in images])
    assert numbers == [100, 102, 104, 106, 108, 110, 200, 201]
    assert "<script" not in page
    text = re.sub(r"(<[^>]+>)+", "|", page)
    assert "|clips by class|train|val|&quot;&gt;&lt;script&gt;alert(1)&lt;/script&gt;|1|1|" in text
