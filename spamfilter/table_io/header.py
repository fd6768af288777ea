"""Detecting the title rows and the header at the top of a table."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from spamfilter._support.label_names import clean_label, is_class_name, is_label_word
from spamfilter.table_io.columns import NUMBER, Column, count_words, is_missing, sample_columns
from spamfilter.table_io.rows import Row, Rows, TableError, strip_trailing_blanks

_MAX_TITLES, _TITLE_SAMPLE_ROWS = 10, 300


class HeaderHints(NamedTuple):
    """What the caller knows about the first row."""

    has_header: bool | None = None  # overrides detection
    is_name: Callable[[str], bool] = lambda cell: False
    is_value: Callable[[str], bool] = lambda cell: False
    default: bool = False  # without evidence. If True, conflicting evidence is an error


def extract_header(table: Rows, hints: HeaderHints) -> None:
    """Move the titles and the header, if there is one, out of `table.sample`."""
    title_count = _count_titles(table.sample[:_TITLE_SAMPLE_ROWS])
    titles, rows = table.sample[:title_count], table.sample[title_count:]
    first = rows[0][1]
    min_width = len(strip_trailing_blanks(first))
    aligned = [row for row in rows[1:] if len(row[1]) >= min_width]
    # A rare copy of the first row is a repeated header, not a sign that its cells are values.
    differing = [row for row in aligned if row[1] != first]
    columns = sample_columns(
        first, differing if len(differing) * 3 >= len(aligned) * 2 else aligned
    )
    table.has_header = _is_header(columns, hints) if hints.has_header is None else hints.has_header
    if table.has_header:
        table.names, table.sample = first, rows[1:]
    else:
        # Unquoted separators in a text widen its row, so the narrow rows show the true width.
        widths = sorted(len(cells) for _, cells in rows if len(cells) > 1) or [1]
        width = widths[len(widths) // 10]
        table.names = [""] * width
        table.sample = [row for row in titles if _is_data(row[1], columns[0], width)] + rows
    table.title_lines = [row[0] for row in titles if row not in table.sample[:title_count]]

    width, used = len(table.names), len(strip_trailing_blanks(table.names))
    if used < width:
        used = max([used, *(len(strip_trailing_blanks(c[:width], used)) for _, c in table.sample)])
    table.names, table.blank_column_count = table.names[:used], width - used


def _is_header(columns: list[Column], hints: HeaderHints) -> bool:
    """Whether the first row, whose cells are the names of `columns`, is a header."""
    cells = [column.name for column in columns if not is_missing(column.name)]
    name_count, value_count = sum(map(hints.is_name, cells)), sum(map(hints.is_value, cells))
    if name_count or value_count or not cells:
        return name_count >= max(value_count, 1)
    votes = {column: _compute_vote(column) if len(columns) > 1 else 0 for column in columns}
    # Programs number their columns 0, 1, 2 and people number them by year.
    numbered = [column for column in columns if column.name.isdecimal() and len(column.name) < 5]
    is_sequence = all(int(a.name) + 1 == int(b.name) for a, b in pairwise(numbered))
    if is_sequence and len(numbered) >= min(3, len(columns)) and 1 in votes.values():
        votes |= dict.fromkeys(numbered, 1)
    total = sum(votes.values()) + 2 * sum(
        (column.has_text_name or column.has_label_name) and not is_label_word(column.name)
        for column in columns
        if votes[column] >= 0 or not hints.default
    )
    if not total and hints.default and any(votes.values()):
        raise TableError("the first row could be a header or data; pass --header or --no-header")
    return total > 0 or (not total and hints.default)


def _compute_vote(column: Column) -> int:
    """1 if the column's name differs in kind from its values, -1 if it resembles them, else 0."""
    name = clean_label(column.name[:2000])
    if is_missing(name) or not column.values:
        return 0
    if name in column.values:
        return -1
    if column.is_numeric():
        return -1 if NUMBER.fullmatch(name) else 1
    if column.is_mostly(is_label_word):
        is_alike = is_label_word(name) and is_class_name(name) == column.is_mostly(is_class_name)
        return -1 if is_alike else 1
    if column.has_repeats():
        return 1
    if column.mean_word_count < 3:
        return 0
    return -1 if count_words(name) >= 4 else int(name.isdecimal())


def _count_titles(rows: list[Row]) -> int:
    """A title fills one cell, or only a few of the cells of a wide and regular table."""
    filled = [len(cells) - list(map(str.strip, cells)).count("") for _, cells in rows]
    widths = [len(cells) for _, cells in rows]
    is_regular = widths.count(max(set(widths), key=widths.count)) * 4 >= len(rows) * 3
    max_filled = max(1, (sorted(filled)[len(filled) // 2] - 1) // 2) if is_regular else 1
    for index, (_, cells) in enumerate(rows[:_MAX_TITLES]):
        # A data frame's header has no name for its index.
        if filled[index] > max_filled or (len(cells) == 2 and not cells[0].strip()):
            return index
    return 0


def _is_data(cells: list[str], first_column: Column, width: int) -> bool:
    """With no header to mark the table's start, a full row of mostly empty cells is no title."""
    start = cells[0].strip().lower()
    is_value = start in first_column.values or not any(map(str.isalpha, start))
    return len(cells) == width and (is_value or bool("".join(cells[1:]).strip()))
