"""Numbers as people write them: 1234.5, 1.234,5, 1 234,5, $1,234.50, 85%."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from spamfilter._support.arrays import Floats
from spamfilter.table_io import is_missing
from spamfilter.tabular.table import normalize_text, unquote

_UNITS = re.compile(r"[$€£¥₹]\s?|\s?[$€£¥₹%]$")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def parse_by_mark(text: str) -> dict[str, float]:
    """The number that `text` stands for, under each decimal mark that can read it."""
    text = _UNITS.sub("", normalize_text(unquote(text)), count=1)
    return {
        mark: float(re.sub(rf"[^-+\de{mark}]", "", text).replace(mark, "."))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }


def is_number(text: str) -> bool:
    return bool(parse_by_mark(text))


@lru_cache(maxsize=256)
def is_missing_number(text: str) -> bool:
    """Among words, "none" is a value like any other."""
    return is_missing(text := normalize_text(unquote(text))) or text == "none"


@lru_cache(maxsize=256)
def parse_number(text: str, mark: str = ".") -> float:
    """The number, or NaN. `mark` settles the spellings that could be either, such as 1,234."""
    found = parse_by_mark(text)
    return found.get(mark, next(iter(found.values()), math.nan))


def parse_numbers(texts: list[str], mark: str = ".") -> Floats:
    """`parse_number` of each text. Python's own, far quicker parser takes the plain ones."""
    joined = "\0".join(texts)
    if "_" in joined or (mark == "," and "." in joined):
        return np.array([parse_number(text, mark) for text in texts])
    pending = iter(joined.replace(",", ".").split("\0") if mark == "," else texts)
    numbers: list[float] = []
    while len(numbers) < len(texts):
        try:
            numbers.extend(map(float, pending))
        except ValueError:
            numbers.append(parse_number(texts[len(numbers)], mark))
    return np.array(numbers)


def detect_decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that the first unambiguous number among `texts` uses, if there is one."""
    for text in texts:
        if ("," in text or "." in text) and len(found := parse_by_mark(text)) == 1:
            return next(iter(found))
    return None
