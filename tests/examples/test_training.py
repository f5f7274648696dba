import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["next_label", "lip_reading", "several_tensors", "whole_videos", "find_object"]
)
def test_an_example_beats_chance_clearly(name, tmp_path):
    script = [sys.executable, EXAMPLES / f"{name}.py"]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    score, chance = map(float, re.search(r"([\d.]+) \(chance: ([\d.]+)\)", done.stdout).groups())
    assert score >= max(0.75, chance + 0.3), done.stdout
