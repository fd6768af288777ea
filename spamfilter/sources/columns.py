"""Which columns of a table hold the text and the labels, and whether a text file is a table."""

from collections.abc import Callable
from typing import NamedTuple

from spamfilter._support.label_names import (
    clean_label,
    is_class_name,
    is_label_word,
    normalize_label,
)
from spamfilter.errors import InputError
from spamfilter.sources.item import ReadRequest
from spamfilter.table_io import Column, HeaderHints, Row, is_missing, open_table, sample_columns

_MAX_LABEL_LENGTH, _MAX_LISTED = 40, 12


class ColumnRoles(NamedTuple):
    text: Column
    label: Column | None
    subject: Column | None  # read with the text


def create_header_hints(request: ReadRequest) -> HeaderHints:
    """The default is no header, since a header that is read as a row loses nothing."""
    names = {clean_label(name) for name in (request.text_column, request.label_column) if name}
    return HeaderHints(is_name=lambda cell: clean_label(cell) in names and not cell.isdecimal())


def select_named_columns(
    request: ReadRequest, label: str | None, names: list[str]
) -> list[int] | None:
    """The only columns that `choose_columns` could pick, or None if their values must decide."""
    columns = [Column(index, name) for index, name in enumerate(names)]
    texts = _match_option(columns, request.text_column) or [c for c in columns if c.has_text_name]
    labels = _match_option(columns, request.label_column) or [
        c for c in columns if c.has_exact_label_name
    ]
    has_text = request.text_column or not all(column.letters.endswith("mail") for column in texts)
    if request.keeps_cells or not has_text or not (labels or request.ignores_labels or label):
        return None
    others = [column for column in columns if column.has_subject_name or column.has_label_name]
    return [column.index for column in texts + labels + others]


def choose_columns(columns: list[Column], request: ReadRequest, needs_label: bool) -> ColumnRoles:
    text = _resolve_option(columns, request.text_column, "--text-column")
    label = _resolve_option(columns, request.label_column, "--label-column")
    if text and text is label:
        raise InputError("--text-column and --label-column name the same column")
    subject = None
    if not text:
        text, subject = _choose_text([column for column in columns if column is not label])
    if not label and not request.ignores_labels:
        label = _choose_label([c for c in columns if c not in (text, subject)], needs_label)
    return ColumnRoles(text, label, subject)


def _match_option(columns: list[Column], value: str | None) -> list[Column]:
    if value is None:
        return []
    by_number = [column for column in columns if str(column.index + 1) == value.strip()]
    return by_number + [c for c in columns if clean_label(c.name) == clean_label(value)]


def _resolve_option(columns: list[Column], value: str | None, option: str) -> Column | None:
    if not (matches := _match_option(columns, value)) and value is not None:
        raise InputError(f"{option} {value}: no such column; there are {_format_columns(columns)}")
    return matches[0] if matches else None


def _choose_text(columns: list[Column]) -> tuple[Column, Column | None]:
    """The column of texts, and that of their subjects."""
    subject = next((column for column in columns if column.has_subject_name), None)
    # "email" may hold addresses, and a table of word counts may count the word "text".
    found = [
        column
        for column in columns
        if column.has_text_name
        and any(column.cells)
        and (column.mean_word_count >= 2 or not column.letters.endswith("mail"))
        and (len(columns) <= 3 or not column.is_numeric())
    ]
    if not found:
        found = [c for c in columns if c.mean_word_count and c.is_filled()]
        found = [column for column in found if not column.is_mostly(is_label_word)]
        found = _filter_if_any(found, lambda column: not column.has_label_name)
        # Among many columns, a word or two is the name of a row, or a category.
        if all(column.mean_word_count <= (2 if len(columns) > 3 else 0) for column in found):
            raise InputError(
                "no column holds text; use `spamfilter table` for a table of word counts or "
                "other attributes, or name the column with --text-column"
            )
    max_word_count = max(column.mean_word_count for column in found)
    found = _filter_if_any(found, lambda column: column.mean_word_count * 3 > max_word_count)
    found = _filter_if_any(
        found, lambda column: column.mean_word_count >= 2 or not column.has_repeats()
    )
    found = _filter_if_any(found, lambda column: column.mean_word_count > 1)
    # Some corpora give the subject and the body apart, and then once more together.
    wholes = [whole for whole in found if all(_contains(whole, part) for part in found)]
    text = _require_one(wholes[:1] or found, "text", "--text-column")
    is_included = subject and (subject is text or (len(found) > 1 and _contains(text, subject)))
    return text, None if is_included else subject


