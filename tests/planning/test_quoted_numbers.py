import pytest

from tests.manifests.helpers import catalog, has_note


@pytest.mark.parametrize(
    ("values", "dtype", "is_noted"),
    [
        (["3.25", "4"], "string", True),
        (["3.25", "n/a"], "string", True),
        (["3.25", 4.5], "float32", False),
        (["3", 4], "int64", False),
        (["007", "008"], "string", False),
        (["slow", "fast", "3"], "string", False),
    ],
)
def test_a_quoted_number_is_one_among_numbers_and_otherwise_noted(values, dtype, is_noted):
    found = catalog([{"speed": value} for value in values], feature="speed")
    assert (found.schema.field("speed").dtype, found.rejections) == (dtype, [])
    assert has_note(found, "speed is kept as text", "'3.25'", "without quotes") == is_noted
