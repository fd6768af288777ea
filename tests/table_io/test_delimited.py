import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.table_io import HeaderHints, open_table


def read(text):
    return open_table([text.encode()], HeaderHints(False))


def read_cells(text):
    return [row for _, row in read(text).sample]


@pytest.mark.parametrize("separator", ",\t;|")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_finds_the_separator(separator, ending):
    table = read("1,2,3\n4,5,6\n".replace(",", separator).replace("\n", ending))
    assert (table.separator, len(table.names)) == (separator, 3)
    assert table.sample == [(1, ["1", "2", "3"]), (2, ["4", "5", "6"])]


def test_decimal_commas_do_not_separate():
    assert read_cells("1,5;2,5;a\n3,5;4,5;b\n") == [["1,5", "2,5", "a"], ["3,5", "4,5", "b"]]


def test_titles_empty_rows_and_a_sep_line_are_set_aside():
    table = read("sep=;\nWeather;;\n\nBy day, in May\na;b;c\n;;\n1;2;3\n  \n")
    assert table.title_lines == [2, 4]
    assert table.sample == [(5, ["a", "b", "c"]), (7, ["1", "2", "3"])]


def test_one_column():
    table = read('text\nhello\n"well, then"\nbye\n')
    assert len(table.names) == 1
    assert table.sample == [(1, ["text"]), (2, ["hello"]), (3, ["well, then"]), (4, ["bye"])]


def test_nothing():
    assert read_cells("") == read_cells("\n\n") == []


@pytest.mark.parametrize("separator", ",\t")
def test_a_stray_quote_consumes_no_rows(separator):
    text = 'a,"one\nb,two\nc,"three\nlines"\nd,"four\ne,five\n'.replace(",", separator)
    assert [number for number, _ in read(text).sample] == [1, 2, 3, 5, 6]


@pytest.mark.parametrize(("a", "b"), [("a", "b"), ("spam", "ham"), ("1", "2")])
def test_quotes_on_two_rows_of_a_tsv_do_not_pair_up(a, b):
    assert read_cells(f'{a}\t"one\n{b}\ttwo"\n') == [[a, '"one'], [b, 'two"']]


@pytest.mark.parametrize("row", [["spam", "Buy now\nPrice:\t$9"], ["Price:\t$9\nBuy now", "spam"]])
def test_a_quoted_tab_does_not_start_a_row(row):
    out = io.StringIO(newline="")
    csv.writer(out, delimiter="\t").writerow(row)
    assert read_cells("a\tb\n" + out.getvalue()) == [["a", "b"], row]


@given(
    st.lists(st.text('ab ,;|"\né', max_size=12).map("x{}x".format), min_size=1, max_size=8),
    st.sampled_from(",\t;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_reads_what_the_csv_module_writes(texts, separator, quoting):
    rows = [["id", "text"], *([str(n), text] for n, text in enumerate(texts))]
    out = io.StringIO(newline="")
    csv.writer(out, delimiter=separator, quoting=quoting).writerows(rows)
    assert read_cells(out.getvalue()) == rows


def test_a_title_may_fill_a_few_cells_of_a_wide_table():
    data = b"Report,2024,,,\na,b,c,d,e\n1,2,3,4,5\n6,7,8,9,0\n"
    table = open_table([data], HeaderHints(True))
    assert (table.title_lines, table.names) == ([1], list("abcde"))
