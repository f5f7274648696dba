"""clipshard as a new user gets it: outside the checkout, under a path with a space."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[1]
STEP = """
import apache_beam as beam
from clipshard import pipeline
step = beam.Map(lambda clip: clip.replace(frames=clip.frames[:, :20]))
print(pipeline.build("clipshard-demo/labels.csv", "out", transform=step).clips)
"""


def run(*words, cwd):
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_and_a_git_url_install_and_build_without_tensorflow(tmp_path):
    source, scripts = tmp_path / "source", tmp_path / "an env" / "bin"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *words, cwd=source)
    run(sys.executable, "-m", "venv", scripts.parent, cwd=tmp_path)
    pip = [scripts / "python", "-m", "pip"]
    run(*pip, "wheel", "--no-deps", source, cwd=tmp_path)

    for package in (next(tmp_path.glob("*.whl")), f"git+{source.as_uri()}"):
        run(*pip, "install", "--constraint", source / "constraints.txt", package, cwd=tmp_path)
        said = run(scripts / "clipshard", "demo", cwd=tmp_path)
        assert "Wrote 12 clips" in said
        assert "[tensorflow]" in said
        run(
            scripts / "clipshard",
            "preview",
            "clipshard-demo/dataset",
            "--output",
            "a.html",
            cwd=tmp_path,
        )
        assert run(scripts / "python", "-c", STEP, cwd=tmp_path) == "12\n"
        shutil.rmtree(tmp_path / "out")
        run(*pip, "uninstall", "--yes", "clipshard", cwd=tmp_path)
