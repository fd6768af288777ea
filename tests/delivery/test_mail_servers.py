"""The Postfix and Dovecot recipes in docs/mail-servers.md, on Debian's own configurations."""

import json
import re
import shlex

import pytest
from delivery.debian import Debian
from delivery.programs import build_mbox, wait_until
from samples import make_mail

SPAM, HAM = make_mail("spam", 100), make_mail("ham", 100)
DOVECOT_VERSIONS = {"bookworm": "2.3", "trixie": "2.4"}
# In place of systemd: what `systemctl enable --now` does with the settings of our unit.
SYSTEMCTL = """#!/bin/sh -e
setting() { sed -n "s/^$1=//p" /etc/systemd/system/spamfilter.service; }
user=$(setting User)
install -d -o $user -g $user /var/lib/$(setting StateDirectory) /run/$(setting RuntimeDirectory)
runuser -u $user -- env $(setting Environment) $(setting ExecStart) >/var/log/spamfilter 2>&1 &
"""
SEND = """import smtplib, sys
smtplib.SMTP("127.0.0.1").sendmail("a@localhost", sys.argv[1], sys.stdin.read())
"""
DRAG = """import imaplib, sys
user, source, target = sys.argv[1:]
client = imaplib.IMAP4("127.0.0.1")
client.login(user, "secret")
client.create(f'"{target}"')
client.select(f'"{source}"')
assert client.uid("MOVE", "1:*", f'"{target}"')[0] == "OK"
"""


class MailHost(Debian):
    def start_spamfilter(self):
        self.write("/usr/local/bin/systemctl", SYSTEMCTL)
        self.run_shell("chmod 755 /usr/local/bin/systemctl")
        self.apply_recipes("/etc/systemd/system/spamfilter.service", "Start the server")
        self.run_shell("rm /usr/local/bin/systemctl")
        self.apply_recipes("Train the shared model")
        wait_until(lambda: "listening" in self.run_shell("cat /var/log/spamfilter"))

    def send(self, user, raw):
        """Over SMTP, and wait until Postfix has delivered it."""
        self.run_shell(shlex.join(["python", "-c", SEND, f"{user}@localhost"]), raw)
        wait_until(lambda: not self.run_shell("postqueue -j"))

    def fetch_headers(self, user, folder):
        listing = self.run_shell(f"doveadm fetch -u {user} hdr mailbox {folder}")
        return listing.split("hdr:\n")[1:]

    def move_messages(self, user, source, target):
        """Move all of a folder, as a mail program does."""
        self.run_shell(shlex.join(["python", "-c", DRAG, user, source, target]))

    def count_learned(self, model):
        info = self.run_shell(f"spamfilter info --json --model /var/lib/spamfilter/{model}")
        return {label: count for label, count in json.loads(info)["messages"].items() if count}


@pytest.fixture(params=DOVECOT_VERSIONS)
def host(request, tmp_path):
    """A site whose Postfix delivers through Dovecot, and whose users have no mail yet."""
    with MailHost(request.param, tmp_path) as host:
        host.dovecot = DOVECOT_VERSIONS[request.param]
        assert host.run_shell("dovecot --version").startswith(host.dovecot)
        for label in "spam", "ham":
            mbox = build_mbox(*(make_mail(label, number) for number in range(40)))
            host.write(f"/srv/corpus/{label}/all.mbox", mbox.decode())
        host.run_shell("""
            for user in alice bob; do useradd -m $user; echo $user:secret | chpasswd; done
            echo 'log_path = /var/log/dovecot' >/etc/dovecot/conf.d/98-log.conf
            postconf mailbox_command=/usr/lib/dovecot/dovecot-lda maillog_file=/var/log/postfix
            postconf inet_interfaces=127.0.0.1 inet_protocols=ipv4
            chmod 1777 /var/mail; install -m 666 /dev/null /var/log/dovecot
            postfix start
        """)
        try:
            yield host
        finally:
            print(
                host.run_shell("tail -n 30 /var/log/dovecot /var/log/postfix /var/log/spamf* || :")
            )
        assert "Error" not in host.run_shell("cat /var/log/dovecot")


def test_postfix_and_dovecot_with_the_server(host):
    host.start_spamfilter()
    others = "{ inet:127.0.0.1:8891, default_action=accept }"
    host.run_shell(f"postconf 'smtpd_milters={others}' milter_default_action=tempfail")
    host.apply_recipes("Connect Postfix", "Connect Postfix")
    milters = host.run_shell("postconf -h smtpd_milters")
    assert (milters.startswith(others), milters.count("spamass.sock")) == (True, 1)
    assert host.run_shell("postconf -h milter_default_action") == "tempfail\n"
    host.apply_recipes(
        *(f"/etc/dovecot/sieve/{name}.sieve" for name in ("file-spam", "learn-spam", "learn-ham")),
        f"/etc/dovecot/conf.d/99-spamfilter.conf, for {host.dovecot}",
        "Connect Dovecot",
    )

    host.send("alice", SPAM)
    host.send("bob", b"X-Spam-Flag: YES\n" + HAM)
    (spam,), (ham,) = host.fetch_headers("alice", "Junk"), host.fetch_headers("bob", "INBOX")
    assert re.findall(r"X-Spam-\w+: \w+", spam) == ["X-Spam-Flag: YES", "X-Spam-Status: Yes"]
    assert re.findall(r"X-Spam-\w+: \w+", ham) == ["X-Spam-Status: No"]
    assert "user=alice" in host.run_shell("cat /var/log/spamfilter")

    for source, target, learned in [
        ("INBOX", "Junk", "spam"),
        ("Junk", "Deleted Messages", "spam"),
        ("Deleted Messages", "Junk", "spam"),
        ("Junk", "INBOX", "ham"),
    ]:
        host.move_messages("bob", source, target)
        assert host.count_learned("users/bob.db") == {learned: 1}
    assert host.run_shell("ls /var/lib/spamfilter/users") == "bob.db\n"
    assert host.count_learned("model.db") == {"spam": 40, "ham": 40}

    host.run_shell("service spamass-milter stop")
    host.send("bob", SPAM)
    assert len(host.fetch_headers("bob", "INBOX")) == 2


def test_dovecot_without_the_server(host):
    host.apply_recipes(
        "/etc/dovecot/sieve/filter.sieve",
        f"/etc/dovecot/conf.d/99-spamfilter-filter.conf, for {host.dovecot}",
        "Connect Dovecot to the filter",
    )
    host.run_shell("runuser -u alice -- env HOME=/home/alice spamfilter train /srv/corpus")
    for user, raw in ("alice", SPAM), ("alice", HAM), ("bob", SPAM):
        host.send(user, raw)
    for user, folder, verdict in ("alice", "Junk", "spam"), ("alice", "INBOX", "ham"):
        (headers,) = host.fetch_headers(user, folder)
        assert f"X-Spamfilter: {verdict};" in headers
    (headers,) = host.fetch_headers("bob", "INBOX")
    assert "X-Spamfilter: " in headers
