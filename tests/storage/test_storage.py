import errno
import os
import random

import pytest

from clipshard import storage
from clipshard.errors import StorageError
from clipshard.storage import filesystem


@pytest.fixture
def failing_listing(monkeypatch):
    """Makes the next `n` listings fail as a network mount's do."""
    listdir = os.listdir
    monkeypatch.setattr(filesystem, "_RETRY_DELAYS", (0, 0))

    def fail(times):
        failures = [OSError(errno.EIO, "Input/output error")] * times

        def flaky(path):
            if failures:
                raise failures.pop()
            return listdir(path)

        monkeypatch.setattr(os, "listdir", flaky)

    return fail


def test_a_passing_fault_is_retried(tmp_path, failing_listing):
    (tmp_path / "a[1]%.mp4").write_bytes(b"abc")
    failing_listing(2)
    (file,) = storage.list_folder(str(tmp_path))
    assert storage.read_bytes(file.path, 1, 5) == b"bc"


def test_a_lasting_fault_is_a_storage_error(tmp_path, failing_listing):
    failing_listing(3)
    with pytest.raises(StorageError, match="Input/output error"):
        storage.list_folder(str(tmp_path))


@pytest.mark.parametrize("name", ["absent", "x" * 5000, "nul\0"])
def test_a_name_that_no_file_has_is_absent(tmp_path, name):
    assert storage.stat(str(tmp_path / name)) is None


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def chunks():
        yield b"new"
        raise RuntimeError

    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(RuntimeError):
        storage.write_bytes(str(tmp_path / "file"), chunks())
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"file": b"old"}


@pytest.mark.parametrize("has_pread", [True, False])
def test_ranges_may_overlap_come_in_any_order_and_pass_the_end(tmp_path, monkeypatch, has_pread):
    if not has_pread:  # as on Windows; and in pieces, as from a network mount
        monkeypatch.setattr(
            filesystem,
            "_pread",
            lambda file, n, at: filesystem._seek_and_read(file, min(n, 99), at),
        )
    content = random.Random(0).randbytes(20_000)
    (tmp_path / "file").write_bytes(content)
    ranges = [(9000, 500), (0, 10), (9000, 5), (9100, 0), (5, 20), (19_990, 50), (50_000, 4)]
    found = storage.read_ranges(str(tmp_path / "file"), ranges)
    assert found == [content[offset : offset + length] for offset, length in ranges]
