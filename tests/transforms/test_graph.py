"""The five transforms, in a pipeline of the user's own."""

import functools
import operator
from dataclasses import replace

import apache_beam as beam
import pytest
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to

from clipshard import pipeline
from clipshard.records.dataset import load_info
from clipshard.transforms import (
    BuildDataset,
    DecodeClips,
    PlanShards,
    ReadManifest,
    Row,
    SerializeClips,
    SerializedClip,
    WriteShards,
)
from tests.support.builds import numbers_by_id, rejected_rows, shard_digests, write_manifest
from tests.support.videos import write_video

OPTIONS = {"shards": 2, "part_size": 0.1}  # seven frames a part


def engine(*flags):
    """Beam's own engine. Plain `beam.Pipeline()` would try to download Prism."""
    return beam.Pipeline("FnApiRunner", PipelineOptions(list(flags)))


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for n in range(3):
        write_video(folder / f"{n}.mp4", 50, first=100 * n)
    (folder / "broken.mp4").write_text("not a video")
    spans = [(0, 1), (0.2, 0.6), (0.5, 2)]
    rows = [{"video": f"{n}.mp4", "start": a, "end": b} for n in range(3) for a, b in spans]
    return write_manifest(folder / "labels.csv", [*rows, {"video": "broken.mp4"}, {"video": "no"}])


@pytest.fixture(scope="module")
def reference(manifest):
    pipeline.build(manifest, manifest.parent / "built", **OPTIONS)
    return manifest.parent / "built"


def stages(manifest, output):
    first = ReadManifest(manifest, **OPTIONS)
    return [first, PlanShards(), DecodeClips(), SerializeClips(), WriteShards(output)]


def run(p, steps):
    tail = p
    for step in steps:
        tail = tail | step
    result = p.run()
    result.wait_until_finish()
    return result


def test_the_transforms_write_what_build_writes_and_count_it(manifest, reference, tmp_path):
    result = run(engine(), stages(manifest, tmp_path))
    assert shard_digests(tmp_path) == shard_digests(reference)
    assert rejected_rows(tmp_path) == rejected_rows(reference)
    assert not (tmp_path / ".clipshard").exists()
    counters = result.metrics().query(MetricsFilter().with_namespace("clipshard"))["counters"]
    assert {each.key.metric.name: each.committed for each in counters} == {
        "clips": 9,
        "frames": 3 * (25 + 10 + 37),
        "bytes": sum(shard.stat().st_size for shard in tmp_path.glob("*.tfrecord")),
        "rejected_missing": 1,
        "rejected_unreadable": 1,
    }


@pytest.mark.parametrize("flags", [[], ["--direct_num_workers=3"]], ids=["one", "three workers"])
def test_a_reshuffle_between_every_two_stages_changes_nothing(manifest, reference, tmp_path, flags):
    first, *rest = stages(manifest, tmp_path)
    steps = [each for n, step in enumerate(rest) for each in (f"{n}" >> beam.Reshuffle(), step)]
    run(engine(*flags), [first, *steps])
    assert shard_digests(tmp_path) == shard_digests(reference)
    assert len(rejected_rows(tmp_path)) == 2


def test_a_bundle_that_runs_twice_at_once_changes_nothing(manifest, reference, tmp_path):
    *first, write = stages(manifest, tmp_path)
    twice = beam.FlatMap(lambda record: [((record.place.shard, n), record) for n in range(2)])
    ungroup = beam.FlatMap(lambda group: group[1]).with_output_types(SerializedClip)
    steps = [*first, twice, beam.GroupByKey(), ungroup, write]
    run(engine("--direct_num_workers=4"), steps)
    assert shard_digests(tmp_path) == shard_digests(reference)
    assert len(rejected_rows(tmp_path)) == 2


def test_every_bundle_may_be_repeated(manifest, reference, tmp_path):
    run(engine("--direct_runner_bundle_repeat=1"), stages(manifest, tmp_path))
    assert shard_digests(tmp_path) == shard_digests(reference)


def test_a_wrong_option_or_order_is_refused_while_the_graph_is_built(manifest, reference):
    with pytest.raises(pipeline.OptionError, match="--fps is -1"):
        ReadManifest(manifest, fps=-1)
    with pytest.raises(
        pipeline.OptionError, match="SerializeClips must come after exactly one Dec"
    ):
        engine() | ReadManifest(manifest) | SerializeClips()
    with pytest.raises(pipeline.OutputError, match="already holds a dataset"):
        run(engine(), stages(manifest, reference))


def test_rows_may_be_divided_or_dropped_before_the_plan(manifest, tmp_path):
    def twice_or_never(row):
        return [replace(row, id=name) for name in "ab"] if row.position == 0 else []

    first, *rest = stages(manifest, tmp_path)
    run(engine(), [first, beam.FlatMap(twice_or_never).with_output_types(Row), *rest])
    assert set(numbers_by_id(tmp_path)) == {"a", "b"}
    assert "A step before PlanShards dropped 9 rows" in load_info(str(tmp_path)).notes


