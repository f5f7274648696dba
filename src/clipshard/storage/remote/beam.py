"""Any other scheme that Beam has a file system for: `azfs://`, `hdfs://`, or a plugin's."""

import contextlib
import io
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

from apache_beam.io.filesystem import BeamIOError, CompressionTypes, FileSystem
from apache_beam.options.pipeline_options import PipelineOptions

from clipshard.beam_internals import list_files
from clipshard.storage.filesystem import File
from .store import Diagnosis

_AS_STORED: dict[str, Any] = {"compression_type": CompressionTypes.UNCOMPRESSED}


class BeamStore:
    def __init__(self, scheme: str, options: Mapping[str, Any]) -> None:
        systems = {system.scheme(): system for system in FileSystem.get_all_subclasses()}
        if scheme not in systems:
            raise LookupError(
                f"Beam has no file system for {scheme}://; "
                "copy the files to a disk, or to s3://, gs://, azfs:// or hdfs://"
            )
        self._system = systems[scheme](PipelineOptions([], **options))

    def head(self, path: str) -> File | None:
        if self._is_root(path) or not self._system.exists(path):
            return None
        file = self._describe(self._system.metadata(path))
        return None if file.is_folder else file

    def children(self, folder: str, page_size: int) -> Iterator[File]:
        if self._system.has_dirs() and not self._system.exists(folder):
            return
        seen = set()
        # Where folders are prefixes, this lists all below too.
        for found in list_files(self._system, f"{folder}/"):
            name, slash, _ = found.path.removeprefix(f"{folder}/").partition("/")
            if name and name not in seen:
                seen.add(name)
                yield File(f"{folder}/{name}", 0, 0.0, True) if slash else self._describe(found)

    def get(self, path: str, offset: int, length: int | None) -> bytes:
        if (file := self.head(path)) is None:
            raise FileNotFoundError(path)
        wanted = min(file.size - offset, length or file.size)
        content = bytearray()
        with self._system.open(path, **_AS_STORED) as opened:
            # Beam's buffer would fetch 16 MiB for the smallest range.
            stream = opened.raw if isinstance(opened, io.BufferedReader) else opened
            stream.seek(offset)
            while len(content) < wanted and (more := stream.read(wanted - len(content))):
                content += more
        return bytes(content)

    def put(self, path: str, content: IO[bytes], size: int) -> None:
        try:
            with self._system.create(path, **_AS_STORED) as stream:
                shutil.copyfileobj(content, stream)
        except BaseException:
            with contextlib.suppress(Exception):  # closing has published what was sent so far
                self.remove([path])
            raise

    def move(self, source: str, target: str) -> None:
        if not self._system.exists(source):
            if self._system.exists(target):  # an earlier try worked, and its answer was lost
                return
            raise FileNotFoundError(source)
        if self._system.has_dirs():  # HDFS does not rename over a file
            self.remove([target])
        self._system.rename([source], [target])

    def remove(self, paths: Sequence[str]) -> None:
        # Beam would delete a folder with everything in it.
        if present := [path for path in paths if self.head(path)]:
            self._system.delete(present)

    def diagnose(self, error: Exception) -> Diagnosis:
        # Beam wraps every cause in one type, so what will pass cannot be told from what will not.
        permanent = isinstance(error, ValueError | AssertionError | ImportError | PermissionError)
        return Diagnosis("permanent" if permanent else "transient", str(error))

    def _is_root(self, path: str) -> bool:
        """Whether `path` is a bucket or container, about which Beam would ask for minutes."""
        return not self._system.has_dirs() and path.count("/") <= 2 + path.startswith("azfs://")

    def _describe(self, found: Any) -> File:
        is_folder = not found.size_in_bytes and self._has_contents(found.path)
        return File(found.path, found.size_in_bytes, found.last_updated_in_seconds, is_folder)

    def _has_contents(self, path: str) -> bool:
        """Beam shows a real folder as it shows an empty file."""
        try:
            return bool(self._system.has_dirs()) and any(list_files(self._system, f"{path}/"))
        except BeamIOError:
            return False
