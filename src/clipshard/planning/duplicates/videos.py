"""A manifest's videos that show the same footage, from their scans."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from clipshard.manifests.rows import Manifest
from clipshard.media.scan.results import VideoScan
from clipshard.planning.like import BaseDataset
from clipshard.planning.scan_files import Scans
from clipshard.text import abridge, plural, shorten
from .matching import can_match, match_fingerprints

SameFootage = dict[str, str]  # by path, videos as the manifest first wrote them, in its order


@dataclass(frozen=True)
class Duplicates:
    """The `lists` found among a manifest's `videos`, but for the `unread`.

    Of those that are `still`, or too short, only identical copies could be found.
    """

    lists: Sequence[SameFootage]
    videos: Sequence[str]
    unread: Sequence[str]
    still: Sequence[str]

    @property
    def names(self) -> list[list[str]]:
        return [list(each.values()) for each in self.lists]

    def notes(self, base: BaseDataset) -> Iterator[str]:
        among = f"among {plural(len(self.videos) - len(self.unread), 'video')}"
        if named := [shorten(" = ".join(each.values()), 120) for each in self.lists]:
            yield f"Found {plural(len(named), 'set')} of duplicates {among}: {abridge(named, 3)}"
        else:
            yield f"Found no duplicates {among}"
        unlisted = sorted(base.videos.keys() - set(self.videos))
        for videos, note in (
            (self.still, "Only identical copies can be found of {}, too still or too short"),
            (self.unread, "Did not look for duplicates of {}, unreadable or gone"),
            (unlisted, "Did not look for duplicates of {} that only the --like dataset has"),
        ):
            if videos:
                yield f"{note.format(plural(len(videos), 'video'))}: {abridge(videos, 3)}"


def find_duplicates(manifest: Manifest, scans: Scans) -> Duplicates:
    names: dict[str, str] = {}
    identical: dict[bytes, list[str]] = defaultdict(list)  # paths, by checksum
    fingerprints: dict[bytes, bytes] = {}
    unread = []
    for row in manifest.rows:
        if row.file is None or (path := row.file.path) in names:
            continue
        names[path] = row.video or path
        scan = scans.get(row.file)
        if isinstance(scan, VideoScan) and scan.checksum and scan.fingerprint is not None:
            identical[scan.checksum].append(path)
            fingerprints[scan.checksum] = scan.fingerprint
        else:
            unread.append(names[path])
    copies = list(identical.values())
    matched = match_fingerprints(list(fingerprints.values()))
    unmatched = set(range(len(copies))).difference(*matched)
    matched += [[number] for number in unmatched if len(copies[number]) > 1]
    order = {path: place for place, path in enumerate(names)}
    places = sorted(sorted(order[path] for n in each for path in copies[n]) for each in matched)
    videos = list(names.items())
    lists = [dict(videos[place] for place in each) for each in places]
    still = [
        names[path]
        for checksum, fingerprint in fingerprints.items()
        if not can_match(fingerprint)
        for path in identical[checksum]
    ]
    return Duplicates(lists, list(names.values()), unread, still)
