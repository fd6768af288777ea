"""Rows of cells from lines of text, however a spreadsheet or a person separated them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile, islice

from spamfilter._support.label_names import is_label_word
from spamfilter.table_io.rows import Line, Row, Rows, strip_trailing_blanks

# Commas also occur in prose and in decimals, so any other separator that fits as well wins.
_SEPARATORS = "\t;|,"
_KINDS = {",": "CSV", "\t": "TSV"}
_SAMPLE_LINES, _MAX_CELL = 300, 1 << 26


def read_delimited(lines: Iterator[Line], split_words: bool) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    sample = list(islice(dropwhile(lambda line: not line[1].strip(), lines), _SAMPLE_LINES))
    candidates = _SEPARATORS
    if sample and (declared := re.match(r'(?i)"?sep=([^"\r\n])', sample[0][1])):
        candidates, sample = declared[1], sample[1:]
    scores = {
        candidate: _score_separator(
            [len(cells) for _, cells in _parse_rows(iter(sample), candidate)]
        )
        for candidate in candidates
    }
    separator = max(candidates, key=scores.__getitem__) if any(scores.values()) else candidates[-1]
    is_literal = separator == "\t" and _has_literal_quotes(sample)
    rows = _parse_rows(chain(sample, lines), separator, is_literal)
    if not scores[separator]:
        rows = ((number, [separator.join(strip_trailing_blanks(cells))]) for number, cells in rows)
        if split_words and all(len(line.split()) != 1 for _, line in sample):
            rows = ((number, cells[0].split()) for number, cells in rows)
    return Rows(_KINDS.get(separator, f"{separator!r}-separated table"), rows, (), separator)


def _score_separator(widths: list[int]) -> float:
    """How evenly a separator splits the rows, from 0 (it is not the separator) to 1."""
    below_titles = list(dropwhile(lambda width: width == 1, widths))
    split = Counter(width for width in widths if width > 1)
    if split.total() <= max(len(below_titles) / 2, len(widths) / 4):
        return 0
    return max(split.values()) / len(widths)


def _has_literal_quotes(sample: list[Line]) -> bool:
    """A program that quotes cells leaves no quotation mark in a cell that it has not quoted."""
    cells = (cell.strip() for _, line in sample for cell in line.split("\t") if '"' in cell)
    return any('"' not in (cell[0], cell[-1]) and '""' not in cell for cell in cells)


def _parse_rows(lines: Iterator[Line], separator: str, is_literal: bool = False) -> Iterator[Row]:
    # One parser serves all the quoted lines, which are passed to it one at a time.
    pending: list[str] = []
    parser = _create_parser(iter(pending.pop, None), separator)
    for number, line in lines:
        if '"' not in line or is_literal:
            cells = line.rstrip("\r\n").split(separator)
        else:
            pending.append(line)
            try:
                cells = next(parser)
            except IndexError, csv.Error:
                rows = _parse_multiline_cell([(number, line)], lines, separator)
                yield from (row for row in rows if "".join(row[1]).strip())
                continue
        if cells[0].strip() or "".join(cells).strip():
            yield number, cells


def _parse_multiline_cell(
    consumed: list[Line], lines: Iterator[Line], separator: str
) -> Iterator[Row]:
    """Read a cell that spans lines, without letting a stray quote consume the rows below it."""

    def record_lines() -> Iterator[str]:
        yield consumed[0][1]
        for line in lines:
            consumed.append(line)
            yield line[1]

    while consumed:
        try:
            cells = next(_create_parser(record_lines(), separator))
        except csv.Error:
            cells = []
        if cells and not (separator == "\t" and _is_row_sequence(consumed, len(cells))):
            yield consumed[0][0], cells
            return
        # The line that broke the quoting may itself open a cell, so it is parsed again.
        retried = [consumed.pop()] if len(consumed) > 1 else []
        for number, line in consumed:
            yield number, line.rstrip("\r\n").split(separator)
        consumed[:] = retried


def _is_row_sequence(lines: list[Line], width: int) -> bool:
    """Rows are alike: all have the table's width, and all or none have a label."""
    if len(lines) < 2 or any(line.strip().count("\t") != width - 1 for _, line in lines):
        return False
    rows = (line.split("\t") for _, line in lines)
    return len({any(is_label_word(c) or c.strip().isdigit() for c in row) for row in rows}) == 1


def _create_parser(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)
