import subprocess
import sys

from tests.support.rich import write_rich_dataset

SCRIPT = """
import sys
from clipshard.cli.main import main

assert main(["verify", ".", "--decode"]) == 0
assert main(["preview", ".", "--output", "page.html"]) == 0
assert main(["inspect", "."]) == 0
assert not {"tensorflow", "apache_beam"} & set(sys.modules)
"""


def test_local_audits_import_neither_tensorflow_nor_beam(tmp_path):
    write_rich_dataset(tmp_path)
    result = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
