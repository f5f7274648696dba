import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.examples.test_training import EXAMPLES

pytestmark = pytest.mark.frameworks


def test_tensorflow_is_not_installed():
    assert find_spec("tensorflow") is None


@pytest.mark.parametrize(
    ("name", "resumed"), [("pytorch_dataloader", "83 of 150"), ("jax_grain", "53 of 90")]
)
def test_an_example_learns_and_resumes_in_mid_epoch(name, resumed, tmp_path):
    script = [sys.executable, "-W", "error::UserWarning", EXAMPLES / f"{name}.py"]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"([\d.]+) \(chance: 0.25\)", done.stdout)[1]) >= 0.75, done.stdout
    assert f"resumed at step {resumed}\n" in done.stdout
    assert "the same batches: True\nthe same weights: True\n" in done.stdout
