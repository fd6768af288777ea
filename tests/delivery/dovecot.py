"""A scratch Dovecot on loopback, a user of it, and a proxy that misbehaves as providers do."""

import grp
import itertools
import os
import pwd
import re
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

from delivery.programs import find_free_port, find_program, run, wait_until
from imapclient import IMAPClient

PASSWORD = 'correct "horse" \\ battery'
_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/cert.pem
ssl_key = <{folder}/key.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:~/mail
mail_fsync = never
first_valid_uid = 1
first_valid_gid = 1
{identities}
passdb {{
  driver = passwd-file
  args = {folder}/passwords
}}
userdb {{
  driver = static
  args = uid={owner.pw_uid} gid={owner.pw_gid} home={folder}/home/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox Junk {{
    auto = create
    special_use = \\Junk
  }}
}}
{extra}
"""
_USERS = 400


class Dovecot:
    def __init__(self, folder, extra=""):
        self.folder, self.port, self.tls_port = folder, find_free_port(), find_free_port()
        self.certificate = folder / "cert.pem"
        self._numbers = itertools.count()
        owner = pwd.getpwuid(os.getuid())
        identities = (
            f"default_internal_user = {owner.pw_name}\ndefault_login_user = {owner.pw_name}\n"
            f"default_internal_group = {grp.getgrgid(owner.pw_gid).gr_name}"
        )
        if os.getuid() == 0:
            owner, identities = pwd.getpwnam("nobody"), ""
        (folder / "home").mkdir()
        os.chown(folder / "home", owner.pw_uid, owner.pw_gid)
        users = [f"user{number}:{{PLAIN}}{PASSWORD}\n" for number in range(_USERS)]
        (folder / "passwords").write_text("".join(users))
        run(
            "openssl",
            *"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(),
            *"-subj /CN=localhost -addext subjectAltName=DNS:localhost".split(),
            *["-keyout", folder / "key.pem", "-out", self.certificate],
        ).check_returncode()
        self._config = folder / "dovecot.conf"
        self._config.write_text(
            _CONFIG.format(**vars(self), owner=owner, identities=identities, extra=extra)
        )

    def __enter__(self):
        self._process = subprocess.Popen([find_program("dovecot"), "-F", "-c", self._config])
        wait_until(self._is_listening)
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()

    def create_user(self):
        return User(self, f"user{next(self._numbers)}")

    def run_doveadm(self, *args):
        process = run("doveadm", "-c", self._config, *args)
        assert process.returncode == 0, process.stderr

    def _is_listening(self):
        assert self._process.poll() is None, "Dovecot did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class User:
    """An account, accessed as a mail client does."""

    def __init__(self, server, name):
        self.server, self.name = server, name

    @contextmanager
    def connect(self):
        with IMAPClient("127.0.0.1", self.server.port, ssl=False, timeout=30) as client:
            client.login(self.name, PASSWORD)
            yield client

    @property
    def maildir(self):
        return self.server.folder / "home" / self.name / "mail"

    def append_messages(self, folder, *messages, flags=(), arrived=None):
        with self.connect() as client:
            if not client.folder_exists(folder):
                client.create_folder(folder)
            for message in messages:
                client.append(folder, message, flags, arrived)

    def list_flags(self, folder):
        """Each message in order, with its permanent flags."""
        with self.connect() as client:
            return [entry[1:] for entry in _fetch_all(client, folder)]

    def list_messages(self, folder):
        return [message for message, _ in self.list_flags(folder)]

    def move_message(self, message, source, target):
        with self.select_message(message, source) as (client, uid):
            client.move(uid, target)

    def delete_message(self, message, folder):
        with self.select_message(message, folder) as (client, uid):
            client.delete_messages(uid)
            client.uid_expunge(uid)

    def add_flags(self, message, folder, flag):
        with self.select_message(message, folder) as (client, uid):
            client.add_flags(uid, flag)

    def reset_uids(self, folder):
        """Give the folder another UIDVALIDITY, and its messages other UIDs."""
        messages = self.list_flags(folder)
        with self.connect() as client:
            validity = client.select_folder(folder)[b"UIDVALIDITY"]
            client.add_flags(client.search(), "\\Deleted")
            client.expunge()
        update = ["update", "-u", self.name, "--uid-validity", validity + 1000, folder]
        self.server.run_doveadm("mailbox", *update)
        for message, flags in reversed(messages):
            self.append_messages(folder, message, flags=tuple(flags))

    @contextmanager
    def select_message(self, message, folder):
        with self.connect() as client:
            uid = next(uid for uid, found, _ in _fetch_all(client, folder) if found == message)
            yield client, [uid]


def _fetch_all(client, folder):
    client.select_folder(folder)
    fetched = client.fetch(client.search(), ["BODY.PEEK[]", "FLAGS"])
    return [
        (uid, data[b"BODY[]"].replace(b"\r\n", b"\n"), set(data[b"FLAGS"]) - {b"\\Recent"})
        for uid, data in sorted(fetched.items())
        if data.get(b"BODY[]")
    ]


class Proxy:
    """Passes IMAP through on loopback. `rule` may interfere with commands, `rewrite` replies."""

    def __init__(self, port, rule=lambda _: None, rewrite=lambda line: line):
        self._target, self._rule, self._rewrite = ("127.0.0.1", port), rule, rewrite
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.commands, self.replies = [], bytearray()
        threading.Thread(target=self._serve, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _disconnect(self._listener)
        self._listener.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with client, socket.create_connection(self._target) as server:
                    sent = {}
                    replier = threading.Thread(
                        target=self._forward_replies, args=(client, server, sent)
                    )
                    replier.start()
                    self._forward_commands(client, server, sent)
                    _disconnect(client, server)
                    replier.join()

    def _forward_commands(self, client, server, sent):
        with suppress(OSError), client.makefile("rb") as lines:
            for line in lines:
                tag, _, text = line.rstrip().partition(b" ")
                if not text:  # the rest of an AUTHENTICATE or an IDLE
                    server.sendall(line)
                    continue
                self.commands.append(text)
                command = sent[tag] = Command(text)
                self._rule(command)
                if command.text:
                    server.sendall(b"%s %s\r\n" % (tag, command.text))
                elif command.outcome is DISCONNECT:
                    return
                else:
                    client.sendall(b"%s %s\r\n" % (tag, command.outcome))

    def _forward_replies(self, client, server, sent):
        with suppress(OSError), server.makefile("rb") as lines:
            for line in lines:
                tag = line.partition(b" ")[0]
                outcome = tag in sent and sent[tag].outcome
                if outcome is DISCONNECT:
                    break
                self.replies += line
                client.sendall(b"%s %s\r\n" % (tag, outcome) if outcome else self._rewrite(line))
        _disconnect(client)


DISCONNECT = object()


class Command:
    def __init__(self, text):
        self.text = text
        """What the server gets, if anything."""
        self.outcome = None
        """What the client gets instead of the server's last line."""

    def refuse_with(self, outcome):
        self.text, self.outcome = None, outcome

    def omit_uid(self, uid, outcome):
        """If it fetches this message, fetch only the others."""
        if (match := re.match(rb"UID FETCH (\S+)", self.text)) and uid in match[1].split(b","):
            others = b",".join(other for other in match[1].split(b",") if other != uid)
            self.text = others and b"UID FETCH " + others + self.text[match.end() :]
            self.outcome = outcome


def intercept_command(prefix, outcome, *, times=(1,), after=False):
    """A rule for the given occurrences of a command, before or after the server receives it."""
    count = itertools.count(1)

    def apply_rule(command):
        if command.text.startswith(prefix) and next(count) in times:
            command.text, command.outcome = after and command.text, outcome

    return apply_rule


def _disconnect(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
