import math
from collections import Counter
from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from spamfilter.errors import InputError
from spamfilter.tabular import (
    K2,
    TAN,
    Attribute,
    AttributeTable,
    GivenNetwork,
    Multinet,
    NaiveBayes,
    bayes_rule,
    cross_validate,
    multinomial_likelihood,
    read_table,
    select_attributes,
)
from spamfilter.tabular.discretize import Discretizer, find_cut_points

KERNEL, BINNED = (partial(NaiveBayes, density=kind) for kind in ("kernel", "discretize"))
LEARNERS = [NaiveBayes, KERNEL, BINNED, K2, TAN, Multinet]
SEEDS = st.integers(0, 10_000)


def build_table(columns, sizes):
    """Columns a0, a1 and so on, the last being the class. A size of 0 makes one numeric."""
    attributes = [Attribute(f"a{n}", tuple(map(str, range(k)))) for n, k in enumerate(sizes)]
    last = len(sizes) - 1
    return AttributeTable(
        tuple(attributes), np.array(columns, dtype=float), last, tuple(range(last))
    )


def create_chain_table(seed, rows=2000, missing=0.0, length=5):
    """Each attribute is a noisy copy of the one before, and the first of the class."""
    rng = np.random.default_rng(seed)
    columns = [rng.integers(2, size=rows)]
    for _ in range(length):
        columns.append(np.where(rng.random(rows) < 0.6, columns[-1], rng.integers(3, size=rows)))
    table = build_table([*columns[1:], columns[0]], [3] * length + [2])
    table.cells[:-1][rng.random((length, rows)) < missing] = np.nan
    return table


def get_edges(model, label=None):
    tables = [part.table for part in model.distributions if part.label == label]
    return {(p, t.column) for t in tables for p in t.parents if p != model.table.target}


@given(SEEDS, st.sampled_from([30, 5000]))
def test_counting_many_tables_at_once_matches_counting_rows(seed, rows):
    table = create_chain_table(seed, rows, missing=0.1)
    for first, counts in Discretizer(table)(table.cells).count_each([0, 1, 2, 4], [5, 3]):
        seen = Counter(map(tuple, table.cells[[first, 5, 3]].T.tolist()))
        assert counts.ravel().tolist() == [seen[cell] for cell in np.ndindex(counts.shape)]


@given(SEEDS, st.sampled_from(["any", "tan", "multinet"]), st.sampled_from([0, 0.5]))
def test_a_missing_value_is_summed_over(seed, kind, alpha):
    table, rng = create_chain_table(seed, 40, missing=0.2), np.random.default_rng(seed)
    order = rng.permutation(6)
    pairs = [f"a{a}->a{b}" for n, a in enumerate(order) for b in order[:n] if rng.random() < 0.5]
    learn = {"any": partial(GivenNetwork, structure=",".join(pairs)), "tan": TAN}
    model = learn.get(kind, Multinet)(table, alpha=alpha)
    queries = create_chain_table(seed + 1, 6, missing=0.5).cells
    for row, logs in zip(queries.T, model.compute_log_joints(queries), strict=True):
        choices = [range(3) if np.isnan(value) else [value] for value in row]
        completions = np.array(list(product(*choices)), dtype=float).T
        assert np.exp(logs) == pytest.approx(
            np.exp(model.compute_log_joints(completions)).sum(axis=0)
        )


@pytest.mark.parametrize("learn", LEARNERS)
def test_the_factors_multiply_to_the_joint(numeric_weather, learn):
    for table in (numeric_weather, create_chain_table(0, 30, missing=0.3)):
        model = learn(table)
        for row, logs in zip(table.cells.T, model.compute_log_joints(table.cells), strict=True):
            factors = list(model.compute_factors(row))
            sums = [sum(factor.logs.get(label, 0) for factor in factors) for label in table.labels]
            assert sums == pytest.approx(logs)


def test_a_row_that_lacks_a_parent_is_shared_among_its_values():
    table = build_table([[0, 0, 1, np.nan], [0, 0, 1, 0], [0] * 4], [2, 2, 1])
    counts = GivenNetwork(table, "a0->a1").distributions[-1].table.counts
    assert counts[0] == pytest.approx(np.array([[2 + 2.5 / 3, 0], [0.5 / 3, 1]]))


@pytest.mark.parametrize("learn", [TAN, partial(K2, orders=1)])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_search_finds_a_planted_chain(learn, missing):
    assert get_edges(learn(create_chain_table(0, missing=missing))) == {
        (0, 1),
        (1, 2),
        (2, 3),
        (3, 4),
    }


def test_k2_keeps_to_its_parent_limit_and_gains_from_more_orders():
    rng = np.random.default_rng(0)
    a, b, label = rng.integers(2, size=(3, 2000))
    table = build_table([a + b, a, b, label], [3, 2, 2, 2])
    assert not get_edges(K2(table, max_parents=1))
    assert max(len(part.table.parents) for part in K2(table, max_parents=2).distributions) == 2
    assert (
        K2(table, orders=20).compute_scores()["MDL"] < K2(table, orders=1).compute_scores()["MDL"]
    )


def test_a_multinet_has_a_structure_for_each_class():
    a, b, label = np.random.default_rng(0).integers(2, size=(3, 500))
    model = Multinet(build_table([a, b, np.where(label, a, b), label], [2] * 4))
    assert (0, 2) in get_edges(model, "1")
    assert {(1, 2), (2, 1)} & get_edges(model, "0")