def test_a_mistyped_manifest_does_not_cost_the_old_dataset(reference):
    _, *rest = stages(reference, reference)
    with pytest.raises(pipeline.ManifestError, match="typo"):
        run(engine(), [ReadManifest("typo.csv", overwrite=True), *rest])
    assert (reference / "dataset.json").exists()


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def composite(manifest, output, **options):
    return [BuildDataset(manifest, output, **OPTIONS | options)]


def five(manifest, output, **options):
    return [ReadManifest(manifest, **OPTIONS | options), *stages(manifest, output)[1:]]


@pytest.mark.parametrize("flags", [[], ["--direct_runner_bundle_repeat=1"]])
def test_the_composite_writes_what_build_writes_and_gives_the_rejections(
    manifest, reference, tmp_path, flags
):
    with engine(*flags) as p:
        built = p | BuildDataset(manifest, tmp_path, **OPTIONS)
        found = built.rejections | beam.Map(lambda each: (each.source, each.kind))
        expected = [("labels.csv:11", "unreadable"), ("labels.csv:12", "missing")]
        assert_that(found, equal_to(expected), label="rejections")
        assert_that(built.output, equal_to([str(tmp_path)]), label="output")
    assert shard_digests(tmp_path) == shard_digests(reference)
    assert rejected_rows(tmp_path) == rejected_rows(reference)
    assert not (tmp_path / ".clipshard").exists()


def test_the_composite_takes_a_step(manifest, tmp_path):
    def top_of_the_first(clip):
        return [clip.replace(frames=clip.frames[:, :30])] if clip.id.startswith("0") else []

    with engine() as p:
        built = p | BuildDataset(manifest, tmp_path, transform=beam.FlatMap(top_of_the_first))
        kinds = built.rejections | beam.Map(lambda each: each.kind)
        assert_that(kinds, equal_to(["missing", "unreadable", *["filtered"] * 6]))
    assert load_info(str(tmp_path)).schema.streams[0].shape == (30, 96, 3)
    assert numbers_by_id(tmp_path)["0.mp4@200000-600000"] == list(range(5, 15))


@pytest.mark.parametrize("steps", [composite, five])
def test_a_dataset_is_overwritten_when_the_job_runs_and_not_before(
    manifest, reference, tmp_path, steps
):
    pipeline.build(manifest, tmp_path, shards=3, fps=5)
    (tmp_path / "notes.txt").write_text("mine")
    before, p = snapshot(tmp_path), engine()
    functools.reduce(operator.or_, steps(manifest, tmp_path, overwrite=True), p)
    assert snapshot(tmp_path) == before
    p.run().wait_until_finish()
    assert shard_digests(tmp_path) == shard_digests(reference)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("steps", [composite, five])
def test_a_stopped_build_is_overwritten_too(manifest, reference, tmp_path, steps):
    with pytest.raises(pipeline.TooManyRejectedError):
        pipeline.build(manifest, tmp_path, shards=2, fps=5, max_rejected=1)
    run(engine(), steps(manifest, tmp_path, overwrite=True))
    assert shard_digests(tmp_path) == shard_digests(reference)
    assert [path.name for path in tmp_path.glob(".clipshard/*")] == ["lock"]


@pytest.mark.parametrize("steps", [composite, five])
def test_nobody_elses_files_are_replaced(manifest, tmp_path, steps):
    (tmp_path / "train-00000-of-00002.tfrecord").write_text("mine")
    with pytest.raises(pipeline.OutputError, match="not clipshard's"):
        run(engine(), steps(manifest, tmp_path, overwrite=True))
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("steps", [composite, five])
def test_a_dataset_that_appears_after_the_graph_is_built_is_kept(manifest, tmp_path, steps):
    p = engine()
    functools.reduce(operator.or_, steps(manifest, tmp_path), p)
    pipeline.build(manifest, tmp_path, shards=2, fps=5)
    before = shard_digests(tmp_path)
    with pytest.raises(pipeline.OutputError, match="already holds a dataset"):
        p.run().wait_until_finish()
    assert shard_digests(tmp_path) == before


@pytest.mark.parametrize("steps", [composite, five])
def test_a_failed_job_with_an_empty_shard_runs_again_as_it_advises(manifest, tmp_path, steps):
    with pytest.raises(pipeline.TooManyRejectedError, match="with overwrite=True"):
        run(engine(), steps(manifest, tmp_path, shards=4, max_rejected=1))
    assert 0 in [path.stat().st_size for path in tmp_path.glob("*.tfrecord")]
    run(engine(), steps(manifest, tmp_path, shards=4, overwrite=True))
    assert len(numbers_by_id(tmp_path)) == 9


def test_a_composite_whose_step_failed_at_once_leaves_a_usable_folder(manifest, tmp_path):
    with pytest.raises(ZeroDivisionError):
        run(engine(), composite(manifest, tmp_path, transform=beam.Map(lambda clip: 1 / 0)))
    run(engine(), composite(manifest, tmp_path))
    assert len(numbers_by_id(tmp_path)) == 9


def test_a_hopeless_manifest_does_not_cost_the_composite_its_old_dataset(reference):
    before = snapshot(reference)
    with pytest.raises(pipeline.ManifestError, match="1 of 1 row cannot be used"):
        run(engine(), composite([{"video": "absent.mp4"}], reference, overwrite=True))
    assert snapshot(reference) == before
