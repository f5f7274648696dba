import functools

import pytest

from tests.media.making import KINDS, numbered, write


@pytest.fixture(scope="session")
def video_of(tmp_path_factory):
    """A numbered video of one of `KINDS`, at 25 a second, made once."""
    folder = tmp_path_factory.mktemp("kinds")

    @functools.cache
    def make(name, count=250):
        return write(folder / f"{count}_{name}", numbered(count), KINDS[name])

    return make
