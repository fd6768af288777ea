"""A model's predictions and tables, as plain data to print or write as JSON, and as DOT."""

import math
import sys
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from spamfilter._support.arrays import Floats
from spamfilter._support.terminal import escape_unprintable
from spamfilter.tabular.counting import Conditional
from spamfilter.tabular.model import (
    NO_ANSWER,
    LocalDistribution,
    TableClassifier,
    compute_posteriors,
    find_best_classes,
    map_by_label,
)

_LARGEST_LOG = math.log(sys.float_info.max) - 1e-9


def predictions(
    model: TableClassifier, cells: Floats, explain: bool = False
) -> Iterator[dict[str, Any]]:
    """Each row's result. Where every class has probability zero, it has no label or posterior."""
    labels, logs = model.table.labels, model.compute_log_joints(cells)
    results = zip(
        find_best_classes(logs).tolist(),
        logs,
        _compute_finite_exp(logs),
        compute_posteriors(logs),
        strict=True,
    )
    for row, (best, log_joints, joints, probabilities) in zip(cells.T, results, strict=True):
        result: dict[str, Any] = {
            "label": None if best == NO_ANSWER else labels[best],
            "joint": map_by_label(labels, joints),
            "posterior": None if best == NO_ANSWER else map_by_label(labels, probabilities),
            "log_joint": {
                label: value if math.isfinite(value) else None
                for label, value in map_by_label(labels, log_joints).items()
            },
        }
        if explain:
            result["factors"] = [
                {
                    "factor": text,
                    "values": map_by_label(
                        list(logs), _compute_finite_exp(np.array([*logs.values()]))
                    ),
                }
                for text, logs in model.compute_factors(row)
            ]
        yield result


def describe(model: TableClassifier) -> dict[str, Any]:
    """The model's tables, which name their parents, and its scores."""
    tables = [_describe_distribution(model, local) for local in model.distributions]
    heading = {"class": model.table.names[model.table.target], "rows": len(model.table)}
    return heading | {"tables": tables, "scores": model.compute_scores()}


def to_dot(model: TableClassifier) -> str:
    """The structure. A multinet has a cluster for each class."""
    graphs: dict[str | None, list[str]] = {}
    names = model.table.names
    for local in model.distributions:
        prefix = "" if local.label is None else f"{local.label}: "
        node = _quote_dot_string(prefix + names[local.table.column])
        lines = graphs.setdefault(local.label, [])
        lines.append(
            f"{node} [label={_quote_dot_string(names[local.table.column])}];"
            if prefix
            else f"{node};"
        )
        lines += [
            f"{_quote_dot_string(prefix + names[p])} -> {node};" for p in _get_parents(model, local)
        ]
    body = graphs.pop(None)
    for number, (label, lines) in enumerate(graphs.items()):
        title = f"label={_quote_dot_string(f'{names[model.table.target]} = {label}')};"
        body += [f"subgraph cluster_{number} {{", *(f"  {x}" for x in [title, *lines]), "}"]
    return "\n".join(["digraph {", *(f"  {line}" for line in body), "}"])


def _describe_distribution(model: TableClassifier, local: LocalDistribution) -> dict[str, Any]:
    table, attributes = local.table, model.discretizer.attributes
    parents = [attributes[parent] for parent in _get_parents(model, local)]
    rows: list[dict[str, Any]] = [
        {"given": list(values)} for values in product(*(parent.values for parent in parents))
    ]
    if isinstance(table, Conditional):
        values = attributes[table.column].values
        counts = table.counts if (table.counts % 1).any() else table.counts.astype(int)
        for key, array in ("counts", counts), ("probabilities", table.probabilities):
            for row, numbers in zip(rows, array.reshape(len(rows), -1), strict=True):
                row[key] = map_by_label(values, numbers)
    else:
        for key, numbers in table.get_statistics().items():
            for row, number in zip(rows, numbers.tolist(), strict=True):
                row[key] = number
    return {
        "attribute": attributes[table.column].name,
        "parents": [parent.name for parent in parents],
        "network": local.label,
        "rows": rows,
    }


def _get_parents(model: TableClassifier, local: LocalDistribution) -> tuple[int, ...]:
    return local.table.parents if isinstance(local.table, Conditional) else (model.table.target,)


def _compute_finite_exp(logs: Floats) -> Floats:
    """Products of densities can pass the largest float, and JSON has no infinity."""
    return np.asarray(np.exp(np.minimum(logs, _LARGEST_LOG)))


def _quote_dot_string(text: str) -> str:
    """A DOT string that is drawn as `text`, with no escape, entity or control character in it."""
    visible = escape_unprintable(text)
    return '"' + visible.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'
