"""Categorical features for whether a message's sender, links and routing agree with each other.

Each name starts with its part of the evidence. Models store hashes of the names, so a released
name must not change. docs/starter.md lists them.
"""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence

from spamfilter.features import hosts
from spamfilter.features.hosts import BRAND_OWNERS, Host, classify_host
from spamfilter.features.sender import Sender, find_disguises, matches_label, parse_sender
from spamfilter.mail.authentication import is_list_post, parse_authentication
from spamfilter.mail.document import Document
from spamfilter.mail.fields import find_fields

_TEXT_SAMPLE_LENGTH = 2000
_FIELD = re.compile(
    rb"\n(re(?:ply-to|turn-path|ferences)|to|in-reply-to|list-unsubscribe)"
    rb":(.{0,500}+(?:\n[ \t].{0,500}+)?)"
)
_ADDRESS = re.compile(r"(?<![\w.+=-])[\w.+=-]{1,200}+@([\w.-]{1,253}+)")
# Groups: user information, host, port, remainder.
_URL = re.compile(r"https?:[/\\]*+([^/?#\\]*@)?(\[[^]/]{,45}]|[^/?#\\:]{1,253}+)(:\d++)?(.*)")
_SHOWN_HOST = re.compile(r"(?:https?://|(?=www\.))([\w.-]{4,253}+)\S*+$")
_SCRIPT_PATH = re.compile(r"/(?:wp-(?:admin|includes|content/(?!uploads))|\.well-known/|ipfs/)")
_ACTIVE_ATTACHMENT = re.compile(r"(?m)\.(?i:[sx]?html?|svg|iso|img|exe|scr|js|vbs|lnk|rar)$")
_REPLY_PREFIX = re.compile(r"(?:\[[^]]*+] *+)*+\w{1,4} ?[:\uff1a]")  # as in Re:, AW: and Antw:
_NAME_AGREEMENTS = "sender: display name matches the From domain", "text: names the From domain"
_LINK_AGREEMENTS = "links: most go to the From domain", "links: some go to the From domain"
_WORD_BYTES = bytes(byte if chr(byte).isalnum() else 32 for byte in range(256))
# Not those that are ordinary words, or that any footer may mention.
_BRAND_WORDS = {brand.encode() for brand in BRAND_OWNERS} - set(
    b"apple chase facebook gmail google ing instagram ledger linkedin mastercard meta outlook ups "
    b"visa whatsapp".split()
)
_AUTHENTICATION_VERBS = {"pass": "passes", "fail": "fails", "softfail": "fails softly"}

type _Fields = dict[bytes, bytes]


def extract_relations(document: Document) -> tuple[str, ...]:
    """The distinct names of the relations that hold, in a deterministic order."""
    head = document.head
    if not head.block and not document.anchors:
        return ()
    fields: _Fields = dict(reversed(_FIELD.findall(head.routing)))
    recipient = None
    sender_field = head.fields.get(b"from")
    sender = parse_sender(sender_field, document.sender) if sender_field else None
    relations = [f"subject: {trait}" for trait in find_disguises(document.subject)]
    if sender:
        relations += sender.relations
        relations += _describe_content(document, fields)
        if is_list_post(head.block):
            # A list replaces the recipient, the return path and the signature, and adds links.
            relations.append("routing: posted to a discussion list")
            sender = None
        else:
            recipient = _find_address(fields.get(b"to", b""))
            relations += _compare_addresses(sender, recipient, fields, document)
            relations += _compare_routing(sender, fields, head.block)
            relations += _compare_text(sender, document)
    elif sender_field is not None:
        relations.append("sender: From has no address")
    if document.anchors:
        relations += _compare_links(document.anchors, sender, recipient[0] if recipient else "")
    elif sender:
        relations.append("links: none")
    names = dict.fromkeys(relations)
    for name in _find_void_agreements(names):
        names.pop(name, None)
    return tuple(names)


def _find_void_agreements(names: Container[str]) -> tuple[str, ...]:
    """Agreement with a From domain proves nothing if that domain may be forged."""
    if "routing: DKIM passes for the From domain" in names or "routing: DMARC passes" in names:
        return ()
    if "routing: DMARC fails" in names or "routing: SPF fails" in names:
        return _NAME_AGREEMENTS + _LINK_AGREEMENTS
    # Phishing for a mailbox's password often poses as its own domain, but must link elsewhere.
    return _NAME_AGREEMENTS if "sender: From is at the recipient's domain" in names else ()


def _find_address(value: bytes) -> tuple[str, Host] | None:
    """The first address of a field, and its host. `parse_addresses` takes five times as long."""
    found = _ADDRESS.search(value[value.find(b"<") + 1 :].decode(errors="replace"))
    return (found[0], classify_host(found[1])) if found else None


def _compare_addresses(
    sender: Sender, recipient: tuple[str, Host] | None, fields: _Fields, document: Document
) -> Iterator[str]:
    reply_to = _find_address(fields.get(b"reply-to", b""))
    if reply_to and reply_to[0] != sender.address:
        if reply_to[1].service == hosts.FREE_MAIL:
            yield "sender: Reply-To is another address at a free mail provider"
        elif reply_to[1].label == sender.host.label:
            yield "sender: Reply-To is at the From domain"
        else:
            yield "sender: Reply-To is at another domain"
    if not recipient:
        is_group = b"undisclosed" in fields.get(b"to", b"")
        yield f"routing: To {'is undisclosed recipients' if is_group else 'has no address'}"
        return
    address, host = recipient
    subject = document.subject.lower()
    if address in subject:
        yield "subject: holds the recipient's address"
    if address == sender.address:
        yield "sender: From is the recipient's address"
    elif host.service:
        return
    elif host.domain == sender.host.domain:
        yield "sender: From is at the recipient's domain"
    elif host.domain in document.sender.lower():
        yield "sender: an outsider's name holds the recipient's domain"
    elif host.domain in subject:
        yield "subject: an outsider names the recipient's domain"


