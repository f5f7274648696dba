"""Two Beam file systems that keep `scheme:///path` at `/path`, each with a real one's habits."""

import shutil
from pathlib import Path

from apache_beam.io.filesystem import FileMetadata
from apache_beam.io.localfilesystem import LocalFileSystem


def _local(path):
    return Path(path.rpartition("://")[2])


class FoldersFileSystem(LocalFileSystem):
    """Like HDFS: a folder looks like an empty file, and is deleted with all that it holds."""

    @classmethod
    def scheme(cls):
        return "folders"

    def exists(self, path):
        return _local(path).exists()

    def metadata(self, path):
        file = _local(path)
        size = 0 if file.is_dir() else file.stat().st_size
        return FileMetadata(f"{self.scheme()}://{file}", size, file.stat().st_mtime)

    def _list(self, folder):
        return [self.metadata(str(path)) for path in _local(folder).glob("*")]

    def open(self, path, **settings):
        return super().open(str(_local(path)), **settings)

    def create(self, path, **settings):
        return super().create(str(_local(path)), **settings)

    def rename(self, sources, targets):
        for source, target in zip(sources, targets, strict=True):
            assert not (self.has_dirs() and self.exists(target)), "cannot rename over a file"
            _local(source).rename(_local(target))

    def delete(self, paths):
        for path in map(_local, paths):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


class PrefixesFileSystem(FoldersFileSystem):
    """Like Azure's blobs: there are only files, and a listing has all that are below."""

    @classmethod
    def scheme(cls):
        return "prefixes"

    def has_dirs(self):
        return False

    def exists(self, path):
        return _local(path).is_file()

    def _list(self, folder):
        return [self.metadata(str(path)) for path in _local(folder).rglob("*") if path.is_file()]
