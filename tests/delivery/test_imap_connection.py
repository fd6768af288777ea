"""Logging in, staying connected, and disconnection."""

import shlex
import subprocess

import pytest
from delivery.dovecot import DISCONNECT, PASSWORD, Dovecot, Proxy, intercept_command
from delivery.programs import SPAMFILTER, find_free_port, run, wait_until
from samples import make_mail

from spamfilter import SpamFilter

SPAM, HAM = make_mail("spam", 100), make_mail("ham", 100)
MARKS = {b"$Junk", b"$SpamfilterMoved"}


def test_tls_is_verified(user, imap, dovecot):
    for route in ["--port", dovecot.tls_port], ["--port", dovecot.port, "--starttls"]:
        trusted = [*route, "--ca-file", dovecot.certificate]
        assert "learned 0 spam" in imap(user, *trusted, plain=False).err
        assert "cannot trust" in imap(user, *route, plain=False, status=1).err
        assert "mismatch" in imap(user, *trusted, "--host", "127.0.0.1", plain=False, status=1).err
    assert "try --starttls" in imap(user, "--port", dovecot.port, plain=False, status=1).err


def test_a_ca_made_by_openssl_req_is_trusted_but_only_for_its_own_certificates(
    public_directory, imap
):
    def create_certificate(*args):
        key_options = "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -x509".split()
        run("openssl", *key_options, *args, cwd=public_directory).check_returncode()

    server = Dovecot(public_directory)
    for name in "ca", "other":
        create_certificate("-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem")
    create_certificate(
        *"-subj /CN=localhost -addext subjectAltName=DNS:localhost".split(),
        *"-CA ca.pem -CAkey ca.key".split(),
        *"-addext basicConstraints=CA:FALSE -keyout key.pem -out cert.pem".split(),
    )
    with server:
        user, options = server.create_user(), ["--port", server.tls_port, "--ca-file"]
        imap(user, *options, public_directory / "ca.pem", plain=False)
        log = imap(user, *options, public_directory / "other.pem", plain=False, status=1).err
    assert "cannot trust" in log
    assert "--ca-file" not in log


def test_plain_text_is_for_localhost_only(user, imap, monkeypatch):
    monkeypatch.delattr("spamfilter.mailbox.imap.account.IMAPClient")
    assert "localhost only" in imap(user, "--host", "imap.invalid", status=1).err


def test_sources_of_the_secret(user, imap, monkeypatch, dovecot):
    monkeypatch.delenv("SPAMFILTER_IMAP_PASSWORD")
    assert "set $SPAMFILTER_IMAP_PASSWORD" in imap(user, status=1).err
    assert "status 3" in imap(user, "--password-command", "exit 3", status=1).err
    imap(user, "--password-command", f"printf '%s\\nnotes\\n' {shlex.quote(PASSWORD)}")
    monkeypatch.setenv("SPAMFILTER_IMAP_TOKEN", PASSWORD)
    imap(user)
    login = f"user=<{user.name}>, method=XOAUTH2"
    wait_until(lambda: login in (dovecot.folder / "log").read_text())


def test_a_server_without_auth_plain_gets_the_login_command(user, imap, monkeypatch):
    monkeypatch.setattr("imapclient.IMAPClient.has_capability", lambda *_: False)
    monkeypatch.delattr("imapclient.IMAPClient.plain_login")
    assert "learned 0 spam" in imap(user).err


def test_the_password_is_never_an_argument(cli):
    process = cli("imap", "--host", "localhost", "--user", "me", "--password", "horse", status=2)
    assert "horse" not in process.stderr


def test_login_failures_have_clear_errors(user, imap, monkeypatch):
    assert "refused" in imap(user, "--port", find_free_port(), status=1).err
    assert "control character" in imap(user, "--user", "me\r\na LOGOUT", status=1).err
    monkeypatch.setenv("SPAMFILTER_IMAP_PASSWORD", "wrong horse")
    assert "refused the login" in imap(user, "--watch", status=1).err


