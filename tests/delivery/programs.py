"""Running the real mail programs, and `spamfilter serve`."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

SPAMFILTER = [sys.executable, "-m", "spamfilter"]
BIN = Path(sys.executable).parent
"""Where our own commands are installed."""
DOCS = Path(__file__).resolve().parents[2] / "docs"


def find_program(name):
    path = shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/bin")
    if path is None:
        skip_or_fail(f"{name} is not installed")
    return path


def skip_or_fail(reason):
    if os.environ.get("SPAMFILTER_REQUIRE_PROGRAMS"):
        pytest.fail(reason)
    pytest.skip(reason)


def run(name, *args, stdin=b"", **options):
    command = [find_program(name), *map(str, args)]
    return subprocess.run(
        command, input=stdin, capture_output=True, timeout=60, check=False, **options
    )


def load_recipe(title, replacements=None):
    """The code block in the docs that opens with this comment, fitted to the test."""
    pages = "".join(page.read_text() for page in DOCS.glob("*.md"))
    blocks = re.findall(r"(?ms)^```\w*\n(.*?)^```", pages)
    (block,) = [
        block for block in blocks if block.removeprefix("#!/bin/sh\n").startswith(f"# {title}\n")
    ]
    for old, new in (replacements or {}).items():
        assert old in block
        block = block.replace(old, str(new))
    return block


def build_mbox(*messages):
    return b"".join(b"From a@example.org Mon Jan  1 00:00:00 2024\n%s\n" % raw for raw in messages)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Spamd:
    def __init__(self, log, *args):
        self.log = log
        with log.open("w") as file:
            self.process = subprocess.Popen([*SPAMFILTER, "serve", *map(str, args)], stderr=file)

    def wait_until_listening(self):
        wait_until(lambda: self._address() or self.process.poll() is not None)
        assert self._address(), self.log.read_text()
        self.address = self._address()[1]
        host, _, port = self.address.rpartition(":")
        self.host, self.port = host.strip("[]"), int(port) if host else None

    def connect(self):
        if self.port:
            return socket.create_connection((self.host, self.port), timeout=30)
        client = socket.socket(socket.AF_UNIX)
        client.connect(self.address)
        client.settimeout(30)
        return client

    def send(self, data):
        client = self.connect()
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        return read_all(client)

    def ask(self, command, message, *headers):
        return self.send(build_request(command, message, *headers))

    def spamc(self, *args, stdin=b""):
        where = ["-d", self.host, "-p", self.port] if self.port else ["-U", self.address]
        return run("spamc", *where, *args, stdin=stdin)

    def _address(self):
        return re.search(r"listening on (.*)\n", self.log.read_text())


def build_request(command, message, *headers):
    lines = [f"{command} SPAMC/1.5", f"Content-length: {len(message)}", *headers, "", ""]
    return "\r\n".join(lines).encode(errors="surrogateescape") + message


def read_all(client):
    with client, client.makefile("rb") as stream:
        return stream.read()
