"""Each loader gives a view's own items, in order. The frameworks are imported inside the tests."""

import numpy as np
import pytest

import clipshard
from tests.benchmarks.test_benchmarks import run
from tests.reader.tracked import Seen, tracked_clip, write_tracked
from tests.support.rich import write_rich_dataset

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("error::UserWarning")]


@pytest.fixture
def view(tmp_path):
    folder = write_rich_dataset(tmp_path / "out")

    def make(**options):
        flip = clipshard.Augment(flip_horizontal=True)
        draws = {"random": True, "augment": flip, "shuffle": True, "seed": 1, "repeat": 3}
        return clipshard.open(folder).arrays.clips(num_frames=4, crop=12, **draws, **options)

    return make


def assert_same(items, expected):
    for item, wanted in zip(items, expected, strict=True):
        assert item.keys() == wanted.keys()
        for key in wanted:
            np.testing.assert_array_equal(np.asarray(item[key]), wanted[key], key)


@pytest.mark.parametrize(("workers", "context"), [(0, None), (2, "fork"), (1, "spawn")])
def test_a_dataloader_resumes_with_any_number_of_workers(view, workers, context):
    from torch.utils.data import DataLoader

    rest = view(batch_size=3, start_step=3)
    loader = DataLoader(rest, batch_size=None, num_workers=workers, multiprocessing_context=context)
    assert_same(loader, list(view(batch_size=3))[3:])


def test_a_dataloader_batches_single_samples_as_the_view_would(view):
    from torch.utils.data import DataLoader

    keys = {key: key for key in ("id", "video", "label", "mask", "length", "pose", "score")}
    assert_same(DataLoader(view(keys=keys), batch_size=2), view(keys=keys, batch_size=2))


def test_a_dataloader_stacks_any_numbers_of_objects_with_max_objects(tmp_path):
    from torch.utils.data import DataLoader

    frames = {"none": [[], None], "two": [[Seen(5)], [Seen(2, (20, 4, 30, 12)), Seen(5)]]}
    data = clipshard.open(write_tracked(tmp_path, [tracked_clip(*it) for it in frames.items()]))
    options = {"size": 2, "max_objects": 3, "augment": clipshard.Augment(pad=2), "seed": 1}
    (batch,) = DataLoader(data.arrays.windows(**options), batch_size=2)
    assert batch["object_ids"].tolist() == [[[-1] * 3] * 2, [[-1, 5, -1], [2, 5, -1]]]
    assert_same([batch], data.arrays.windows(batch_size=2, **options))


def test_grains_dataloader_restores_its_place_in_a_view_that_is_made_anew(view):
    import grain

    def iterator():
        batches = view(batch_size=3)
        sampler = grain.samplers.SequentialSampler(len(batches))
        return iter(grain.DataLoader(data_source=batches, sampler=sampler))

    first, second = iterator(), iterator()
    for _ in range(3):
        next(first)
    second.set_state(first.get_state())
    assert_same(second, list(view(batch_size=3))[3:])


def test_a_tiny_run_of_the_benchmark_against_torchcodec_fills_its_table(shared):
    printed = run("benchmarks.reading", "--tiny", "--only", "arrays", "source")
    assert "| Shuffled clips |" in printed
    assert "| 720p | torchcodec |" in printed
