"""The figures that the lectures print, to the digits that they print."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from spamfilter.naive_bayes.probability import smooth
from spamfilter.tabular import (
    TAN,
    GivenNetwork,
    NaiveBayes,
    bayes_rule,
    describe,
    multinomial_likelihood,
    parse_row,
    predictions,
    read_table,
)

EDGES = "outlook->temperature, outlook->windy, temperature->humidity"


def predict(model, row):
    return next(predictions(model, parse_row(model.table, row), explain=True))


def get_table_row(model, attribute, *given):
    (table,) = (table for table in describe(model)["tables"] if table["attribute"] == attribute)
    (row,) = (row for row in table["rows"] if row["given"] == list(given))
    return row


def get_probabilities(model, attribute, *given):
    return list(get_table_row(model, attribute, *given)["probabilities"].values())


def create_counted_table(parse_table, counts):
    """A table whose class "seen" has these counts of values, and whose class "unseen" has none."""
    values = [f"v{n}" for n in range(len(counts))]
    rows = "".join(f"{value},seen\n" * n for value, n in zip(values, counts, strict=True))
    return parse_table(
        f"@attribute a {{{','.join(values)}}}\n@attribute c {{seen,unseen}}\n@data\n{rows}"
    )


@pytest.mark.parametrize(
    ("row", "yes", "no", "digits"),
    [
        ("sunny,cool,high,true", 0.0053, 0.0206, 4),
        ("rainy,hot,high,false", 0.010582, 0.018286, 6),
        ("?,cool,high,true", 0.0238, 0.0343, 4),
    ],
)
def test_nominal_weather(weather, row, yes, no, digits):
    result = predict(NaiveBayes(weather, alpha=0), row)
    assert [round(joint, digits) for joint in result["joint"].values()] == [yes, no]
    assert result["label"] == "no"


def test_nominal_weather_posterior(weather):
    result = predict(NaiveBayes(weather, alpha=0), "sunny,cool,high,true")
    assert round(result["posterior"]["yes"], 3) == 0.205


def test_a_value_missing_in_training_leaves_the_counts_and_the_denominator(tables, parse_table):
    text = (tables / "weather.nominal.arff").read_text().replace("\nsunny,", "\n?,", 1)
    model = NaiveBayes(parse_table(text), alpha=0)
    assert get_probabilities(model, "outlook", "no") == [2 / 4, 0, 2 / 4]
    assert get_probabilities(model, "humidity", "no") == [4 / 5, 1 / 5]


def test_numeric_weather(numeric_weather):
    model = NaiveBayes(numeric_weather, alpha=0)
    temperature = get_table_row(model, "temperature", "yes")
    assert (temperature["mean"], round(temperature["deviation"], 1)) == (73, 6.2)
    result = predict(model, "sunny,66,90,true")
    factors = {factor["factor"]: factor["values"] for factor in result["factors"]}
    assert factors["f(temperature=66 | play)"] == approx({"yes": 0.0340, "no": 0.0279}, abs=5e-5)
    assert factors["f(humidity=90 | play)"] == approx({"yes": 0.0221, "no": 0.0380}, abs=5e-5)
    assert result["joint"] == approx({"yes": 0.000036, "no": 0.000136}, abs=5e-7)


def test_laplace(parse_table):
    # The lecture's 0, 4 and 3 add up to 7, yet it divides by 9 + 3, as for a class of 9 records.
    assert smooth(np.array([0, 4, 3]), 9, 1, 3) == approx([1 / 12, 5 / 12, 4 / 12])
    assert get_probabilities(
        NaiveBayes(create_counted_table(parse_table, [0, 4, 3])), "a", "seen"
    ) == approx([0.1, 0.5, 0.4])
    model = NaiveBayes(create_counted_table(parse_table, [0, 10, 990]))
    assert get_probabilities(model, "a", "seen") == approx([1 / 1003, 11 / 1003, 991 / 1003])
    assert get_probabilities(model, "a", "unseen") == approx([1 / 3] * 3)


def test_m_estimate(weather):
    priors = {"outlook": {"sunny": 0.5, "overcast": 0.2, "rainy": 0.3}}
    model = NaiveBayes(weather, m=2, priors=priors)
    assert get_probabilities(model, "outlook", "no") == approx([4 / 7, 0.4 / 7, 2.6 / 7])
    laplace = get_probabilities(NaiveBayes(weather), "outlook", "no")
    assert get_probabilities(NaiveBayes(weather, m=3), "outlook", "no") == approx(laplace)


def test_canvas_down(tables):
    model = NaiveBayes(read_table(tables / "canvas.csv"))
    assert get_table_row(model, "Monday", "T")["probabilities"]["T"] == approx(1 / 2)
    assert get_table_row(model, "Monday", "F")["probabilities"]["T"] == approx(3 / 5)
    assert get_table_row(model, "Win", "T")["probabilities"]["T"] == approx(1 / 6)


def test_buys_a_computer(tables):
    model = NaiveBayes(read_table(tables / "buys-computer.csv"), alpha=0)
    result = predict(model, "31-40,medium,yes,fair")
    assert result["factors"][0]["values"] == approx({"yes": 0.6, "no": 0.4})
    assert result["joint"] == approx({"yes": 0.6 * 5 / 81, "no": 0.4 / 128})


def test_meningitis():
    belief = bayes_rule({"ill": 1 / 50_000}, {"ill": 0.5}, evidence=1 / 20)
    assert belief.posterior["ill"] == approx(0.0002)


def test_volleyball():
    belief = bayes_rule({"A": 0.65, "B": 0.35}, {"A": 0.30, "B": 0.75})
    assert belief.joint == approx({"A": 0.195, "B": 0.2625})
    assert belief.posterior["B"] == approx(0.2625 / 0.4575)


@pytest.mark.parametrize(("text", "expected"), [("A A A", 0.422), ("A A A B B", 0.264)])
def test_multinomial_document(text, expected):
    assert round(multinomial_likelihood(text.split(), {"A": 0.75, "B": 0.25}), 3) == expected


@pytest.mark.parametrize(
    ("edges", "cell", "expected"),
    [
        ("", ["play"], [0.633, 0.367]),
        ("", ["outlook", "yes"], [0.238, 0.429, 0.333]),
        ("", ["outlook", "no"], [0.538, 0.077, 0.385]),
        ("", ["humidity", "no"], [0.750, 0.250]),
        (EDGES, ["temperature", "yes", "rainy"], [0.111, 0.556, 0.333]),
        (EDGES, ["temperature", "no", "sunny"], [0.556, 0.333, 0.111]),
        (EDGES, ["humidity", "yes", "cool"], [0.125, 0.875]),
        (EDGES, ["humidity", "no", "hot"], [0.833, 0.167]),
    ],
)
def test_network_tables(weather, edges, cell, expected):
    assert [round(p, 3) for p in get_probabilities(GivenNetwork(weather, edges), *cell)] == expected


@pytest.mark.parametrize(("edges", "size"), [("", 1 + 4 + 4 + 2 + 2), (EDGES, 1 + 4 + 12 + 6 + 6)])
def test_network_scores(weather, edges, size):
    model = GivenNetwork(weather, edges)
    cells = (
        (count, row["probabilities"][value])
        for table in describe(model)["tables"]
        for row in table["rows"]
        for value, count in row["counts"].items()
    )
    fit = sum(count * math.log(p) for count, p in cells)
    expected = {"LL": fit, "K": size, "AIC": size - fit, "MDL": size / 2 * math.log(14) - fit}
    assert model.compute_scores() == approx(expected)


def test_mutual_information_finds_the_lectures_network(weather):
    found, given = TAN(weather, score="ll"), GivenNetwork(weather, EDGES)
    assert {p.table.family for p in found.distributions} == {
        p.table.family for p in given.distributions
    }
