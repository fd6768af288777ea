from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spamfilter.errors import InputError
from spamfilter.tabular import TAN, NaiveBayes, describe, parse_row, read_rows, read_table

CLEAN = "town,size,kind\nOrléans,1.5,old\nSão Paulo,1200.25,new\nOrléans,?,new\nOrléans,0,old\n"
HEAD = """@relation r
@attribute town {Orléans, 'São Paulo'}
@attribute size real
@attribute kind {old,new}
@data
"""
EXPECTED = [[0, 1, 0, 0], [1.5, 1200.25, np.nan, 0], [0, 1, 1, 0]]

SPELLINGS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped digits": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "currency": CLEAN.replace("1200.25", '"$1,200.25"'),
    "spaces": CLEAN.replace(",", " , "),
    "case": CLEAN.replace("Orléans,0,old", "ORLÉANS,0,Old"),
    "empty cell": CLEAN.replace("?", ""),
    "NA": CLEAN.replace("?", "NA"),
    "title and empty rows": "Towns,,\n\n" + CLEAN.replace("\n", "\n,,\n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("Orléans,0", "town,size,kind\nOrléans,0"),
    "arff": HEAD + CLEAN.partition("\n")[2],
    "arff with comments": "% about\n\n"
    + HEAD.replace("@attribute size real", "@ATTRIBUTE 'size'\tNUMERIC % in km")
    + "Orléans,1.5,old % one, two\n% no row\n'São Paulo', 1200.25, \"new\"\norléans ? new\n{}\n",
    "sparse arff": HEAD + "{1 1.5}\n{0 'São Paulo', 1 1200.25, 2 new}\n{1 ?,2 new}\n{}\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_the_same(save_text, spelling, encoding):
    given = encoding if encoding == "cp1252" else None  # "São" could be cp1250's "Săo"
    table = read_table(save_text(SPELLINGS[spelling], encoding), encoding=given)
    assert table.names == ["town", "size", "kind"]
    assert [a.values for a in table.attributes] == [("Orléans", "São Paulo"), (), ("old", "new")]
    np.testing.assert_array_equal(table.cells, EXPECTED)


def test_quoted_arff_names_and_values_keep_their_punctuation(parse_table):
    table = parse_table(
        "@attribute 'it\\'s, 5%' {'a,b', '50% off',\n  \"{c}\"}\n@attribute c{x,y}\n@data\n"
        "'a,b',x\n'50% off',y\n'{c}',y\n"
    )
    assert (table.names[0], table.attributes[0].values) == ("it's, 5%", ("a,b", "50% off", "{c}"))
    assert table.cells[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1,2,0\n3,4,1\n5,6,1\n", 3),
        ("a,x,yes\nb,x,no\na,y,yes\n", 3),
        ("1.5,2,rare\n3,4,usual\n5,6,usual\n", 3),
        (",,yes\n1,2,no\n3,4,yes\n5,6,yes\n", 4),
        ("1 2 yes\n3  4 no\n5 6 yes\n", 3),
        ("0,1,2,target\n3,4,1,a\n5,6,1,a\n", 2),
        ("link,caps,spam\ny,n,spam\ny,n,ham\nn,y,spam\n", 3),
    ],
)
def test_a_header_is_distinguished_from_data(parse_table, text, rows):
    assert len(parse_table(text)) == rows


def test_types_and_the_class_can_be_overridden(parse_table):
    table = parse_table("c,a,b,z\nx,1,5,0\ny,2,6,0\n", target="C", nominal=["a"], ignore=["4"])
    assert (table.labels, table.predictors) == (("x", "y"), (1, 2))
    assert [attribute.values for attribute in table.attributes[1:3]] == [("1", "2"), ()]
    assert parse_table("a;c\n1,234;x\n", decimal=",").cells[0, 0] == 1.234


def test_identifiers_and_rows_with_no_class_are_left_out_with_a_note(parse_table):
    rows = "".join(f"{n},D{n},{n % 3},{'xy'[n % 2]}\n" for n in range(12))
    table = parse_table(f",day,a,c\n{rows}12,D12,0,?\n")
    assert (table.predictors, len(table), len(table.notes)) == ((2,), 12, 4)


def test_long_columns_of_distinct_numbers_and_words(parse_table):
    table = parse_table("a,b,c\n" + "".join(f"{n / 4},w{n % 2500},x\n" for n in range(4000)))
    np.testing.assert_array_equal(table.cells[:2], [np.arange(4000) / 4, np.arange(4000) % 2500])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of data"),
        ("a,b\n", "no rows of data"),
        ("PK\0\0", "not a text file"),
        ("a\nb\nb\n", "one column"),
        (CLEAN + "Lyon,2\n", "line 6: expected 3 values, found 2"),
        (CLEAN + "Lyon,2,old,3\n", "line 6: expected 3 values, found 4"),
        ("a,a,c\n1,2,x\n", "2 columns are named 'a'"),
        ("a;c\n1,234;x\n", "line 2: '1,234' could be 1.234 or 1234"),
        ("a,c\n1,x\n2,x\n3,x\n4,x\n5,x\n7o,x\n", "line 7: a is numeric, but '7o' is not a number"),
        ("a,c\n1e200,x\n", "too large"),
        ("a,c\nx,1.5\nx,2.5\nx,3.25\n", "the class, c, is numeric"),
        ("word,spam\nx,spam\nx,ham\n", "pass --header or --no-header"),
        (HEAD + "Orleons,1,old\n", "line 6: town has no value 'Orleons' .did you mean 'Orléans'"),
        (HEAD + "{7 1}\n", "line 6: '7 1' is not an index below 3"),
        (HEAD + "Orléans,1,old,{2}\n", "weights are not supported"),
        (HEAD.replace("@data\n", ""), "no @data line"),
        (HEAD.replace("real", "relational"), "line 3: size has the type 'relational'"),
        (HEAD.replace("new}", "new"), "line 4: the values of kind have no closing brace"),
    ],
)
def test_an_error_is_named(parse_table, text, message):
    with pytest.raises(InputError, match=message):
        parse_table(text)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.sampled_from(list(SPELLINGS.values())), st.data())
