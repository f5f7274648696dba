"""What the summary of a build with `--reuse` says of the clips that it copies, and of the rest."""

from collections.abc import Iterator
from itertools import compress

from clipshard import storage
from clipshard.columnar import Column, first_seen, is_first
from clipshard.manifests.cells import Marker
from clipshard.options import Options, flag_of
from clipshard.planning.clip_columns import Drafts
from clipshard.records.fields.masks import Masks
from clipshard.records.names import Names
from clipshard.records.schema import Schema
from clipshard.text import abridge, plural, quote, shorten
from .datasets import ReusedDataset
from .reusing import Reuse

_SHOWN = 3


def describe_reuse(reuse: Reuse, options: Options, names: Names, schema: Schema) -> Iterator[str]:
    """Takes the options, names and schema of the new dataset."""
    clips, choices = reuse.clips, reuse.choices
    for obstacle in dict.fromkeys(filter(None, choices.each("obstacle"))):
        barred = clips.where(each == obstacle for each in choices.each("obstacle"))
        yield f"Did not copy {plural(len(barred), 'clip')}, as {obstacle}: {_some_videos(barred)}"
    if gone := clips.where(choices.each("is_gone")):
        yield (
            f"The video is gone for {plural(len(gone), 'copied clip')}, so it cannot be told "
            f"whether it had changed: {_some_videos(gone)}"
        )
    if untold := clips.where(choices.each("is_untold")):
        yield (
            f"It cannot be told whether the video has changed for "
            f"{plural(len(untold), 'copied clip')}, as --reuse keeps no size and time of "
            f"change for it, or for its images: {_some_videos(untold)}"
        )
    if reuse.step is not None and options.step is None:
        yield "The copied frames are as a step made them, which was not run again"
    yield from _describe_step_fields(reuse, schema)
    if reuse.first.was_cut and not options.cut and not any(clips.copies()):
        yield "Nothing was copied: --reuse does not take over --cut, so give it again"
    yield from _describe_kept_objects(reuse, options, schema)
    yield from _describe_losses(reuse, options, schema)
    yield from _describe_indices(reuse.first, names)


def _describe_step_fields(reuse: Reuse, schema: Schema) -> Iterator[str]:
    """Those that the rows give too, where a correction to them would be lost."""
    overridden = {
        name
        for clip in reuse.clips.where(it and it.dataset.step_fields for it in reuse.clips.copies())
        if clip.copy
        for name in clip.copy.dataset.step_fields
        if schema.field(name) and name not in clip.kept_fields
    }
    if overridden:
        yield (
            f"The copied clips have {abridge(sorted(overridden), _SHOWN)} as the step gave it, "
            "whatever their rows say; a new resume_key runs the step again"
        )


def _describe_kept_objects(reuse: Reuse, options: Options, schema: Schema) -> Iterator[str]:
    clips = reuse.clips.having("objects")
    kept = [clip.copy.dataset for clip in clips if clip.copy and clip.objects is Marker.STORED]
    for name in ("interpolate", "min_score"):
        if any(getattr(each.options, name) != getattr(options, name) for each in kept):
            yield f"{flag_of(name)} does not change the objects that are (stored); give files"
    bare = sum(Masks() not in each.schema.fields for each in kept)
    if bare and Masks() in schema.fields:
        yield f"{plural(bare, 'clip')} had (stored) objects and no masks; theirs are void"


def _describe_losses(reuse: Reuse, options: Options, schema: Schema) -> Iterator[str]:
    """What the first dataset has, and the new one does not."""
    first = reuse.first
    if first.extends and not options.like and first.extends not in options.reuse:
        yield (
            f"{first.name} extends {storage.redact(first.extends)}, and the new dataset does "
            "not: give that as --like to do so, or as another --reuse to keep its frames and "
            "splits"
        )
    had = first.schema if reuse.step is None else first.planned_schema
    lost = [each.name for each in had.fields if not schema.field(each.name)]
    streams = {each.name for each in schema.streams}
    lost += [each.name for each in first.schema.streams[1:] if each.name not in streams]
    if any(reuse.stored.clips.each("entry.labels")) and not any(reuse.clips.labels()):
        lost.append("label")
    if lost:
        yield (
            f"The new dataset has no {abridge(lost, _SHOWN)}, unlike {first.name}: its "
            "column is gone, or an option such as --feature was given anew without it"
        )


def _describe_indices(old: ReusedDataset, new: Names) -> Iterator[str]:
    """A model that was trained on the old dataset would take these for something else."""
    for kind in ("classes", "frame_classes", "object_classes", "vocabulary", "keypoint_names"):
        flag = {"vocabulary": "--vocabulary FILE", "keypoint_names": "The first file's order"}
        was = {name: index for index, name in enumerate(getattr(old.names, kind))}
        moved = [(n, name) for n, name in enumerate(getattr(new, kind)) if was.get(name, n) != n]
        if moved:
            index, name = moved[0]
            yield (
                f"The indices of the {kind.replace('_', ' ')} are not those of {old.name}: "
                f"{quote(name)} was {was[name]} and is now {index}. "
                f"{flag.get(kind, '--classes FILE')} fixes them"
            )


def _some_videos(clips: Drafts) -> str:
    pairs = zip(clips.first("video"), clips.ids(), strict=True)
    names = Column(shorten(video or name, 80) for video, name in pairs)
    return abridge(Column(compress(names, is_first(first_seen(names)))), _SHOWN)
