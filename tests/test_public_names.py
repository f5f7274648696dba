"""What programs written against a release rely on. Add to these lists, and take nothing out."""

import inspect
import pkgutil
import re

import pytest

from clipshard.cli.main import main

# A later signature may have more keywords, if they have defaults.
SIGNATURES = {
    "pipeline:build": (
        "source, output, *, transform=None, beam_args=(), resume_key=None, progress=None"
    ),
    "pipeline:check": "source, *, beam_args=()",
    "pipeline:Progress": "*, total, done=0, resumed=0, frames=0, rejected=0",
    "pipeline:Rejection": "*, source, kind, reason, row",
    "transforms:BuildDataset": "source, output, *, transform=None",
    "transforms:ReadManifest": "source",
    "transforms:PlanShards": "label=None",
    "transforms:DecodeClips": "label=None",
    "transforms:SerializeClips": "label=None",
    "transforms:WriteShards": "output",
    "transforms:Clip.replace": "self, *, frames",
    "reader:open_dataset": "folders",
    "reader:open_arrays": (
        "folders, split='train', *, shuffle=False, seed=None, epoch=0, shard=None, keys=None"
    ),
    "reader:open_records": "files, *, decode=None, images=None, sample=None",
    "reader:Arrays.set_epoch": "self, epoch",
    "reader:Augment": (
        "*, pad=0, crop=None, resized_crop=None, area=(0.3, 1.0), aspect=(0.75, 4 / 3), "
        "flip_horizontal=False, flip_vertical=False, brightness=0.0, contrast=0.0"
    ),
    "reader:Augment.__call__": "self, video, seed",
    "reader:Dataset.class_counts": "self, split='train'",
    "reader:Dataset.class_weights": "self, split='train'",
    "reader:Dataset.videos": "self, split='train', *, buckets=None, dtype='uint8'",
    "reader:Dataset.clips": (
        "self, split='train', *, num_frames=16, stride=1, resize=None, crop=None, views=None, "
        "random=False, dtype='uint8'"
    ),
    "reader:Dataset.windows": (
        "self, split='train', *, size, shift=1, stride=1, horizon=None, pad_end=False, "
        "dtype='uint8'"
    ),
    "reader:Dataset.examples": "self, split='train'",
    "reader:Records.examples": "self",
    "reader:Records.windows": "self, size, shift=1, horizon=None, *, target=None, stride=1",
    "records.ingraph:serialize_example": "features",
    "records.ingraph:write_records": "path, dataset, *, compression=None",
}
ATTRIBUTES = {
    "pipeline:BuildResult": "output splits clips frames bytes resumed rejections notes",
    "pipeline:CheckReport": (
        "ok rows clips splits classes rejections rejection_limit past_end repeated_ids "
        "similar_labels absent_classes leaks durations sizes frame_rates estimated_bytes "
        "estimated_seconds workers notes to_json"
    ),
    "transforms:Row": "source video id labels split group text",
    "transforms:Shard": "name split",
    "transforms:Clip": "id labels fields part is_last timestamps frames",
    "transforms:SerializedClip": "data",
    "reader:Dataset": "splits classes frame_classes vocabulary object_classes keypoint_names",
    "reader:Arrays": (
        "classes frame_classes vocabulary object_classes keypoint_names "
        "__len__ __iter__ __getitem__"
    ),
    "reader:Records": "files specs __len__",
}
BASES = {
    "pipeline:ClipshardError": ["builtins:Exception"],
    "pipeline:OptionError": ["clipshard.pipeline:ClipshardError", "builtins:ValueError"],
    "pipeline:TooManyRejectedError": ["clipshard.pipeline:BuildError"],
    "reader:OptionError": ["clipshard.pipeline:OptionError"],
    "reader:DatasetError": ["clipshard.pipeline:DatasetError"],
    **{
        f"pipeline:{name}Error": ["clipshard.pipeline:ClipshardError"]
        for name in ("Build", "Dataset", "Manifest", "Output", "Storage")
    },
}
BUILD_FLAGS = (
    "--video-root --path-template --column --format --classes --multi-label --timeline "
    "--background --split --split-seed --fps --num-frames --source-fps --short-side --size --fit "
    "--color --encoding --quality --tokenizer --vocabulary --feature --tensor --frame-tensor "
    "--audio --like --shards --seed --part-size --workers --max-rejected --timeout --overwrite "
    "--config"
)
FLAGS = {
    "build": f"--output -o {BUILD_FLAGS}",
    "check": f"--json --output -o {BUILD_FLAGS}",
    "info": "--json",
    "verify": "--decode --workers",
    "preview": "--output -o --clips --seed",
    "inspect": "--code --sample",
    "demo": "--output -o",
}
VIEW_KEYWORDS = {
    "batch_size": 1,
    "drop_remainder": True,
    "repeat": 1,
    "shuffle": True,
    "shuffle_buffer_mb": 1,
    "seed": 1,
    "augment": lambda sample: sample,
    "shard": (0, 1),
    "keys": "label",
}


def exported(name):
    module, _, path = name.partition(":")
    assert path.partition(".")[0] in pkgutil.resolve_name(f"clipshard.{module}").__all__
    return pkgutil.resolve_name(f"clipshard.{name}")


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_call_of_a_release_still_binds_the_same(name):
    then = inspect.signature(eval(f"lambda {SIGNATURES[name]}: None")).parameters
    now = inspect.signature(exported(name)).parameters
    for place, old in enumerate(then.values()):
        new = now[old.name]
        assert old.default is old.empty or new.default == old.default
        if old.kind is old.POSITIONAL_OR_KEYWORD:
            assert (new.kind, list(now).index(old.name)) == (old.kind, place)
    added = [new for new in now.values() if new.name not in then and new.kind != new.VAR_KEYWORD]
    assert [new.name for new in added if new.default is new.empty] == []


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_every_attribute_of_a_release_is_there(name):
    kind = exported(name)
    assert set(ATTRIBUTES[name].split()) <= {*dir(kind), *inspect.get_annotations(kind)}


@pytest.mark.parametrize("name", BASES)
def test_every_error_is_caught_as_it_was(name):
    assert all(issubclass(exported(name), pkgutil.resolve_name(base)) for base in BASES[name])


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_of_a_release_is_there(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    listed = re.findall(r"(?:^  |, )(-[\w-]+)", capsys.readouterr().out, re.MULTILINE)
    assert {"--verbose", *FLAGS[command].split()} <= set(listed)


def test_every_build_flag_is_a_keyword(tmp_path):
    keywords = dict.fromkeys(flag[2:].replace("-", "_") for flag in BUILD_FLAGS.split())
    rows = [{"weight": 2}]
    result = exported("pipeline:build")(rows, tmp_path, **keywords | {"feature": "weight"})
    assert result.clips == 1


def test_every_keyword_of_the_views_is_taken():
    from tests.formats.test_finished_builds import KEPT

    data = exported("reader:open_dataset")(KEPT / "tensors")
    assert sorted(batch.numpy().item() for batch in data.examples(**VIEW_KEYWORDS)) == [0, 1]
