import gzip
import mailbox
import re

import lz4.frame
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sources.stores import SEPARATOR, create_mail, get_contents, to_mbox, write

from spamfilter.sources import mbox

TWO = [create_mail("one"), create_mail("two")]


@pytest.mark.parametrize(
    "line",
    [
        "From - Thu Jan 02 10:00:00 2020",
        "From 1654321098765432109@xxx Thu Jan 02 10:00:00 +0000 2020",
        "From MAILER-DAEMON Thu Jan  2 10:00 2020",
        "From sender at example.org  Thu Jan  2 10:00:00 2020",
        "From ???@??? Thu Jan 02 10:00:00 2020 +0100",
        "From sénder@example.org Thu, 02 Jan 2020 10:00:00 GMT",
        "From sender@example.org 2020-01-02T10:00:00Z",
        "From sender@example.org",
        "From ",
    ],
)
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_dialects(reader, line, ending):
    write("Inbox", to_mbox(TWO, line.encode() + b"\n").replace(b"\n", ending))
    items = list(reader.messages("Inbox"))
    assert get_contents(items) == [message.replace(b"\n", ending) for message in TWO]
    assert [item.source for item in items] == ["Inbox#1", "Inbox#2"]


@pytest.mark.parametrize(
    "body",
    [
        "From here on\n",
        "From here on\nSubject: not a header\n",
        "From Mon 10:30 until 2024 we are closed\nNote: really\n",
        "From sender@example.org\nwith love\n",
    ],
)
def test_unescaped_body_lines_do_not_split(reader, body):
    message = create_mail(body=f"Hello.\n\n{body}")
    assert list(reader.messages(write("m", SEPARATOR + message))) == [("m", message, None)]


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        lz4.frame.compress,
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"\n\n" + data,
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n\nFrom ", b"\nFrom "),
        lambda data: data.decode().encode("utf-16"),
    ],
)
def test_other_ways_of_saving(reader, save):
    assert get_contents(reader.messages(write("box", save(to_mbox(TWO))))) == TWO


def test_reads_what_the_mailbox_module_writes(reader):
    messages = [create_mail(body="From here\n"), b"no headers at all\n", create_mail("last")]
    box = mailbox.mbox("box")
    for message in messages:
        box.add(message)
    box.close()
    assert get_contents(reader.messages("box")) == messages


@pytest.mark.parametrize("line", [b"From \r\n", b"From - \n"])
def test_any_header_may_follow_a_bare_from_line(reader, line):
    messages = [b"Thread-Index: 1\n" + TWO[0], b"Feedback-ID: 2\n" + TWO[1]]
    assert get_contents(reader.messages(write("Inbox", to_mbox(messages, line)))) == messages


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("top", [b"", b"Return-Path: <a@example.org>\n"])
def test_imap_backup_escapes_the_sender_too(reader, top, count):
    message = top + create_mail(body="Fromage\n>From: quoted\n")
    escaped = re.sub(rb"(?m)^(>*From)", rb">\1", message)
    write("c/INBOX", (SEPARATOR + escaped + b"\n") * count)
    assert get_contents(reader.messages("c")) == [message] * count


def test_a_quoted_sender_stays_quoted(reader):
    messages = [create_mail(body=">From: quoted\n"), b"Subject: no sender\n\n>From: quoted\n"]
    assert get_contents(reader.messages(write("box", to_mbox(messages)))) == messages


def test_an_empty_mbox_has_no_messages(reader):
    assert not list(reader.as_label(write("Junk.mbox", b""), "spam"))


def test_an_eml_file_is_never_split(reader):
    quoting = create_mail(body="Look:\n\n") + SEPARATOR + create_mail("quoted")
    assert get_contents(reader.messages(write("a.eml", SEPARATOR + quoting))) == [quoting]


@pytest.mark.parametrize("path", ["c/new", "c/new/box"])
def test_only_a_maildir_s_files_are_never_split(reader, path):
    write("c/new/box", to_mbox(TWO))
    assert get_contents(reader.messages(path)) == TWO
    write("c/cur/other", create_mail())
    assert len(list(reader.messages(path))) == 1


def test_a_huge_message_is_cut_and_the_next_is_whole(reader):
    write("box", to_mbox([create_mail(body="x" * (34 << 20) + "\n"), create_mail()]))
    huge, following = get_contents(reader.messages("box"))
    assert (len(huge), following) == (32 << 20, create_mail())
    assert reader.notes()[1] == "box: 1 truncated to the first 32 MB: box#1"


def test_splitting_streams():
    chunks = iter([to_mbox(TWO * 50)] * 1000)
    assert next(mbox.split(chunks)) == TWO[0]
    assert len(list(chunks)) > 990


LINES = st.sampled_from(["", "From x", ">From x", ">>From ", SEPARATOR.decode(), "a: b", "y" * 700])
BODIES = st.lists(LINES, max_size=8).map(lambda lines: "\n".join([*lines, ""]))


@given(st.lists(BODIES, min_size=1, max_size=6), st.integers(1, 1500))
def test_messages_survive_any_chunking(bodies, size):
    messages = [create_mail(body=body) for body in bodies]
    data = to_mbox(messages)
    assert list(mbox.split(data[n : n + size] for n in range(0, len(data), size))) == messages
