"""Imports run one way, and each use loads only the libraries that it needs."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.builds import write_corpus

ROOT = Path(__file__).resolve().parents[1]
MAY_IMPORT = {
    "records": set(),
    "media": {"records"},
    "manifests": {"records"},
    "transforms": {"manifests", "media", "records"},
    "pipeline": {"transforms", "manifests", "media", "records"},
    "reader": {"media", "records"},
    "audit": {"media", "records"},
    "cli": {"pipeline", "reader", "audit", "media", "records"},
}


def folders_imported_by(path):
    depth = len(path.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level == depth:
            yield from [node.module.split(".")[0]] if node.module else (n.name for n in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    used = {name for path in (ROOT / folder).rglob("*.py") for name in folders_imported_by(path)}
    assert used - {folder} <= MAY_IMPORT[folder]
    assert used or folder == "records"


def run_without(modules, code, cwd, monkeypatch):
    """Runs `code` where importing any of `modules` ends the process, in its children too."""
    (cwd / "traps").mkdir(exist_ok=True)
    for name in modules:
        (cwd / "traps" / f"{name}.py").write_text(f"raise SystemExit('{name} was imported')")
    monkeypatch.setenv("PYTHONPATH", str(cwd / "traps"))
    done = subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True)
    for name in modules:
        (cwd / "traps" / f"{name}.py").unlink()
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_help_loads_no_heavy_library(tmp_path, monkeypatch):
    heavy = ["apache_beam", "tensorflow", "av", "cv2", "numpy"]
    code = "from clipshard.cli.main import main; main(['build', '--help'])"
    assert "--num-frames" in run_without(heavy, code, tmp_path, monkeypatch)


def test_building_needs_no_tensorflow_and_reading_no_beam(tmp_path, monkeypatch):
    write_corpus(tmp_path, videos=2)
    build = "from clipshard import pipeline; print(pipeline.build('labels.csv', 'out').clips)"
    assert run_without(["tensorflow"], build, tmp_path, monkeypatch) == "2\n"
    read = (
        "from clipshard import reader; print(len(list(reader.open_dataset('out').videos('train'))))"
    )
    assert run_without(["apache_beam"], read, tmp_path, monkeypatch) == "2\n"
