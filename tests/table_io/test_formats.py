import csv
import gzip
import io
import json
import sys

import pytest

from spamfilter.errors import InputError
from spamfilter.sources import Reader
from spamfilter.tabular import read_table

TEXTS = [
    ["text", "spam"],
    ["Win £900, it's 100% free", 1],
    ["See you\nat the café", 0],
    ["Claim a prize", 1],
]
SHAPES = [["colour", "size", "kind"], ["red", 1.5, "old"], ["blue", 2, "new"], ["red", 7, "new"]]


def write_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def write_jsonl(path, rows):
    path.write_text(
        "".join(json.dumps(dict(zip(rows[0], r, strict=True))) + "\n" for r in rows[1:])
    )


def write_arff(path, rows):
    kinds = ["string" if isinstance(value, str) else "numeric" for value in rows[1]]
    header = [f"@attribute {name} {kind}" for name, kind in zip(rows[0], kinds, strict=True)]
    data = [",".join(map(repr, row)) for row in rows[1:]]
    path.write_text("\n".join(["% made up", "@relation r", *header, "@data", *data]), "utf-8")


def write_xlsx(path, rows, start=(0, 0), **other_sheets):
    with pytest.importorskip("xlsxwriter").Workbook(path) as book:
        for name, content in (other_sheets | {"empty": [], "data": rows}).items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(content, start[0]):
                sheet.write_row(number, start[1], row)


def write_parquet(path, rows):
    pytest.importorskip("pyarrow")
    frame = pytest.importorskip("pandas").DataFrame(rows[1:], columns=rows[0], index=[7, 2, 9])
    frame.to_parquet(path)


WRITERS = {
    "csv": write_csv,
    "jsonl": write_jsonl,
    "arff": write_arff,
    "xlsx": write_xlsx,
    "parquet": write_parquet,
}


@pytest.fixture(params=WRITERS)
def save(request, tmp_path):
    def save_store(rows):
        WRITERS[request.param](path := tmp_path / f"table.{request.param}", rows)
        return path

    return save_store


def test_texts_in_every_format(save):
    path = save(TEXTS)
    packed = path.with_name(path.name + ".gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    expected = [(text.encode(), "spam" if spam else "ham") for text, spam in TEXTS[1:]]
    assert [item[1:] for item in Reader().labelled(path)] == expected
    assert [item[1:] for item in Reader().labelled(packed)] == expected
    assert [item.content for item in Reader().messages(path)] == [text for text, _ in expected]


def test_attributes_in_every_format(save):
    table = read_table(save(SHAPES))
    assert table.names == SHAPES[0]
    assert table.cells.tolist() == [[0, 1, 0], [1.5, 2, 7], [0, 1, 1]]


def test_a_table_of_texts_points_to_the_text_commands(save):
    with pytest.raises(InputError, match=r"'text' holds texts; `spamfilter train`.*--nominal 1"):
        read_table(path := save(TEXTS))
    assert read_table(path, nominal=["1"]).predictors == (0,)


def test_a_sheet_with_a_title_and_a_margin_beside_another_sheet(tmp_path):
    write_xlsx(path := tmp_path / "t.xlsx", [["My texts"], [], *TEXTS], (2, 1), more=SHAPES)
    reader = Reader()
    assert [item.source for item in reader.labelled(path)] == [f"{path}:{n}" for n in (6, 7, 8)]
    assert "only the longest sheet, 'data', is read, not 'more'" in reader.notes()[-1]


@pytest.mark.parametrize(
    ("suffix", "module"), [("xlsx", "python_calamine"), ("parquet", "pyarrow.parquet")]
)
def test_a_corrupt_file_and_a_missing_library_are_named(tmp_path, monkeypatch, suffix, module):
    WRITERS[suffix](path := tmp_path / f"t.{suffix}", TEXTS)
    path.write_bytes(path.read_bytes()[:-300])
    reader = Reader()
    assert not list(reader.labelled(path))
    monkeypatch.setitem(sys.modules, module, None)
    assert not list(reader.labelled(path))
    assert "not a readable" in reader.failures[0]
    assert "spamfilter[tables]" in reader.failures[1]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_long_table_is_whole_across_blocks(tmp_path, ending):
    texts = [f"row {n} of the café,\nin two lines".replace("\n", ending) for n in range(30_000)]
    out = io.StringIO(newline="")
    csv.writer(out, lineterminator=ending).writerows([["text"], *([text] for text in texts)])
    (path := tmp_path / "t.csv").write_bytes(out.getvalue().encode())
    assert [item.content.decode() for item in Reader().messages(path)] == texts
