"""Explains any TFRecord files to a person."""

from collections.abc import Iterable, Iterator

from clipshard import storage
from clipshard.records.framing import DamagedRecordError
from clipshard.text import plural, printable, shorten
from .arrays import Array, SizeKey
from .contents import TEXT, Content, ImageFile
from .keys import Fit, KeySurvey
from .survey import RecordFile, Survey

_LISTED_FILES = 10
_LAYOUTS = {
    "Example": "tf.train.Example",
    "SequenceExample": "tf.train.SequenceExample",
    "bare": "neither tf.train.Example nor SequenceExample",
}


def survey_files(paths: Iterable[str], sample: int | None = None) -> tuple[Survey, list[str]]:
    """What can be read of the files, and a message for each that is damaged or unreadable."""
    survey, problems = Survey(sample), []
    for path in paths:
        try:
            with storage.open_read(path) as stream:
                survey.add_file(stream, path)
        except DamagedRecordError as error:
            is_inflated = any(file.path == path and file.compression for file in survey.files)
            problems.append(f"{error}{' (bytes counted uncompressed)' if is_inflated else ''}")
        except storage.FILE_FAULTS as error:
            problems.append(f"{path}: {error.strerror}")
    return survey, problems


def describe(survey: Survey) -> Iterator[str]:
    """Lines that list the files, and then each key's type, length and content."""
    yield from map(_describe_file, survey.files[:_LISTED_FILES])
    if unlisted := survey.files[_LISTED_FILES:]:
        kinds = sorted({file.compression or "uncompressed" for file in unlisted})
        yield f"and {plural(len(unlisted), 'more file')}, {' or '.join(kinds)}"
    if not survey.layouts:
        return
    records, seen = sum(file.records for file in survey.files), survey.layouts.total()
    sampled = f" (looked into {seen:,})" if seen < records else ""
    yield ""
    yield f"{plural(records, 'record')}: {_LAYOUTS[survey.layout]}{sampled}"
    for is_list in (False, True):
        title = "feature list" if is_list else "key"
        rows = [_row(key, survey) for key in survey.keys if key.is_list == is_list]
        if rows:
            yield ""
            yield from _table([(title, "type", "length", "holds"), *rows])


def _describe_file(file: RecordFile) -> str:
    compression = file.compression or "uncompressed"
    return f"{printable(file.path)}: {plural(file.records, 'record')}, {compression}"


def _row(key: KeySurvey, survey: Survey) -> tuple[str, ...]:
    length = key.counts.spell()
    if key.is_list:
        length = f"{key.steps.spell()} steps" + (f" of {length}" if key.steps.high > 0 else "")
    remarks = [_holds(key)]
    guess = survey.guess(key)
    if key.records < survey.layouts.total():
        remarks.append(f"absent from {plural(survey.layouts.total() - key.records, 'record')}")
    if guess is None:
        remarks.append("left out: TensorFlow needs a key to have one type")
    elif key.best and key.best[1].extents and guess.content is None:
        remarks.append("left as stored: its values do not stack into one tensor")
    elif guess.others:
        doubt = "a guess, since it could also be" if key.best else "left as stored: it could be"
        remarks.append(f"{doubt} {' or '.join(guess.others)}")
    elif key.doubt and key.best is None:
        remarks.append(f"left as stored: {printable(key.doubt)}")
    kinds = " or ".join(sorted(key.kinds)) or "none"
    return printable(key.key), kinds, length, "; ".join(filter(None, remarks))


def _holds(key: KeySurvey) -> str:
    if len(key.kinds) != 1:
        return ""
    if key.best is None:
        return f"{key.sizes.spell()} bytes" if key.first_bytes is not None else key.numbers.spell()
    content, fit = key.best
    if content == TEXT:
        return f"text, such as {shorten((key.first_bytes or b'').decode(), 40)!r}"
    if content.dtype == "string" and not fit.extents:
        return f"{content.name}, {key.sizes.spell()} bytes"
    return _describe_tensor(content, fit)


def _describe_tensor(content: Content, fit: Fit) -> str:
    if isinstance(content, ImageFile):
        return f"{content.name}, {' x '.join(extent.spell() for extent in fit.extents or ())}"
    described = f"{content.name}, {content.dtype} {fit.spell()}"
    if isinstance(content, Array):
        keys = dict.fromkeys(each.key for each in content.dimensions if isinstance(each, SizeKey))
        described += f", going by {', '.join(map(printable, keys))}" if keys else ""
    return described


def _table(rows: list[tuple[str, ...]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        yield ("  " + "  ".join(cells)).rstrip()
