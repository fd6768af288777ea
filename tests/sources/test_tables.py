import csv
import gzip
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sources.stores import get_contents, write

from spamfilter.errors import InputError
from spamfilter.mail.document import Document, compute_digest, normalize_message, read_document
from spamfilter.sources import Reader

WIN, SEE = "Win £900, call now", "See you at the café"
EXPECTED = [(WIN, "spam"), (SEE, "ham")]


def get_rows(items):
    return [(item.content.decode(), item.label) for item in items]


@pytest.mark.parametrize(
    "table",
    [
        f"spam\t{WIN}\nham\t{SEE}\n",
        f"{WIN} \t 1 \n{SEE} \t 0 \n",
        f"spam,{WIN}\nham,{SEE}",
        f"{WIN},SPAM\n{SEE},Not Spam",
        f"text,spam\n{WIN},1\n{SEE},0\n",
        f'v1,v2,,,\r\nspam,"{WIN}",,,\r\nham,{SEE},,,\r\n',
        f'0,1\nspam,"{WIN}"\nham,{SEE}\n',
        f"Inhalt;Spam\n{WIN};yes\n{SEE};no\n",
        f"sep=;\nMy texts;\n;\nLabel;Text\nTRUE;{WIN}\n\nLabel;Text\nFALSE;{SEE}\n",
        f"COMMENT_ID|AUTHOR|DATE|CONTENT|CLASS\nz1|a b c||{WIN}|1\nz2|d e|2014-01-02|{SEE}|0\n",
        f',label,text,label_num\n7,spam,"{WIN}",1\n8,ham,{SEE},0\n',
        f'email,message,class\na@example.org,"{WIN}",junk\nb@example.org,{SEE},legit\n',
        f'{{"text": "{WIN}", "spam": true}}\n\n{{"spam": false, "text": "{SEE}"}}\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_layouts(table, encoding):
    reader = Reader(encoding=encoding if encoding == "cp1252" else None)  # "£" could be "Ł"
    assert get_rows(reader.labelled(write("t.csv", table.encode(encoding)))) == EXPECTED
    assert get_rows(reader.messages("t.csv")) == [(WIN, None), (SEE, None)]
    assert get_rows(reader.labelled(write("t", table.encode(encoding)))) == EXPECTED


def test_sources_and_notes(reader):
    write("t.csv.gz", gzip.compress(b'label,text\nspam,"two\nlines"\n,no label\nham,\n'))
    assert [item.source for item in reader.labelled("t.csv.gz")] == ["t.csv.gz:2", "t.csv.gz:5"]
    assert reader.notes() == [
        "t.csv.gz: gzip, CSV (text in column 'text', label in column 'label'): 1 ham, 1 spam",
        "t.csv.gz: 1 skipped (no label): t.csv.gz:4",
    ]


@pytest.mark.parametrize("labels", [["Sports", "politics"], ["0", "1", "2"], ["spam", "ham", "ad"]])
@pytest.mark.parametrize("header", ["", "kind\twords\n"])
def test_other_labels_are_kept(reader, labels, header):
    labels = sorted(labels * 400)
    write("t.txt", header + "".join(f"{x}\tthe text of {n}\n" for n, x in enumerate(labels)))
    assert [item.label for item in reader.labelled("t.txt")] == [x.lower() for x in labels]


def test_a_typo_does_not_become_a_class(reader):
    write("t.csv", "spam,buy it\nham,see you\n" * 100 + "spma,oops\n")
    assert len(list(reader.labelled("t.csv"))) == 200
    assert reader.notes()[1].endswith("(a stray label among spam and ham): t.csv:201")


def test_a_late_third_class_is_rejected(reader, monkeypatch):
    monkeypatch.setattr("spamfilter.sources.tables._SAMPLE_ROWS", 100)
    write("t.csv", "0,buy it\n1,see you\n" * 50 + "2,other words\n" * 300)
    with pytest.raises(InputError, match="'2' follows"):
        list(reader.labelled("t.csv"))


def test_the_subject_is_read_with_the_body(reader):
    write("t.csv", "Message ID,Subject,Message,Spam/Ham\n1,Hi,see you,ham\n")
    assert get_rows(reader.labelled("t.csv")) == [("Hi\nsee you", "ham")]
    assert get_rows(Reader(text_column="message").labelled("t.csv")) == [("see you", "ham")]


@pytest.mark.parametrize(
    ("table", "option", "choice"),
    [
        ("a,b,label\nwrong old words,buy it now,spam\nmore old words,see you,ham", "text", "B"),
        ("text,first,second\nbuy it now,ham,spam\nsee you,ham,ham", "label", 3),
    ],
)
def test_ambiguity_names_the_option_that_resolves_it(reader, table, option, choice):
    with pytest.raises(InputError, match=f"t.csv: .*--{option}-column"):
        list(reader.labelled(write("t.csv", table)))
    chosen = Reader(**{f"{option}_column": choice}).labelled("t.csv")
    assert get_rows(chosen) == [("buy it now", "spam"), ("see you", "ham")]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("0.5,2,1\n0.7,3,0\n", {}, "spamfilter table"),
        ("label,text\nspam,\nham,\n", {}, "no column holds text"),
        ("id,text\n1,buy it\n2,see you\n", {}, "--label-column"),
        ("label,text\nspam,buy\n", {"text_column": "9"}, "there are columns 'label', 'text'"),
        ("label,text\nspam,buy\n", {"text_column": 2, "label_column": "text"}, "same column"),
    ],
)
def test_unusable_tables(table, options, message):
    with pytest.raises(InputError, match=message):
        list(Reader(**options).labelled(write("spam.csv", table)))


