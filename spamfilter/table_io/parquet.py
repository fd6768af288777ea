"""Parquet, read one batch at a time and only in the columns that are in use."""

from collections.abc import Collection, Iterator
from itertools import repeat
from typing import IO, Any

from spamfilter.table_io.rows import (
    ColumnSelector,
    Row,
    Rows,
    TableError,
    convert_library_errors,
    format_cells,
)

_MAX_BATCH_ROWS, _BATCH_BYTES = 1024, 32 << 20
# A column chunk may exceed either limit, but not both.
_MAX_CHUNK_BYTES, _MAX_COMPRESSION_RATIO = 128 << 20, 200


def read_parquet(file: IO[bytes], select_columns: ColumnSelector | None) -> Rows:
    with convert_library_errors("Parquet file"):
        source = ParquetSource(file)
        indexes = select_columns(source.names) if select_columns else None
        if indexes is None:  # an oversized column is rejected only if its name selects it
            indexes = [n for n in range(len(source.names)) if not source.is_oversized(n)]
    table = Rows("Parquet", source.read_rows(indexes), source.names)
    table.parquet = source
    return table


class ParquetSource:
    def __init__(self, file: str | IO[bytes]) -> None:
        from pyarrow.parquet import read_metadata

        self._file, self._metadata = file, read_metadata(file)
        schema = self._metadata.schema
        self.names = [n for n in schema.to_arrow_schema().names if not n.startswith("__index_")]
        # A nested column has no leaf of its own name, and is never read.
        self._leaves = {schema.column(n).path: n for n in range(len(schema))}
        self.row_groups = [*map(self._metadata.row_group, range(self._metadata.num_row_groups))]

    def is_oversized(self, index: int) -> bool:
        return any(
            chunk.total_uncompressed_size
            > max(_MAX_CHUNK_BYTES, _MAX_COMPRESSION_RATIO * chunk.total_compressed_size)
            for chunk in self._get_chunks(self.names[index])
        )

    def read_rows(
        self, indexes: Collection[int], start: int = 0, stop: int | None = None
    ) -> Iterator[Row]:
        """Rows `start` to `stop`, from 0. Cells outside the columns at `indexes` are empty."""
        from pyarrow.parquet import ParquetFile

        for index in filter(self.is_oversized, indexes):
            raise TableError(
                f"column {self.names[index]!r} expands to over {_MAX_CHUNK_BYTES >> 20} MB and "
                f"{_MAX_COMPRESSION_RATIO} times its size, the limit for Parquet"
            )
        used = [name for n, name in enumerate(self.names) if n in indexes and name in self._leaves]
        stop = self._metadata.num_rows if stop is None else stop
        # Read as a dictionary, a value that many rows repeat is held in memory once.
        dictionary_names = [name for name in used if all(map(_is_shared, self._get_chunks(name)))]
        options = {"read_dictionary": dictionary_names, "buffer_size": 1 << 20, "pre_buffer": False}
        with convert_library_errors("Parquet file"):
            file, end = ParquetFile(self._file, metadata=self._metadata, **options), 0
            for group_index, group in enumerate(self.row_groups):
                offset, end = end, end + group.num_rows
                if end <= start or offset >= stop:
                    continue
                chunks = [group.column(self._leaves[name]) for name in used]
                batch_rows = int(_BATCH_BYTES / max(sum(map(_estimate_value_size, chunks)), 1))
                batch_rows = min(max(batch_rows, 1), _MAX_BATCH_ROWS)
                for batch in file.iter_batches(batch_rows, [group_index], used, use_threads=False):
                    first, offset = offset, offset + len(batch)
                    numbers = range(max(first, start) + 1, min(offset, stop) + 1)
                    if numbers:
                        batch = batch.slice(numbers[0] - 1 - first, len(numbers))
                        cells = {name: _format_column(batch[name]) for name in used}
                        columns = [cells.get(name, repeat("")) for name in self.names]
                        rows = map(list, zip(*columns, strict=False))
                        yield from zip(numbers, rows, strict=False)
                    if offset >= stop:
                        return

    def _get_chunks(self, name: str) -> list[Any]:
        return [
            group.column(self._leaves[name]) for group in self.row_groups if name in self._leaves
        ]


def _is_shared(chunk: Any) -> bool:
    return chunk.has_dictionary_page and not any("DELTA" in name for name in chunk.encodings)


def _estimate_value_size(chunk: Any) -> float:
    """With DELTA_BYTE_ARRAY each value may repeat the previous one, so the bound is the chunk."""
    value_count = 1 if "DELTA_BYTE_ARRAY" in chunk.encodings else max(chunk.num_values, 1)
    return float(chunk.total_uncompressed_size / value_count)


def _format_column(column: Any) -> list[str]:
    if hasattr(column, "dictionary"):
        indexes = column.indices.to_pylist()
        distinct = list({*indexes} - {None})
        values = (column.dictionary[index].as_py() for index in distinct)
        cells = dict(zip(distinct, format_cells(values), strict=True))
        return [cells.get(index, "") for index in indexes]
    try:
        return format_cells(column.to_pylist())
    except OverflowError, ValueError:  # such as a timestamp that `datetime` cannot represent
        return format_cells(column.cast("int64").to_pylist())
