"""Excel and OpenDocument workbooks.

calamine allocates a sheet's whole bounding rectangle and copies a shared string into each cell.
A failed allocation aborts the process, so a sheet's XML is measured before it is loaded.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from spamfilter.table_io.rows import Rows, TableError, convert_library_errors, format_cells

MAX_SHEET_BYTES = 512 << 20
_CELL_BYTES, _BLOCK_BYTES = 32, 1 << 22
_FILLED_ROW = re.compile(rb"[</:](?:v|is)>(?s:.*?)[/:]row>")
# The column letters, row number and shared string index of a cell that has content.
_FILLED_CELL = re.compile(
    rb"""c\s(?=[^>]*?\br=["']([A-Z]+)(\d+))"""
    rb"""(?:[^>]*?\bt=["']s["'][^>]*>\s*<[\w:]+>(\d+)|[^>]*(?<!/)>)"""
)


def read_spreadsheet(file: IO[bytes]) -> Rows:
    """The visible sheet with the most rows; the first one may be a cover."""
    with convert_library_errors("spreadsheet"):
        from python_calamine import CalamineWorkbook, SheetVisibleEnum

        archive = ZipFile(file) if file.read(2) == b"PK" and is_zipfile(file) else None
        members = archive.namelist() if archive else []
        if archive and "content.xml" in members:
            _check_size("the workbook", _measure_opendocument(archive))
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        paths = _find_sheet_paths(archive) if archive and "xl/workbook.xml" in members else {}

        def count_rows(name: str) -> int:
            if archive and name in paths:
                blocks = _read_blocks(archive, paths[name], b"row>")
                return sum(len(_FILLED_ROW.findall(block)) for block in blocks)
            return book.get_sheet_by_name(name, load_merged_cells=False).height

        row_counts = {name: count_rows(name) if names[1:] else 1 for name in names}
        name = max(names, key=row_counts.__getitem__)
        if archive and name in paths:
            _check_size(f"sheet {name!r}", _measure_sheet(archive, paths[name]))
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = enumerate(map(format_cells, sheet.iter_rows() if sheet.height else []), 1)
    table = Rows("spreadsheet", (row for row in rows if "".join(row[1]).strip()))
    if others := ", ".join(repr(other) for other in names if row_counts[other] and other != name):
        table.notes.append(f"only the longest sheet, {name!r}, is read, not {others}")
    return table


def _check_size(subject: str, size: int) -> None:
    if size > MAX_SHEET_BYTES:
        raise TableError(
            f"{subject} needs {size >> 20:,} MB of memory, over the limit of "
            f"{MAX_SHEET_BYTES >> 20} MB; delete any stray cell far from the table, or save as CSV"
        )


def _find_sheet_paths(archive: ZipFile) -> dict[str, str]:
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    return {
        sheet.attrib["name"]: posixpath.join("xl", targets[value]).lstrip("/")
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }


def _read_blocks(archive: ZipFile, path: str, end_tag: bytes) -> Iterator[bytes]:
    """A member's content in blocks that end with `end_tag`."""
    with archive.open(path) as file:
        remainder = b""
        while data := file.read(_BLOCK_BYTES):
            block, tag, remainder = (remainder[-_BLOCK_BYTES:] + data).rpartition(end_tag)
            yield block + tag


def _measure_sheet(archive: ZipFile, path: str) -> int:
    """The bytes that calamine needs for a sheet of an .xlsx file."""
    string_sizes: dict[bytes, int] = {}
    if "xl/sharedStrings.xml" in archive.namelist():
        for block in _read_blocks(archive, "xl/sharedStrings.xml", b"si>"):
            for string in re.split(rb"</(?:\w+:)?si>", block)[:-1]:
                string_sizes[b"%d" % len(string_sizes)] = len(string)
    height = width = text_size = 0
    for block in _read_blocks(archive, path, b"row>"):
        if cells := _FILLED_CELL.findall(block):
            columns, rows, indexes = zip(*cells, strict=True)
            height = max(height, *map(int, set(rows)))
            for letters in set(columns):
                width = max(width, sum((c - 64) * 26**n for n, c in enumerate(letters[::-1])))
            text_size += sum(string_sizes.get(index, 0) for index in indexes)
    return height * width * _CELL_BYTES + text_size


def _measure_opendocument(archive: ZipFile) -> int:
    """The bytes that calamine needs for an .ods file, whose sheets it loads all at once."""
    size = height = width = row = column = text_size = 0
    with archive.open("content.xml") as file:
        for _, element in ElementTree.iterparse(file):
            tag = element.tag.rpartition("}")[2]
            count = next((int(v) for key, v in element.items() if key.endswith("-repeated")), 1)
            if tag.endswith("table-cell"):
                column += count
                if any(key.endswith("}value-type") for key in element.keys()):  # noqa: SIM118
                    width = max(width, column)
                    text_size += count * (1 + sum(map(len, element.itertext())))
            elif tag == "table-row":
                row += count
                size, height = size + count * text_size, row if text_size else height
                column = text_size = 0
                element.clear()
            elif tag == "table":
                size, height, width, row = size + height * width * _CELL_BYTES, 0, 0, 0
    return size
