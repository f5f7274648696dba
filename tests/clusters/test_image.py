"""The Dockerfile, without a Docker engine: linted, and its steps replayed in a new environment."""

import os
import re
import shutil
import sys
import zipfile
from importlib import metadata

import pytest

from clipshard.pipeline.runners.wheel import write_wheel
from .builds import assert_same_dataset, build_command, files_in, run
from .servers import ROOT

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(1200)]

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
ARGUMENTS = dict(re.findall(r"^ARG (\w+)=(.*)$", DOCKERFILE, re.MULTILINE))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The `bin` of a new environment, after the Dockerfile's RUN steps on its build context."""
    context, environment = tmp_path_factory.mktemp("context"), tmp_path_factory.mktemp("image")
    for name in re.findall(r"^!(.*)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, context / name, ignore=lambda *_: ["__pycache__"])
        else:
            shutil.copy(ROOT / name, context)
    run(sys.executable, "-m", "venv", environment)
    path = os.pathsep.join([str(environment / "bin"), os.defpath])
    for step in re.findall(r"^RUN (.*)$", DOCKERFILE, re.MULTILINE):
        # Compiling Google's clients to bytecode would take most of the time.
        run("sh", "-c", step, cwd=context, env={**ARGUMENTS, "PATH": path, "PIP_COMPILE": "0"})
    shutil.rmtree(context)
    yield environment / "bin"
    shutil.rmtree(environment)


def test_the_dockerfile_passes_a_linter():
    assert run("npx", "--yes", "--silent", "dockerfile-utils@0.16.3", "lint", cwd=ROOT) == ""


def test_the_image_has_the_versions_of_this_launcher():
    assert ARGUMENTS["BEAM_VERSION"] == metadata.version("apache-beam")
    assert ARGUMENTS["PYTHON_VERSION"] == "{}.{}".format(*sys.version_info)


def test_the_image_builds_the_same_bytes_without_tensorflow(
    programs, inputs, local_dataset, tmp_path
):
    run(*build_command(inputs, "out", program=programs / "clipshard"), cwd=tmp_path)
    assert_same_dataset(files_in(tmp_path / "out"), local_dataset)
    installed = run(programs / "pip", "list", "--format=freeze")
    assert "google-cloud-storage==" in installed
    assert "boto3==" in installed
    assert "tensorflow" not in installed


def test_an_installed_copy_stages_a_wheel_that_pip_takes_and_that_builds(
    programs, inputs, local_dataset, tmp_path
):
    stage = (
        "from pathlib import Path; from clipshard.pipeline.runners.wheel import write_wheel; "
        "write_wheel(Path())"
    )
    run(programs / "python", "-c", stage, cwd=tmp_path)
    (staged,) = tmp_path.glob("*.whl")
    (tmp_path / "editable").mkdir()
    with zipfile.ZipFile(staged) as one, zipfile.ZipFile(write_wheel(tmp_path / "editable")) as two:
        assert sorted(one.namelist()) == sorted(two.namelist())

    # The two commands with which Beam's image installs a staged package.
    run(programs / "pip", "install", "--upgrade", "--force-reinstall", "--no-deps", staged)
    run(programs / "pip", "install", staged)
    _, *arguments = build_command(inputs, "out")
    run(programs / "python", "-m", "clipshard.cli", *arguments, cwd=tmp_path)
    assert_same_dataset(files_in(tmp_path / "out"), local_dataset)
