"""From a file of rows to an `AttributeTable`, with a class and typed attributes."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from spamfilter._support.arrays import Floats
from spamfilter.errors import InputError
from spamfilter.table_io import Column, HeaderHints, Rows, open_table, sample_columns
from spamfilter.table_io.rows import ColumnSelector
from spamfilter.tabular.columns import (
    MISSING,
    find_decimal_mark,
    infer_attribute,
    to_cells,
    to_nominal,
)
from spamfilter.tabular.raw import RawColumn, collect_columns
from spamfilter.tabular.table import Attribute, AttributeTable, find_column, normalize_text, unquote

Source = str | PathLike[str]

MAX_CLASSES = 1000
_MAX_NUMBERED_CLASSES = 100
_CLASS_ADVICE = "name the class with --class"
_IDENTIFIER_ROWS = 10  # fewer rows than this may all differ by chance
_IDENTIFIER_NAMES = ("", "column1", "id", "index", "row", "day", "no", "#")


def read_table(
    path: Source,
    target: str | None = None,
    *,
    header: bool | None = None,
    nominal: Sequence[str] = (),
    numeric: Sequence[str] = (),
    ignore: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
) -> AttributeTable:
    """Read a file, or standard input for "-". Columns go by name, or by number from 1.

    `target` is the class, by default the last column. `nominal=["all"]` covers every column.
    `header`, `decimal` ("." or ",") and `encoding` are detected unless given.
    """

    def select_columns(names: list[str]) -> set[int]:
        return set(range(len(names))) - _find_all(names, ignore)

    with open_rows(path, HeaderHints(header, default=True), encoding, select_columns) as rows:
        notes = rows.notes
        _check_text_columns(
            rows, {*map(normalize_text, [*nominal, *ignore])}, class_is_last=not target
        )
        columns = collect_columns(rows)
        names = _assign_column_names(columns)
        if not rows.has_header:
            notes.append(f"no header, so the columns are {names[0]} to {names[-1]}")
        class_column = find_column(names, target) if target else len(names) - 1
        if not target and not columns[class_column].declared:
            notes.append(f"the class is the last column, {names[class_column]}")
        as_words, as_numbers, ignored = (_find_all(names, x) for x in (nominal, numeric, ignore))
        if class_column in ignored or (class_column in as_numbers and "all" not in numeric):
            raise InputError(f"{names[class_column]} is the class; name another with --class")
        columns = drop_unlabelled_rows(columns, class_column, notes)

        used = {
            class_column: _create_class_attribute(columns[class_column], class_column in as_words)
        }
        for index, column in enumerate(columns):
            if index == class_column or index in ignored:
                continue
            if index in as_words:
                used[index] = _get_nominal_attribute(column)
            elif index in as_numbers:
                used[index] = Attribute(column.name)
            elif _is_identifier(column, attribute := column.declared or infer_attribute(column)):
                notes.append(f"left out {column.name}, which only identifies the rows")
            else:
                used[index] = attribute
        typed = {index: (columns[index], kind) for index, kind in used.items()}
        cells = fill_cells((len(columns), len(columns[0].ids)), typed, decimal)
    attributes = tuple(used.get(n) or Attribute(name) for n, name in enumerate(names))
    predictors = tuple(sorted(used.keys() - {class_column}))
    return AttributeTable(attributes, cells, class_column, predictors, tuple(notes))


@contextmanager
def open_rows(
    path: Source,
    hints: HeaderHints,
    encoding: str | None,
    select_columns: ColumnSelector | None = None,
) -> Iterator[Rows]:
    """The file's rows. Errors raised while they are in use name the file."""
    content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    try:
        rows = open_table(
            [content], hints, split_words=True, encoding=encoding, select_columns=select_columns
        )
        rows.notes += [f"skipped line {line} as a title" for line in rows.title_lines]
        yield rows
    except InputError as error:
        raise InputError(f"{'standard input' if path == '-' else path}: {error}") from None


