"""Imports run one way, and each use loads only the libraries that it needs."""

import ast
import graphlib
import importlib.util
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support.builds import write_corpus

ROOT = Path(__file__).resolve().parents[1]
# A module may import from its own package, and from those on the lines above.
LAYERS = [
    ["errors", "text", "collector", "lazy", "keywords", "disjoint", "beam_internals"],
    ["numeric", "columnar"],
    ["storage", "pictures"],
    ["graphs"],
    ["records"],
    ["options", "foreign"],
    ["media", "audit"],
    ["manifests"],
    ["reader"],
    ["planning"],
    ["records.writing", "exporting"],
    ["transforms"],
    ["pipeline"],
    [""],
    ["cli"],
    ["__main__"],
]
LEVELS = {package: level for level, packages in enumerate(LAYERS) for package in packages}


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    parts = parts[1:] if parts[0] == "src" else ("clipshard", *parts)
    return ".".join(parts).removesuffix(".__init__")


FILES = {
    module_name(path): path
    for folder in ("src/clipshard", "pipeline", "transforms")
    for path in (ROOT / folder).rglob("*.py")
}
TREES = {name: ast.parse(path.read_text(encoding="utf-8")) for name, path in FILES.items()}


def imports_in(tree, package):
    """The full name of all that is imported: absolutely or relatively, and in functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


IMPORTS = {
    name: set(imports_in(TREES[name], name if path.stem == "__init__" else name.rpartition(".")[0]))
    for name, path in FILES.items()
}
OURS = {
    name: {n if n in FILES else n.rpartition(".")[0] for n in names if n.startswith("clipshard")}
    for name, names in IMPORTS.items()
}


def package_of(module):
    parts = module.split(".")[1:]
    return next(name for size in (2, 1) if (name := ".".join(parts[:size])) in LEVELS)


def users_of(*prefixes):
    return {name for name, used in IMPORTS.items() if any(n.startswith(prefixes) for n in used)}


def test_every_way_to_import_is_seen():
    code = "import a.b\nfrom c import d\ndef f():\n    from . import e\n    from ..g import h"
    assert set(imports_in(ast.parse(code), "p.q")) == {"a.b", "c.d", "p.q.e", "p.g.h"}


@pytest.mark.parametrize("package", LEVELS)
def test_imports_run_one_way(package):
    modules = [name for name in FILES if package_of(name) == package]
    used = {package_of(other) for name in modules for other in OURS[name]} - {package}
    assert modules
    assert [other for other in used if LEVELS[other] >= LEVELS[package]] == []


def test_building_uses_nothing_of_reading():
    users = map(package_of, users_of("clipshard.reader", "clipshard.audit"))
    assert set(users) <= {"reader", "audit", "", "cli"}


def test_no_import_is_circular():
    assert set(graphlib.TopologicalSorter(OURS).static_order()) == set(FILES)


def test_only_the_job_and_remote_storage_use_beam():
    allowed = ("clipshard.pipeline", "clipshard.transforms", "clipshard.storage.remote")
    others = [name for name in users_of("apache_beam") if not name.startswith(allowed)]
    assert set(map(package_of, others)) == {"beam_internals"}


def test_beams_private_names_are_used_in_one_folder():
    private = [
        "apache_beam.internal",
        "apache_beam.portability.api",
        "apache_beam.runners.dataflow.internal",
        "apache_beam.runners.portability.fn_api_runner",
        "apache_beam.runners.worker",
    ]
    assert set(map(package_of, users_of(*private))) == {"beam_internals"}


def test_the_readers_core_uses_no_framework():
    framed = users_of("tensorflow", "clipshard.lazy", "clipshard.graphs", "clipshard.reader.tf")
    assert [name for name in framed if name.startswith("clipshard.reader.core")] == []


def test_a_class_name_means_one_thing():
    nodes = (node for tree in TREES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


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


@pytest.mark.slow
def test_building_needs_no_tensorflow_and_reading_no_beam(tmp_path, monkeypatch):
    write_corpus(tmp_path, videos=2)
    build = "from clipshard import pipeline; print(pipeline.build('labels.csv', 'out').clips)"
    assert run_without(["tensorflow"], build, tmp_path, monkeypatch) == "2\n"
    read = (
        "from clipshard import reader; print(len(list(reader.open_dataset('out').videos('train'))))"
    )
    read += "; import clipshard; print(len(list(clipshard.open('out').clips(shuffle=True))))"
    assert run_without(["apache_beam"], read, tmp_path, monkeypatch) == "2\n2\n"
    arrays = (
        "import clipshard; augment = clipshard.Augment(resized_crop=8, flip_horizontal=True); "
        "views = clipshard.open('out').arrays; "
        "print(len(list(views.clips(resize=9, augment=augment, normalize='imagenet'))))"
    )
    assert run_without(["apache_beam", "tensorflow"], arrays, tmp_path, monkeypatch) == "2\n"
