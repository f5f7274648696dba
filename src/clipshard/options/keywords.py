"""The options as Python takes them. Tests hold the names to those that `Options` declares."""

import os
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Literal, TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]
Number: TypeAlias = float | Fraction | str
Columns: TypeAlias = str | Sequence[str]


class BuildKeywords(TypedDict, total=False):
    """`None` leaves the choice to `config`, then to `reuse` or `like`, then to the default."""

    video_root: Path | None
    """Where relative paths start; by default, the manifest's folder."""
    path_template: str | None
    """Makes a video's path from columns, as in `"{label}/{youtube_id}.mp4"`."""
    column: Mapping[str, str] | Columns | None
    """Takes fields from columns of other names, as in `{"label": "verb"}`."""
    format: str | None
    """The manifest's layout, such as `"list"` or `"kinetics"`, where it cannot be told."""
    tier: Columns | None
    """The ELAN tiers, BORIS subjects or Label Studio controls to take, where there are several."""
    label_fps: Number | None
    """The `frameRate` of a Label Studio project; by default, that of its labelling config."""
    text_encoding: str | None
    """The encoding of text files that are not Unicode; by default, `"cp1252"`."""
    classes: Path | None
    """A file of class names in index order; by default they are sorted."""
    multi_label: Literal["auto", "yes", "no"] | bool | None
    """Whether a clip keeps several labels; `"no"` makes a clip of each. By default, `"auto"`."""
    timeline: bool | None
    """Makes each video one clip, and its spans the labels of its frames."""
    background: str | None
    """With `timeline`, the label of the frames in no span."""
    split: Mapping[str, float] | str | None
    """Divides the rows, as in `{"train": 0.8, "val": 0.2}`, keeping groups and videos whole."""
    split_seed: int | None
    """Gives another division; by default, 0."""
    group_duplicates: bool | None
    """Keeps videos that show the same footage in one split."""
    like: Path | None
    """A dataset to extend: takes its options, and skips its ids."""
    reuse: Path | Sequence[Path] | None
    """Datasets to correct or join: takes the first one's options, and copies their frames."""
    cut: Number | Literal["shots"] | None
    """Divides each row's span into clips of this many seconds, or with `"shots"` at its cuts."""
    cut_shift: Number | None
    """Starts those clips this many seconds apart; by default they lie end to end."""
    min_seconds: Number | None
    """With `cut="shots"`, drops the clips that are shorter."""
    fps: Number | None
    """Samples at this rate; by default every frame is kept."""
    num_frames: int | None
    """Keeps exactly this many evenly spaced frames of each clip."""
    source_fps: Number | None
    """The rate of images, `.npy` cubes and videos that state none."""
    series: str | None
    """Which images of a folder to take, such as `"img_"`, if it holds several series."""
    video_track: int | None
    """Which of a file's video tracks to take, from 0; by default, the main one."""
    short_side: int | None
    """Shrinks frames to this, keeping the aspect, and never enlarges; by default, 256."""
    size: tuple[int, int] | Literal["source"] | str | None
    """Instead, exactly this (height, width), or `"source"` for the size as displayed."""
    fit: Literal["crop", "pad", "stretch"] | None
    """How a frame of another shape meets `size`; by default, `"crop"`."""
    color: Literal["rgb", "gray", "gray16"] | None
    """The channels to store; by default, `"rgb"`. `"gray16"` keeps 16-bit values exactly."""
    encoding: Literal["jpeg", "none", "png", "raw", "source", "video"] | None
    """By default, `"jpeg"`. `"source"` keeps the video's own packets, and `"none"` no pixels."""
    quality: int | None
    """From 1 to 100, for `"jpeg"` and `"video"`; by default, 90."""
    trust_videos: bool | None
    """With `encoding="source"`, checks only each video's container, and decodes nothing."""
    stream: Columns | None
    """Columns of further videos. Each frame that is kept gets their frame nearest in time."""
    depth: Columns | None
    """The same, with 16-bit values that are kept exactly."""
    signal: Columns | None
    """Columns of sensor tables, which are interpolated at each frame's time."""
    flow: bool | None
    """Stores the optical flow from each stored frame to the next."""
    objects: str | None
    """A column of annotation files, with each video's boxes and points."""
    masks: str | None
    """A column of folders of PNG masks, or of `.npy` files."""
    interpolate: bool | None
    """Fills each track's gaps, where its format does not tell them."""
    min_score: Number | None
    """Leaves out the objects and points whose confidence is lower."""
    tokenizer: Literal["chars", "words"] | None
    """Turns each clip's `text` into `tokens`."""
    vocabulary: Path | None
    """A file of the tokens, one a line; by default, those in the text."""
    feature: Columns | None
    """Columns to keep, each as a number or a string."""
    tensor: Columns | None
    """Columns of `.npy` paths or nested lists, with one array a clip."""
    frame_tensor: Columns | None
    """The same, with one slice for each frame of the source video."""
    audio: int | None
    """Keeps the sound, as mono at this sample rate."""
    fill_silence: bool | None
    """With `audio`, stores silence for a video that has no sound."""
    shards: int | None
    """The number of shards in each split; by default it follows from the inputs' size."""
    seed: int | None
    """Sets the order of the clips; by default, 0."""
    part_size: Number | None
    """The most megabytes of decoded pixels, sound and tensors in one record; by default, 256."""
    workers: int | None
    """How many videos this machine decodes at once; by default, one a core."""
    max_rejected: int | str | None
    """More rejected rows than this, such as 50 or `"5%"`, fail the job; by default, 10 or 1%."""
    timeout: Number | None
    """Rejects a video that yields nothing for this many seconds; by default, 120."""
    overwrite: bool | None
    """Replaces a dataset that is in the output folder."""
    config: Path | None
    """A YAML file of these options. A keyword wins over it."""
