"""The one reader of rows: CSV and its relatives, JSON, fastText, ARFF, Excel and Parquet."""

from spamfilter.table_io.columns import Column, is_missing, sample_columns
from spamfilter.table_io.header import HeaderHints
from spamfilter.table_io.reader import open_table
from spamfilter.table_io.rows import Row, Rows, TableError

__all__ = [
    "Column",
    "HeaderHints",
    "Row",
    "Rows",
    "TableError",
    "is_missing",
    "open_table",
    "sample_columns",
]
