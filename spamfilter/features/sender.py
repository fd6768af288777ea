"""Relations within the From field: the display name against the mailbox name and the domain."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from spamfilter.features.folding import remove_ascii
from spamfilter.features.hosts import (
    BRAND_BY_SKELETON,
    BRAND_OWNERS,
    FREE_MAIL,
    Host,
    classify_host,
    compute_skeleton,
    is_random,
)
from spamfilter.mail.addresses import MAX_DOMAIN_LENGTH, parse_addresses

# These name a department and no organisation, so they match nothing.
_ROLE_WORDS = frozenset(
    """
    account accounts admin administrator alert alerts billing center centre cloud customer delivery
    department dept desk email help helpdesk hr it mail mailbox noreply notice notification
    notifications office online payment payroll portal reply secure security server service services
    storage support system team update verification webmail info kundenservice kundendienst konto
    sicherheit kundenbetreuung klantenservice soporte suporte servicio servizio atendimento client
    """.split()
)
_FILLER_WORDS = _ROLE_WORDS | frozenset(
    "the and for from via von der die das de la le of at no my inc llc ltd gmbh com net org".split()
)
_DOMAIN_IN_NAME = r"(?:@[\w.-]+\.[a-z]{2,}|\b[\w-]{2,}\.(?:com|net|org|gov|de|co\.uk))\b"
_FOREIGN_LETTER = "[\u0391-\u03a7\u03b1\u03b9\u03bd\u03bf\u03c1\u0400-\u058f\u13a0-\u13ff]"
_MIXED_SCRIPTS = f"{_FOREIGN_LETTER}(?:[A-Za-z]|(?<=[A-Za-z].))"
_MATHEMATICAL_LETTER = "[\U0001d400-\U0001d7ff]"
_INVISIBLE = "[\u034f\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff]"
_SPLIT_WORD = f"{_INVISIBLE}(?<=[A-Za-z].){_INVISIBLE}*+[A-Za-z]"


class Sender(NamedTuple):
    address: str
    host: Host
    words: tuple[str, ...]
    """The words of the display name, in lower-case ASCII."""
    relations: tuple[str, ...]


@lru_cache(maxsize=4096)
def parse_sender(value: bytes, decoded: str) -> Sender | None:
    """The first mailbox of the From field `value`, whose text is `decoded`, if it has one."""
    # Some exports encode the whole field, the address included.
    mailboxes = parse_addresses(value) or parse_addresses(decoded.encode(errors="replace"))
    if not mailboxes:
        return None
    name, address = mailboxes[0]
    local_part, _, domain = address.rpartition("@")
    host = classify_host(domain[-MAX_DOMAIN_LENGTH:])
    relations = [f"sender: the address is at {trait}" for trait in host.traits]
    if len(mailboxes) > 1 or re.match(rb'[^"(]*[,;][^"]*<', value):
        relations.append("sender: From is malformed")
    if is_random(local_part):
        relations.append("sender: the mailbox name looks random")
    elif re.search(r"\d{3}", local_part):
        relations.append("sender: the mailbox name has a long number")
    subdomains = domain.removesuffix(host.domain)
    if is_random(subdomains):
        relations.append("sender: a subdomain looks random")
    if name.strip("'").lower() in ("", address):
        return Sender(address, host, (), (*relations, "sender: no display name"))
    words = _split_words(name)
    relations += _compare_name(name, words, local_part, subdomains, host)
    relations += [f"sender: display name {trait}" for trait in find_disguises(name)]
    if re.search(r"[^\W_]_|[!*#$%®™\u2600-\u27bf\U0001f300-\U0001faff]", name):
        relations.append("sender: display name has symbols")
    return Sender(address, host, words, tuple(relations))


def _compare_name(
    name: str, words: tuple[str, ...], local_part: str, subdomains: str, host: Host
) -> Iterator[str]:
    shown = re.search(_DOMAIN_IN_NAME, name.lower())
    if shown and classify_host(shown[0].lstrip("@")[-MAX_DOMAIN_LENGTH:]).label != host.label:
        yield "sender: display name holds another address or domain"
    brand, has_role = _find_brand(words), not _ROLE_WORDS.isdisjoint(words)
    # "Chase Miller <miller@...>" and "Apple Valley Dental" claim no brand.
    others = tuple(word for word in words if word not in brand)
    if brand and host.is_brand and host.label in BRAND_OWNERS[brand]:
        yield "sender: display name matches the From domain"
    elif brand and not (matches_label(others, host.label) or matches_label(others, local_part)):
        yield "sender: display name claims a brand that the From domain is not"
    elif matches_label(words, host.label):
        yield "sender: display name matches the From domain"
    elif matches_label(words, local_part):
        yield "sender: display name matches the mailbox name"
    elif matches_label(words, subdomains):
        yield "sender: display name matches only a subdomain"
    elif has_role:
        yield "sender: display name is a department unrelated to the address"
    elif words:
        yield "sender: display name is unrelated to the address"
    if has_role and host.service == FREE_MAIL:
        yield "sender: a department writes from a free mail provider"


def _split_words(text: str) -> tuple[str, ...]:
    """The Latin words of `text` in lower case, without accents, and split at camel case."""
    plain = unicodedata.normalize("NFKD", text[:200]).encode("ascii", "ignore").decode()
    return tuple(map(str.lower, re.findall(r"[A-Z]?[a-z\d]+|[A-Z\d]+(?![a-z])", plain)))


def _find_brand(words: tuple[str, ...]) -> str:
    """The first brand name that up to three adjacent `words` look like, or ""."""
    skeletons = compute_skeleton(" ".join(words)).split()
    for start in range(len(skeletons)):
        for candidate in accumulate(skeletons[start : start + 3]):
            if candidate in BRAND_BY_SKELETON:
                return BRAND_BY_SKELETON[candidate]
    return ""


def matches_label(words: tuple[str, ...], label: str) -> bool:
    """Whether `label` contains a distinctive one of `words`, or abbreviates or joins them."""
    label = label.replace("-", "").replace("ae", "a").replace("oe", "o").replace("ue", "u")
    joined = " ".join(words).replace("ae", "a").replace("oe", "o").replace("ue", "u")
    distinctive = [
        folded
        for folded, word in zip(joined.split(), words, strict=True)
        if word not in _FILLER_WORDS and len(word) > 1
    ]
    if not distinctive or len(label) < 2:
        return False
    initials = "".join([word[0] for word in distinctive])
    return (
        any(word in label if len(word) > 3 else label.startswith(word) for word in distinctive)
        or (len(label) > 2 and label not in _FILLER_WORDS and label in joined.replace(" ", ""))
        or (label.startswith(initials) if len(initials) > 2 else label == initials)
    )


def find_disguises(text: str) -> Iterator[str]:
    """Verb phrases for the ways in which `text` hides its words from a filter."""
    if text.isascii():
        return
    # The patterns are slow, and most texts have only a few characters that are not ASCII.
    rare = remove_ascii(text)
    if re.search(_FOREIGN_LETTER, rare) and re.search(_MIXED_SCRIPTS, text):
        yield "mixes scripts within a word"
    if re.search(_MATHEMATICAL_LETTER, rare) or (
        re.search(_INVISIBLE, rare) and re.search(_SPLIT_WORD, text)
    ):
        yield "has disguised letters"
