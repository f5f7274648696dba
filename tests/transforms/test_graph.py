"""The five transforms, in a pipeline of the user's own."""

from dataclasses import replace

import apache_beam as beam
import pytest
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions

from clipshard import pipeline
from clipshard.records.dataset import load_info
from clipshard.transforms import (
    DecodeClips,
    PlanShards,
    ReadManifest,
    Row,
    SerializeClips,
    Shard,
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
    first, plan, *rest = stages(manifest, tmp_path)
    twice = beam.FlatMap(lambda shard: [((shard.name, n), shard) for n in range(2)])
    ungroup = beam.FlatMap(lambda group: group[1]).with_output_types(Shard)
    steps = [first, plan, twice, beam.GroupByKey(), ungroup, *rest]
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
