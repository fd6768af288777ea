import csv
import io
import json

import pytest


@pytest.fixture
def classify_rows(cli, trained_model, tmp_path):
    def run_command(rows):
        with open(path := tmp_path / "rows.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=";").writerows(rows)
        printed = cli("classify", path, "--csv", "--model", trained_model).stdout
        return list(csv.reader(io.StringIO(printed, newline="")))

    return run_command


def test_rows_come_back_with_their_verdicts(classify_rows, cli, trained_model, tmp_path):
    rows = [["id", "text", "verdict"], ["-1", 'a "café",\nin two lines', "?"], ["2", "", "ham"]]
    header, *output_rows = classify_rows(rows)
    assert header == [*rows[0], "new_verdict", "probability"]
    assert [row[:3] for row in output_rows] == rows[1:]
    lines = cli("classify", tmp_path / "rows.csv", "--json", "--model", trained_model).stdout
    expected = [(r["verdict"], r["probability"]) for r in map(json.loads, lines.splitlines())]
    assert [(row[3], float(row[4])) for row in output_rows] == expected


def test_formulas_stay_text(classify_rows):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1"]
    header, *output_rows = classify_rows([["text", "=B1"], *(["see you", cell] for cell in cells)])
    assert header[1] == "'=B1"
    assert [row[1] for row in output_rows] == [f"'{cell}" for cell in cells]


def test_tables_with_other_columns_are_not_mixed(cli, trained_model, tmp_path):
    (first := tmp_path / "a.csv").write_text("text\nsee you\n")
    (second := tmp_path / "b.csv").write_text("id,text\n1,buy it\n")
    process = cli("classify", first, second, "--csv", "--model", trained_model, status=1)
    assert "one table at a time" in process.stderr
