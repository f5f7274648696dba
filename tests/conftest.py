import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from clipshard.cli.main import main
from clipshard.media.worker import pool
from tests.manifests.helpers import catalog, touch

# No cloud client may look for credentials on the network.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real and awkward inputs that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the inputs in {folder} are absent")
    return folder


@pytest.fixture(scope="module", autouse=True)
def warm_decoders():
    """A module's builds share their decoders, which take longer to start than a test to run."""
    with pool.held():
        yield


@pytest.fixture
def cold_decoders(warm_decoders):
    """For a test of how a build starts and ends its own."""
    pool.release()
    yield
    pool.hold()


@pytest.fixture
def command(capsys):
    """Runs a subcommand in this process, and gives its `status`, `out` and `err`."""

    def run(name, *arguments):
        status = main([name, *map(str, arguments)])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def plan(tmp_path):
    """The catalog of some rows. Their videos are there, unless they are called `gone`."""

    def make(rows, **options):
        touch(tmp_path, *{row["video"] for row in rows if "gone" not in row.get("video", "gone")})
        return catalog(rows, video_root=tmp_path, **options)

    return make
