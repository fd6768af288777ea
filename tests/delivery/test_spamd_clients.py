"""The real spamc, and Exim with its recipe."""

import os
import re

import pytest
from delivery.programs import load_recipe, run, skip_or_fail
from samples import make_mail

from spamfilter import SpamFilter

SPAM, HAM = make_mail("spam", 100), make_mail("ham", 100)
SOCKET = "/run/spamfilter/spamd.sock"


def test_spamc_checks(spamd):
    spam, ham = spamd.spamc("-c", stdin=SPAM), spamd.spamc("-c", stdin=HAM)
    assert (spam.returncode, ham.returncode) == (1, 0)
    assert float(ham.stdout.split(b"/")[0]) < 5 <= float(spam.stdout.split(b"/")[0])
    assert spamd.spamc("-K").returncode == 0
    assert spamd.spamc("-y", stdin=SPAM).stdout == b"SPAMFILTER_SPAM"
    assert b"spamfilter: ham; probability=" in spamd.spamc("-R", stdin=HAM).stdout
    assert b"spamfilter: spam; probability=" in spamd.spamc("-r", stdin=SPAM).stdout
    assert spamd.spamc("-r", stdin=HAM).stdout == b""


@pytest.mark.parametrize("options", [[], ["--headers"]])
@pytest.mark.parametrize(
    "raw",
    [SPAM, SPAM.replace(b"\n", b"\r\n"), SPAM.replace(b"\n\n", b"\n\r\n") + b"\nmore\n"],
    ids=["LF", "CRLF", "mixed"],
)
def test_spamc_filters_without_damage(spamd, options, raw):
    verdict, flag, status, rest = spamd.spamc("-x", *options, stdin=raw).stdout.split(b"\n", 3)
    assert verdict.startswith(b"X-Spamfilter: spam;")
    assert flag.strip() == b"X-Spam-Flag: YES"
    assert re.match(rb"X-Spam-Status: Yes, score=\d+\.\d required=5\.0", status)
    assert rest == raw


def test_spamc_learns_and_forgets(serve, model):
    server = serve()
    for options, spam, ham in [
        (["-L", "spam"], 41, 40),
        (["-L", "ham"], 40, 41),
        (["-L", "forget"], 40, 40),
        (["-C", "report"], 41, 40),
        (["-C", "revoke"], 40, 41),
    ]:
        assert server.spamc(*options, stdin=SPAM).returncode == 0
        assert SpamFilter(model).info().messages == {"spam": spam, "ham": ham}


@pytest.mark.parametrize(("raw", "is_spam"), [(SPAM, True), (HAM, False)], ids=["spam", "ham"])
def test_exim(spamd, public_directory, raw, is_spam):
    if b"Content_Scanning" not in run("exim4", "-bV").stdout:
        skip_or_fail("Exim cannot scan; install exim4-daemon-heavy")
    (public_directory / "spool").mkdir()
    (public_directory / "spool").chmod(0o777)
    config = public_directory / "exim.conf"
    # Without root, Exim cannot hand its spool files over to its own user.
    owner = f"exim_user = {os.getuid()}\nexim_group = {os.getgid()}\n" if os.getuid() else ""
    config.write_text(
        f"{owner}spool_directory = {public_directory}/spool\n"
        f"log_file_path = {public_directory}/spool/%slog\n"
        "primary_hostname = localhost\nkeep_environment =\nacl_smtp_rcpt = accept\n"
        + load_recipe("Exim's configuration", {SOCKET: spamd.address})
    )
    dialogue = b"HELO localhost\nMAIL FROM:<a@example.org>\nRCPT TO:<me@example.org>\nDATA\n"
    stdin = (dialogue + raw + b".\nQUIT\n").replace(b"\n", b"\r\n")
    done = run("exim4", "-C", config, "-bh", "127.0.0.1", stdin=stdin)
    assert b"250 OK id=" in done.stdout, done.stderr
    assert b"cannot parse" not in done.stderr
    # One `warn` always succeeds, and the other on spam.
    assert done.stderr.count(b"warn: condition test succeeded") == 1 + is_spam