def _compare_routing(sender: Sender, fields: _Fields, block: bytes) -> Iterator[str]:
    label = sender.host.label
    if return_path := _find_address(fields.get(b"return-path", b"")):
        is_aligned = return_path[1].label == label
        yield f"routing: Return-Path is at {'the From' if is_aligned else 'another'} domain"
    if b"list-unsubscribe" in fields:
        yield "routing: has List-Unsubscribe"
    results = parse_authentication(block)
    signers = [item.domain for item in results if item[:2] == ("dkim", "pass")]
    for method, result, _ in results:
        # One valid signature is enough, whatever became of the others.
        if method in ("spf", "dmarc") or (method == "dkim" and not signers):
            verb = _AUTHENTICATION_VERBS.get(result, "gives no result")
            yield f"routing: {method.upper()} {verb}"
    if sender.host.domain in signers:
        yield "routing: DKIM passes for the From domain"
    elif signers:
        yield "routing: DKIM passes for another domain"
    elif results and not find_fields(block, "dkim-signature"):
        yield "routing: DKIM gives no result"


def _describe_content(document: Document, fields: _Fields) -> Iterator[str]:
    if b"in-reply-to" in fields or b"references" in fields:
        if _REPLY_PREFIX.match(document.subject):
            yield "routing: replies to an earlier message"
    elif document.subject[:3].lower() == "re:":
        yield "subject: says Re: but replies to nothing"
    if _ACTIVE_ATTACHMENT.search(document.parts):
        yield "text: a web page or program is attached"
    for trait in find_disguises(document.text[:_TEXT_SAMPLE_LENGTH]):
        yield f"text: {trait}"


def _compare_text(sender: Sender, document: Document) -> Iterator[str]:
    host, text, length = sender.host, document.text, _TEXT_SAMPLE_LENGTH
    if len(text.split(None, 10)) < 10:
        yield "text: fewer than 10 words"
    if host.service == hosts.FREE_MAIL:
        return
    # The opening and the footer, as bytes, whose methods are several times quicker.
    sample = f"{document.subject} {text[:length]} {text[length:][-length:]}"
    data = sample.encode("ascii", "ignore").lower().replace(sender.address.encode(), b"")
    if host.label.replace("-", "").encode() in data.translate(None, b" -&'.\n"):
        yield "text: names the From domain"
        return
    yield "text: does not name the From domain"
    if not host.is_brand and not _BRAND_WORDS.isdisjoint(data.translate(_WORD_BYTES).split()):
        yield "text: names a brand but not the From domain"


def _compare_links(
    anchors: Sequence[tuple[str, str]], sender: Sender | None, recipient: str
) -> Iterator[str]:
    label = sender.host.label if sender else None
    targets: dict[str, Host] = {}
    for target, text in dict.fromkeys(anchors):
        target = target.lower()
        if url := _URL.match(target):
            user, name, port, remainder = url.groups()
            host = targets[target] = classify_host(name)
            if (user or port) and host.label:
                yield "links: one has a user name or a port"
            if _SCRIPT_PATH.search(remainder):
                yield "links: one goes to a site's internal directory"
            if host.label == label or host.service == hosts.MAILING_SERVICE:
                continue
            if recipient and recipient in remainder.replace("%40", "@"):
                yield "links: one passes the recipient's address to another domain"
            shown = text and _SHOWN_HOST.match(text.lower())
            if shown and classify_host(shown[1]).label != host.label:
                yield "links: one shows a domain but goes to another"
        elif sender and target.startswith("mailto:") and (found := _ADDRESS.search(target)):
            is_free = classify_host(found[1]).service == hosts.FREE_MAIL
            if is_free and found[0] not in (sender.address, recipient):
                yield "links: one writes to another address at a free mail provider"
    traits = [trait for host in targets.values() for trait in host.traits]
    for trait in dict.fromkeys(traits):
        quantifier = "most" if 2 * traits.count(trait) >= len(targets) else "some"
        yield f"links: {quantifier} go to {trait}"
    if sender and targets:
        yield from _compare_targets(list(targets.values()), sender)


def _compare_targets(targets: list[Host], sender: Sender) -> Iterator[str]:
    count = len(targets)
    yield "links: " + ("1 target" if count == 1 else f"{'2 to' if count < 6 else 'over'} 5 targets")
    if sender.host.service == hosts.FREE_MAIL:
        return
    labels = [host.label for host in targets if host.service != hosts.SOCIAL_NETWORK]
    owner = BRAND_OWNERS.get(sender.host.label) or {sender.host.label}
    own_count = sum(label in owner for label in labels)
    if own_count:
        yield f"links: {'most' if 2 * own_count > len(labels) else 'some'} go to the From domain"
    elif any(
        2 * count > len(labels) and not host.traits and matches_label(sender.words, host.label)
        for host, count in Counter(targets).items()
    ):
        yield "links: most go to a domain that matches the display name"
    elif any(host.service not in (hosts.MAILING_SERVICE, hosts.SOCIAL_NETWORK) for host in targets):
        yield "links: none goes to the From domain"
    elif labels:
        yield "links: all go through a mailing service"