def _contains(whole: Column, part: Column) -> bool:
    pairs = zip(whole.cells, part.cells, strict=True)
    return sum(piece[:200] in cell for cell, piece in pairs) > len(whole.cells) * 0.8


def _choose_label(columns: list[Column], is_required: bool) -> Column | None:
    named = [column for column in columns if column.values and column.has_exact_label_name]
    short = [column for column in columns if column in named or _is_short(column)]
    found = [column for column in short if column in named or column.is_mostly(is_class_name)]
    found = found or [column for column in short if is_required and column.has_label_name]
    found = found or [column for column in short if column.is_mostly(is_label_word)]
    found = found or [column for column in short if is_required and _is_categorical(column)]
    if is_required and not found and len(columns) == 1 and len(columns[0].cells) < 10:
        found = [c for c in short if c.mean_word_count and not c.name]  # too few rows to repeat
    if is_required and not found:
        raise InputError(
            "no column holds labels; name one with --label-column, "
            "or give the file with --spam or --ham"
        )
    found = _filter_if_any(found, lambda column: column.is_mostly(is_label_word))
    rows = zip(*(column.cells for column in found), strict=True)
    agree = all(len({normalize_label(c) for c in row if not is_missing(c)}) < 2 for row in rows)
    return (
        _require_one(found[:1] if agree else found, "labels", "--label-column") if found else None
    )


def is_labelled_table(head: bytes, is_expected: bool) -> bool:
    """Only labels make text a table. If one `is_expected`, they may be any values that repeat."""
    try:
        table = open_table([head], HeaderHints(), sample_rows=len(head))
    except InputError:
        return is_expected
    rows, columns = table.sample, sample_columns(table.names, table.sample)
    has_text = any(column.has_text_name for column in columns)
    if table.kind.startswith("JSON") and (is_expected or (has_text and rows[1:])):
        return True
    if table.declared_types or not rows or len(columns) < 2:
        return bool(table.declared_types)
    if table.kind == "fastText":
        return is_expected or (len(rows) > 1 and _is_nearly_all([bool(c[0]) for _, c in rows]))
    if has_text and any(c.has_label_name or c.is_mostly(is_label_word) for c in columns):
        return True
    if _has_edge_labels(rows, is_label_word if is_expected else is_class_name):
        return True
    if is_expected:
        is_regular = _is_nearly_all([len(cells) >= len(columns) for _, cells in rows])
        return is_regular and any(_is_short(c) and _is_categorical(c) for c in columns)
    # A short list of things and amounts has a 0 or a 1 on every line too.
    is_long = len(rows) >= (5 if table.separator == "\t" else 20)
    has_sentences = any(column.mean_word_count >= 3 for column in columns)
    return is_long and has_sentences and _has_edge_labels(rows, is_label_word)


def _has_edge_labels(rows: list[Row], is_label: Callable[[str], bool]) -> bool:
    """Whether the rows all start, or all end, with a label."""
    filled = [[cell for cell in cells if cell.strip()] for _, cells in rows]
    return len(rows) > 1 and any(
        _is_nearly_all([len(cells) > 1 and is_label(cells[edge]) for cells in filled])
        for edge in (0, -1)
    )


def _is_nearly_all(flags: list[bool]) -> bool:
    return flags.count(False) <= (len(flags) + 4) // 10


def _is_short(column: Column) -> bool:
    return column.is_filled() and column.is_mostly(lambda value: len(value) <= _MAX_LABEL_LENGTH)


def _is_categorical(column: Column) -> bool:
    return column.has_repeats() and len(set(column.values)) > 1


def _filter_if_any(columns: list[Column], predicate: Callable[[Column], bool]) -> list[Column]:
    return list(filter(predicate, columns)) or columns


def _require_one(columns: list[Column], role: str, option: str) -> Column:
    if len(columns) > 1:
        raise InputError(
            f"{_format_columns(columns)} could each hold the {role}; choose with {option}"
        )
    return columns[0]


def _format_columns(columns: list[Column]) -> str:
    more = ", ..." if len(columns) > _MAX_LISTED else ""
    return f"columns {', '.join(map(str, columns[:_MAX_LISTED]))}{more}"
