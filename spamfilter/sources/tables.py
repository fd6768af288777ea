"""The rows of a table as labelled texts."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain

from spamfilter._support import label_names
from spamfilter.errors import InputError
from spamfilter.mail.plaintext import PlainText
from spamfilter.sources.columns import choose_columns, create_header_hints, select_named_columns
from spamfilter.sources.files import File
from spamfilter.sources.item import MAX_MESSAGE_BYTES, Item, ReadRequest, reject_other_labels
from spamfilter.sources.partitions import ITEM_OVERHEAD, Partitioner
from spamfilter.sources.report import Report
from spamfilter.sources.streams import open_seekable
from spamfilter.table_io import Row, Rows, TableError, is_missing, open_table, sample_columns
from spamfilter.table_io.parquet import ParquetSource
from spamfilter.table_io.rows import strip_trailing_blanks

_SAMPLE_ROWS = 20_000  # labels are judged from these, and a table may be sorted by label
_MAX_SLICES = 16  # of a Parquet row group; each one decodes the group from its start
_FIELD = r"[!-9;-~]++:.*+\n(?:[ \t].*+\n)*+"
_WHOLE_MESSAGE = re.compile(
    rf"""(?:>?From\ .*\n)?(?:
        (?:{_FIELD}){{2,}}+\r?\n                    # a header, closed by an empty line
      | (?:{_FIELD})*?(?:received|message-id|mime-version|content-type):.*\n  # or left open
      | (?:{_FIELD})?subject:.{{0,2000}}\n          # a subject line, as in Enron-Spam
      | (?:from|to):[^@\n]*@.*\n\r?\n
    )""",
    re.VERBOSE | re.IGNORECASE,
)


class ColumnError(InputError):
    """A table does not show which of its columns to read."""


class RowItem(Item):
    """An item that also has the row that it came from."""

    names: list[str]
    cells: list[str]


def read_table(file: File, request: ReadRequest, report: Report) -> Iterator[Item]:
    source, chunks, is_parquet = file.source, file.read_chunks(), file.head.startswith(b"PAR1\x15")
    try:
        with open_seekable(file.disk_path, chunks) if is_parquet else nullcontext() as seekable:
            table = open_table(
                [file.head] if is_parquet else chunks,
                create_header_hints(request),
                sample_rows=_SAMPLE_ROWS,
                encoding=file.encoding or request.encoding,
                seekable=seekable,
                select_columns=partial(select_named_columns, request, file.label),
            )
            for number in table.title_lines:
                report.skip(f"{source}:{number}", "a title above the table")
            if not table.sample:
                report.add_layout(table.kind)
                return
            if file.name.endswith(".json") and not table.kind.startswith("JSON"):
                raise TableError("not valid JSON (expected an array or an object at its start)")
            converter = _RowConverter(table, file, request, report)
            if not table.parquet:
                yield from converter.convert_rows(chain(table.sample, table.rest), report)
            elif request.partitioner and file.disk_path:
                converter.defer_parquet(table.parquet, file.disk_path, request.partitioner)
            else:
                rows = table.parquet.read_rows(converter.indexes)
                yield from converter.convert_rows(rows, report)
    except (ColumnError, TableError) as error:
        if file.is_named and isinstance(error, ColumnError):
            raise ColumnError(f"{source}: {error}") from None
        report.fail(source, error)
        return
    report.add_file_notes(source, table.notes)
    if lines := table.invalid_lines:
        others = f" (the first of {len(lines):,} such lines)" if lines[1:] else ""
        report.fail(f"{source}:{lines[0]}", f"not a JSON object{others}")


class _RowConverter:
    """Chooses a table's columns and labels from its sample. It can be pickled for a worker."""

    def __init__(self, table: Rows, file: File, request: ReadRequest, report: Report) -> None:
        try:
            columns = sample_columns(table.names, table.sample)
            roles = choose_columns(columns, request, request.needs_labels and not file.label)
        except InputError as error:
            raise ColumnError(error) from None
        uses = (f"{role} in column {column}" for role, column in roles._asdict().items() if column)
        report.add_layout(f"{table.kind} ({', '.join(uses)})")
        self._source, self._default_label = file.source, file.label
        self._separator = table.separator
        self._names, self._keeps_cells = table.names, request.keeps_cells
        self._header = table.names if table.has_header and not table.parquet else None
        self._text_index = roles.text.index
        self._subject_index = roles.subject.index if roles.subject else None
        used = [column.index for column in roles if column]
        self.indexes = [*range(len(table.names))] if request.keeps_cells else used
        self._label_index, self._labels = 0, None
        if roles.label and not request.ignores_labels:
            self._label_index = index = roles.label.index
            rows = (self._fit_width(cells) for _, cells in table.sample)
            sample = Counter(cells[index] for cells in rows if cells != table.names)
            self._labels = _LabelMap(sample, file.source, request)
            report.add_note(label_names.describe_mapping(self._labels))

    def convert_rows(self, rows: Iterable[Row], report: Report, start: int = 0) -> Iterator[Item]:
        source, label, labels = self._source, self._default_label, self._labels
        text_index, label_index, header = self._text_index, self._label_index, self._header
        width, keeps_cells, stray_count = len(self._names), self._keeps_cells, 0
        new_tuple = tuple.__new__  # twice as fast as calling Item
        for number, cells in rows:
            if len(cells) != width:
                cells = self._fit_width(cells)
            if cells == header:
                report.skip(f"{source}:{number}", "a repeated header")
                continue
            if labels is not None and not (label := labels[cells[label_index]]):
                stray_count += (is_stray := not is_missing(cells[label_index]))
                if stray_count > 200 + (number - start) // 100:
                    raise InputError(
                        f"{source}:{number}: the label {cells[label_index][:40]!r} follows "
                        "thousands of rows that were read as spam and ham; "
                        "move a mix of all the labels to the top"
                    )
                reason = "a stray label among spam and ham" if is_stray else "no label"
                report.skip(f"{source}:{number}", reason)
                continue
            text = cells[text_index].strip()
            if self._subject_index is not None:
                text = f"{cells[self._subject_index]}\n{text}".strip()
            content = text.encode()
            if len(content) > MAX_MESSAGE_BYTES:
                content = content[:MAX_MESSAGE_BYTES]
            if ":" in text and not ("\n" in text and _WHOLE_MESSAGE.match(text)):
                content = PlainText(content)
            if keeps_cells:
                item = RowItem(f"{source}:{number}", content, label)
                item.names, item.cells = self._names, cells
                yield item
            else:
                yield new_tuple(Item, (f"{source}:{number}", content, label))

    def defer_parquet(self, parquet: ParquetSource, path: str, partitioner: Partitioner) -> None:
        path, end = os.path.abspath(path), 0
        for group in parquet.row_groups:
            offset, end = end, end + group.num_rows
            size = group.total_byte_size + group.num_rows * ITEM_OVERHEAD
            slice_count = min(size // partitioner.partition_bytes + 1, _MAX_SLICES)
            step = group.num_rows // slice_count + 1
            for start in range(offset, end, step):
                task = partial(self._read_parquet_rows, path, start, min(start + step, end))
                partitioner.defer(task, size // slice_count)

    def _read_parquet_rows(
        self, path: str, start: int, stop: int, report: Report
    ) -> Iterator[Item]:
        try:
            rows = ParquetSource(path).read_rows(self.indexes, start, stop)
            yield from self.convert_rows(rows, report, start)
        except (OSError, TableError) as error:
            report.fail(self._source, error)

    def _fit_width(self, cells: list[str]) -> list[str]:
        """A row of the table's width. Extra cells come from unquoted separators in the text."""
        width, start = len(self._names), self._text_index
        if len(cells) == width:
            return cells
        cells = strip_trailing_blanks(cells, width)
        if len(cells) == 1 and not label_names.is_label_word(cells[0]):
            cells = [""] * start + cells
        if len(cells) <= width:
            return cells + [""] * (width - len(cells))
        end = start + 1 + len(cells) - width
        return [*cells[:start], self._separator.join(cells[start:end]), *cells[end:]]


class _LabelMap(dict[str, str | None]):
    """The label for each value of the label column, or None if the row must be skipped."""

    def __init__(self, sample: Counter[str], source: str, request: ReadRequest) -> None:
        self._source, self._given_label = source, request.given_label
        self._keep_labels = request.keep_labels
        counts = {value: count for value, count in sample.items() if not is_missing(value)}
        total = sum(counts.values())
        # A typo, or a row of totals, is not a class.
        max_strays = max(total // 100, 1 if total > 5 else 0)
        common = [x for x, n in counts.items() if n > max_strays or label_names.is_label_word(x)]
        is_covered = sum(map(counts.__getitem__, common)) >= total - max_strays
        is_binary = is_covered and label_names.map_to_spam_or_ham(common)
        self._binary_values = common if is_binary else []
        for value in sample:
            self.__missing__(value)  # so that a rejection comes before the first row

    def __missing__(self, value: str) -> str | None:
        if is_missing(value):
            label = self._given_label
        elif self._binary_values:
            values = [*self._binary_values, value]
            label = label_names.map_to_spam_or_ham(values, self._keep_labels).get(value)
        else:
            label = label_names.clean_label(value)
        reject_other_labels(self._given_label, self._source, [label])
        self[value] = label
        return label
