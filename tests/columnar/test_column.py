import pickle
import random
from fractions import Fraction

import numpy as np
import pytest

from clipshard.columnar import Column, TextMap, first_seen, linked
from clipshard.columnar.column import BLOCK
from clipshard.disjoint import DisjointSets
from clipshard.manifests.cells import Untyped
from clipshard.manifests.rows import Row
from clipshard.records.spans import Span
from clipshard.storage import File, GoneFile

COUNT = 2 * BLOCK + 7


def row(n):
    """The first block is regular, and the second mixes types and gaps."""
    is_odd = n >= BLOCK and n % 3 == 0
    return Row(
        source=f"labels.csv:{n}",
        file=(None if n % 2 else GoneFile("/gone", 0, 0.0)) if is_odd else File(f"/{n}", n, n / 3),
        span=Span(Fraction(n, 7), None if is_odd else Fraction(n + 1)),
        text=Untyped(n) if is_odd else ["", "\0\n", "é😀", "\ud83d", "\ude00"][n % 5] * (n % 3),
        extras={"weight": [1, 1.0, True][n % 3]},
    )


@pytest.fixture(scope="module")
def rows():
    return list(map(row, range(COUNT)))


@pytest.fixture(scope="module")
def column(rows):
    return Column(rows)


def test_what_comes_out_is_what_went_in_with_its_types(rows, column):
    def types(values):
        return [(type(it.file), type(it.text), type(it.extras["weight"])) for it in values]

    assert list(column) == rows
    assert types(column) == types(rows)
    assert pickle.loads(pickle.dumps(column)) == rows


def test_a_field_is_none_where_something_on_its_way_is(rows, column):
    assert list(column.each("file.path")) == [it.file and it.file.path for it in rows]


def test_it_takes_indices_in_any_order_with_repeats(rows, column):
    indices = np.random.default_rng(0).integers(0, COUNT, BLOCK + 9)
    assert list(column.take(indices)) == [rows[at] for at in indices]
    assert list(column.take(np.sort(indices), "text")) == [rows[at].text for at in sorted(indices)]
    assert list(column.take(indices[:0])) == []


def test_it_is_a_sequence(rows, column):
    assert (column[BLOCK], column[-1], column[::-999]) == (rows[BLOCK], rows[-1], rows[::-999])
    assert list(reversed(column)) == rows[::-1]
    assert len(column + rows[:3]) == len(column) + 3 == COUNT + 3
    with pytest.raises(IndexError):
        column[COUNT]


def test_first_seen_tells_apart_values_that_share_a_hash():
    assert hash(-1) == hash(-2)
    values, firsts = random.Random(0).choices(range(-2, BLOCK), k=COUNT), {}
    values += [-1, -2, -1]
    assert first_seen(values).tolist() == [firsts.setdefault(v, n) for n, v in enumerate(values)]
    assert first_seen([]).tolist() == []


def test_a_text_map_is_a_dictionary_in_which_the_first_of_equal_keys_counts():
    keys = random.Random(0).choices([None, "", "\ud83d", *map(str, range(BLOCK))], k=COUNT)
    expected = {}
    for number, key in enumerate(keys):
        expected.setdefault(key, number)
    expected.pop(None, None)
    found = pickle.loads(pickle.dumps(TextMap(keys, range(COUNT))))
    for each in expected, found:
        each.setdefault("7", -1)
        each.setdefault("new", -1)
    assert list(found.items()) == list(expected.items())
    assert len(found) == len(expected)
    assert not any(f"{key}?" in found or key in TextMap() for key in expected)


@pytest.mark.parametrize("spread", [150, 400, 2000])
def test_linked_joins_items_through_any_chain_of_keys(spread):
    draw, sets = random.Random(spread), DisjointSets()
    items = [(draw.randrange(spread), draw.randrange(spread)) for _ in range(300)]
    for first, second in items:
        sets.join(f"a{first}", f"b{second}")
    expected = first_seen(sets.leader(f"a{first}") for first, _ in items)
    assert linked(items, kinds=2).tolist() == expected.tolist()
