import pytest

from tests.support.builds import write_corpus


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A manifest of six short videos, which no test may change."""
    return write_corpus(tmp_path_factory.mktemp("corpus"))