def test_a_table_beyond_the_limit_is_rejected_or_not_searched():
    table = build_table([np.arange(2000), np.arange(2000), np.arange(2000) % 2], [2000, 2000, 2])
    assert not get_edges(TAN(table))
    with pytest.raises(InputError, match="a1 would have more than 1,000,000 cells"):
        GivenNetwork(table, "a0->a1")


def test_summing_beyond_the_limit_is_rejected():
    pairs = [(a, b) for a in range(5) for b in range(a)]
    structure = ",".join(f"a{parent}->a{5 + n}" for n, pair in enumerate(pairs) for parent in pair)
    model = GivenNetwork(build_table(np.zeros((16, 1)), [20] * 5 + [2] * 11), structure)
    with pytest.raises(InputError, match="5 linked missing values"):
        model.predict(np.array([[np.nan]] * 5 + [[0]] * 11))


@pytest.mark.parametrize("learn", LEARNERS)
@pytest.mark.parametrize("filler", [0.1, np.nan])
def test_a_constant_or_empty_column_changes_nothing(learn, filler):
    table = create_chain_table(0, 200)
    padded = build_table([*table.cells[:-1], np.full(200, filler), table.classes], [3] * 5 + [0, 2])
    queries = padded.cells.copy()
    queries[5] = 7
    assert learn(padded).compute_log_joints(queries) == pytest.approx(
        learn(table).compute_log_joints(table.cells)
    )


@pytest.mark.parametrize("learn", [NaiveBayes, KERNEL])
def test_classes_with_one_value_one_row_or_no_rows_do_no_harm(learn):
    table = build_table([[1, 1, 1, 9, 10, 11, 20], [0, 0, 0, 1, 1, 1, 2]], [0, 4])
    assert learn(table).predict(np.array([[1.2, 10, 25], [np.nan] * 3])).tolist() == [0, 1, 2]


@pytest.mark.parametrize(("rows", "tolerance"), [(50, 1e-9), (5000, 0.01)])
def test_the_kernel_density_is_a_mean_of_normals(rows, tolerance):
    numbers, points = np.random.default_rng(0).normal(size=rows), np.linspace(-2, 2, 9)
    found = np.exp(
        KERNEL(build_table([numbers, [0] * rows], [0, 1])).compute_log_joints(
            np.array([points] * 2) * [[1], [0]]
        )
    )
    bandwidth = 1.06 * numbers.std(ddof=1) * rows**-0.2
    expected = norm.pdf(points[:, None], numbers, bandwidth).mean(axis=1)
    assert found[:, 0] == pytest.approx(expected, rel=tolerance)


def test_cuts_fall_between_classes_and_not_in_noise():
    numbers = np.arange(90.0)
    assert find_cut_points(numbers, np.arange(90) // 30).tolist() == [29.5, 59.5]
    assert find_cut_points(numbers, np.arange(90) % 2).tolist() == []


def test_selection_drops_copies_and_noise():
    rng = np.random.default_rng(0)
    label, noise = rng.integers(2, size=(2, 1000))
    strong, weak = (label ^ (rng.random(1000) < flips) for flips in (0.1, 0.2))
    table = build_table([strong, strong, 1 - strong, noise, weak, label], [2] * 6)
    assert select_attributes(table).predictors in [(0, 4), (1, 4), (2, 4)]


@pytest.mark.parametrize("learn", LEARNERS)
def test_with_nothing_selected_the_prior_decides(learn):
    table = select_attributes(build_table([[0, 0, 0], [0, 1, 1]], [1, 2]))
    assert learn(table).predict(table.cells).tolist() == [1, 1, 1]


def test_selection_inside_the_folds_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    table = build_table([*rng.integers(2, size=(400, 60)), np.arange(60) % 2], [2] * 401)
    assert cross_validate(select_attributes(table), NaiveBayes, 5).accuracy > 0.8
    assert cross_validate(table, lambda t: NaiveBayes(select_attributes(t)), 5).accuracy < 0.65


def test_many_attributes_do_not_underflow():
    table = build_table([[0, 1]] * 3001, [2] * 3001)
    logs = NaiveBayes(table).compute_log_joints(table.cells)
    assert logs[0, 0] == pytest.approx(math.log(1 / 2) + 3000 * math.log(2 / 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bayes_rule({"a": 0.5}, {"a": 0.5}), "do not sum to 1"),
        (lambda: bayes_rule({"a": 1}, {"a": 0}), "probability zero"),
        (lambda: bayes_rule({"a": 1}, {"a": 2}), "2 is not a probability"),
        (lambda: bayes_rule({"a": 1}, {"b": 1}), "same hypotheses"),
        (lambda: bayes_rule({"a": 0.5}, {"a": 1}, evidence=0.1), "more than the evidence"),
        (lambda: multinomial_likelihood(["z"], {"a": 1}), "the word 'z'"),
    ],
)
def test_impossible_probabilities_are_rejected(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_accuracy_is_level_with_wekas_on_the_public_tables(corpora):
    names = ("vote", "soybean", "iris", "diabetes")
    tables = [read_table(corpora / "tables" / f"{name}.arff") for name in names]
    found = [cross_validate(t, f).accuracy for t in tables for f in (NaiveBayes, KERNEL, K2, TAN)]
    assert np.mean(found) > 0.889


def test_spambase(corpora):
    assert cross_validate(read_table(corpora / "tables" / "spambase.data"), TAN).accuracy > 0.92