def test_a_corrupt_file_is_read_whole_or_rejected(parse_table, text, data):
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.text("\n,;'\"{}%@? 1.e-", max_size=4))
    with suppress(InputError):
        table = parse_table(text[:start] + patch + text[start + data.draw(st.integers(0, 9)) :])
        assert all(np.isfinite(describe(f(table))["scores"]["LL"]) for f in (NaiveBayes, TAN))


@pytest.mark.parametrize(
    "row",
    [
        "outlook=sunny,temperature=66.5,windy=true",
        " Windy = TRUE , OUTLOOK='Sunny', humidity=?, temperature=66,5,",
        "outlook=sunny; temperature=66,5; humidity=; windy=True; play=no",
        "sunny,66.5,,true",
        "sunny;66,5;?;true;?",
        {"outlook": "sunny", "temperature": 66.5, "humidity": None, "windy": True},
    ],
)
def test_every_way_to_type_a_row(numeric_weather, row):
    np.testing.assert_array_equal(
        parse_row(numeric_weather, row)[:, 0], [0, 66.5, np.nan, 0, np.nan]
    )


@pytest.mark.parametrize("row", ["age=<=30", "age=≤30", "<=30,?,?,?"])
def test_a_value_may_hold_an_equals_sign(tables, row):
    table = read_table(tables / "buys-computer.csv")
    assert table.attributes[0].values[int(parse_row(table, row)[0, 0])] == "<=30"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("outlok=sunny", "no attribute 'outlok' .did you mean 'outlook'"),
        ("outlook=foggy", "outlook has no value 'foggy' .choose from sunny, overcast, rainy"),
        ("humidity=high", "humidity is numeric, but 'high' is not a number"),
        ("windy=true,Windy=false", "windy is given twice"),
        ("sunny,66", "2 value.s. for 4 attributes"),
    ],
)
def test_an_error_in_a_row_is_named(numeric_weather, row, message):
    with pytest.raises(InputError, match=message):
        parse_row(numeric_weather, row)


@pytest.mark.parametrize(
    "text",
    [
        "Windy,outlook\ntrue,rainy\nfalse,foggy\n",
        "rainy,?,?,true\nfoggy,,,false\n",
        "rainy,?,?,true,yes\nfoggy,,,false,?\n",
        "@attribute windy {false,true}\n@attribute outlook string\n@data\ntrue,rainy\nfalse,foggy",
    ],
)
def test_a_file_of_rows_follows_the_tables_columns(weather, save_text, text):
    cells, notes = read_rows(weather, save_text(text))
    np.testing.assert_array_equal(cells[[0, 3]], [[2, np.nan], [0, 1]])
    assert "outlook=foggy" in notes[-1]


def test_a_file_of_rows_may_end_in_missing_values_or_hold_one_column(parse_table, save_text):
    table = parse_table(CLEAN)
    for text in ("São Paulo,\nOrléans,\n", "town\nSão Paulo\nOrléans\n"):
        assert read_rows(table, save_text(text))[0][0].tolist() == [1, 0]


def test_a_first_row_with_one_value_is_no_title(weather, save_text):
    cells, _ = read_rows(weather, save_text("rainy,,,\nsunny,hot,high,true\nrainy,hot,high,true\n"))
    assert cells[0].tolist() == [2, 0, 2]


def test_an_extra_column_in_a_complete_file_of_rows_is_left_out(parse_table, save_text):
    cells, notes = read_rows(parse_table(CLEAN), save_text("size,remark,town\n2,late,Orléans\n"))
    assert cells[:2, 0].tolist() == [0, 2]
    assert notes == ["left out remark: no such attribute"]


def test_a_misspelt_header_in_a_file_of_rows_is_named(weather, save_text):
    with pytest.raises(InputError, match="no attribute 'outlok'"):
        read_rows(weather, save_text("outlok,windy\nsunny,true\n"))


def test_a_row_of_totals_leaves_no_value_behind(parse_table):
    table = parse_table(CLEAN + "Total,see above,\n")
    assert table.attributes == parse_table(CLEAN).attributes
    np.testing.assert_array_equal(table.cells, EXPECTED)


def test_an_absent_column_in_a_file_of_rows_is_noted(parse_table, save_text):
    _, notes = read_rows(parse_table(CLEAN), save_text("size\n2\n"))
    assert notes == ["there is no column for town: missing in every row"]
