import io
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mime_builders import make_msg
from sources.stores import SEPARATOR, create_mail, get_contents, to_mbox, to_tar, to_zip, write

import spamfilter
from spamfilter.errors import InputError
from spamfilter.sources import Reader, normalize_label, normalize_labels

PROSE = [
    "Hello, how are you\nFine, thanks\n",
    "Apples\t1\nPears\t0\n",
    "Dear all,\n\nspam, eggs and ham\nare on the menu, today\n\nBye,\nme\n",
    "Subject: figures\nspam,12\nham,30\nspam,4\n",
    "From here on, all is well\nNote: really\n",
    "12\nmonkeys\n",
    '{"a": 1}\n',
]


@pytest.mark.parametrize("content", [b"", b"\0\1\2" * 400, create_mail(), *map(str.encode, PROSE)])
@pytest.mark.parametrize("name", ["note.txt", "README", "index", "a.eml"])
def test_a_named_file_is_one_message(reader, name, content):
    assert list(reader.messages(Path(write(name, content)))) == [(name, content, None)]
    assert list(reader.as_label(name, "Ham")) == [(name, content, "ham")]


@pytest.mark.parametrize("text", [PROSE[0], *PROSE[2:6]])
def test_a_message_is_not_a_corpus(reader, text):
    with pytest.raises(InputError, match="--spam or --ham"):
        list(reader.labelled(write("note.txt", text)))


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_emlx(reader, ending):
    plist = b'<?xml version="1.0"?>\n<plist version="1.0"><dict/></plist>\n'
    write(
        "1.emlx", (b"%-10d\n" % len(create_mail()) + create_mail() + plist).replace(b"\n", ending)
    )
    assert get_contents(reader.messages("1.emlx")) == [create_mail().replace(b"\n", ending)]
    assert not reader.failures


def test_a_short_emlx_is_read_and_reported(reader):
    assert get_contents(reader.messages(write("1.emlx", b"999\n" + create_mail()))) == [
        create_mail()
    ]
    assert "truncated" in reader.failures[0]


@pytest.mark.parametrize(
    ("data", "sources"),
    [
        (b"", ["-"]),
        (SEPARATOR + create_mail(body="\nFrom here on\n"), ["-"]),
        (to_mbox([create_mail(), create_mail()]), ["-#1", "-#2"]),
        (to_zip({"a": create_mail()}), ["-!a"]),
    ],
)
def test_standard_input(reader, monkeypatch, data, sources):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert [item.source for item in reader.messages("-")] == sources


@pytest.mark.parametrize("pack", [to_mbox, lambda two: to_tar({"a": two[0], "b": two[1]})])
def test_a_named_pipe(reader, pack):
    messages = [create_mail(body="long line\n" * 30_000), create_mail()]
    os.mkfifo("pipe")
    writer = threading.Thread(target=write, args=("pipe", pack(messages)), daemon=True)
    writer.start()
    assert get_contents(reader.messages("pipe")) == messages


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("mail.PST", b"!BDN\0\0", "readpst"),
        ("backup", b"!BDN\0\0", "readpst"),
        ("a.msg", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "not a readable Outlook"),
        ("a.docx", to_zip({"[Content_Types].xml": b""}), "as text"),
        ("a.eml.gpg", b"\x85\x02", "decrypt"),
        ("backup", b"age-encryption.org/v1\n", "decrypt"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c", "unpack"),
    ],
)
def test_closed_formats_get_advice(reader, name, content, advice):
    assert list(reader.messages(write(name, content))) == []
    [failure] = reader.failures
    assert failure.startswith(f"{name}: ")
    assert advice in failure


def test_outlook_files_are_converted(reader, tmp_path):
    write("c/spam/a.MSG", make_msg(tmp_path, {"0037": "walrus", "1000": "Some words."}))
    [item] = reader.labelled("c")
    assert (b"Subject: walrus" in item.content, item.label) == (True, "spam")


def test_a_text_file_named_msg_is_mail(reader):
    assert get_contents(reader.messages(write("a.msg", create_mail()))) == [create_mail()]


def test_a_missing_path_is_a_failure(reader):
    assert list(reader.labelled("absent")) == []
    assert (reader.failures, reader.notes()) == (["absent: No such file or directory"], [])


def test_labels():
    assert [normalize_label(label) for label in (" Not Spam", "1", "News")] == [
        "ham",
        "spam",
        "news",
    ]
    assert normalize_labels(["Spam", "good"]) == {"Spam": "spam", "good": "ham"}
    for kept in (["0", "1", "2"], ["-1", "0", "1"], ["good", "bad"]):
        assert normalize_labels(kept) == {label: label for label in kept}


def test_one_message_needs_no_heavy_import():
    heavy = "numpy pathlib dataclasses tarfile zipfile gzip csv json email tempfile chardet"
    program = (
        "import sys; from spamfilter.sources import Reader\n"
        "print(len(list(Reader().messages('a.eml'))), *set(sys.argv) & set(sys.modules))"
    )
    write("a.eml", create_mail())
    environment = {"PYTHONPATH": str(Path(spamfilter.__file__).parent.parent)}
    command = [sys.executable, "-S", "-c", program, *heavy.split()]
    assert subprocess.check_output(command, env=environment) == b"1\n"


@pytest.mark.parametrize("path", ["a.eml", "-"])
@pytest.mark.parametrize(
    "content", [create_mail(), create_mail(body="long line\n" * 50_000)], ids=len
)
def test_one_message_runs_code_in_three_files(reader, monkeypatch, path, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    write("a.eml", content)
    files = set()
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        items = list(reader.as_label(path, "spam"))
    finally:
        sys.setprofile(None)
    assert items == [(path, content, "spam")]
    directory = Path(spamfilter.__file__).parent / "sources"
    assert len([file for file in files if file.parent == directory]) == 3


FRAGMENTS = [b"\n", b"\r", b",", b"\t", b'"', b"spam", b"1", b"text", b"{", b"\0", b"\xff\xfe"]
FRAGMENTS += [SEPARATOR, b"a: b", b"\x1f\x8b\x08", b"PK\x03\x04", b"sep=", b"some more words"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=30).map(b"".join),
    st.sampled_from(["f", "f.csv", "f.jsonl", "f.emlx", "f.tar", "index"]),
)
def test_any_file_gives_messages_or_says_why_not(content, name):
    reader = Reader()
    try:
        items = list(reader.messages(write(name, content)))
    except InputError as error:
        items = [error]
    assert items or reader.failures or reader.notes()[0].endswith(" 0 messages")