@pytest.mark.parametrize(
    "table",
    [
        f"text\n{WIN}\n{SEE}\n",
        f'"{WIN}"\n{SEE}\n',
        f"id,sms\n1,{WIN}\n2,{SEE}\n",
        f",text\n7,{WIN}\n8,{SEE}\n",
    ],
)
def test_a_table_without_labels(reader, table):
    assert get_rows(reader.as_label(write("t.csv", table), "spam")) == [
        (WIN, "spam"),
        (SEE, "spam"),
    ]


@pytest.mark.parametrize("name", ["t.csv", "t"])
def test_a_given_label_does_not_override_a_column(reader, name):
    with pytest.raises(InputError, match="labels of its own"):
        next(reader.as_label(write(name, "spam,buy it\nham,see you\n"), "spam"))


def test_bad_json_lines_are_one_failure(reader):
    write("t.jsonl", '{"text": "a \\ud800"}\n{"text": "b"}\n{"te\n[1]\n')
    assert get_contents(reader.messages("t.jsonl")) == [b"a ?", b"b"]
    assert reader.failures == ["t.jsonl:3: not a JSON object (the first of 2 such lines)"]


TEXTS = st.text("ab ,;|\t\"'\né漢", max_size=20).map("some {} words".format)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.lists(st.tuples(TEXTS, st.sampled_from(["spam", "ham"])), min_size=1, max_size=12),
    st.sampled_from([",", "\t", ";", "|", "json"]),
    st.sampled_from([1, -1]),
)
def test_written_rows_come_back(expected, separator, direction):
    out = io.StringIO(newline="")
    if separator == "json":
        out.writelines(json.dumps({"text": t, "label": x}) + "\n" for t, x in expected)
    else:
        table = [row[::direction] for row in [("text", "label"), *expected]]
        csv.writer(out, delimiter=separator).writerows(table)
    assert get_rows(Reader().labelled(write("t.csv", out.getvalue()))) == expected


SIX = "".join(f"buy all {n} of them now\t{{}}\nsee you at {n} then\t0\n" for n in range(3))


@pytest.mark.parametrize("one", ["1.0", "1E+00", "１", "Spam.", "1\t"])
def test_spellings_of_a_label(reader, one):
    items = reader.labelled(write("t.txt", SIX.format(one, one, one)))
    assert [item.label for item in items] == ["spam", "ham"] * 3


