"""What is known about senders: the user's two lists, and the contacts found in Sent."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from spamfilter.mail.addresses import find_addresses
from spamfilter.mail.fields import find_fields
from spamfilter.policy.lists import Warn, WatchedFile, open_sender_list

_MESSAGE_ID = re.compile(rb"<[^\s<>]++>")


class Contacts(NamedTuple):
    correspondents: Collection[str] = ()
    """The normalised addresses that the user has written to."""
    own_addresses: Collection[str] = ()
    sent_ids: Collection[str] = ()
    """The Message-IDs in Sent, as `find_message_ids` returns them."""

    def is_own_sender(self, block: bytes) -> bool:
        """Whether From has one of the user's addresses, with any +tag."""
        recipients = find_addresses(block, "delivered-to|x-original-to")
        own = [*self.own_addresses, *(recipient.address for recipient in recipients)]
        senders = {_strip_subaddress(item.address) for item in find_addresses(block, "from")}
        return any(_strip_subaddress(address.lower()) in senders for address in own)


def _strip_subaddress(address: str) -> str:
    local_part, _, domain = address.rpartition("@")
    return f"{local_part.partition('+')[0]}@{domain}"


def find_message_ids(block: bytes, names: str) -> list[str]:
    """The identifiers, with their angle brackets, in the fields that match the pattern `names`."""
    values = b" ".join(find_fields(block, names))
    return [found.decode(errors="replace") for found in _MESSAGE_ID.findall(values)]


class SenderRules:
    """The files beside a model that the policy reads. `warn` is called once for each fault."""

    def __init__(
        self,
        model_path: str,
        *,
        allow_list: str | None = None,
        block_list: str | None = None,
        warn: Warn,
    ) -> None:
        directory = os.path.dirname(model_path)
        self.allow_list = open_sender_list(allow_list, os.path.join(directory, "allow.txt"), warn)
        self.block_list = open_sender_list(block_list, os.path.join(directory, "block.txt"), warn)
        self.contacts = WatchedFile(f"{model_path}.contacts", _parse_contacts, warn)
        self.allow_list.load()
        self.block_list.load()


def save_contacts(model_path: str, account: str, contacts: Contacts) -> None:
    """Store one account's contacts for the commands that cannot read Sent.

    There is no lock: if two processes race, the next call restores the update that was lost.
    """
    import json
    from tempfile import NamedTemporaryFile

    path, accounts = f"{model_path}.contacts", {}
    with suppress(FileNotFoundError), open(path, "rb") as file:
        accounts = _parse_accounts(file.read(), lambda _: None)
    if accounts.get(account, Contacts([], [], [])) == (entry := Contacts(*map(sorted, contacts))):
        return
    directory, name = os.path.split(path)
    with NamedTemporaryFile("w", dir=directory, prefix=name, delete_on_close=False) as copy:
        json.dump({**accounts, account: entry}, copy)
        copy.close()
        os.replace(copy.name, path)


def _parse_accounts(data: bytes, warn: Warn) -> dict[str, Contacts]:
    if not data:
        return {}
    import json

    try:
        return {
            account: Contacts(*[list(map(str, values)) for values in entry])
            for account, entry in json.loads(data).items()
        }
    except ValueError, TypeError, AttributeError:
        warn("the file is corrupt, and is ignored until `sort` or `imap` rewrites it")
        return {}


def _parse_contacts(data: bytes, warn: Warn) -> Contacts:
    columns = zip(*_parse_accounts(data, warn).values(), strict=True)
    return Contacts(*[set().union(*column) for column in columns])