def drop_unlabelled_rows(
    columns: list[RawColumn], target: int, notes: list[str]
) -> list[RawColumn]:
    """Without the rows that have no class, such as a row of totals."""
    classes = columns[target]
    keep = np.array([unquote(text) not in MISSING for text in classes.texts])[classes.ids]
    if keep.all():
        return columns
    if not keep.any():
        raise InputError(f"the class, {classes.name}, is missing in every row; {_CLASS_ADVICE}")
    line = classes.lines[keep.argmin()]
    notes.append(f"left out {(~keep).sum()} row(s) with no class, from line {line}")
    return [column.select_rows(keep) for column in columns]


def fill_cells(
    shape: tuple[int, int],
    columns: dict[int, tuple[RawColumn, Attribute]],
    decimal: str | None,
    unknown: list[str] | None = None,
) -> Floats:
    """The cells of a table in which only the indexes in `columns` have values."""
    mark = decimal or find_decimal_mark([raw for raw, kind in columns.values() if kind.is_numeric])
    cells = np.full(shape, np.nan)
    for index, (column, attribute) in columns.items():
        cells[index] = to_cells(column, attribute, mark, unknown)
    return cells


def _check_text_columns(rows: Rows, chosen: set[str], class_is_last: bool) -> None:
    """Refuse a table that holds little but texts and their labels, and note texts in another."""
    columns = [column for column in sample_columns(rows.names, rows.sample) if column.is_filled()]
    texts = [
        column
        for column in filter(_is_text_column, columns)
        if chosen.isdisjoint(("all", normalize_text(column.name), str(column.index + 1)))
    ]
    if not texts:
        return
    advice = f"column {texts[0]} holds texts; `spamfilter train` and `evaluate` learn their words"
    numbers = [
        c for c in columns if c.is_numeric() and normalize_text(c.name) not in _IDENTIFIER_NAMES
    ]
    usable = [c for c in columns if c not in texts and (c.has_repeats() or c in numbers)]
    if len(usable) <= 1 or (class_is_last and columns[-1] in texts):
        raise InputError(
            f"{advice}. To take each as one value, pass --nominal {texts[0].index + 1}"
        )
    rows.notes.append(advice)


def _is_text_column(column: Column) -> bool:
    if column.has_text_name:
        return column.mean_word_count >= 2
    return (
        column.mean_word_count >= 5
        and len(column.cells) >= _IDENTIFIER_ROWS
        and not column.has_repeats()
    )


def _assign_column_names(columns: list[RawColumn]) -> list[str]:
    if len(columns) < 2:
        raise InputError("found one column; a table needs an attribute and a class")
    for number, column in enumerate(columns, 1):
        column.name = column.name or f"column{number}"
    names = [column.name for column in columns]
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise InputError(f"{uses} columns are named {name!r}; if it is no header, pass --no-header")
    return names


def _find_all(names: list[str], chosen: Sequence[str]) -> set[int]:
    if "all" in chosen and "all" not in names:
        return set(range(len(names)))
    return {find_column(names, name) for name in chosen}


def _get_nominal_attribute(column: RawColumn) -> Attribute:
    declared = column.declared
    return declared if declared and not declared.is_numeric else to_nominal(column)


def _create_class_attribute(column: RawColumn, is_forced: bool) -> Attribute:
    attribute = _get_nominal_attribute(column)
    values, advice = attribute.values, _CLASS_ADVICE
    if len(values) > MAX_CLASSES:
        raise InputError(f"the class, {column.name}, has over {MAX_CLASSES:,} values; {advice}")
    has_fractions = any(set(value.rstrip("0")[:-1]) & set(".,") for value in values)
    is_measure = len(values) > (2 if has_fractions else _MAX_NUMBERED_CLASSES)
    if is_measure and not is_forced and (column.declared or infer_attribute(column)).is_numeric:
        raise InputError(f"the class, {column.name}, is numeric; {advice}, or pass --nominal")
    return attribute


def _is_identifier(column: RawColumn, attribute: Attribute) -> bool:
    """Whether a column is a name or a row number, which a model could only memorise."""
    rows = len(column.ids)
    if column.declared or rows < _IDENTIFIER_ROWS or len(column.texts) < rows:
        return False
    if not attribute.is_numeric:
        return len(attribute.values) == rows
    start = 0 if unquote(column.texts[0]) == "0" else 1
    is_counter = all(unquote(text) == str(n) for n, text in enumerate(column.texts, start))
    return is_counter and normalize_text(column.name) in _IDENTIFIER_NAMES
