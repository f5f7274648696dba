"""Events, from any of BORIS's files, to rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from clipshard.manifests.columns import given_columns, list_names
from clipshard.manifests.tables.table import Origin, Table, TableRow
from clipshard.manifests.tools.common.tiers import choose_tiers
from clipshard.manifests.tools.common.tool import note_unused, span_table
from clipshard.manifests.tools.common.videos import VideoPlace, place_videos
from clipshard.media.worker.decoder import Decoder
from clipshard.records.spans import INSTANT
from .clock import Observation, ObservationClock

NO_SUBJECT = "No focal subject"
_FULL_LABEL = "behavior_and_modifiers"
_BOOKKEEPING = re.compile(
    r"(observation|media|total|coding|image|frame|time)_|modifier|"
    r"(source|fps|subject|behavior(_type)?|status|time|start|stop|duration)$"
)


@dataclass(frozen=True, kw_only=True)
class CodedEvent:
    """`kind` is STATE, POINT, START or STOP. `video` is the one that an export names for it.

    Times are on the observation's clock. `cells` are the columns that options may name.
    """

    place: int | str
    observation: Observation
    subject: str
    behavior: str
    modifiers: tuple[str, ...]
    kind: str
    start: Fraction = Fraction(0)
    end: Fraction | None = None
    video: str = ""
    cells: Mapping[str, Any]
    problem: str | None = None


def tabulate(origin: Origin, events: list[CodedEvent]) -> Table:
    filmed = [event for event in events if event.observation.videos]
    note = "Skipped {rows} of live or picture observations, which have no video"
    origin.remarks[note] += len(events) - len(filmed)
    observations = list(dict.fromkeys(event.observation for event in filmed))
    places = place_videos(origin, [video for each in observations for video in each.videos])
    subjects = choose_tiers(origin, Counter(e.subject for e in filmed), "subject", may_mix=True)
    taken = _paired(event for event in filmed if event.subject in subjects)
    _describe(origin, taken, places)
    with Decoder() as decoder:
        clocks = {
            each: ObservationClock(origin, each, places, decoder)
            for each in dict.fromkeys(event.observation for event in taken)
        }
    doubted = [each.videos[0] for each, clock in clocks.items() if clock.hides_one]
    origin.remarks[
        f"Took {list_names(doubted, 4)} to start its observation, whose total length is more than "
        "that of the videos named; the .boris project has them all"
    ] += bool(doubted)
    records = (row for e in taken for row in _rows(origin, e, clocks[e.observation], places))
    own = ("observation_id", "subject", "behavior", "modifiers", _FULL_LABEL)
    spare = dict.fromkeys(column for event in events for column in event.cells)
    return span_table(records, "label", spare=[*own, *spare])


def _paired(events: Iterable[CodedEvent]) -> list[CodedEvent]:
    """Each START with its STOP as one STATE, in the file's order. The rest get a problem."""
    found = dict(enumerate(events))
    running: dict[object, list[int]] = defaultdict(list)
    for index, event in sorted(found.items(), key=lambda item: item[1].start):
        begun = running[event.observation, event.subject, event.behavior]
        if event.problem or event.kind not in ("START", "STOP"):
            continue
        if event.kind == "START":
            begun.append(index)
        elif begun:
            alike = [each for each in begun if found[each].modifiers == event.modifiers]
            # Of two STARTs the later one lacks no STOP, unless it is at this very time.
            first = max(alike or begun, key=lambda each: (found[each].start < event.start, each))
            begun.remove(first)
            found[first] = replace(found[first], kind="STATE", end=found.pop(index).start)
    return [_unpaired(event) for event in found.values()]


def _unpaired(event: CodedEvent) -> CodedEvent:
    if event.problem or event.kind not in ("START", "STOP"):
        return event
    lacking = "STOP" if event.kind == "START" else "START"
    problem = f"the {event.kind} of {event.behavior!r} has no {lacking}; pair the events in BORIS"
    return replace(event, problem=problem)


def _rows(
    origin: Origin, event: CodedEvent, clock: ObservationClock, places: Mapping[str, VideoPlace]
) -> Iterator[TableRow]:
    modifiers = "|".join(event.modifiers)
    cells = {
        **event.cells,
        "observation_id": event.observation.name,
        "subject": None if event.subject == NO_SUBJECT else event.subject,
        "behavior": event.behavior,
        "modifiers": modifiers,
        _FULL_LABEL: [f"{event.behavior} ({modifiers})" if modifiers else event.behavior],
        "label": [event.behavior],
        "start": None,
        "end": None,
    }
    problem, videos = event.problem or event.observation.problem, event.observation.videos
    try:
        stretches = clock.stretches(event.start, event.end, event.video)
    except ValueError as error:
        video = event.video if event.video in videos else videos[0]
        yield places[video].row(event.place, problem or str(error), **cells)
        return
    origin.remarks["Divided {rows} where the next queued video starts"] += len(stretches) > 1
    for video, start, end in stretches:
        end = start + INSTANT if event.kind == "POINT" else end
        yield places[video].row(event.place, problem, **cells | {"start": start, "end": end})


def _describe(origin: Origin, events: list[CodedEvent], places: Mapping[str, VideoPlace]) -> None:
    remarks, options = origin.remarks, origin.options
    if "label" not in given_columns(options):
        note = f"Left the modifiers of {{rows}} out of the label; --column label={_FULL_LABEL} adds"
        remarks[f"{note} them"] += sum(bool(event.modifiers) for event in events)
    subjects = defaultdict(set)
    for event in events:
        subjects[event.observation].add(event.subject)
    if not options.tier and any(len(each) > 1 for each in subjects.values()):
        remarks["Took the events of all subjects together; --tier NAME takes one subject's"] += 1
    for observation in subjects:
        if observation.has_other_players:
            remarks["Took only the first player's videos where an observation has several"] += 1
        for video in observation.videos:
            places[video].credit(origin, observation)
    note_unused(origin, ({k: v for k, v in e.cells.items() if _is_users(k, v)} for e in events))


def _is_users(column: str, cell: Any) -> bool:
    """Whether the coder wrote it, as a comment, a category or an independent variable."""
    return not _BOOKKEEPING.match(column) and cell not in ("NA", "Not defined")
