import asyncio
import os
import re
import socket
import subprocess
import zlib
from datetime import UTC, datetime

import pytest
from delivery.programs import SPAMFILTER, build_request, read_all
from samples import make_mail

from spamfilter import SpamFilter
from spamfilter.delivery.spamd.log import Log, LogEntry

SPAM = make_mail("spam", 100)
LINE = (
    r"spamfilter: (\S+) (\S+) user=(\S+) id=(\S+) verdict=(\S+) probability=(\S+) ms=[\d.]+ ?(.*)"
)


def test_each_request_gets_one_line(serve, model):
    start_time = datetime.now(UTC).replace(microsecond=0)
    server = serve()
    probability = f"{SpamFilter(model).classify(SPAM).probability:.6f}"
    server.ask("PROCESS", SPAM, "User: Zoë")
    server.ask("CHECK", zlib.compress(SPAM), "Compress: zlib")
    server.ask("TELL", SPAM, "Message-class: ham", "Set: local", "User: a\r b\x1b")
    server.ask("TELL", SPAM, "Remove: local")
    server.ask("TELL", SPAM)
    server.send(b"PING SPAMC/1.5\r\n\r\n")
    server.send(SPAM)
    server.send(b"")
    lines = [re.fullmatch(LINE, line).groups() for line in server.log.read_text().splitlines()[1:]]
    assert all(start_time <= datetime.fromisoformat(line[0]) <= datetime.now(UTC) for line in lines)
    spam = "<100@spam-host.example>"
    assert [line[1:] for line in lines] == [
        ("PROCESS", "Zoë", spam, "spam", probability, ""),
        ("CHECK", "-", spam, "spam", probability, ""),
        ("TELL", r"a\r\x20b\x1b", spam, "-", "-", "learned=ham"),
        ("TELL", "-", spam, "-", "-", "forgot"),
        ("TELL", "-", spam, "-", "-", "error=76 TELL needs either Set or Remove"),
        ("PING", "-", "-", "-", "-", ""),
        ("-", "-", "-", "-", "-", "error=76 not a spamd command"),
    ]


@pytest.mark.parametrize(
    ("raw", "logged"),
    [
        (b"To: a\r\nMESSAGE-ID:\r\n\t<a@b> (comment)\r\n\r\n", "<a@b>"),
        (
            b"Message-ID: <a verdict=ham\x1b[2J\xff\xe2\x80\xa8>",
            r"<a\x20verdict=ham\x1b[2J\udcff\u2028>",
        ),
        (b"Message-ID: <a\rSubject: secret>", "<a"),
        (b"Message-ID:\nSubject: secret\n", "-"),
        (b"Subject: a\n Message-ID: secret\n\nMessage-ID: <secret>\n", "-"),
        (b"\nMessage-ID: <secret>\n", "-"),
        (b"Message-ID: " + b"x" * 100_000, "x" * 200),
    ],
    ids=range(7),
)
def test_only_the_message_id_is_logged(raw, logged):
    entry = LogEntry()
    entry.read_message_id(raw)
    assert re.fullmatch(LINE, f"spamfilter: {entry}")[4] == logged


def test_an_unread_log_blocks_no_request_and_drops_no_line(model, public_directory):
    address = public_directory / "s"
    with subprocess.Popen(
        [*SPAMFILTER, "serve", "--socket", address], stderr=subprocess.PIPE
    ) as server:
        try:
            assert b"listening" in server.stderr.readline()
            for _ in range(1000):
                with socket.socket(socket.AF_UNIX) as client:
                    client.settimeout(30)
                    client.connect(str(address))
                    client.sendall(build_request("CHECK", SPAM, "User: " + "x" * 200))
                    assert b"Spam: True" in read_all(client)
        finally:
            server.terminate()
        assert server.stderr.read().count(b" CHECK ") == 1000


def test_lines_past_the_backlog_are_counted(monkeypatch):
    monkeypatch.setattr("spamfilter.delivery.spamd.log.MAX_BACKLOG", 10)
    read_end, write_end = os.pipe()

    async def overfill_log():
        log = Log(write_end)
        for _ in range(1000):
            log.write("x" * 1000)
        output = os.read(read_end, 1 << 20)
        log.flush(0)
        return (output + os.read(read_end, 1 << 20)).decode().splitlines()

    *kept, last = asyncio.run(overfill_log())
    os.close(read_end)
    os.close(write_end)
    assert last.endswith(f" {1000 - len(kept)} lines were dropped")
