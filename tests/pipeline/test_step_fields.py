"""The fields and crops of a step, through builds that resume, grow and are reused."""

import csv
import os

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.ml.inference.base import KeyedModelHandler, ModelHandler, RunInference

import clipshard
from clipshard import transforms
from clipshard.errors import BuildError, OptionError
from clipshard.records.dataset import load_info
from clipshard.records.fields.flow import decode_flows
from tests.support.builds import records_of, rejected_rows, shard_digests, write_manifest
from tests.support.objects import corners
from tests.support.steps import build_here
from tests.support.videos import frame_numbers
from tests.transforms.test_clip import FRAMES, SQUARE, write_square
from tests.transforms.test_graph import engine
from .reuse.helpers import Project, counts, record_digests, said

PARTS = {"part_size": 0.1}  # seven frames a part


def describe(clip):
    """The order of its dicts differs between clips."""
    n = int(clip.id[1])
    tensors = {"n": n, "ramp": np.arange(n, dtype=np.float16), "is_odd": n % 2 == 1}
    clip = clip.replace(tensors=dict(sorted(tensors.items(), reverse=n % 2)))
    return clip.replace(frame_tensors={"number": np.int16(frame_numbers(clip.frames))})


def numbers_in(*folders):
    clips = clipshard.open(list(folders)).arrays.videos("train")
    return {clip["id"]: clip["number"].tolist() for clip in clips}


def build(source, output, step, **options):
    options = {"workers": 1, "resume_key": "one"} | options
    return clipshard.build(source, output, transform=beam.Map(step), **options)


