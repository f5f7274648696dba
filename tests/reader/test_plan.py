import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from clipshard.reader.core.memory import fitting
from clipshard.reader.core.plan import Task, make_plan
from clipshard.reader.core.sampling import ClipSampler, Sampler, WindowSampler
from clipshard.reader.core.table import ClipTable
from clipshard.records.index import IndexEntry, PartSize

FRAME_BYTES = 100


def table_of(files):
    """`files` has a list of clips for each file, and a clip is its parts' numbers of frames."""

    def entries(clips):
        offset = 0
        for clip in clips:
            parts = tuple(PartSize(frames * FRAME_BYTES, frames) for frames in clip)
            yield IndexEntry(id="", offset=offset, parts=parts)
            offset += sum(clip) * FRAME_BYTES

    return ClipTable.of((str(number), list(entries(clips))) for number, clips in enumerate(files))


def served(plan, table, sampler):
    """(clip, sample) for everything that the plan's tasks would give, in their order."""
    clip_at = {place: n for n, place in enumerate(zip(table.file, table.offset, strict=True))}
    for task in map(Task._make, zip(*plan.tasks, strict=True)):
        first = clip_at[task.file, task.offset]
        yield from ((first, number) for number in range(task.first, task.last))
        for clip in range(first, first + task.records):
            assert (table.parts[clip], table.file[clip]) == (1, task.file)
            yield from ((clip, number) for number in range(sampler.count(table.frames[clip])))


small = st.integers(1, 5)
samplers = (
    st.just(Sampler())
    | st.builds(ClipSampler, size=small, views=small)
    | st.builds(
        WindowSampler, size=small, stride=small, shift=small, horizon=small, pads=st.booleans()
    )
)
a_clip = st.lists(st.integers(1, 12), min_size=1, max_size=3)


@settings(max_examples=100)
@given(
    files=st.lists(st.lists(a_clip, min_size=1, max_size=5), max_size=3),
    sampler=samplers,
    readers=st.integers(1, 9),
    excerpt_bytes=st.none() | st.integers(50, 1000),
    run_bytes=st.integers(1, 5000),
)
def test_readers_share_every_sample_once_and_in_order(
    files, sampler, readers, excerpt_bytes, run_bytes
):
    table, shares = table_of(files), []
    for index in range(readers):
        plan = make_plan(
            table,
            sampler,
            shard=(index, readers),
            excerpt_bytes=excerpt_bytes,
            least_run_bytes=run_bytes,
        )
        shares.append(list(served(plan, table, sampler)))
    counts = sampler.count(table.frames)
    everything = [(clip, n) for clip, count in enumerate(counts) for n in range(count)]
    assert [sample for share in shares for sample in share] == everything
    sizes = list(map(len, shares))
    assert max(sizes) - min(sizes) <= getattr(sampler, "views", 1)


def test_the_plan_of_many_clips_stays_small():
    table = table_of([[[300]] * 24] * 2000)
    assert len(make_plan(table, Sampler()).tasks.file) < 8000


def test_a_long_clip_is_held_in_excerpts_of_bounded_size():
    table = table_of([[[50_000] * 4]])
    plan = make_plan(table, WindowSampler(size=10), excerpt_bytes=100_000)
    assert (plan.tasks.last - plan.tasks.first).sum() == 200_000 - 9
    assert plan.held_bytes.max() <= 100_000 + 9 * FRAME_BYTES


def test_a_buffer_holds_what_fits_whichever_elements_come():
    assert fitting(np.array([1, 5, 1, 4, 1]), 10) == 3
    assert fitting(np.array([50, 1]), 10) == 1