@pytest.mark.parametrize("odd", ["NaN", "n/a", "#DIV/0!", "3", "about 1"])
def test_an_odd_first_label_is_neither_a_header_nor_a_class(reader, odd):
    items = reader.labelled(write("t.txt", SIX.format(odd, 1, 1)))
    assert [item.label for item in items] == ["ham", "spam", "ham", "spam", "ham"]
    assert reader.notes()[1].endswith("t.txt:1")
    assert len(list(reader.messages("t.txt"))) == 6


def test_a_text_may_equal_the_name_of_its_column(reader):
    write("t.csv", "label,text\nham,text\nspam,buy it\n")
    assert get_rows(reader.labelled("t.csv")) == [("text", "ham"), ("buy it", "spam")]


def test_a_label_is_always_encodable(reader):
    write("t.jsonl", '{"text": "a b", "label": "x\\ud800"}\n')
    assert get_rows(reader.labelled("t.jsonl")) == [("a b", "x?")]


def read_only_cell(reader, cell):
    out = io.StringIO(newline="")
    csv.writer(out).writerows([["id", "text"], [1, cell]])
    (item,) = reader.messages(write("t.csv", out.getvalue()))
    return read_document(*normalize_message(item.content))


@pytest.mark.parametrize(
    "cell",
    [
        "From: Your bank. Call us today",
        "From: Your bank\nCall us today",
        "To: all staff\nDate: Friday, with cake",
        "Subject: " + "one long line " * 300 + "\nand another",
        "Subject: lunch at noon",
        "Look at this\nFrom: a@example.org\nSubject: hello\n\nhello",
    ],
)
def test_a_cell_is_text(reader, cell):
    assert read_only_cell(reader, cell) == Document(cell)


@pytest.mark.parametrize(
    "header",
    [
        "Subject: hello\n",
        "Subject: hello\r\n\r\n",
        "From: a@example.org\nSubject: hello\n\n",
        "From a@example.org Mon Jan  5 10:00:00 2004\nReceived: by a\n\tfor b\nSubject: hello\n\n",
    ],
)
def test_a_whole_message_in_a_cell_is_mail(reader, header):
    document = read_only_cell(reader, header + "see you")
    assert (document.subject, document.text) == ("hello", "see you")


def test_text_with_a_colon_keeps_its_identity(reader):
    (item,) = reader.messages(write("t.csv", "text\nURGENT: call now\n"))
    assert compute_digest(*normalize_message(item.content)) == compute_digest(
        *normalize_message(b"URGENT: call now")
    )


@pytest.mark.parametrize("pair", [("Phishing Email", "Safe Email"), ("scam", "safe")])
def test_phishing_and_scams_are_spam(reader, pair):
    write("t.csv", f',Email Text,Email Type\n0,"{WIN}",{pair[0]}\n1,{SEE},{pair[1]}\n')
    assert get_rows(reader.labelled("t.csv")) == EXPECTED


def test_two_unicode_spellings_are_one_label(reader):
    write("t.csv", "text,label\nbuy it,caf\u00e9\nsee you,cafe\u0301\n")
    assert [item.label for item in reader.labelled("t.csv")] == ["café", "café"]


def test_a_text_that_joins_subject_and_body_is_read_once(reader):
    record = {"text": "Hi see you soon", "label": 0, "subject": "Hi", "message": "see you soon"}
    assert get_rows(reader.labelled(write("t.jsonl", json.dumps(record)))) == [
        (record["text"], "ham")
    ]


def test_word_counts_point_to_the_table_command(reader):
    write("t.csv", "Mail,the,text,spam,Class\nMail 1,3,0,2,1\nMail 2,1,4,0,0\n")
    with pytest.raises(InputError, match="spamfilter table"):
        list(reader.labelled("t.csv"))


@pytest.mark.parametrize(
    "header", ["label,text\n", "label,text" + "," * 200_000 + "\n", ""], ids=len
)
def test_trailing_commas_are_not_text(reader, header):
    write("t.csv", header + ("spam,buy it" + "," * 200_000 + "\nham,see you\n") * 5)
    assert get_rows(reader.labelled("t.csv")) == [("buy it", "spam"), ("see you", "ham")] * 5


