from collections import defaultdict

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.storage.database import Database
from spamfilter.storage.tables import MergedRuns, SortedTable

ROWS = st.tuples(st.integers(-2, 2), st.integers(-2, 2))


@given(st.lists(st.dictionaries(st.integers(0, 30), ROWS, min_size=1), max_size=12))
def test_a_tally_is_the_sum_of_its_changes(changes):
    tally, expected = MergedRuns(Database(None, 0)), defaultdict(lambda: np.zeros(2, int))
    for change in changes:
        keys = sorted(change)
        tally.add(SortedTable(np.array(keys), np.array([change[key] for key in keys], np.int32)))
        for key, row in change.items():
            expected[key] += row
    keys = np.arange(32)
    for found in tally.lookup(keys, 2), tally.read_all(2).lookup(keys):
        assert found.tolist() == [expected[key].tolist() for key in range(32)]


@given(st.sets(st.integers(0, 2**63 - 1) | st.integers(0, 50), min_size=1), st.data())
def test_the_directory_finds_what_a_search_finds(keys, data):
    table = SortedTable.from_keys(np.array(sorted(keys)), 1)
    table.build_directory()
    queries = np.array([*keys, *data.draw(st.lists(st.integers(0, 2**63 - 1)))] * 201)
    rows, found = table.find(queries)
    assert found.tolist() == [key in keys for key in queries.tolist()]
    assert (table.keys[rows[found]] == queries[found]).all()
