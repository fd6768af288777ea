"""Weka's ARFF format, dense and sparse."""

import re
from collections.abc import Iterator
from functools import lru_cache

from spamfilter.table_io.rows import DeclaredType, Line, Row, Rows, TableError

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%]|(?<=\d)%)*+")
_CELL = re.compile(rf"(?:^|,)((?:\s*(?:\d+\s+)?(?:{_QUOTED}))?[^,]*)")
_WORD = re.compile(rf"{_QUOTED}|\S+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def read_arff(lines: Iterator[Line]) -> Rows:
    content = ((n, line) for n, raw in lines if (line := raw.strip()) and line[0] != "%")
    attributes = list(_parse_attributes(content))
    if not attributes:
        raise TableError("there is no @attribute line above @data")
    # What a sparse row means by leaving an attribute out.
    defaults = ["?" if kind is None else (*kind, "0")[0] for _, kind in attributes]
    table = Rows("ARFF", _parse_rows(content, defaults), [name for name, _ in attributes], ",")
    table.declared_types = [kind for _, kind in attributes]
    return table


def _parse_attributes(lines: Iterator[Line]) -> Iterator[tuple[str, DeclaredType]]:
    for number, line in lines:
        line = _strip_comment(line)
        if line.lower().startswith("@data"):
            return
        if line.lower().startswith("@relation"):
            continue
        if not (match := _ATTRIBUTE.fullmatch(line)):
            raise TableError(f"line {number}: expected '@attribute NAME TYPE' or '@data'")
        name, kind = _unquote_value(match[1]), match[2]
        if kind.startswith("{"):
            while not kind.endswith("}"):
                if (continuation := next(lines, (0, "@"))[1]).startswith("@"):
                    raise TableError(f"line {number}: the values of {name} have no closing brace")
                kind += _strip_comment(continuation)
            values = [value for value in _split_values(kind[1:-1]) if value not in ("", "?")]
            yield name, tuple(dict.fromkeys(values)) or None
        elif kind.lower().startswith(("numeric", "real", "integer")):
            yield name, ()
        elif kind.lower().startswith(("string", "date")):
            yield name, None
        else:
            raise TableError(
                f"line {number}: {name} has the type {kind!r}; use numeric, string, date or "
                "{a, list, of, values}, and quote a name that has spaces"
            )
    raise TableError("there is no @data line")


def _parse_rows(lines: Iterator[Line], defaults: list[str]) -> Iterator[Row]:
    for number, line in lines:
        cells = line.split(",")
        if len(cells) != len(defaults) or "%" in line or "{" in line:
            line = _strip_comment(line)
            if line.endswith("}") and re.search(r".[\s,]\{[\d.\s]+\}$", line):
                raise TableError(f"line {number}: row weights are not supported")
            is_sparse = line.startswith("{") and line.endswith("}")
            cells = _parse_sparse_row(number, line, defaults) if is_sparse else _split_values(line)
        elif "'" in line or '"' in line:
            cells = list(map(_unquote_value, cells))
        yield number, cells


def _parse_sparse_row(number: int, line: str, defaults: list[str]) -> list[str]:
    cells = defaults.copy()
    for pair in filter(None, map(str.strip, _CELL.findall(line[1:-1]))):
        match = re.fullmatch(r"(\d{1,9})\s+(.+)", pair)
        if not match or int(match[1]) >= len(cells):
            raise TableError(
                f"line {number}: {pair!r} is not an index below {len(cells)} and a value"
            )
        cells[int(match[1])] = _unquote_value(match[2])
    return cells


def _split_values(text: str) -> list[str]:
    cells = _CELL.findall(text)
    return list(map(_unquote_value, cells if len(cells) > 1 else _WORD.findall(text)))


def _strip_comment(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return match[0].strip() if match else line


@lru_cache(maxsize=256)
def _unquote_value(text: str) -> str:
    text = text.strip()
    if len(text) < 2 or text[0] != text[-1] or text[0] not in "'\"":
        return text
    text = text[1:-1].strip()
    return re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), text) if "\\" in text else text