@pytest.mark.parametrize(
    ("table", "first"),
    [
        ("pos,a fine film\nneg,a dull film\n", ("a fine film", "pos")),
        ("0,1\nbuy it right now,1\nsee you at noon,0\n", ("buy it right now", "spam")),
        ("v2,topic\ngoal,ball games\nvote,home affairs\n", ("goal", "ball games")),
        ("a,b,label\nann,buy it,spam\nbob,see you,ham\n", ("buy it", "spam")),
        ("text,class,spam\nbuy it,b,1\nsee you,a,0\n", ("buy it", "spam")),
        ('spam\t"Buy it"\nham\the said "hi" to me\n', ('"Buy it"', "spam")),
    ],
)
def test_small_tables_with_little_evidence(reader, table, first):
    found = get_rows(reader.labelled(write("t.csv", table)))
    assert (found[0], len(found)) == (first, 2)


@pytest.mark.parametrize("name", ["t.json", "t"])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["columns", "records", "index", "split", "table", "values"])
def test_pandas_json(reader, name, indent, orient):
    frame = pytest.importorskip("pandas").DataFrame(EXPECTED, columns=["text", "label"])
    write(name, frame.to_json(orient=orient, indent=indent))
    assert get_rows(reader.labelled(name)) == EXPECTED
    assert [item.source for item in reader.messages(name)] == [f"{name}:1", f"{name}:2"]


@pytest.mark.parametrize(
    "document",
    [
        {"text": [WIN, SEE], "spam": [True, False]},
        {"count": 2, "rows": [{"text": WIN, "label": 1}, {"text": SEE, "label": 0}]},
        {"a": {"text": WIN, "label": "spam"}, "b": {"text": SEE, "label": "ham"}},
    ],
)
def test_other_json_layouts(reader, document):
    assert get_rows(reader.labelled(write("t.json", json.dumps(document)))) == EXPECTED


@pytest.mark.parametrize("text", ['[\n{"text": "a b"},\n{"text": "c', '// note\n[{"text": "a b"}]'])
def test_invalid_json_is_a_failure(reader, text):
    assert not list(reader.messages(write("t.json", text)))
    assert "not valid JSON" in reader.failures[0]


@pytest.mark.parametrize(
    "line", ["__label__{1} {0}\n", "{0}\t__label__{1}\r\n", "__label__{1} , {0}\n"]
)
def test_fasttext(reader, line):
    write("t.train", "".join(line.format(*row) for row in EXPECTED))
    assert get_rows(reader.labelled("t.train")) == EXPECTED
    assert get_rows(reader.messages("t.train")) == [(WIN, None), (SEE, None)]


def test_a_fasttext_line_with_two_labels_is_skipped(reader):
    write("t.txt", "__label__a one\n__label__a __label__b two\n__label__b three\n")
    assert get_rows(reader.labelled("t.txt")) == [("one", "a"), ("three", "b")]
    assert reader.notes()[1].endswith("(no label): t.txt:2")


@pytest.mark.parametrize(
    "header", ["Subject,Body,From: (Name)", "Betreff,Text,Von: (Name)", "Objet,Corps,De: (nom)"]
)
def test_outlook_exports(reader, header):
    write("t.csv", f"{header}\nOffer,Buy it,Ann Lee of the sales team\nLunch,See you,Bob\n")
    assert get_contents(reader.as_label("t.csv", "ham")) == [b"Offer\nBuy it", b"Lunch\nSee you"]


@pytest.mark.parametrize(
    "files",
    [
        {"c/t.csv": "text,label\nbuy it,1.0\nsee you,0\n"},
        {"c/1/a": "buy it", "c/0/b": "see you"},
        {"c/index": "1 a\n0 b\n", "c/a": "buy it", "c/b": "see you"},
    ],
)
def test_zero_and_one_are_mapped_with_a_note_or_kept(reader, files):
    for path, content in files.items():
        write(path, content)
    assert [item.label for item in reader.labelled("c")] == ["spam", "ham"]
    assert (
        reader.notes()[-1] == "c: read the label 0 as ham and 1 as spam; --keep-labels keeps them"
    )
    reader = Reader(keep_labels=True)
    assert [item.label for item in reader.labelled("c")] == ["1", "0"]
    assert len(reader.notes()) == 1
