"""Connecting to an account and logging in."""

import imaplib
import ipaddress
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

from imapclient import IMAPClient
from imapclient.exceptions import (
    IMAPClientAbortError,
    IMAPClientError,
    IMAPClientReadOnlyError,
    LoginError,
)

from spamfilter.errors import InputError
from spamfilter.mailbox.backend import FolderError, LoginRefusedError, OutageError
from spamfilter.mailbox.imap.credentials import Credentials

# A folder's UIDs come in one line, and imaplib's own limit is reached at 150,000 messages.
vars(imaplib)["_MAXLINE"] = 100_000_000

_TRANSIENT_REFUSAL = (
    r"(?i)\[(?:UNAVAILABLE|INUSE|LIMIT|SERVERBUG|OVERQUOTA|THROTTLED)\]"
    r"|too many (?:\w+ )?(?:connections|sessions)|number of connections|temporar|again later"
)

Security = Literal["tls", "starttls", "none"]


class Account(NamedTuple):
    host: str
    port: int
    security: Security
    ca_file: str | None
    timeout: float
    credentials: Credentials

    @contextmanager
    def connect(self) -> Iterator[IMAPClient]:
        """A logged-in client. Its failures become our error types, with the secret redacted."""
        if self.security == "none" and not _is_loopback(self.host):
            raise InputError("--no-tls would expose the password; it is for localhost only")
        context, secret = self._create_tls_context(), self.credentials.get_secret()
        with self._translate_errors():
            client = IMAPClient(
                self.host,
                self.port,
                ssl=self.security == "tls",
                ssl_context=context,
                timeout=self.timeout,
            )
            try:
                client.normalise_times = False
                if self.security == "starttls":
                    client.starttls(context)
                self._log_in(client, secret)
                _negotiate_extensions(client)
                # Folder names go back as listed: some servers do not use modified UTF-7.
                client.folder_encode, client._imap._encoding = False, "latin-1"
                yield client
                # Never CLOSE, which would expunge whatever the user has marked as deleted.
                with suppress(IMAPClientError, OSError):
                    client.logout()
            finally:
                with suppress(OSError):
                    client.shutdown()

    def _create_tls_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise InputError(f"cannot read certificates from {self.ca_file}: {error}") from None
        if self.ca_file:
            # RFC 5280 strictness rejects a CA without keyUsage, which `openssl req -x509` omits.
            # The signatures, the validity period and the host name are still verified.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def _log_in(self, client: IMAPClient, secret: str) -> None:
        user = self.credentials.user
        if self.credentials.is_token:
            client.oauth2_login(user, secret)
            return
        is_ascii = (user + secret).isascii()
        if client.has_capability("AUTH=PLAIN"):
            try:
                client.plain_login(user, secret)
                return
            except LoginError as error:
                # iCloud offers PLAIN, but accepts only LOGIN.
                if _is_transient(error) or not is_ascii or client.has_capability("LOGINDISABLED"):
                    raise
        if not is_ascii:
            raise InputError(f"{self.host} takes only ASCII names and passwords")
        # imaplib quotes the password, but sends the name as it is.
        client.login('"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", user)), secret)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        address = f"{self.host}:{self.port}"
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            text = f"cannot trust the TLS certificate of {address}: {error.verify_message}"
            advice = ". If the server is your own, name its certificate with --ca-file"
            raise InputError(text if self.ca_file else text + advice) from None
        except (IMAPClientError, OSError, ValueError) as error:
            reason = self.credentials.redact_secret(str(error))
            if isinstance(error, LoginError):
                kind = OutageError if _is_transient(error) else LoginRefusedError
                refusal = kind(f"{address} refused the login: {reason}")
                refusal.is_transient = _is_transient(error)
                raise refusal from None
            if getattr(error, "reason", None) == "WRONG_VERSION_NUMBER":
                reason = "this port does not speak TLS; try --starttls"
            raise OutageError(f"{address}: {reason}") from None


def _is_transient(error: Exception) -> bool:
    was_aborted = isinstance(error.__context__, IMAPClientAbortError)
    return was_aborted or bool(re.search(_TRANSIENT_REFUSAL, str(error)))


def _negotiate_extensions(client: IMAPClient) -> None:
    """163.com opens no folder before ID. CONDSTORE shows whether a folder's flags have changed."""
    if client.has_capability("ID"):
        with suppress(FolderError), translate_refusals(""):
            client.id_({"name": "spamfilter"})
    if client.has_capability("ENABLE") and client.has_capability("CONDSTORE"):
        with suppress(FolderError), translate_refusals(""):
            client.enable("CONDSTORE")


@contextmanager
def translate_refusals(action: str) -> Iterator[None]:
    """A command that the server refuses is a FolderError; a broken connection is not."""
    try:
        yield
    except IMAPClientError as error:
        if isinstance(error, IMAPClientAbortError) and not isinstance(
            error, IMAPClientReadOnlyError
        ):
            raise
        raise FolderError(f"{action}: {error}") from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
