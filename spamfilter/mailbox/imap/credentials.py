"""The source of the password or token. It never appears in an argument or a message."""

import getpass
import os
import subprocess
import sys

from spamfilter.errors import InputError
from spamfilter.mailbox.backend import OutageError

PASSWORD_VARIABLE, TOKEN_VARIABLE = "SPAMFILTER_IMAP_PASSWORD", "SPAMFILTER_IMAP_TOKEN"
COMMAND_TIMEOUT = 120


class Credentials:
    def __init__(self, user: str, command: str | None, *, oauth2: bool) -> None:
        self.user = _validate_line(user, "the user name")
        self._command = command
        password, token = os.environ.get(PASSWORD_VARIABLE), os.environ.get(TOKEN_VARIABLE)
        self.is_token = oauth2 or bool(token and not password and not command)
        self._kind = "token" if self.is_token else "password"
        self._secret = (token or password) if self.is_token else password

    def get_secret(self) -> str:
        """A command runs again for each connection, since tokens expire."""
        if self._command:
            self._secret = self._run_command(self._command)
        elif not self._secret:
            self._secret = self._prompt_user()
        return _validate_line(self._secret, f"the {self._kind}")

    def redact_secret(self, text: str) -> str:
        """A server's reply may quote the secret."""
        return text.replace(self._secret, "***") if self._secret else text

    def _run_command(self, command: str) -> str:
        try:
            process = subprocess.run(
                command, shell=True, stdout=subprocess.PIPE, timeout=COMMAND_TIMEOUT, check=False
            )
        except subprocess.TimeoutExpired:
            raise OutageError(f"the {self._kind} command took over {COMMAND_TIMEOUT} s") from None
        if process.returncode:
            raise OutageError(f"the {self._kind} command failed with status {process.returncode}")
        return os.fsdecode(process.stdout).partition("\n")[0].removesuffix("\r")

    def _prompt_user(self) -> str:
        if not (sys.stdin and sys.stdin.isatty()):
            variable = TOKEN_VARIABLE if self.is_token else PASSWORD_VARIABLE
            raise InputError(f"no {self._kind}: set ${variable}, or use --password-command")
        try:
            return getpass.getpass(f"IMAP {self._kind} for {self.user}: ")
        except EOFError:
            return ""


def _validate_line(text: str, name: str) -> str:
    if not text:
        raise InputError(f"{name} is empty")
    if any(char < " " or "\ud800" <= char <= "\udfff" for char in text):
        raise InputError(f"{name} has a control character, or is not UTF-8")
    return text
