"""One schema and one set of names for several datasets, or the difference that forbids it."""

from dataclasses import asdict, replace

from clipshard.records.fields import Field, Tensor
from clipshard.records.schema import Names, Schema, VideoSpec


class ConflictError(Exception):
    """Two datasets cannot be read as one. The message says how the first and the second differ."""


def merge_schemas(first: Schema, second: Schema) -> Schema:
    """Frame sizes and tensors' first dimensions may differ, and then vary. Nothing else may."""
    _same("multi_label", first.multi_label, second.multi_label)
    others = {field.name: field for field in second.fields}
    _same("the list of fields", sorted(field.name for field in first.fields), sorted(others))
    return replace(
        first,
        video=_merge_videos(first.video, second.video),
        fields=tuple(_merge_fields(field, others[field.name]) for field in first.fields),
    )


def merge_names(first: Names, second: Names) -> Names:
    """The longer of each two lists, which must start with the shorter: indices keep their names."""
    merged = {}
    for kind in asdict(Names()):
        ours, theirs = getattr(first, kind), getattr(second, kind)
        for index, (one, other) in enumerate(zip(ours, theirs, strict=False)):
            _same(f"{kind}[{index}]", one, other)
        merged[kind] = max(ours, theirs, key=len)
    return Names(**merged)


def _merge_videos(first: VideoSpec | None, second: VideoSpec | None) -> VideoSpec | None:
    if first is None or second is None:
        _same("video", *("present" if spec else "absent" for spec in (first, second)))
        return None
    _same("the encoding", first.encoding, second.encoding)
    _same("the number of channels", first.channels, second.channels)
    return replace(
        first,
        height=first.height if first.height == second.height else None,
        width=first.width if first.width == second.width else None,
    )


def _merge_fields(first: Field, second: Field) -> Field:
    if isinstance(first, Tensor) and isinstance(second, Tensor) and _rows_differ(first, second):
        shape = (None, *first.shape[1:])
        first, second = replace(first, shape=shape), replace(second, shape=shape)
    ours, theirs = first.to_json(), second.to_json()
    for aspect in ours:
        _same(f"the {aspect} of {first.name}", ours[aspect], theirs.get(aspect))
    return first


def _rows_differ(first: Tensor, second: Tensor) -> bool:
    """Whether the shapes differ in their first dimension and in nothing else."""
    is_same_rank = len(first.shape) == len(second.shape)
    return is_same_rank and first.shape != second.shape and first.shape[1:] == second.shape[1:]


def _same(what: str, first: object, second: object) -> None:
    if first != second:
        raise ConflictError(f"{what} is {first!r} in the first and {second!r} in the second")
