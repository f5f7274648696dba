"""clipshard as a new user gets it: outside the checkout, under a path with a space."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

ROOT = Path(__file__).resolve().parents[1]
STEP = """
import apache_beam as beam
import clipshard
step = beam.Map(lambda clip: clip.replace(frames=clip.frames[:, :20]))
print(clipshard.build("clipshard-demo/labels.csv", "out", transform=step, overwrite=True).clips)
"""


def run(*words, cwd):
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Environment:
    def __init__(self, folder, python=sys.executable):
        self.folder = folder
        run(python, "-m", "venv", "an env", cwd=folder)

    def run(self, program, *words):
        return run(self.folder / "an env" / "bin" / program, *words, cwd=self.folder)

    def pip(self, *words):
        return self.run("python", "-m", "pip", *words)

    def install(self, *words):
        self.pip("install", "--no-compile", *words)


@pytest.fixture
def source(tmp_path):
    """A repository of the files in the checkout as they are now."""
    folder = tmp_path / "source"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *words, cwd=folder)
    yield folder
    shutil.rmtree(tmp_path / "an env", ignore_errors=True)  # it takes gigabytes


def newest_python():
    """The newest supported Python on the path or in pyenv."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for version in ("3.13", "3.12"):
        installed = pyenv.glob(f"versions/{version}.*/bin/python")
        for python in filter(None, [*installed, shutil.which(f"python{version}")]):
            if (
                subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode
                == 0
            ):
                return python
    return sys.executable


def test_a_wheel_and_a_git_url_change_no_version_beside_tensorflow_2_19(source, tmp_path):
    env = Environment(tmp_path)
    env.install("tensorflow==2.19.*")
    before = set(env.pip("freeze").splitlines())
    env.pip("wheel", "--no-deps", source)
    for package in (next(tmp_path.glob("*.whl")), f"git+{source.as_uri()}"):
        env.install(package)
        after = set(env.pip("freeze").splitlines())
        assert before < after
        env.pip("check")
        assert "120, 160, 3]" in env.run("clipshard", "demo")
        env.run("clipshard", "preview", "clipshard-demo/dataset", "--output", "a.html")
        env.pip("uninstall", "--yes", *(re.match(r"[\w.-]+", line)[0] for line in after - before))


def test_the_readmes_command_keeps_numpy_1_26(source, tmp_path):
    env = Environment(tmp_path)
    env.install("tensorflow==2.19.*", "numpy==1.26.*")
    before = set(env.pip("freeze").splitlines())
    commands = re.search(r"```sh\n(pip list.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    run("bash", "-ec", f". '../an env/bin/activate'\nexport PIP_COMPILE=0\n{commands}", cwd=source)
    assert before < set(env.pip("freeze").splitlines())
    assert "120, 160, 3]" in env.run("clipshard", "demo")


def test_the_newest_python_builds_without_tensorflow_and_then_reads_with_it(source, tmp_path):
    env, pins = Environment(tmp_path, newest_python()), f"--constraint={source}/constraints.txt"
    env.install(pins, f"{source}[aws,gcp]")  # as the image does
    env.pip("check")
    said = env.run("python", "-m", "clipshard", "demo")
    assert "Wrote 12 clips" in said
    assert "[tensorflow]" in said
    assert env.run("python", "-c", STEP) == "12\n"
    env.install(pins, f"{source}[tensorflow]")
    assert "120, 160, 3]" in env.run("clipshard", "demo")
