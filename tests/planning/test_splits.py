from collections import Counter, defaultdict

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.manifests.helpers import has_note, splits_by_id

SHARES = "train=0.8,val=0.2"


def videos(count, classes=1, **fields):
    return [{"video": f"{n}.mp4", "label": n % classes, **fields} for n in range(count)]


def counts(found):
    return Counter(entry.split for entry in found.clips)


def test_every_class_gets_its_shares(plan):
    found = plan(videos(60, classes=3), split="train=0.7,val=0.2,test=0.1")
    assert Counter((each.labels[0], each.split) for each in found.clips) == {
        (label, split): clips
        for label in range(3)
        for split, clips in {"train": 14, "val": 4, "test": 2}.items()
    }


def test_small_classes_add_up_to_the_shares_and_all_stay_in_train(plan):
    found = plan(videos(50, classes=25), split=SHARES)
    assert counts(found) == {"train": 40, "val": 10}
    assert len({each.labels for each in found.clips if each.split == "train"}) == 25


def test_one_large_group_does_not_upset_the_shares(plan):
    rows = [row | {"group": "big" if n < 25 else n} for n, row in enumerate(videos(50))]
    for seed in range(5):
        assert counts(plan(rows, split=SHARES, split_seed=seed)) == {"train": 40, "val": 10}


def test_the_deal_is_pinned_and_follows_the_seed_but_not_the_order(plan):
    def val(rows, **options):
        found = plan(rows, split=SHARES, **options)
        return sorted(each.id for each in found.clips if each.split == "val")

    assert val(videos(10)) == val(videos(10)[::-1]) == ["3.mp4", "8.mp4"]
    assert val(videos(10), split_seed=1) != val(videos(10))


def test_rows_with_no_split_are_divided_or_else_train(plan):
    test = [{"video": "t.mp4", "split": "test"}]
    named = [{"video": "n.mp4", "split": "train"}]
    assert counts(plan(videos(10) + test + named, split=SHARES)) == {
        "train": 9,
        "val": 2,
        "test": 1,
    }
    assert counts(plan(videos(10, split="train") + test, split=SHARES))["val"] == 2
    assert counts(plan(videos(10) + test)) == {"train": 10, "test": 1}


def test_a_row_follows_its_group_into_a_named_split(plan):
    rows = [{"video": "a.mp4", "group": "g", "split": "test"}, {"video": "b.mp4", "group": "g"}]
    assert splits_by_id(plan(rows, split=SHARES))["b.mp4"] == "test"


def test_no_split_is_left_empty_without_a_note(plan):
    assert counts(plan(videos(2), split=SHARES)) == {"train": 1, "val": 1}
    assert has_note(plan(videos(5, group="one"), split=SHARES), "left val empty")


def test_the_manifests_own_leaks_are_noted(plan):
    rows = [{"video": "a.mp4", "group": "g", "split": split} for split in ("Train", "val", "train")]
    found = plan(rows)
    assert has_note(found, "share 1 video: a.mp4 (train, val)")
    assert has_note(found, "share 1 group: g (train, val)")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 12), st.none() | st.integers(0, 8)), min_size=1))
def test_a_video_or_group_is_never_divided(plan, pairs):
    rows = [
        {"video": f"{video}.mp4", "group": group, "start": n, "label": n % 3}
        for n, (video, group) in enumerate(pairs)
    ]
    seen = defaultdict(set)
    for entry in plan(rows, split="a=0.5,b=0.3,c=0.2").clips:
        seen[entry.rows[0].video].add(entry.split)
        seen[entry.rows[0].group or entry.id].add(entry.split)
    assert {len(splits) for splits in seen.values()} == {1}
