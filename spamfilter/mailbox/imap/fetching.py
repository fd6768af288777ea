"""FETCH, on servers that refuse, omit or disconnect on particular messages."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError
from imapclient.response_parser import parse_fetch_response

Reply = dict[bytes, Any]

MAX_UIDS = 500
"""In one command, since servers limit its length."""
_MAX_DISCONNECTS = 2
# The library's parser raises the last four on a malformed date or structure.
_REFUSALS = (IMAPClientError, ValueError, OverflowError, LookupError, RecursionError)


class Fetcher:
    """It outlives connections, to remember which messages break them."""

    def __init__(self) -> None:
        self._disconnects: Counter[tuple[str, int]] = Counter()
        self.has_isolated_failure = False

    def reset_failure_counts(self) -> None:
        """Retry the abandoned messages in the next round, each in its own command."""
        self._disconnects = Counter(
            key for key, n in self._disconnects.items() if n >= _MAX_DISCONNECTS
        )

    def fetch(
        self, client: IMAPClient, folder: str, uids: Sequence[int], items: Sequence[str]
    ) -> Iterator[tuple[int, Reply | str]]:
        """For each message, a reply that has every item, or else the reason."""
        names = {get_reply_key(item) for item in items}
        reads_mail = names != {b"FLAGS"}
        disconnects = {uid: self._disconnects[folder, uid] if reads_mail else 0 for uid in uids}
        batchable = [uid for uid in uids if not disconnects[uid]]
        pending = [
            batchable[start : start + MAX_UIDS] for start in range(0, len(batchable), MAX_UIDS)
        ]
        pending += [[uid] for uid in uids if disconnects[uid]]
        while pending:
            batch = pending.pop(0)
            if disconnects[batch[0]] >= _MAX_DISCONNECTS:
                yield batch[0], "the server disconnects on it"
                continue
            try:
                found, error = client.fetch(batch, items), None
            except (*_REFUSALS, OSError) as failure:
                found, error = _parse_partial_reply(client), failure
            missing = [uid for uid in batch if not names <= found.get(uid, {}).keys()]
            yield from ((uid, found[uid]) for uid in sorted(set(batch).difference(missing)))
            if isinstance(error, IMAPClientAbortError | OSError):
                if reads_mail:
                    self._disconnects.update((folder, uid) for uid in missing)
                    self.has_isolated_failure = (
                        self._disconnects[folder, batch[0]] == _MAX_DISCONNECTS
                    )
                raise error
            if error and len(batch) > 1:
                pending += filter(
                    None, (missing[: len(missing) // 2], missing[len(missing) // 2 :])
                )
            else:
                yield from ((uid, str(error or "the server sent no data")) for uid in missing)


def get_reply_key(item: str) -> bytes:
    """BODY.PEEK[1]<0.500> is answered as BODY[1]<0>."""
    name, is_partial, _ = item.replace(".PEEK", "").partition("<")
    return (name + "<0>" if is_partial else name).encode()


def _parse_partial_reply(client: IMAPClient) -> dict[int, Reply]:
    """IMAPClient offers no way to the messages that came before a NO or a BYE."""
    with suppress(*_REFUSALS):
        return dict(parse_fetch_response(client._imap.response("FETCH")[1], normalise_times=False))
    return {}
