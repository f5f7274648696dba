"""Outputs that are refused before any work, and work that another library's version left."""

import os
import shutil
from importlib import metadata

import pytest

from clipshard import pipeline
from clipshard.cli.main import main
from clipshard.pipeline.output import claim_folder
from clipshard.pipeline.recipe import Recipe
from clipshard.planning.config import resolve_options
from tests.formats.test_finished_builds import BUILDS, KEPT, TIME_OF_CHANGE
from tests.manifests.helpers import catalog


@pytest.fixture
def read_only(tmp_path, monkeypatch):
    """`tmp_path` as a read-only mount shows it. Permissions would not hold root back."""
    access = os.access

    def denied(path, mode, **how):
        is_denied = mode & os.W_OK and str(path).startswith(str(tmp_path))
        return not is_denied and access(path, mode, **how)

    monkeypatch.setattr(os, "access", denied)
    return tmp_path


@pytest.mark.parametrize("below", ["", "new/out"])
def test_a_read_only_output_exits_2_before_the_manifest_is_read(read_only, capsys, below):
    assert main(["build", "absent.csv", "-o", str(read_only / below)]) == 2
    assert "is read-only" in capsys.readouterr().err


def test_a_read_only_dataset_is_up_to_date_and_cannot_be_replaced(read_only):
    shutil.copytree(KEPT, read_only, dirs_exist_ok=True)
    for path in (read_only / "inputs").iterdir():
        os.utime(path, (TIME_OF_CHANGE, TIME_OF_CHANGE))
    manifest, options = BUILDS["tensors"]
    paths = read_only / "inputs" / manifest, read_only / "tensors"
    assert pipeline.build(*paths, **options).resumed == 2
    with pytest.raises(pipeline.OutputError, match="is read-only"):
        pipeline.build(*paths, **options, overwrite=True)


def test_an_output_name_that_is_not_utf8_exits_2(tmp_path, capsys):
    assert main(["build", "absent.csv", "-o", str(tmp_path / "caf\udce9")]) == 2
    assert "is not UTF-8; choose another output folder" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("package", "name"),
    [
        ("opencv-python-headless", "opencv"),
        ("opencv-contrib-python", "opencv"),
        ("pillow", "pillow"),
        ("numpy", "numpy"),
    ],
)
def test_work_from_another_version_of_a_library_is_refused(tmp_path, monkeypatch, package, name):
    def claim():
        found, options = catalog([{"n": 1}], feature="n"), resolve_options({"feature": "n"})
        recipe = Recipe.of_build(found, options, None, None)
        with claim_folder(str(tmp_path), recipe, ["train"], overwrite=False):
            (tmp_path / ".clipshard/piece.receipt").touch()

    claim()
    claim()
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda n: "99" if n == package else version(n))
    with pytest.raises(pipeline.OutputError, match=f"{name} was version .* and is now .*99"):
        claim()
