import pytest

from clipshard.errors import OptionError
from tests.manifests.helpers import catalog, read, touch


@pytest.fixture
def rows(tmp_path):
    touch(tmp_path, *(f"{n}.mp4" for n in range(20)))
    return [{"video": str(tmp_path / f"{n}.mp4"), "Subject": f"p{n % 5}"} for n in range(20)]


@pytest.mark.parametrize(("name", "column"), [("subject", None), ("who", "who=Subject")])
def test_a_subject_that_is_kept_as_a_feature_still_groups(rows, name, column):
    found = catalog(rows, split="train=0.8,val=0.2", feature=name, column=column)
    places = sorted({(clip.extras[name], clip.split) for clip in found.clips})
    assert sorted(split for _, split in places) == ["train"] * 4 + ["val"]


def test_a_subject_that_is_the_label_does_not_group(rows):
    assert read(rows, feature="subject", column="label=subject").rows[0].group is None


@pytest.mark.parametrize("other", ["path", "Video"])
def test_one_field_cannot_come_from_two_columns(rows, other):
    with pytest.raises(OptionError, match="both top and side as the video"):
        read(rows, column=["video=top", f"{other}=side"])
