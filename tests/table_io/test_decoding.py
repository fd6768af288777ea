import pytest

from spamfilter.errors import InputError
from spamfilter.sources import Reader
from spamfilter.table_io.decoding import decode_file


def decode(data, encoding=None, chunk_size=1 << 18):
    notes = []
    chunks = (data[start : start + chunk_size] for start in range(0, len(data), chunk_size))
    return "".join(decode_file(chunks, encoding, notes)), notes


@pytest.mark.parametrize(
    ("cell", "encoding"),
    [
        *(("Grüße aus Zürich", name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")),
        ("Grüße aus Zürich", "cp1252"),
        ("don’t pay £5", "cp1252"),
        ("Přijďte si pro výhru, nabídka končí už zítra", "cp1250"),
        ("Proszę kupić już", "cp1250"),
        ("Привет, купите дешевые часы", "cp1251"),
        ("無料のお知らせをお届けします", "cp932"),
    ],
)
def test_the_encoding_is_detected_and_named_unless_it_is_utf8(cell, encoding):
    table = f"label,text\nham,see you at noon\nspam,{cell}\n"
    text, notes = decode(table.encode(encoding))
    assert text == table
    assert ["--encoding" in note for note in notes] == ([] if "utf-8" in encoding else [True])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_last_row_can_determine_the_encoding(encoding):
    table = "ham,see you at noon\n" * 30_000 + "spam,Grüße aus Zürich\n"
    assert decode(table.encode(encoding))[0] == table


@pytest.mark.parametrize("chunk_size", [4, 5, 6, 7])
def test_a_character_may_span_chunks(chunk_size):
    assert decode("abcde€ and 漢字".encode(), None, chunk_size) == ("abcde€ and 漢字", [])


def test_invalid_bytes_are_replaced_with_one_note():
    text, [note] = decode("señor\n".encode() * 9 + b"\xff\n\xc3", "utf-8", 7)
    assert text == "señor\n" * 9 + "\ufffd\n\ufffd"
    assert "not valid utf-8" in note


@pytest.mark.parametrize("encoding", ["klingon", "base64", "utf-16"])
def test_an_unusable_encoding_is_an_input_error(encoding):
    with pytest.raises(InputError, match=f"--encoding.*{encoding}"):
        decode("a,b\n".encode("utf-16-le"), encoding)


@pytest.mark.parametrize("name", ["t.csv", "t.txt"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-16", "utf-32"])
def test_wide_encodings_need_no_byte_order_mark(tmp_path, name, encoding):
    (path := tmp_path / name).write_text("label,text\nspam,buy now\nham,see you\n", encoding)
    reader = Reader()
    assert [item.content for item in reader.messages(path)] == [
        b"buy now",
        b"see you",
    ]
    assert f"decoded as {encoding}; if that is wrong, pass --encoding" in reader.notes()[1]
    assert len(list(Reader(encoding=encoding).labelled(path))) == 2


def test_commands_take_the_encoding(cli, tmp_path, trained_model):
    rows = "ham,see you at noon\n" * 200 + "spam,Привет\n"
    (path := tmp_path / "t.csv").write_text(rows, "koi8-r")
    command = ["classify", path, "--csv", "--model", trained_model]
    assert "--encoding" in cli(*command).stderr
    done = cli(*command, "--encoding", "koi8-r")
    assert "Привет" in done.stdout
    assert "--encoding" not in done.stderr

    path.write_text("word,class\nПривет,a\nПока,b\n", "koi8-r")
    assert "Пока" in cli("table", "show", path, "--encoding", "koi8-r").stdout
    path.write_text("Привет\t1\nПока\t0\n", "koi8-r")
    assert "--encoding" in cli("assignment", path, path, "--out", tmp_path).stderr
    cli("assignment", path, path, "--out", tmp_path, "--encoding", "koi8-r")
    assert "пока" in (tmp_path / "preprocessed_train.txt").read_text("utf-8")