@pytest.fixture(scope="module")
def described(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("described")
    build(corpus, folder, describe, encoding="none", workers=2, **PARTS)
    return folder


def test_the_fields_come_back_with_the_types_that_the_step_gave(described, command):
    clips = list(clipshard.open(described).arrays.videos("train"))
    assert len(clips) == 6
    for clip in clips:
        n = int(clip["n"])
        assert "video" not in clip
        assert clip["number"].tolist() == list(range(100 * n, 100 * n + 10 + n))
        assert (clip["ramp"].tolist(), clip["is_odd"]) == (list(range(n)), n % 2)
    fields = [(f.name, f.dtype, f.shape) for f in load_info(str(described)).schema.fields]
    assert fields == [
        ("is_odd", "bool", ()),
        ("n", "int64", ()),
        ("number", "int16", ()),
        ("ramp", "float16", (None,)),
    ]
    assert command("verify", described).status == 0


def test_an_augment_is_refused_where_there_are_only_such_fields(described):
    with pytest.raises(OptionError, match="built with --encoding none"):
        clipshard.open(described).arrays.videos(augment=clipshard.Augment(flip_horizontal=True))


def test_the_five_transforms_write_the_bytes_of_two_workers(corpus, described, tmp_path):
    with engine() as p:
        _ = (
            p
            | transforms.ReadManifest(corpus, encoding="none", **PARTS)
            | transforms.PlanShards()
            | transforms.DecodeClips()
            | beam.Map(describe)
            | transforms.SerializeClips()
            | transforms.WriteShards(tmp_path)
        )
    assert shard_digests(tmp_path) == shard_digests(described)
    assert load_info(str(tmp_path)).step_fields == load_info(str(described)).step_fields


@pytest.mark.slow
@pytest.mark.parametrize(
    ("odd", "words", "shards"),
    [
        ({"x": np.zeros((1, 2), np.int8)}, r"x as int8 \[varying, 2\]", 1),
        ({"x": np.zeros((1, 3))}, r"x as float64 \[varying, 3\]", 6),
        ({}, "no x", 6),
    ],
)
def test_a_clip_that_disagrees_fails_the_job_with_both_named(corpus, tmp_path, odd, words, shards):
    def step(clip):
        return clip.replace(tensors=odd if clip.id == "v3" else {"x": np.zeros((1, 2))})

    stage = "Append" if shards == 1 else "Publish"
    with pytest.raises(BuildError, match=f"clip 'v3' {words}.*{stage}") as error:
        build_here(corpus, tmp_path, step, shards=shards, encoding="none")
    assert error.match(r"clip 'v[01245]' x as float64 \[varying, 2\] for each clip")
    assert not (tmp_path / "dataset.json").exists()


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_the_parts_of_a_clip_must_have_one_value_of_a_tensor(corpus, tmp_path, is_shuffled):
    step = beam.Map(lambda clip: clip.replace(tensors={"x": clip.part * (clip.id == "v2")}))
    if is_shuffled:
        step |= beam.Reshuffle()
    with pytest.raises(BuildError, match="the parts of clip 'v2' different values of x"):
        build_here(corpus, tmp_path, step, encoding="none", **PARTS)


@pytest.mark.slow
def test_a_resumed_build_has_the_bytes_of_an_unbroken_one(corpus, described, tmp_path):
    def stop(clip, seen=set()):  # noqa: B006
        seen.add(clip.id)
        assert len(seen) < 3
        return describe(clip)

    options = {"encoding": "none", **PARTS}
    for name in ("same", "other"):
        with pytest.raises(BuildError):
            build(corpus, tmp_path / name, stop, **options)
    assert build(corpus, tmp_path / "same", describe, **options).resumed == 2
    assert shard_digests(tmp_path / "same") == shard_digests(described)
    assert load_info(str(tmp_path / "same")).schema == load_info(str(described)).schema
    with pytest.raises(BuildError, match="no is_odd"):
        build(corpus, tmp_path / "other", lambda clip: clip, **options)


@pytest.mark.slow
def test_a_dataset_grows_and_says_if_the_addition_lacks_its_fields(corpus, described, tmp_path):
    rows, options = [{"id": "w2", "video": "v2.mp4", "label": "cat"}], {"video_root": corpus.parent}
    more = build_here(rows, tmp_path / "more", describe, like=described, **options)
    assert not any("differs" in note for note in load_info(str(more)).notes)
    found = numbers_in(described, more)
    assert sorted(numbers[0] for numbers in found.values()) == [0, 100, 200, 200, 300, 400, 500]
    bare = clipshard.build(rows, tmp_path / "bare", like=described, **options)
    assert said(bare, "differs in is_odd, n, number")


@pytest.mark.slow
def test_an_export_is_relabelled_without_the_step_or_the_videos(tmp_path, command):
    def step(clip):
        clip = clip.replace(tensors={"pose": np.float32(clip.fields["pose"])[None] / 2})
        return clip.replace(frame_tensors={"number": frame_numbers(clip.frames)})

    project = Project(tmp_path, videos=2)
    rows, options = [row | {"pose": "[2, 4]"} for row in project.rows], {"tensor": "pose", **PARTS}
    build_here(write_manifest(tmp_path / "a.csv", rows), project.old, step, **options)
    rows[0]["label"] = "fox"
    fresh = build_here(
        write_manifest(tmp_path / "a.csv", rows), tmp_path / "fresh", step, **options
    )
    result = project.reuse(rows)
    assert shard_digests(project.new) == shard_digests(fresh)
    assert said(result, "have pose as the step gave it")
    assert not said(result, "The new dataset has no")

    project.remove_videos()
    assert command("export", project.old, "--output", tmp_path / "out.csv").status == 0
    exported = list(csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig")))
    assert (exported[0]["pose"], "number" in exported[0]) == ("(stored)", False)
    exported[0]["label"] = "fox"
    result = project.reuse(exported, "mended")
    assert result.reused == counts(copied=2, relabelled=1)
    assert record_digests(tmp_path / "mended") == record_digests(fresh)
    mended, fresh = (load_info(str(each)) for each in (tmp_path / "mended", fresh))
    assert (mended.schema, mended.planned_schema) == (fresh.schema, fresh.planned_schema)


@pytest.mark.slow
def test_only_the_clips_that_are_not_copied_go_through_the_step(corpus, described, tmp_path):
    def only_new(clip):
        assert clip.id == "w2"
        return describe(clip)

    rows = [*csv.DictReader(corpus.open()), {"id": "w2", "video": "v2.mp4", "end": 0.2}]
    options = {"video_root": corpus.parent, "encoding": "none", **PARTS}
    result = build(rows, tmp_path / "new", only_new, reuse=described, **options)
    assert result.reused == counts(copied=6, decoded=1)
    fresh = build_here(rows, tmp_path / "fresh", describe, **options)
    assert shard_digests(tmp_path / "new") == shard_digests(fresh)


@pytest.mark.slow
def test_check_tries_the_fields(corpus):
    def odd(clip):
        return clip.replace(tensors={"x": 0.5 if clip.id == "v3" else 1})

    report = clipshard.check(corpus, transform=beam.Map(describe), encoding="none")
    assert report.ok
    assert 0 < report.estimated_bytes < 20_000
    report = clipshard.check(corpus, transform=beam.Map(odd))
    assert not report.ok
    assert said(report, "clip 'v3' x as float64 number")


def follow_square(clip):
    numbers = clip.timestamps // 100_000
    return clip.crop(8 + numbers, 5 * numbers, 32, 48)  # as large as the picture


@pytest.mark.slow
def test_objects_that_reuse_adds_to_a_cropped_dataset_lie_on_their_pixels(tmp_path, command):
    source, options = write_square(tmp_path), {"part_size": 0.02, **SQUARE}
    bare = options | {"objects": None, "masks": None}
    fresh = build_here(source, tmp_path / "fresh", follow_square, **options)
    old = build_here(source, tmp_path / "old", follow_square, **bare)
    assert clipshard.build(source, tmp_path / "new", reuse=old, **options).reused["copied"] == 1
    assert shard_digests(tmp_path / "new") == shard_digests(fresh)
    boxes = [corners(record.values["boxes"], (32, 48)) for record in records_of(tmp_path / "new")]
    assert len(boxes) > 1
    assert np.allclose(np.concatenate(boxes), [[4, 2, 12, 10]] * FRAMES, atol=1e-4)
    assert command("verify", tmp_path / "new").status == 0

    def shrink_and_pad(clip):
        return clip.replace(frames=clip.frames[:, ::2, ::2]).crop(0, 0, 32, 48)

    old = build_here(source, tmp_path / "shrunk", shrink_and_pad, **bare)
    with pytest.raises(BuildError):
        clipshard.build(source, tmp_path / "refused", reuse=old, **options)
    assert "a step resized its frames" in rejected_rows(tmp_path / "refused")[0]["reason"]


def test_flow_loses_the_motion_of_the_crop_and_is_never_silently_wrong_at_a_join(tmp_path):
    blocks = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
    scene = blocks.repeat(4, 0).repeat(4, 1)
    np.save(tmp_path / "a.npy", [np.roll(scene, (n, 3 * n), (0, 1)) for n in range(6)])
    rows = [{"video": "a.npy"}]
    options = {"video_root": tmp_path, "source_fps": 10, "flow": True, "part_size": 0.12}

    def flows(name, step):
        records = records_of(build_here(rows, tmp_path / name, step, **options))
        medians = (np.median(decode_flows(each.values["flow"]), (1, 2)) for each in records)
        return [each.round().tolist() for each in medians]

    fixed = flows("fixed", lambda clip: clip.crop(20, 20, 32, 32))
    assert len(fixed) > 1
    assert [flow for part in fixed for flow in part] == [[3, 1]] * 5 + [[0, 0]]
    assert not any("zero flow" in note for note in load_info(str(tmp_path / "fixed")).notes)
    moving = flows("moving", lambda clip: clip.crop(20, 20 + clip.timestamps // 10**5, 32, 32))
    assert moving == [[[2, 1]] * (len(part) - 1) + [[0, 0]] for part in fixed]
    assert said(
        clipshard.build(rows, tmp_path / "new", reuse=tmp_path / "moving", **options), "zero flow"
    )
    assert shard_digests(tmp_path / "new") == shard_digests(tmp_path / "moving")
    with pytest.raises(BuildError, match=r"at \(20, 0\) and the next at \(20, 1\)"):
        flows("jumping", lambda clip: clip.crop(20, clip.part, 32, 32))


class Describer(ModelHandler):
    """Notes each load of its model in a folder, under the name of the process."""

    def __init__(self, folder, batch):
        self.folder, self.batch = folder, batch

    def load_model(self):
        with (self.folder / str(os.getpid())).open("a") as file:
            file.write("loaded\n")
        return describe

    def batch_elements_kwargs(self):
        return {"min_batch_size": self.batch, "max_batch_size": self.batch}

    def run_inference(self, clips, model, inference_args=None):
        return list(map(model, clips))


@pytest.mark.slow
def test_run_inference_loads_its_model_once_a_worker(corpus, described, tmp_path):
    (loads := tmp_path / "loads").mkdir()
    step, options = RunInference(Describer(loads, 1)), {"encoding": "none", **PARTS}
    clipshard.build(corpus, tmp_path / "out", transform=step, workers=2, **options)
    assert len(load_info(str(tmp_path / "out")).shards) == 6
    assert [file.read_text() for file in loads.iterdir()] in (["loaded\n"], ["loaded\n"] * 2)
    assert shard_digests(tmp_path / "out") == shard_digests(described)


def test_a_keyed_handler_whose_batches_span_shards_changes_no_byte(corpus, described, tmp_path):
    class Reader(Describer):
        def run_inference(self, batch, model, inference_args=None):
            return [np.int16(frame_numbers(frames)) for frames in batch]

    handler = (
        KeyedModelHandler(Reader(tmp_path, 5))
        .with_preprocess_fn(lambda clip: (describe(clip), clip.frames))
        .with_postprocess_fn(lambda pair: pair[0].replace(frame_tensors={"number": pair[1]}))
    )
    built = build_here(corpus, tmp_path / "out", RunInference(handler), encoding="none", **PARTS)
    assert shard_digests(built) == shard_digests(described)
