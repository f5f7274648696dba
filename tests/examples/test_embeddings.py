import re
import subprocess
import sys

import pytest

from .test_training import EXAMPLES


@pytest.mark.slow
def test_embeddings_written_in_a_graph_find_their_class(tmp_path):
    output = subprocess.check_output([sys.executable, EXAMPLES / "embeddings.py"], cwd=tmp_path)
    assert b"wrote 120 embeddings of 8 numbers" in output
    assert float(re.search(rb"nearest neighbour: ([\d.]+)", output)[1]) >= 0.75
