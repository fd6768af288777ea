"""Small files that expand to gigabytes, and the sheets and columns that nothing uses."""

import subprocess
import sys
import zipfile

import pytest

from spamfilter.sources import Reader

xlsxwriter = pytest.importorskip("xlsxwriter")
arrow = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")

TEXTS = {"text": ["buy it now", "see you soon", "win a prize"], "label": ["spam", "ham", "spam"]}
PROGRAM = """
import sys
from spamfilter.sources import Reader
reader = Reader()
count = sum(1 for _ in reader.messages(sys.argv[1]))
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(count, int(peak.split()[1]) >> 10, *reader.failures)
"""


def read_in_subprocess(path):
    """The item count and the failures, after a check of the peak memory."""
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, path], text=True)
    count, peak_megabytes, *failures = output.split()
    assert int(peak_megabytes) < 500
    return int(count), " ".join(failures)


def add_sparse_sheet(book):
    sheet = book.add_worksheet("sparse")
    sheet.write(0, 0, "text")
    sheet.write(9000, 16_000, "a stray cell")


def test_a_sparse_sheet_is_rejected_with_the_limit(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        add_sparse_sheet(book)
    assert "over the limit of 512 MB" in read_in_subprocess(path)[1]


def test_a_repeated_shared_string_is_rejected_with_the_limit(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["word " * 6000] * 20_000)
    assert "over the limit of 512 MB" in read_in_subprocess(path)[1]


def test_an_unused_sparse_sheet_is_not_loaded(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        add_sparse_sheet(book)
        sheet = book.add_worksheet("data")
        sheet.write_column(0, 0, ["text", *TEXTS["text"]])
        sheet.write_blank(50_000, 9000, None, book.add_format({"bold": True}))
    assert read_in_subprocess(path) == (3, "")


@pytest.mark.parametrize(("has_stray_cell", "expected_count"), [(False, 2), (True, 0)])
def test_opendocument_repeats_count_only_up_to_the_last_value(
    tmp_path, has_stray_cell, expected_count
):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    gap = '<table:table-cell table:number-columns-repeated="9000"/>'
    rows = [(1, cell.format(text) + gap) for text in ("text", "buy it", "see you")]
    rows += [(9000, gap), *[(1, gap + cell.format("stray"))] * has_stray_cell]
    body = "".join(
        f'<table:table-row table:number-rows-repeated="{n}">{c}</table:table-row>' for n, c in rows
    )
    namespaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("office", "table", "text"))
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        sheet = f'<table:table table:name="s">{body}</table:table>'
        archive.writestr("content.xml", f"<office:body {namespaces}>{sheet}</office:body>")
    count, failure = read_in_subprocess(path)
    assert (count, "over the limit" in failure) == (expected_count, has_stray_cell)


def test_a_repeated_parquet_value_is_held_once(tmp_path):
    values = arrow.DictionaryArray.from_arrays([0] * 300, ["word " * 600_000])
    parquet.write_table(
        arrow.table({"text": values}), path := tmp_path / "t.parquet", store_schema=False
    )
    assert read_in_subprocess(path) == (300, "")


@pytest.mark.parametrize("names", [["text", "label"], ["v1", "v2"]])
def test_unused_parquet_columns_reject_nothing(tmp_path, monkeypatch, names):
    monkeypatch.setattr("spamfilter.table_io.parquet._MAX_CHUNK_BYTES", 1 << 20)
    columns = dict(zip(names, TEXTS.values(), strict=True)) | {
        "blob": [bytes([n]) * (2 << 20) for n in range(3)],
        "time": arrow.array([2**62] * 3, arrow.timestamp("us")),
        "vector": [[0.5] * 10] * 3,
    }
    parquet.write_table(arrow.table(columns), path := tmp_path / "t.parquet", compression="zstd")
    assert [item.label for item in Reader().labelled(path)] == TEXTS["label"]
    assert not list((reader := Reader("blob")).messages(path))
    assert "column 'blob' expands to over 1 MB" in reader.failures[0]


def test_a_corrupt_parquet_column_is_not_read_unless_it_is_used(tmp_path):
    parquet.write_table(arrow.table(TEXTS | {"extra": [1, 2, 3]}), path := tmp_path / "t.parquet")
    offset = parquet.read_metadata(path).row_group(0).column(2).dictionary_page_offset
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 30)
    assert [item.label for item in Reader().labelled(path)] == TEXTS["label"]
    assert not list((reader := Reader(keeps_cells=True)).messages(path))
    assert "not a readable Parquet file" in reader.failures[0]


def test_delta_encoded_parquet_strings(tmp_path):
    options = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    parquet.write_table(arrow.table(TEXTS), path := tmp_path / "t.parquet", **options)
    assert [item.content.decode() for item in Reader().messages(path)] == TEXTS["text"]
