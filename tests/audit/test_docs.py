import re
from pathlib import Path

import pytest

from tests.support import foreign
from tests.support.datasets import Clip, write_dataset

DOCS = Path(__file__).parents[2] / "docs" / "reference"


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    """Runs a page's Python, except PyTorch's, and gives the names that it defined."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        names = {}
        for code in re.findall(r"```python\n(.*?)```", (DOCS / name).read_text("utf-8"), re.DOTALL):
            if "import torch" not in code:
                Path("block.py").write_text(code)  # where AutoGraph looks for the source
                exec(compile(code, "block.py", "exec"), names)
        return names

    return run


def test_the_code_for_foreign_files_runs(run_page, tmp_path):
    (tmp_path / "trials").mkdir()
    foreign.write_trial(tmp_path / "trials/a.tfrecord", 12)
    foreign.write_raw_videos(tmp_path / "videos.tfrecord")
    names = run_page("inspect.md")
    ((video, target),) = names["windows"]
    assert (video.shape, sorted(target.numpy())) == ((2, 10, 60, 80, 1), [10, 11])
    assert names["data"].specs["video"].shape.as_list() == [None, 6, 8, 3]


def test_the_code_for_arrays_and_for_writing_in_a_graph_runs(run_page, capsys):
    write_dataset("out", [Clip("a", 2, labels=(0,)), Clip("b", 3, labels=(0,))], classes=["cat"])
    (batch,) = run_page("interop.md")["colours"]
    assert capsys.readouterr().out.count("b'b' (3, 16, 48, 3) cat") == 2
    assert (batch["colour"].shape, batch["colour_length"].numpy().tolist()) == ((2, 3, 3), [2, 3])
