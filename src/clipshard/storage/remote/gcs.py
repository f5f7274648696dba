"""`gs://`, through the client that Beam makes, and so with Beam's credentials."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import requests
import urllib3
from apache_beam.io.gcp import gcsio
from apache_beam.options.pipeline_options import PipelineOptions
from google.api_core import exceptions
from google.auth.exceptions import TransportError
from google.cloud.storage.exceptions import DataCorruption

from clipshard.storage.filesystem import File
from .store import CONNECTIONS, Diagnosis, bucket_and_key, bucket_and_prefix, is_transient_status

_UPLOAD_CHUNK = 32 << 20  # held in memory; the client's own choice is 100 MiB
_DELETING_THREADS = 8
_TRANSIENT_ERRORS = (
    ConnectionError,
    DataCorruption,
    TransportError,
    requests.RequestException,
    urllib3.exceptions.HTTPError,
)


class GcsStore:
    def __init__(self, options: Mapping[str, Any]) -> None:
        # Beam would look for credentials even where an emulator needs none.
        signed_in = "STORAGE_EMULATOR_HOST" not in os.environ
        self._client = gcsio.create_storage_client(PipelineOptions([], **options), signed_in)
        # The client has no setting for this. Beyond 10 at once, each request would connect anew.
        for adapter in self._client._http.adapters.values():
            adapter.init_poolmanager(requests.adapters.DEFAULT_POOLSIZE, CONNECTIONS)

    def head(self, path: str) -> File | None:
        if not bucket_and_key(path)[1]:
            return None
        blob = self._blob(path)
        blob.reload(retry=None)
        return File(path, blob.size, blob.updated.timestamp())

    def children(self, folder: str, page_size: int) -> Iterator[File]:
        bucket, prefix = bucket_and_prefix(folder)
        listing = self._client.list_blobs(
            bucket, prefix=prefix, delimiter="/", page_size=page_size, retry=None
        )
        try:
            for page in listing.pages:
                for blob in page:
                    if blob.name != prefix:  # consoles mark a folder with an object of its name
                        yield File(
                            f"gs://{bucket}/{blob.name}", blob.size, blob.updated.timestamp()
                        )
                for name in set(page.prefixes) - {f"{prefix}/"}:  # a doubled slash has no name
                    yield File(f"gs://{bucket}/{name[:-1]}", 0, 0.0, is_folder=True)
        except exceptions.NotFound as error:
            raise LookupError("there is no such bucket") from error

    def get(self, path: str, offset: int, length: int | None) -> bytes:
        try:
            content: bytes = self._blob(path).download_as_bytes(
                start=offset or (0 if length else None),
                end=offset + length - 1 if length else None,
                raw_download=True,
                checksum=None,  # a range has none
                retry=None,
            )
        except exceptions.RequestRangeNotSatisfiable:
            return b""
        except exceptions.NotFound:
            # A missing bucket gives the same status, and only a listing tells them apart.
            next(self.children(path, 1), None)
            raise
        return content

    def put(self, path: str, content: IO[bytes], size: int) -> None:
        blob = self._blob(path)
        blob.chunk_size = _UPLOAD_CHUNK
        blob.upload_from_file(content, size=size, retry=None)

    def move(self, source: str, target: str) -> None:
        original, copy = self._blob(source), self._blob(target)
        token, _, _ = copy.rewrite(original, retry=None)
        while token:  # a large object takes several calls
            token, _, _ = copy.rewrite(original, token=token, retry=None)

    def remove(self, paths: Sequence[str]) -> None:
        def remove_one(path: str) -> None:
            with contextlib.suppress(exceptions.NotFound):
                self._blob(path).delete(retry=None)

        with ThreadPoolExecutor(_DELETING_THREADS) as pool:
            list(pool.map(remove_one, [path for path in paths if bucket_and_key(path)[1]]))

    def diagnose(self, error: Exception) -> Diagnosis:
        if not isinstance(error, exceptions.GoogleAPICallError):
            transient = isinstance(error, _TRANSIENT_ERRORS)
            return Diagnosis("transient" if transient else "permanent", str(error))
        status = int(error.code or 0)
        if status == 404:
            return Diagnosis("absent", "there is no such file or bucket")
        if status in (401, 403):
            fix = "check the account's role, or run `gcloud auth application-default login`"
            return Diagnosis("permanent", f"access is denied ({status}); {fix}")
        return Diagnosis("transient" if is_transient_status(status) else "permanent", str(error))

    def _blob(self, path: str) -> Any:
        bucket, key = bucket_and_key(path)
        return self._client.bucket(bucket).blob(key)