def test_another_file_is_not_taken_for_the_state(user, imap, model):
    before = model.read_bytes()
    assert "not a state file" in imap(user, "--state", model, status=1).err
    assert model.read_bytes() == before


@pytest.mark.parametrize(
    ("server", "command", "after"),
    [
        ("dovecot", b"UID MOVE", False),
        ("dovecot", b"UID MOVE", True),
        ("legacy_dovecot", b"UID COPY", False),
        ("legacy_dovecot", b"UID COPY", True),
        ("legacy_dovecot", b"UID STORE", True),
        ("legacy_dovecot", b"UID EXPUNGE", True),
    ],
)
def test_a_connection_dropped_in_mid_move(request, imap, model, server, command, after):
    user = request.getfixturevalue(server).create_user()
    user.append_messages("INBOX", HAM, flags=[b"\\Deleted"])
    imap(user)
    spam = [SPAM, make_mail("spam", 101), SPAM]
    user.append_messages("INBOX", *spam)
    with Proxy(user.server.port, intercept_command(command, DISCONNECT, after=after)) as proxy:
        assert "reconnecting" in imap(user, "--port", proxy.port).err
    imap(user)
    assert user.list_flags("Junk") == [(message, MARKS) for message in spam]
    assert user.list_flags("INBOX") == [(HAM, {b"\\Deleted"})]
    assert SpamFilter(model).info().messages == {"ham": 40, "spam": 40}


def test_planned_uids_are_void_after_a_renumbering(user, imap, model, monkeypatch):
    monkeypatch.setattr("spamfilter.mailbox.session.MAX_RETRIES", 0)
    imap(user)
    user.append_messages("INBOX", SPAM, HAM)
    with Proxy(user.server.port, intercept_command(b"UID MOVE", DISCONNECT)) as proxy:
        imap(user, "--port", proxy.port, status=1)
    user.reset_uids("INBOX")
    imap(user)
    assert (user.list_messages("INBOX"), user.list_messages("Junk")) == ([HAM, SPAM], [])
    assert SpamFilter(model).info().messages == {"ham": 40, "spam": 40}


def test_without_uidplus_nothing_is_expunged(public_directory, imap, model):
    with Dovecot(public_directory, "imap_capability = IMAP4rev1") as server:
        user = server.create_user()
        user.append_messages("INBOX", HAM, flags=[b"\\Deleted"])
        user.append_messages("INBOX", SPAM)
        for _ in range(2):
            imap(user, "--sweep")
        assert user.list_flags("INBOX") == [(HAM, {b"\\Deleted"}), (SPAM, {b"\\Deleted", *MARKS})]
        assert user.list_messages("Junk") == [SPAM]


def test_watching(user, imap, model, tmp_path):
    log = tmp_path / "log"
    with (
        Proxy(user.server.port, intercept_command(b"IDLE", DISCONNECT)) as proxy,
        log.open("w") as file,
    ):
        account = [
            "--host",
            "localhost",
            "--user",
            user.name,
            "--no-tls",
            "--port",
            str(proxy.port),
        ]
        command = [*SPAMFILTER, "imap", "--watch", *account]
        watcher = subprocess.Popen(command, stdout=file, stderr=file)
        try:
            wait_until(lambda: "reconnecting" in log.read_text())
            assert "already running" in imap(user, status=1).err
            assert "would move 0" in imap(user, "--dry-run").err
            user.append_messages("INBOX", SPAM, HAM)
            wait_until(lambda: "moved to Junk" in log.read_text())
            user.move_message(SPAM, "Junk", "INBOX")
            wait_until(lambda: "learned 0 spam and 1 ham" in log.read_text())
        finally:
            watcher.terminate()
        assert watcher.wait(30) == 0
    assert user.list_messages("INBOX") == [HAM, SPAM]
