"""`clipshard check`."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from clipshard.text import format_bytes, format_duration, plural, say
from .arguments import add_build_options, add_output, given_options

if TYPE_CHECKING:
    from clipshard.pipeline.checking import CheckReport

HELP = "find a build's problems, and estimate its size and time, without writing anything"
TAKES_BEAM_ARGS = True

_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SOURCE... [--json] [options]"
    parser.add_argument("--json", action="store_true", help="print the whole report as JSON")
    add_output(parser, "ignored, so that a build's flags work")
    add_build_options(parser)


def run(args: argparse.Namespace) -> int:
    from clipshard.pipeline.checking import check

    report = check(args.source, beam_args=args.beam_args, **given_options(args))
    if args.json:
        print(json.dumps(report.to_json(), indent=1))
    else:
        sections = (_contents(report), _problems(report), _verdict(report))
        say("\n\n".join(filter(None, map("\n".join, sections))))
    return 0 if report.ok else 1


def _contents(report: "CheckReport") -> Iterator[str]:
    classes = f" in {plural(len(report.classes), 'class')}" if report.classes else ""
    yield f"{plural(report.rows, 'row')}: {plural(report.clips, 'clip')}{classes}"
    for split, clips in report.splits.items():
        yield f"  {split}: {plural(clips, 'clip')}"
    if spread := report.durations:
        least, median, most = map(format_duration, (spread.least, spread.median, spread.most))
        yield f"Clip durations: {least} to {most}, median {median}"
        yield f"Video sizes (HxW): {_tally(report.sizes)}"
        yield f"Frame rates: {_tally(report.frame_rates)}"


def _problems(report: "CheckReport") -> Iterator[str]:
    by_kind = defaultdict(list)
    for each in report.rejections:
        by_kind[each.kind].append(f"{each.source}: {each.reason}")
    for kind, reasons in by_kind.items():
        yield f"{plural(len(reasons), 'row')} would be rejected as {kind}:"
        yield from (f"  {reason}" for reason in reasons[:_SHOWN])
        if len(reasons) > _SHOWN:
            yield f"  and {len(reasons) - _SHOWN:,} more, which --json lists"
    if report.past_end:
        spans = plural(len(report.past_end), "span")
        yield f"warning: {spans} past the end of the video, to be clamped: {_some(report.past_end)}"
    if report.repeated_ids:
        yield f"warning: repeated ids: {_some(report.repeated_ids)}"
    for split, names in report.absent_classes.items():
        yield f"warning: {plural(len(names), 'class')} absent from {split}: {_some(names)}"
    yield from (f"note: {note}" for note in report.notes)  # which tell of leaks and similar labels


def _verdict(report: "CheckReport") -> Iterator[str]:
    if report.estimated_bytes is not None and report.estimated_seconds is not None:
        yield (
            f"Estimate: {format_bytes(report.estimated_bytes)}, built in "
            f"{format_duration(report.estimated_seconds)} by {plural(report.workers, 'worker')}"
        )
    rejected = f"{plural(len(report.rejections), 'row')} rejected"
    if report.ok:
        yield f"The build would succeed{f', with {rejected}' if report.rejections else ''}."
    elif not report.clips:
        yield "The build would fail: there is no clip to write."
    else:
        allowed = f"--max-rejected allows {report.rejection_limit:,}"
        yield f"The build would fail: {rejected}, and {allowed}."


def _tally(counts: Mapping[str, int]) -> str:
    return _some([f"{name} ({count:,})" for name, count in counts.items()])


def _some(items: Sequence[str]) -> str:
    rest = f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else ""
    return ", ".join(items[:_SHOWN]) + rest
