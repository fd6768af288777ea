"""The format of the allow and block lists, and files that are reloaded when they change."""

import os
import re
from collections.abc import Callable

import pslr

from spamfilter._support.charsets import decode
from spamfilter.errors import InputError
from spamfilter.mail.addresses import normalize_address

type Warn = Callable[[str], None]

_ENTRY = r"(?:mailto:)?(?:(?:\*|([^\s@*]*))@)?([\w-]+(?:\.[\w-]+)+)\.?"
_DISPLAY_NAME = r'(?:^|(?<=[,;>]))(?:"[^"]*"|[^<>@"])*+[^<>,;]*(?=<)'
_WORD = r'[^\s,;"<>“”\u200b\ufeff]+'


def parse_sender_list(data: bytes, warn: Warn) -> frozenset[str]:
    """Normalised addresses, and domains as "@example.org".

    On a line with an invalid word only whole addresses count, so that the typo `ann @example.org`
    does not list the domain.
    """
    entries: set[str] = set()
    errors = []
    for number, line in enumerate(decode(data).lower().splitlines(), 1):
        text = re.sub(r"(?:^|\s)#.*", "", line)
        words = re.findall(_WORD, re.sub(_DISPLAY_NAME, " ", text) if "<" in text else text)
        parsed = {word: _parse_entry(word, is_alone=len(words) == 1) for word in words}
        invalid = [word for word, entry in parsed.items() if not entry]
        errors += [f"line {number}: {word[:80]!r} is no address or @domain" for word in invalid[:1]]
        entries.update(e for e in parsed.values() if e and not (invalid and e.startswith("@")))
    if errors:
        more = f" (also {len(errors) - 1} more lines)" * (len(errors) > 1)
        warn(f"{errors[0]}, and is ignored{more}")
    return frozenset(entries)


def _parse_entry(word: str, *, is_alone: bool) -> str | None:
    if not (entry := re.fullmatch(_ENTRY, word)):
        return None
    # In `ann.lee @example.org`, the first word only has the shape of a domain.
    if not is_alone and "@" not in word and not pslr.publicsuffix(word, accept_unknown=False):
        return None
    return normalize_address(f"{entry[1] or ''}@{entry[2]}")


class WatchedFile[T]:
    """The parsed content of a file. While the file is unreadable, the last content applies."""

    def __init__(
        self, path: str, parse: Callable[[bytes, Warn], T], warn: Warn, *, is_required: bool = False
    ) -> None:
        """Unless `is_required`, a missing file is an empty one."""
        self._path, self._parse, self._is_required = path, parse, is_required
        self._warn: Warn = lambda text: warn(f"{path}: {text}")
        self._content = parse(b"", self._warn)
        self._signature: object = None

    def load(self) -> T:
        try:
            status = os.stat(self._path)
            signature = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if signature != self._signature:
                with open(self._path, "rb") as file:
                    self._content = self._parse(file.read(), self._warn)
                self._signature = signature
        except OSError as error:
            if error.errno != self._signature:
                if isinstance(error, FileNotFoundError) and not self._is_required:
                    self._content = self._parse(b"", self._warn)
                else:
                    self._warn(f"{error.strerror}; its last content stays in use")
            self._signature = error.errno
        return self._content


def open_sender_list(
    path: str | None, default_path: str, warn: Warn
) -> WatchedFile[frozenset[str]]:
    """Raise InputError if the list is unreadable, or if `path` is given and missing."""
    resolved = default_path if path is None else os.path.expanduser(path)
    try:
        open(resolved, "rb").close()
    except OSError as error:
        if path is not None or not isinstance(error, FileNotFoundError):
            raise InputError(f"cannot read the list {resolved}: {error.strerror}") from None
    return WatchedFile(resolved, parse_sender_list, warn, is_required=path is not None)
