"""The rows to classify: one that is typed, or a file of them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from spamfilter._support.arrays import Floats
from spamfilter.errors import InputError
from spamfilter.table_io import HeaderHints, Rows
from spamfilter.tabular.columns import MISSING, find_number_error, find_value, to_cells, to_nominal
from spamfilter.tabular.numerals import is_number, parse_number
from spamfilter.tabular.raw import RawColumn, collect_columns
from spamfilter.tabular.reading import Source, drop_unlabelled_rows, fill_cells, open_rows
from spamfilter.tabular.table import Attribute, AttributeTable, find_column, normalize_text, unquote

_PIECE = re.compile(r"""(?:(?<![^\s,;=])(?:'[^']*'|"[^"]*")|[^,;])+|(?<![^,;])(?![^,;])""")
_PAIR = re.compile(r"(.*?[^<>=\s])\s*=(.*)", re.DOTALL)  # "<=30" alone is a value
_MAX_NOTED = 5


def parse_row(
    table: AttributeTable, row: str | Mapping[str, object], decimal: str | None = None
) -> Floats:
    """One row of cells, from "outlook=sunny, windy=true", bare values in order, or a mapping.

    An attribute that the row leaves out is missing.
    """
    if not isinstance(row, str):
        names, texts = list(row), ["?" if v is None else str(v) for v in row.values()]
        columns = _find_columns(table, names)
    elif pairs := _split_pairs(row):
        columns, texts = _find_columns(table, [name for name, _ in pairs]), [t for _, t in pairs]
    else:
        texts = row.split(";") if ";" in row else _PIECE.findall(row)
        columns = _get_positional_columns(table, len(texts))
    cells = np.full((len(table.attributes), 1), np.nan)
    for column, text in zip(columns, texts, strict=True):
        if column in table.predictors:
            cells[column] = _parse_cell(table.attributes[column], text, decimal or ".")
    return cells


def read_rows(
    table: AttributeTable, path: Source, decimal: str | None = None, encoding: str | None = None
) -> tuple[Floats, Sequence[str]]:
    """The cells of a file of rows, and notes on it. A value that `table` lacks is missing."""
    with open_rows(path, _create_header_hints(table), encoding) as rows:
        return _convert_cells(table, _match_columns(table, rows), decimal, rows.notes), rows.notes


def read_test_table(
    table: AttributeTable, path: Source, decimal: str | None = None, encoding: str | None = None
) -> AttributeTable:
    """Labelled rows in the layout of `table`. A class that it lacks comes after its own."""
    with open_rows(path, _create_header_hints(table), encoding) as rows:
        found, classes = _match_columns(table, rows), table.attributes[table.target]
        if table.target not in found:
            raise InputError(f"a test file needs the class, {classes.name}")
        kept = drop_unlabelled_rows([*found.values()], [*found].index(table.target), rows.notes)
        found = dict(zip(found, kept, strict=True))
        cells = _convert_cells(table, found, decimal, rows.notes)
        values = to_nominal(found[table.target]).values
        if new := tuple(value for value in values if find_value(classes, value) is None):
            rows.notes.append(
                f"no training row has the class {_format_examples(new)}, so those are errors"
            )
        classes = Attribute(classes.name, classes.values + new)
        cells[table.target] = to_cells(found[table.target], classes, ".")
    attributes = tuple(classes if n == table.target else a for n, a in enumerate(table.attributes))
    return replace(table, attributes=attributes, cells=cells, notes=tuple(rows.notes))


def _match_columns(table: AttributeTable, rows: Rows) -> dict[int, RawColumn]:
    """The file's columns, under the indexes of their attributes in `table`."""
    found = [column for column in collect_columns(rows) if column.name or not rows.has_header]
    if rows.has_header:
        found = _drop_extra_columns(table, found, rows.notes)
        indexes = _find_columns(table, [column.name for column in found])
        if absent := [table.names[n] for n in table.predictors if n not in indexes]:
            rows.notes.append(
                f"there is no column for {_format_examples(absent)}: missing in every row"
            )
    else:
        indexes = _get_positional_columns(table, len(found), rows.blank_column_count)
    return dict(zip(indexes, found, strict=True))


def _convert_cells(
    table: AttributeTable, found: dict[int, RawColumn], decimal: str | None, notes: list[str]
) -> Floats:
    columns = {n: (found[n], table.attributes[n]) for n in found if n in table.predictors}
    unknown: list[str] = []
    shape = len(table.attributes), len(next(iter(found.values())).ids)
    cells = fill_cells(shape, columns, decimal, unknown)
    if unknown:
        notes.append(f"took values that the table lacks as missing: {_format_examples(unknown)}")
    return cells


def _format_examples(things: Sequence[str]) -> str:
    return ", ".join(things[:_MAX_NOTED]) + (", ..." if len(things) > _MAX_NOTED else "")


def parse_priors(texts: Sequence[str]) -> dict[str, dict[str, float]]:
    """Value priors, from texts such as "outlook: sunny=0.5, overcast=1/4, rainy=1/4"."""
    priors = {}
    for text in texts:
        name, _, values = text.partition(":")
        if not (pairs := _split_pairs(values)):
            raise InputError(f"write {text!r} as 'attribute: value=p, value=p'")
        priors[name] = {unquote(value): _parse_fraction(prior) for value, prior in pairs}
    return priors


def _parse_fraction(text: str) -> float:
    above, _, below = text.partition("/")
    return parse_number(above) / (parse_number(below or "1") or np.nan)


def _split_pairs(text: str) -> list[tuple[str, str]]:
    """The pairs in "a=1, b=2", or none if it does not start with one. Values may hold commas."""
    pairs: list[tuple[str, str]] = []
    for piece in filter(str.strip, _PIECE.findall(text)):
        if match := _PAIR.fullmatch(piece):
            pairs.append((match[1].strip(), match[2]))
        elif pairs:
            pairs[-1] = pairs[-1][0], f"{pairs[-1][1]},{piece}"
        else:
            break
    return pairs


def _drop_extra_columns(
    table: AttributeTable, columns: list[RawColumn], notes: list[str]
) -> list[RawColumn]:
    """Once every attribute has its column, an unknown name is an extra and not a misspelling."""
    present = {normalize_text(column.name) for column in columns}
    if any(normalize_text(table.names[column]) not in present for column in table.predictors):
        return columns
    known = set(map(normalize_text, table.names))
    notes += [
        f"left out {c.name}: no such attribute"
        for c in columns
        if normalize_text(c.name) not in known
    ]
    return [column for column in columns if normalize_text(column.name) in known]


def _find_columns(table: AttributeTable, names: Sequence[str]) -> Sequence[int]:
    columns = [find_column(table.names, name) for name in names]
    if len(set(columns)) < len(columns):
        raise InputError(f"{table.names[max(columns, key=columns.count)]} is given twice")
    return columns


def _get_positional_columns(table: AttributeTable, count: int, blanks: int = 0) -> Sequence[int]:
    """The columns of a row without names, which may leave out the class and unused columns."""
    all_columns = list(range(len(table.attributes)))
    for columns in all_columns, [c for c in all_columns if c != table.target], [*table.predictors]:
        if count <= len(columns) <= count + blanks:
            return columns[:count]
    raise InputError(
        f"a row has {count} value(s) for {len(table.predictors)} attributes; "
        "write ? for a missing one, or name the attributes"
    )


def _parse_cell(attribute: Attribute, text: str, mark: str) -> float:
    if attribute.is_numeric:
        number = parse_number(text, mark)
        if problem := find_number_error(attribute.name, text, number):
            raise InputError(problem)
        return number
    if (index := find_value(attribute, text)) is not None:
        return index
    if unquote(text) not in MISSING:
        raise InputError(
            f"{attribute.describe_unknown_value(unquote(text))}; write ? to leave it out"
        )
    return np.nan


def _create_header_hints(table: AttributeTable) -> HeaderHints:
    names = set(map(normalize_text, table.names))

    def is_value(cell: str) -> bool:
        return is_number(cell) or any(find_value(a, cell) is not None for a in table.attributes)

    return HeaderHints(
        None, lambda cell: normalize_text(unquote(cell)) in names, is_value, default=True
    )
