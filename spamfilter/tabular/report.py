"""The results of `explanation`, laid out as titled rows of text."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

_SMALLEST_LOG = -700  # below this a joint is written from its logarithm, as a float would be 0


class TextBlock(NamedTuple):
    title: str
    rows: list[list[str]]


def format_prediction(result: Mapping[str, Any], title: str = "") -> TextBlock:
    """The verdict, over a column per class that holds its factors, joint and posterior."""
    labels = list(result["joint"])
    rows = [["", *labels]]
    for factor in result.get("factors", ()):
        rows.append([factor["factor"], *(_format_number(factor["values"].get(c)) for c in labels)])
    rows.append(["joint", *map(_format_from_log, result["log_joint"].values())])
    if result["posterior"]:
        rows.append(
            ["posterior", *(f"{probability:.2%}" for probability in result["posterior"].values())]
        )
    return TextBlock(
        title + (result["label"] or "no answer: every class has probability zero"), rows
    )


def format_predictions(results: Sequence[Mapping[str, Any]]) -> TextBlock:
    """A line for each row, with its label and posteriors."""
    labels = list(results[0]["joint"])
    rows = [["row", "label", *labels]]
    for number, result in enumerate(results, 1):
        probabilities = result["posterior"]
        cells = (f"{probabilities[label]:.2%}" if probabilities else "" for label in labels)
        rows.append([str(number), result["label"] or "?", *cells])
    return TextBlock("", rows)


def format_model(model: Mapping[str, Any]) -> Iterator[TextBlock]:
    """The structure, each attribute's table, and the scores."""
    structure = [["attribute", "parents"]]
    for table in model["tables"]:
        name = table["attribute"] + _format_network(model, table)
        structure.append([name, ", ".join(table["parents"]) or "-"])
    yield TextBlock(f"Structure, from {model['rows']} rows", structure)
    for table in model["tables"]:
        yield _format_table(table, _format_network(model, table))
    scores = model["scores"].items()
    yield TextBlock(
        "Scores", [[name, "-" if x is None else str(round(x, 4))] for name, x in scores]
    )


def _format_table(table: Mapping[str, Any], network: str) -> TextBlock:
    given, first = ", ".join(table["parents"]), table["rows"][0]
    term = f"({table['attribute']}{' | ' if given else ''}{given}){network}"
    if "counts" not in first:
        keys = [key for key in first if key != "given"]
        rows = [
            [row["given"][0], *(_format_number(row[key], 6) for key in keys)]
            for row in table["rows"]
        ]
        return TextBlock(f"f{term}", [[given, *keys], *rows])
    rows = [[given, *first["counts"], "total", "|", *first["probabilities"]]]
    for row in table["rows"]:
        counts = [*row["counts"].values(), sum(row["counts"].values())]
        cells = [f"{round(count, 2):.10g}" for count in counts]
        rows.append(
            [
                ", ".join(row["given"]),
                *cells,
                "|",
                *map(_format_number, row["probabilities"].values()),
            ]
        )
    return TextBlock(f"P{term}: counts | probabilities", rows)


def _format_network(model: Mapping[str, Any], table: Mapping[str, Any]) -> str:
    return "" if table["network"] is None else f" when {model['class']}={table['network']}"


def _format_number(value: float | None, digits: int = 4) -> str:
    return "" if value is None else f"{value:.{digits}g}"


def _format_from_log(log: float | None) -> str:
    if log is None:
        return "0"
    if abs(log) < -_SMALLEST_LOG:
        return _format_number(math.exp(log), 5)
    exponent, fraction = divmod(log / math.log(10), 1)
    return f"{10**fraction:.5g}e{exponent:+.0f}" if abs(exponent) < 1e9 else f"exp({log:.5g})"
