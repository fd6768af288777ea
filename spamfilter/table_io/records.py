"""Text formats with one record for each row: JSON, JSON Lines and fastText."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any

from spamfilter.table_io.columns import is_text_name
from spamfilter.table_io.rows import Line, Row, Rows, TableError, format_cells

type Record = dict[str, Any]

MAX_TEXT_LENGTH = 128 << 20  # of a line or a JSON document, which is held in memory
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,;]+)(?:\s*[,;])?")
_NAME_SAMPLE_RECORDS, _MAX_NAMES = 200, 500


def read_fasttext(lines: Iterable[Line]) -> Rows:
    """A line with several labels has no single class, so its label is missing."""

    def parse_line(line: Line) -> Row:
        parts = FASTTEXT_LABEL.split(line[1])
        return line[0], [
            parts[1] if len(set(parts[1::2])) == 1 else "",
            "".join(parts[::2]).strip(),
        ]

    rows = (parse_line(line) for line in lines if line[1].strip())
    return Rows("fastText", rows, ["label", "text"])


def parse_json_object(line: str) -> Record | None:
    try:
        value = json.loads(line)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict) else None


def read_json_lines(lines: Iterable[Line]) -> Rows:
    invalid_lines: list[int] = []

    def parse_lines() -> Iterator[tuple[int, Record]]:
        for number, line in lines:
            if (record := parse_json_object(line)) is not None:
                yield number, record
            elif line.strip():
                invalid_lines.append(number)

    table = _convert_records("JSON Lines", parse_lines())
    table.invalid_lines = invalid_lines
    return table


def read_json(lines: Iterable[Line]) -> Rows:
    """An array of objects, arrays or strings, or any `orient` of pandas' `to_json`."""
    parts, length = [], 0
    for _, line in lines:
        parts.append(line)
        if (length := length + len(line)) > MAX_TEXT_LENGTH:
            raise TableError(f"JSON is limited to {MAX_TEXT_LENGTH >> 20} MB; use JSON Lines")
    try:
        document = json.loads("".join(parts))
    except (ValueError, RecursionError) as error:
        raise TableError(f"not valid JSON ({error})") from None
    names, values = _convert_to_rows(document) if isinstance(document, dict) else ([], document)
    if all(isinstance(value, dict) for value in values):
        return _convert_records("JSON", enumerate(values, 1))
    rows = (format_cells(value if isinstance(value, list | tuple) else [value]) for value in values)
    return Rows("JSON", enumerate(rows, 1), format_cells(names))


def _convert_to_rows(document: Record) -> tuple[list[Any], list[Any]]:
    """The column names, unless the rows are objects, and the rows."""
    arrays = {key: value for key, value in document.items() if isinstance(value, list)}
    if {"columns", "data"} <= arrays.keys():  # orient="split"
        return arrays["columns"], arrays["data"]
    if len(arrays) == len(document) > 1:  # an array for each column
        return [*arrays], [*zip_longest(*arrays.values())]
    if len(arrays) == 1 and not any(is_text_name(key) for key in document.keys() - arrays.keys()):
        return [*arrays], next(iter(arrays.values()))  # orient="table", or an API's envelope
    if not (document and all(isinstance(value, dict) for value in document.values())):
        return [], [document]
    inner_keys = list(dict.fromkeys(chain.from_iterable(document.values())))
    if any(map(is_text_name, inner_keys[:_MAX_NAMES])) or (
        all(map(str.isdecimal, document)) and not all(map(str.isdecimal, inner_keys))
    ):
        return [], [*document.values()]  # orient="index"
    return [*document], [[column.get(key) for column in document.values()] for key in inner_keys]


def _convert_records(kind: str, records: Iterator[tuple[int, Record]]) -> Rows:
    sample = list(islice(records, _NAME_SAMPLE_RECORDS))
    names = list({name: None for _, record in sample for name in record})[:_MAX_NAMES]
    rows = ((n, format_cells(map(record.get, names))) for n, record in chain(sample, records))
    return Rows(kind, rows, format_cells(names))
