"""Hands the rows to the job through the work folder, so they never go into the job request."""

import hashlib
import pickle
import zlib
from dataclasses import dataclass

from clipshard import storage
from clipshard.errors import BuildError
from clipshard.manifests.rows import Manifest
from clipshard.records import layout


@dataclass(frozen=True)
class StagedManifest:
    path: str
    sha256: str

    def load(self) -> Manifest:
        try:
            data = storage.read_bytes(self.path)
        except FileNotFoundError:
            raise BuildError(
                f"a worker cannot find {self.path}; on a cluster, the output and the videos must "
                "be on storage that the launcher and every worker share"
            ) from None
        # Only the very bytes that this job's launcher wrote are ever unpickled.
        if hashlib.sha256(data).hexdigest() != self.sha256:
            raise BuildError(f"{self.path} has changed; is another build using this folder?")
        manifest: Manifest = pickle.loads(zlib.decompress(data))
        return manifest


def stage_manifest(manifest: Manifest, folder: str) -> StagedManifest:
    data = zlib.compress(pickle.dumps(manifest, pickle.HIGHEST_PROTOCOL), 1)
    path = storage.join(folder, layout.WORK_FOLDER, layout.ROWS_FILE)
    storage.write_bytes(path, [data])
    return StagedManifest(path, hashlib.sha256(data).hexdigest())
