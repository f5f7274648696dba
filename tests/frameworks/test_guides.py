"""The manual's PyTorch and JAX. Their launchers listen on every interface, so they run isolated."""

import re
import subprocess
import sys

import pytest

import clipshard
from tests.clusters.servers import ISOLATED
from tests.support.builds import write_corpus
from tests.support.guides import ROOT, follow

pytestmark = pytest.mark.frameworks


def test_pytorch_trains_alone_and_on_two_ranks(tmp_path):
    printed = follow("pytorch.md", tmp_path, launcher=ISOLATED, GLOO_SOCKET_IFNAME="lo")
    assert re.search(r"accuracy: [\d.]+ on 2 clips", printed)
    assert sorted(re.findall(r"rank (\d) took (\d+) steps", printed)) == [("0", "3"), ("1", "3")]
    assert "lengths: [63, 63, 63, 63] in (4, 63, 48, 96, 3)" in printed


def test_jax_trains_alone_and_on_two_hosts(tmp_path):
    printed = follow("jax.md", tmp_path, launcher=ISOLATED)
    assert re.search(r"accuracy: [\d.]+ on 2 clips", printed)
    weights = dict(re.findall(r"host (\d) took 3 steps, and has the weights (\[.*?\]\])", printed))
    assert weights["0"] == weights["1"]


def test_the_readmes_loader_gives_batches(tmp_path):
    write_corpus(tmp_path, videos=10)
    clipshard.build(tmp_path / "labels.csv", tmp_path / "out")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (code,) = [block for block in blocks if "DataLoader" in block]
    command = [sys.executable, "-W", "error::UserWarning", "-c", code]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "torch.Size([8, 3, 16, 112, 112])" in printed
