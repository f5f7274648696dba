from types import SimpleNamespace

import pytest

from clipshard.cli.main import main


@pytest.fixture
def command(capsys):
    """Runs a subcommand in this process, and gives its `status`, `out` and `err`."""

    def run(name, *arguments):
        status = main([name, *map(str, arguments)])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
