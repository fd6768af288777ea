"""What a column's name and a sample of its cells say about its type and role."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from spamfilter._support.label_names import clean_label
from spamfilter.table_io.rows import Row

NUMBER = re.compile(r"\W*+\d[\d\W]*+(e[-+]?\d+)?")  # or a date, a price or a range
_SAMPLE_CELLS, _MAX_COLUMNS = 200, 500
_MISSING = {"", "?", "-", "--", "na", "n/a", "#n/a", "nan", "null"}
_WORD = re.compile(r"[\u0e00-\u0e7f\u2e80-\ua4cf]{1,2}|[^\W\d_]\S*")  # some scripts have no spaces
# Matched against a name's letters alone, in lower case. Outlook translates its headings.
_TEXT_NAME = re.compile(
    r"(e?mail|sms|message|comment|raw|full)?"
    r"(text|message|msg|body|content|sms|comment|sentence|review|tweet|document|e?mail)s?"
    r"|text[eo]|testo|tekst|nachricht|inhalt|corp[so]|cuerpo|hoofdtekst"
)
_SUBJECT_NAME = re.compile(r"subject|betreff|objet|sujet|asunto|oggetto|assunto|onderwerp")
_LABEL_NAME = re.compile(r"(class|spam)?labels?(num)?|class|(is)?spam|spam(or)?(ham|not)|hamspam")
_VAGUE_LABEL_NAME = re.compile(r"category|target|(e?mail)?type|topic|tag|sentiment|y")


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or holds a spreadsheet's or a data frame's marker for that."""
    cell = cell.strip().lower()
    return cell in _MISSING or cell[0] + cell[-1] == "#!"


def is_text_name(name: str) -> bool:
    return Column(0, name).has_text_name


def count_words(cell: str) -> int:
    return len(_WORD.findall(cell[:200]))


class Column:
    def __init__(self, index: int, name: str, rows: Sequence[list[str]] = ()) -> None:
        self.index = index
        self.name = name.strip()
        self.letters = "".join(filter(str.isalpha, name[:40].lower()))
        self.has_text_name = bool(_TEXT_NAME.fullmatch(self.letters))
        self.has_subject_name = bool(_SUBJECT_NAME.fullmatch(self.letters))
        self.has_exact_label_name = bool(_LABEL_NAME.fullmatch(self.letters))
        self.has_label_name = self.has_exact_label_name or bool(
            _VAGUE_LABEL_NAME.fullmatch(self.letters)
        )
        self.cells = [clean_label(row[index][:2000]) if index < len(row) else "" for row in rows]
        self.values = [cell for cell in self.cells if not is_missing(cell)]

    def __str__(self) -> str:
        return repr(self.name[:40]) if self.name else str(self.index + 1)

    @cached_property
    def mean_word_count(self) -> float:
        return sum(map(count_words, self.cells)) / (len(self.cells) or 1)

    def is_mostly(self, predicate: Callable[[str], object]) -> bool:
        return sum(bool(predicate(value)) for value in self.values) > len(self.values) * 0.8

    def is_numeric(self) -> bool:
        distinct = set(self.values)
        return sum(bool(NUMBER.fullmatch(value)) for value in distinct) * 2 > len(distinct)

    def is_filled(self) -> bool:
        return len(self.values) * 2 >= len(self.cells)

    def has_repeats(self) -> bool:
        return len(set(self.values)) < len(self.values) * 0.7


def sample_columns(names: Sequence[str], sample: Sequence[Row]) -> list[Column]:
    """The columns, with cells from all over the sample; from its regular rows, if it has any."""
    rows = [cells for _, cells in sample]
    rows = [cells for cells in rows if len(cells) == len(names)] or rows
    rows = rows[:: len(rows) // _SAMPLE_CELLS + 1]
    return [Column(index, name, rows) for index, name in enumerate(names[:_MAX_COLUMNS])]
