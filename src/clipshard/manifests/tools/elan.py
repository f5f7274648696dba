"""ELAN's `.eaf`: tiers of annotations, timed by slots of milliseconds or by their parents."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple
from xml.etree.ElementTree import Element

from clipshard.errors import ManifestError
from clipshard.manifests.cells import show
from clipshard.manifests.finder import VIDEO_SUFFIXES, suffix_of
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Origin, Table, TableRow
from .common.tiers import choose_tiers
from .common.tool import Tool, span_table
from .common.videos import VideoPlace, own_stems, place_video, plain_path
from .common.xml_files import line_of, parse_xml, root_name

_ROOT = "ANNOTATION_DOCUMENT"
_ANNOTATIONS = "ANNOTATION/*"


class _TierValue(NamedTuple):
    line: int
    tier: Element
    value: str
    is_label: bool


def _read(source: SourceFile) -> Table:
    origin = source.origin
    root = parse_xml(origin.name, source.text)
    if root.tag != _ROOT:
        raise ManifestError(f"{origin.name} is no ELAN file: it holds <{root.tag}>, not <{_ROOT}>")
    if (unit := _unit(root)) != "milliseconds":
        raise ManifestError(f"{origin.name} counts time in {unit}; save it again from ELAN")
    tiers = {tier.get("TIER_ID", ""): tier for tier in root.iterfind("TIER")}
    counts = Counter({name: len(tier.findall(_ANNOTATIONS)) for name, tier in tiers.items()})
    chosen = choose_tiers(origin, counts, "tier", may_mix=False)
    types = root.iterfind("LINGUISTIC_TYPE[@CONTROLLED_VOCABULARY_REF]")
    controlled = {each.get("LINGUISTIC_TYPE_ID") for each in types}
    taken = {t: t.get("LINGUISTIC_TYPE_REF") in controlled for n, t in tiers.items() if n in chosen}
    fields = sorted({"label" if is_label else "text" for is_label in taken.values()})
    origin.remarks["Made no clip of {files} without annotations"] += not counts.total()
    return span_table(_rows(origin, root, taken), *fields, spare=["tier", "participant"])


def _unit(root: Element) -> str:
    header = root.find("HEADER")
    return "milliseconds" if header is None else header.get("TIME_UNITS", "milliseconds")


def _rows(origin: Origin, root: Element, tiers: dict[Element, bool]) -> Iterator[TableRow]:
    """`tiers` says of each whether its values are labels. Values of one span share their rows."""
    video, zero = _video(origin, root)
    if tiers:
        video.credit(origin)
    slots = _Slots(origin.name, root)
    by_span = defaultdict(list)
    for tier, is_label in tiers.items():
        for each in _in_order(tier.findall(_ANNOTATIONS)):
            text = " ".join(each.findtext("ANNOTATION_VALUE", "").split())
            value = _TierValue(line_of(each), tier, text, is_label)
            try:
                by_span[slots.span_of(each)].append(value)
            except ValueError as error:
                yield video.row(value.line, str(error), **{"label" if is_label else "text": text})
    for (start, end), values in by_span.items():
        labels = [each.value for each in values if each.is_label]
        texts = {each.tier: each for each in reversed(values) if not each.is_label}
        for first in sorted(texts.values(), key=lambda each: each.line) or values[:1]:
            words = [each.value for each in values if each.tier is first.tier and texts]
            yield video.row(
                first.line,
                start=start + zero,
                end=end + zero,
                label=labels,
                text=" ".join(words),
                tier=first.tier.get("TIER_ID"),
                participant=first.tier.get("PARTICIPANT"),
            )
        joined = len(values) - max(1, len(texts))
        origin.remarks["Joined {annotations} to another with the same span"] += joined


def _in_order(annotations: list[Element]) -> list[Element]:
    """The parts of a subdivided parent each name the one before them."""
    after = {each.get("PREVIOUS_ANNOTATION"): each for each in annotations}
    ordered = []
    for each in annotations:
        following = None if "PREVIOUS_ANNOTATION" in each.attrib else each
        while following is not None:
            ordered.append(following)
            following = after.pop(following.get("ANNOTATION_ID", ""), None)
    return list(dict.fromkeys((*ordered, *annotations)))


class _Slots:
    def __init__(self, where: str, root: Element) -> None:
        self._times = {
            slot.get("TIME_SLOT_ID"): _seconds(where, slot, "TIME_VALUE")
            for slot in root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
        }
        annotations = root.iterfind(f"TIER/{_ANNOTATIONS}")
        self._annotations = {each.get("ANNOTATION_ID"): each for each in annotations}
        self._depth = len(root.findall("TIER"))

    def span_of(self, annotation: Element) -> tuple[Fraction, Fraction]:
        """Raises `ValueError` if it has none."""
        for _ in range(self._depth):
            if (parent := annotation.get("ANNOTATION_REF")) in self._annotations and parent:
                annotation = self._annotations[parent]
        if "ANNOTATION_REF" in annotation.attrib:
            parent = show(annotation.get("ANNOTATION_REF"))
            raise ValueError(f"it refers to {parent}, which is no annotation with times")
        start, end = (self._times.get(annotation.get(f"TIME_SLOT_REF{n}")) for n in (1, 2))
        if start is None or end is None:
            raise ValueError(
                f"its {'start' if start is None else 'end'} is a slot with no time; "
                "align it in ELAN, or give its parent as --tier"
            )
        return start, end


def _video(origin: Origin, root: Element) -> tuple[VideoPlace, Fraction]:
    """The first linked video, and the time in it at which the annotations' clock starts."""
    linked = root.findall("HEADER/MEDIA_DESCRIPTOR")
    videos = [each for each in linked if _is_video(each)]
    if len(videos) > 1:
        origin.remarks["Took only the first of the videos that are linked in {files}"] += 1
    if not linked:
        return place_video(origin, [], own_stems(origin)), Fraction(0)
    media = (videos or linked)[0]
    # Both are addresses, so percent-encoded, though the relative one has no scheme.
    stored = [media.get(key) or "" for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL")]
    if not videos:  # the sound was taken from a video, most likely of the same stem
        stems = [posixpath.splitext(plain_path(path))[0] for path in stored]
        stored = [media.get("EXTRACTED_FROM") or "", *stems]
    video = place_video(origin, list(filter(None, stored)), own_stems(origin))
    return video, _seconds(origin.name, media, "TIME_ORIGIN")


def _is_video(media: Element) -> bool:
    kind = media.get("MIME_TYPE", "")
    is_named_so = suffix_of(media.get("MEDIA_URL", "")) in VIDEO_SUFFIXES
    return kind.startswith("video") or (is_named_so and not kind.startswith("audio"))


def _seconds(where: str, element: Element, key: str) -> Fraction:
    if not re.fullmatch(r"-?\d{1,15}", value := element.get(key, "0").strip()):
        raise ManifestError(
            f"{where}:{line_of(element)} has the {key} {show(value)}; give whole milliseconds"
        )
    return Fraction(int(value), 1000)


TOOL = Tool(fits=lambda source: root_name(source.head) == _ROOT, read=_read, suffix=".eaf")
