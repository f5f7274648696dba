"""Every build option, declared once. Flags and YAML keys come from here; see also `keywords`."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import partial
from typing import Any, Literal, Self, get_args

from clipshard.errors import OptionError
from clipshard.records.codecs import ENCODINGS
from clipshard.records.colors import COLORS
from clipshard.storage import redact
from . import values as parse

# "run" options change no byte of the output. The others are stored with a dataset, and compared on
# resume. `reuse` takes over the "records" and "frames" ones, and `like` the "division" ones too.
# A clip's pictures and sound follow from its video, its span and the "frames" options.
Scope = Literal["input", "division", "records", "frames", "run"]

SHORT_SIDE = 256  # by default
# Each topic runs from this option up to the next topic's.
TOPICS = {
    "video_root": "manifests",
    "classes": "labels and splits",
    "cut": "cutting",
    "fps": "frames",
    "stream": "more streams",
    "objects": "objects and masks",
    "tokenizer": "other fields",
    "shards": "shards",
    "workers": "the job",
}
# Stored only if given, since format version 1 does not have them.
_OF_VERSION_2 = (
    "video_track", "stream", "depth", "signal", "flow", "objects", "masks", "interpolate",
    "min_score", "trust_videos",
)  # fmt: skip
# Spelled out, since the modules that read them are slow to load. A test keeps the two alike.
_FORMATS = (
    "csv, tsv, jsonl, list, rawframes, json, parquet, xlsx, folders, activitynet, "
    "activitynet-captions, charades, epic-kitchens, grid, hmdb51, kinetics, msr-vtt, "
    "something-something, ucf101, ava, boris, coco-video, cvat, davis, deeplabcut, elan, "
    "hugging-face, label-studio, mot, object-table, srt, vtt, lerobot"
)


@dataclass(frozen=True)
class Declaration:
    """How one option is spelled, parsed and explained. A flag with no value has no `metavar`."""

    scope: Scope
    parse: Callable[[object], object]
    metavar: str | None
    help: str
    default: object = None

    @property
    def repeats(self) -> bool:
        return self.parse in (parse.names, parse.texts, parse.pairs)


def _option(*declared: Any) -> Any:
    """Takes the arguments of `Declaration`."""
    declaration = Declaration(*declared)
    return field(default_factory=lambda: declaration.default, metadata={"declared": declaration})


_input, _division, _records, _frames, _run = (partial(_option, each) for each in get_args(Scope))


def _choice(scope: Scope, choices: str, help: str, default: str | None) -> Any:
    return _option(scope, parse.one_of(*choices.split("|")), choices, help, default)


def _columns(help: str) -> Any:
    return _records(parse.names, "NAME", help, ())


@dataclass(frozen=True, kw_only=True)
class Options:
    """Checked, normalised options. Make them with `Options.parse`."""

    video_root: str | None = _input(
        parse.text, "DIR", "base of relative paths (default: the manifest's folder)"
    )
    path_template: str | None = _input(
        parse.text, "T", "a video's path from columns, such as {label}/{youtube_id}.mp4"
    )
    column: Mapping[str, str] = _input(
        parse.pairs, "FIELD=NAME", "take a field from another column", {}
    )
    format: str | None = _input(
        parse.text, "NAME", f"the manifest's layout, where it cannot be told: {_FORMATS}"
    )
    tier: tuple[str, ...] = _input(
        parse.texts, "NAME", "the ELAN tier, BORIS subject or Label Studio control to take", ()
    )
    label_fps: Fraction | None = _input(
        parse.positive(1000), "F", "the frameRate of a Label Studio project (default: its config's)"
    )
    text_encoding: str | None = _input(
        parse.codec, "NAME", "of text files that are not Unicode (default: cp1252)"
    )
    classes: str | None = _input(
        parse.text, "FILE", "class names in index order (default: sorted names)"
    )
    multi_label: Literal["auto", "yes", "no"] = _choice(
        "records", "auto|yes|no", "keep several labels on a clip; no makes a clip of each", "auto"
    )
    timeline: bool = _records(
        parse.flag, None, "make each video one clip, with its spans as frame labels", False
    )
    background: str | None = _records(
        parse.text, "NAME", "with --timeline, the label of frames in no span"
    )
    split: Mapping[str, Fraction] | None = _division(
        parse.shares, "train=0.8,val=0.2", "divide the rows, keeping groups together"
    )
    split_seed: int = _records(parse.whole(0), "N", "seed of --split", 0)
    group_duplicates: bool = _division(
        parse.flag, None, "keep videos that show the same footage in one split", False
    )
    like: str | None = _input(
        parse.text, "DIR", "extend that dataset: take its options and skip its ids"
    )
    reuse: tuple[str, ...] = _input(
        parse.texts, "DIR", "correct that dataset: take its options and copy its frames", ()
    )
    cut: Fraction | Literal["shots"] | None = _division(
        parse.cut, "SECONDS|shots", "divide each row into clips of this length, or at its cuts"
    )
    cut_shift: Fraction | None = _division(
        parse.positive(1_000_000),
        "SECONDS",
        "start those clips this far apart (default: end to end)",
    )
    min_seconds: Fraction | None = _division(
        parse.positive(1_000_000), "S", "with --cut shots, drop the clips that are shorter"
    )
    fps: Fraction | None = _frames(
        parse.positive(1000), "F", "sample at this rate (default: every frame)"
    )
    num_frames: int | None = _frames(
        parse.whole(1, 1_000_000), "N", "exactly N evenly spaced frames a clip"
    )
    source_fps: Fraction | None = _frames(
        parse.positive(100_000), "F", "the rate of images, .npy cubes and videos that state none"
    )
    series: str | None = _frames(
        parse.text,
        "PREFIX",
        "which images of a folder to take, such as img_, if it has several series",
    )
    video_track: int | None = _frames(
        parse.whole(0, 1000), "N", "which of a file's video tracks, from 0 (default: the main one)"
    )
    short_side: int = _frames(
        parse.whole(1, 16384), "N", "shrink to this, keeping the aspect; never enlarges", SHORT_SIDE
    )
    size: tuple[int, int] | Literal["source"] | None = _frames(
        parse.frame_size, "HxW|source", "this exact size, or the displayed size"
    )
    fit: Literal["crop", "pad", "stretch"] = _choice(
        "frames", "crop|pad|stretch", "how a frame of another shape meets --size", "crop"
    )
    color: Literal["rgb", "gray", "gray16"] = _choice(
        "frames", "rgb|gray|gray16", "stored channels; gray16 is lossless, as for depth", "rgb"
    )
    encoding: str = _choice("frames", "|".join(ENCODINGS), "how frames are stored", "jpeg")
    quality: int = _frames(parse.whole(1, 100), "Q", "of jpeg and video, from 1 to 100", 90)
    trust_videos: bool = _input(
        parse.flag, None, "with --encoding source, check only containers and first frames", False
    )
    stream: tuple[str, ...] = _frames(
        parse.names, "NAME", "a column of further videos, matched to the first by time", ()
    )
    depth: tuple[str, ...] = _frames(
        parse.names, "NAME", "like --stream, with 16-bit values that are kept exactly", ()
    )
    signal: tuple[str, ...] = _columns("a column of sensor tables, read at each frame's time")
    flow: bool = _frames(parse.flag, None, "store the optical flow between the frames", False)
    objects: str | None = _records(
        parse.text, "COLUMN", "a column of annotation files, with each video's boxes and points"
    )
    masks: str | None = _records(
        parse.text, "COLUMN", "a column of folders of PNG masks, or of .npy files"
    )
    interpolate: bool = _records(
        parse.flag, None, "fill each track's gaps, where its format does not tell them", False
    )
    min_score: Fraction | None = _records(
        parse.positive(1_000_000), "S", "leave out the objects and points with a lower confidence"
    )
    tokenizer: Literal["chars", "words"] | None = _choice(
        "records", "chars|words", "turn text into tokens", None
    )
    vocabulary: str | None = _input(
        parse.text, "FILE", "the tokens, one a line (default: those in the text)"
    )
    feature: tuple[str, ...] = _columns("keep a column as a number or a string")
    tensor: tuple[str, ...] = _columns("a column of .npy paths or nested lists, one array a clip")
    frame_tensor: tuple[str, ...] = _columns("like --tensor, with one slice a source frame")
    audio: int | None = _frames(
        parse.whole(1000, 384_000), "RATE", "keep mono audio at this sample rate"
    )
    fill_silence: bool = _frames(
        parse.flag, None, "with --audio, store silence for a video that has no sound", False
    )
    shards: int | None = _input(
        parse.whole(1, 99_999), "N", "shards a split (default: from the inputs)"
    )
    seed: int = _records(parse.whole(0), "N", "seed of the shuffle", 0)
    part_size: Fraction = _records(
        parse.positive(1024),
        "MB",
        "most decoded pixels or kept packets, sound and tensors in one record",
        Fraction(256),
    )
    workers: int | None = _run(parse.whole(1, 4096), "N", "local processes (default: all cores)")
    max_rejected: str | None = _run(
        parse.count_or_percent,
        "N|P%",
        "more rejected rows fail the job (default: 10 rows or 1%, the larger)",
    )
    timeout: Fraction = _run(
        parse.positive(1_000_000),
        "SECONDS",
        "give up on a video that yields nothing for this long",
        Fraction(120),
    )
    overwrite: bool = _run(parse.flag, None, "replace a dataset", False)
    config: str | None = _run(parse.text, "FILE", "the same options, in YAML")
    # These are no options.
    given: frozenset[str] = field(default=frozenset(), compare=False)  # even if as the default
    notes: tuple[str, ...] = ()  # what the summary should say of `config`
    step: str | None = None  # the `resume_key` of a user's step; empty if it has none
    stream_name: str | None = None  # the further stream that `of_stream` made them for

    def __post_init__(self) -> None:
        if self.fps is not None and self.num_frames is not None:
            raise OptionError("--fps and --num-frames both choose the frames; give one of them")
        if self.size is not None and self.short_side != SHORT_SIDE:
            raise OptionError("--size and --short-side both set the size; give one of them")
        if self.fit != "crop" and not isinstance(self.size, tuple):
            raise OptionError(f"--fit {self.fit} needs a size to fit; add --size HxW")
        if self.color == "gray16" and self.encoding == "video":
            raise OptionError("--encoding video has 8 bits, and --color gray16 has 16; give png")
        if self.background is not None and not self.timeline:
            raise OptionError("--background labels the frames between spans; add --timeline")
        if self.fill_silence and self.audio is None:
            raise OptionError("--fill-silence needs a sample rate; add --audio RATE")
        if self.cut_shift is not None and not isinstance(self.cut, Fraction):
            raise OptionError("--cut-shift spaces clips of one length; add --cut SECONDS")
        if self.min_seconds is not None and self.cut != "shots":
            raise OptionError("--min-seconds drops short shots; add --cut shots")
        if self.vocabulary is not None and self.tokenizer is None:
            raise OptionError("--vocabulary needs --tokenizer chars or --tokenizer words")

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        """Checks loosely typed values, keyed by Python name. `None` means the default."""
        parsed = {name: parse_option(name, value) for name, value in values.items()}
        given = {name: value for name, value in parsed.items() if value is not None}
        is_source = given.get("encoding") == "source"
        if given.get("trust_videos") and not is_source:
            raise OptionError(
                "--trust-videos spares decoding, which only --encoding source can do without; "
                "add that, or leave it out"
            )
        size: dict[str, Any] = {"size": "source"} if is_source and "short_side" not in given else {}
        return cls(**size | given, given=frozenset(given))

    def stored(self) -> dict[str, Any]:
        """The options that shape the output, as JSON values that `parse` takes back."""
        names = (name for name, declared in DECLARATIONS.items() if declared.scope != "run")
        unset = {
            name for name in _OF_VERSION_2 if getattr(self, name) == DECLARATIONS[name].default
        }
        return {name: _to_json(getattr(self, name)) for name in names if name not in unset}

    @property
    def takes_every_frame(self) -> bool:
        return self.fps is None and self.num_frames is None

    def with_step(self, transform: object, resume_key: str | None = None) -> Self:
        return self if transform is None else replace(self, step=resume_key or "")

    @property
    def channels(self) -> int:
        return COLORS[self.color].channels

    def of_stream(self, name: str) -> Self:
        """The options as they apply to the pictures of one stream, which may be `video`."""
        is_further = name in self.stream or name in self.depth
        own = replace(self, video_track=None, stream_name=name) if is_further else self
        if name not in self.depth and self.color != "gray16":
            return own
        if name in self.stream:
            return replace(own, color="rgb")
        encoding = "png" if self.encoding in ("jpeg", "source", "video") else self.encoding
        return replace(own, color="gray16", encoding=encoding)

    @property
    def kept_columns(self) -> list[tuple[str, str]]:
        """Each column that is to become a stream or a field: its name, and its option."""
        options = (key for key, declared in DECLARATIONS.items() if declared.parse is parse.names)
        return [(name, option) for option in options for name in getattr(self, option)]

    @property
    def part_bytes(self) -> int:
        """The most bytes of pixels, sound and per-frame fields in a record; one frame fits."""
        return int(self.part_size * 1_000_000)

    def rejection_limit(self, rows: int) -> int:
        """How many of `rows` rows may be rejected before the job fails."""
        if self.max_rejected is None:
            return max(10, rows // 100)
        if self.max_rejected.endswith("%"):
            return int(Fraction(self.max_rejected[:-1]) * rows / 100)
        return int(self.max_rejected)


DECLARATIONS: dict[str, Declaration] = {
    each.name: each.metadata["declared"] for each in fields(Options) if each.metadata
}


def parse_option(name: str, value: object, subject: str = "") -> Any:
    """Raises `OptionError`. `subject` replaces the words that name the option and its value."""
    if name not in DECLARATIONS:
        close = difflib.get_close_matches(name, DECLARATIONS, n=1)
        advice = f"did you mean {close[0]}?" if close else "see clipshard build --help"
        raise OptionError(f"there is no option {name}; {advice}")
    try:
        return None if value is None else DECLARATIONS[name].parse(value)
    except ValueError as error:
        raise OptionError(f"{subject or f'{flag_of(name)} is {value!r}'}; {error}") from None


def names_in(*scopes: Scope) -> list[str]:
    return [name for name, declared in DECLARATIONS.items() if declared.scope in scopes]


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _to_json(value: object) -> object:
    match value:
        case Fraction():
            return parse.exact_json(value)
        case Mapping():
            return {key: _to_json(item) for key, item in value.items()}
        case tuple():
            return list(map(_to_json, value))
        case str():
            return redact(value)
    return value
