"""Which videos are scanned before planning, and the files that keep what was found."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict

from clipshard import storage
from clipshard.errors import Fault
from clipshard.manifests.rows import Manifest
from clipshard.media.messages import ScanRequest
from clipshard.media.scan.results import VideoScan
from clipshard.media.worker.decoder import Decoder
from clipshard.media.worker.threads import work_through
from clipshard.options import Options
from clipshard.records import layout
from clipshard.records.codecs.base import Tick
from clipshard.storage import File, map_threaded

Scans = Mapping[File, VideoScan | Fault]

# A batch is what a worker takes at a time, and so the most that it loses when it is stopped.
_FEWEST_BATCHES = 256
_BATCH_VIDEOS, _BATCH_BYTES = 200, 500 * 10**6


def needs_scan(options: Options) -> bool:
    return options.cut is not None


def scan_requests(manifest: Manifest, options: Options) -> list[ScanRequest]:
    """One for each distinct video that the options need to know about."""
    rows = [row for row in manifest.rows if options.cut and row.window is None]
    numbered = {row.file for row in rows if row.span.unit == "frames"}
    return [
        ScanRequest(file, options, cuts=options.cut == "shots", frame_times=file in numbered)
        for file in dict.fromkeys(row.file for row in rows if row.file)
    ]


def in_batches(requests: Sequence[ScanRequest]) -> Iterator[list[ScanRequest]]:
    """The largest videos come first, so that workers finish together."""
    most = min(_BATCH_VIDEOS, len(requests) // _FEWEST_BATCHES + 1)
    batch: list[ScanRequest] = []
    for request in sorted(requests, key=lambda request: -request.video.size):
        batch.append(request)
        if len(batch) == most or sum(each.video.size for each in batch) > _BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def scan_in_threads(requests: Sequence[ScanRequest], threads: int) -> Scans:
    scans = {}

    def scan(request: ScanRequest, decoder: Decoder, tick: Tick) -> None:
        scans[request.video] = decoder.ask(request, tick)

    work_through(requests, scan, threads)
    return scans


def save_scans(folder: str, scans: Scans) -> None:
    """Keeps one batch's results in the work folder of `folder`."""
    lines = [_line(file, scan) for file, scan in scans.items()]
    name = hashlib.blake2b(ascii(list(scans)).encode(), digest_size=12).hexdigest()
    storage.write_bytes(layout.work_path(folder, name + layout.SCAN_SUFFIX), lines)


def load_scans(folder: str) -> Scans:
    """All that `save_scans` kept. A later try's scan of a video replaces its fault."""
    files = storage.list_folder(layout.work_path(folder))
    paths = [file.path for file in files if file.path.endswith(layout.SCAN_SUFFIX)]
    found = [each for data in map_threaded(storage.read_bytes, paths) for each in _parse(data)]
    return dict(sorted(found, key=lambda each: isinstance(each[1], VideoScan)))


def _line(file: File, scan: VideoScan | Fault) -> bytes:
    found = {"fault": asdict(scan)} if isinstance(scan, Fault) else scan.to_json()
    return json.dumps({"file": asdict(file), **found}).encode() + b"\n"


def _parse(data: bytes) -> Iterable[tuple[File, VideoScan | Fault]]:
    for line in map(json.loads, data.splitlines()):
        fault = line.get("fault")
        yield File(**line["file"]), Fault(**fault) if fault else VideoScan.from_json(line)
