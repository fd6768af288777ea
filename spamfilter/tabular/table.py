"""Rows with named attributes, and how typed names and values are matched to them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from spamfilter._support.arrays import Floats, Ints
from spamfilter.errors import InputError

_TYPED_AS = str.maketrans({"≤": "<=", "≥": ">=", "–": "-", "−": "-", "’": "'"})
_MAX_LISTED = 12


@dataclass(frozen=True)
class Attribute:
    """A nominal column, which has `values`, or a numeric one, which has none."""

    name: str
    values: tuple[str, ...] = ()

    @property
    def is_numeric(self) -> bool:
        return not self.values

    def find(self, value: str) -> int | None:
        """The index of `value`, in its exact spelling or else in any case and spacing."""
        return self._indexes.get(value, self._indexes.get(normalize_text(value)))

    def describe_unknown_value(self, value: str) -> str:
        return f"{self.name} has no value {value!r}{_suggest_choice(value, self.values)}"

    @cached_property
    def _indexes(self) -> dict[str, int]:
        exact = {value: index for index, value in enumerate(self.values)}
        return {normalize_text(value): index for value, index in exact.items()} | exact


@dataclass(frozen=True, eq=False)
class AttributeTable:
    """Labelled rows. `cells[column, row]` is a number, a value's index, or NaN if missing."""

    attributes: tuple[Attribute, ...]
    cells: Floats
    target: int  # the class column
    predictors: tuple[int, ...]  # the columns that models may use
    notes: tuple[str, ...] = ()  # what the reader assumed or left out

    def __len__(self) -> int:
        return int(self.cells.shape[1])

    @cached_property
    def names(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.attributes[self.target].values

    @cached_property
    def classes(self) -> Ints:
        return np.array(self.cells[self.target], dtype=np.intp)

    def take(self, rows: Ints) -> AttributeTable:
        return replace(self, cells=self.cells.take(rows, axis=1))


def normalize_text(text: str) -> str:
    """`text` without the differences of case, spacing and typography that carry no meaning."""
    words = unicodedata.normalize("NFKC", text).translate(_TYPED_AS).casefold().split()
    return " ".join(words).removesuffix(".")  # C4.5's files end each row with a full stop


def unquote(text: str) -> str:
    text = text.strip()
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1].strip() if is_quoted else text


def find_column(names: Sequence[str], name: str) -> int:
    """The index of the column with this name, or with this number, counting from 1."""
    name = unquote(name)
    if name in names:
        return names.index(name)
    if (plain_name := normalize_text(name)) in (
        plain_names := [normalize_text(other) for other in names]
    ):
        return plain_names.index(plain_name)
    if name in (numbers := [str(number) for number in range(1, len(names) + 1)]):
        return numbers.index(name)
    raise InputError(f"there is no attribute {name!r}{_suggest_choice(name, names)}")


def _suggest_choice(wrong: str, choices: Sequence[str]) -> str:
    if close := get_close_matches(wrong, choices, n=1):
        return f" (did you mean {close[0]!r}?)"
    more = ", ..." if len(choices) > _MAX_LISTED else ""
    return f" (choose from {', '.join(choices[:_MAX_LISTED])}{more})"
