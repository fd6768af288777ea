"""A column's type, inferred from its texts, and its texts as cells of that type."""

import numpy as np

from spamfilter._support.arrays import Floats
from spamfilter.tabular.numerals import (
    detect_decimal_mark,
    is_missing_number,
    is_number,
    parse_by_mark,
    parse_numbers,
)
from spamfilter.tabular.raw import RawColumn
from spamfilter.tabular.table import Attribute, normalize_text, unquote

MISSING = ("", "?")

_MAX_MAGNITUDE = 1e150  # its square, in a variance, must still be finite
_SAMPLE_TEXTS = 200
# Few enough words among enough numbers are typos, unlike the sizes 2, 3, 4 and "more".
_NUMBERS_PER_TYPO = 5


def infer_attribute(column: RawColumn) -> Attribute:
    """Numeric if the column holds numbers, apart from typos that `to_cells` will report."""
    texts = [text for text in column.texts[:_SAMPLE_TEXTS] if not is_missing_number(text)]
    numbers = sum(map(is_number, texts))
    if numbers >= _NUMBERS_PER_TYPO * (len(texts) - numbers) and (
        texts or all(unquote(text) in MISSING for text in column.texts)
    ):
        return Attribute(column.name)
    return to_nominal(column)


def to_nominal(column: RawColumn) -> Attribute:
    """The values in order of appearance, each in its commonest spelling."""
    uses = np.bincount(column.ids, minlength=len(column.texts)).tolist()
    spellings: dict[str, list[tuple[int, str]]] = {}
    for used, text in zip(uses, map(unquote, column.texts), strict=True):
        if text not in MISSING:
            spellings.setdefault(normalize_text(text), []).append((used, text))
    values = (max(ways, key=lambda way: way[0])[1] for ways in spellings.values())
    return Attribute(column.name, tuple(values))


def find_decimal_mark(columns: list[RawColumn]) -> str:
    """The decimal mark of a file's numeric columns, which its numbers must show if it matters."""
    with_commas = [column for column in columns if "," in "".join(column.texts)]
    if not with_commas:
        return "."
    if mark := detect_decimal_mark(
        text for column in with_commas + columns for text in column.texts
    ):
        return mark
    for column in with_commas:
        for text_id, text in enumerate(column.texts):
            if "," in text and len(found := parse_by_mark(text)) > 1:
                raise column.create_error(
                    text_id,
                    f"{text.strip()!r} could be {found[',']:g} or {found['.']:g}; "
                    "pass --decimal comma or --decimal point",
                )
    return "."


def to_cells(
    column: RawColumn, attribute: Attribute, mark: str, unknown: list[str] | None = None
) -> Floats:
    """A value that `attribute` lacks is an error, or is missing and described in `unknown`."""
    if attribute.is_numeric:
        return _parse_numeric_column(column, mark)[column.ids]
    indexes = np.full(len(column.texts), np.nan)
    for text_id, text in enumerate(column.texts):
        if (index := find_value(attribute, text)) is not None:
            indexes[text_id] = index
        elif unquote(text) not in MISSING:
            if unknown is None:
                raise column.create_error(text_id, attribute.describe_unknown_value(text.strip()))
            unknown.append(f"{attribute.name}={text.strip()}")
    return np.asarray(indexes[column.ids])


def find_value(attribute: Attribute, text: str) -> int | None:
    """The index of a value, however it is quoted, and 1.0 for 1."""
    for spelling in (text.strip(), unquote(text), unquote(text).removesuffix(".0")):
        if (index := attribute.find(spelling)) is not None:
            return index
    return None


def find_number_error(name: str, text: str, number: float) -> str | None:
    """Why `text`, which was read as `number`, cannot be a cell of a numeric column."""
    if abs(number) <= _MAX_MAGNITUDE or is_missing_number(text):
        return None
    kind = "is not a number" if np.isnan(number) else "is too large"
    return f"{name} is numeric, but {text.strip()!r} {kind}"


def _parse_numeric_column(column: RawColumn, mark: str) -> Floats:
    numbers = parse_numbers(column.texts, mark)
    for text_id in np.flatnonzero(~(np.abs(numbers) <= _MAX_MAGNITUDE)).tolist():
        if problem := find_number_error(column.name, column.texts[text_id], numbers[text_id]):
            raise column.create_error(text_id, f"{problem}; correct it, write ?, or pass --nominal")
    return numbers
