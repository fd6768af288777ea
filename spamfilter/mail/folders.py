"""The roles of a mailbox's folders, and the labels that roles and flags imply."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import IntFlag, StrEnum, auto
from typing import NamedTuple

from spamfilter.labels import HAM, SPAM
from spamfilter.mail.fields import get_header_block

INBOX = "INBOX"
MOVED_KEYWORD = "$SpamfilterMoved"
MOVED_FIELD = ",spamfilter="
"""In the name of a Maildir's file, it says what MOVED_KEYWORD says on an IMAP server."""
KEYWORDS_FILE = "dovecot-keywords"


class Role(StrEnum):
    INBOX = auto()
    JUNK = auto()
    KEPT = auto()
    """All its mail is ham, read or not: a folder named by --ham."""
    ARCHIVE = auto()
    PERSONAL = auto()
    """Any other folder of the user's, and so perhaps a trash whose name is unknown to us."""
    ALL = auto()
    """Gmail's All Mail: the archive, mixed with the inbox and the sent mail."""
    UNSURE = auto()
    """The folder named by --unsure."""
    SENT = auto()
    TRASH = auto()
    IGNORED = auto()


class Flag(IntFlag):
    SEEN = auto()
    ANSWERED = auto()
    DRAFT = auto()
    DELETED = auto()
    JUNK = auto()
    NOT_JUNK = auto()
    MOVED = auto()
    """The sorter moved it out of the inbox, so a JUNK flag beside this one is not the user's."""


class MaildirFolder(NamedTuple):
    account: str
    """The path that it shares with its inbox."""
    name: str
    role: Role


# Thunderbird's "Junk" and "NonJunk" are left out, since it writes them for its own guesses too.
_FLAGS = {
    "\\seen": Flag.SEEN,
    "\\answered": Flag.ANSWERED,
    "\\draft": Flag.DRAFT,
    "\\deleted": Flag.DELETED,
    "$junk": Flag.JUNK,
    "$notjunk": Flag.NOT_JUNK,
    MOVED_KEYWORD.lower(): Flag.MOVED,
}
_LETTERS = {"S": "\\Seen", "R": "\\Answered", "D": "\\Draft", "T": "\\Deleted"}
_INFO = re.compile(r"[:;!]2,(?=[A-Za-z]*\Z)")  # where ":" is forbidden, programs use ";" or "!"

_SPECIAL_USES = {
    "\\junk": Role.JUNK,
    "\\trash": Role.TRASH,
    "\\sent": Role.SENT,
    "\\all": Role.ALL,
    "\\archive": Role.ARCHIVE,
    **dict.fromkeys(("\\drafts", "\\flagged", "\\important"), Role.IGNORED),
}
_PARENT_OF_ALL = r"(?:inbox|\[gmail\]|\[google mail\])[./]"
_JUNK = (
    r"(?:junk|spam|bulk)(?:[ _-]?(?:e-?)?mail)?|spamverdacht|(?:courrier )?indésirables?"
    r"|pourriels?|correo no deseado|no deseado|posta indesiderata|ongewenste e-?mail"
    r"|lixo ele[c]?tr[ôó]nico|wiadomości-śmieci|skräppost|uønsket (?:e-?)?(?:post|mail)|roskaposti"
    r"|nevyžádaná pošta|levélszemét|gereksiz(?: e-?posta)?|спам|нежелательная почта"
    r"|垃圾邮件|垃圾郵件|迷惑メール|스팸함|정크 메일"
)
_TRASH = (
    r"trash|deleted|\bbin\b|wastebasket|papierkorb|gelöscht|corbeille|supprimés|papelera"
    r"|eliminad[oa]s|cestino|eliminat[ai]|lixeira|\blixo\b|excluídos|prullen|verwijderd|\bkosz\b"
    r"|usunięte|papperskorg|borttag|papirkurv|slette[dt]|roskakori|poistetut|\bkoš\b|odstraněn"
    r"|\bkuka\b|törölt|çöp|silinmiş|корзина|удал[её]нные|кошик|видален|διαγραμμένα"
    r"|已删除|已刪除|垃圾桶|废纸篓|ゴミ箱|ごみ箱|削除済み|휴지통|지운 편지함"
)
_SENT = (
    r"sent(?:[ _-]?(?:items|mail|messages))?|gesendet(?:e (?:elemente|objekte))?"
    r"|(?:éléments |messages )?envoyés|(?:elementos |itens )?enviad[oa]s|(?:posta )?inviata"
    r"|verzonden(?: items| berichten)?|(?:elementy )?wysłane|skickat|sendt(?:e elementer| post)?"
    r"|lähetetyt|odeslan(?:é|á pošta)|elküldött(?: elemek)?|gönderilmiş öğeler|отправленные"
    r"|надіслані|已发送(?:邮件)?|寄件備份|送信済み(?:アイテム|メール)?|보낸 ?편지함"
)
_ALL = (
    r"all(?: mail)?|alle nachrichten|tous les messages|todos|tutti i messaggi|alle e-?mail"
    r"|вся почта|すべてのメール|所有邮件"
)
_ARCHIVE = r"(?:archi(?:ve[sn]?|v|vio|vo|ef|wum)|arquivo|arkiv|архив|归档|アーカイブ)(?:[ _-]?\d+)*"
_NO_RECEIVED_MAIL = (
    r"drafts?|entwürfe|brouillons|borradores|bozze|concepten|rascunhos|черновики|草稿箱?|下書き"
    r"|outbox|unsent messages|templates|scheduled|snoozed|starred|notes|calendar|contacts|tasks"
    r"|journal|sync issues|conversation history|rss feeds|chats"
)
_ABOUT_SPAM = r"junk|spam|phish|quarantine|virus|\bbulk\b|\bunsure\b"

_SPAM_STAMP = (
    rb"(?im)^X-Spamfilter:[ \t]*spam\b|^X-Bogosity: Spam,.*-spamfilter\b"
    rb"|^X-Spam-Status: Yes, score=\S+ required=5\.0(?:\s*\Z|\r?\n(?![ \t])|\s+tests=SPAMFILTER_)"
)
# LMTP is the transfer to the mail store, which follows any filter in the mail server. Only
# Dovecot's form is skipped, because the sender chooses the HELO name in other Received fields.
_NETWORK_HOP = rb"(?im)^Received:(?!\s*from [^\s;]+(?: \(\[[\w.:]+\]\))?\s+by \S+ with LMTP)"
_MBSYNC_PLACEHOLDER = (
    rb"\s*Having a size of \S+, this message is over the MaxSize limit\.\s+Flag it and sync again"
    rb" \(Sync mode \w+\) to fetch its real contents\.\s*(?:The original message is flagged.*\s*)?"
)
# Claws Mail's field, and bit 0x400 (Partial) of Thunderbird's.
_PARTIAL_FIELD = rb"(?im)^SC-Partially-Retrieved:|^X-Mozilla-Status: *\w[4-7c-f]\w\w\b"


def get_role(name: str, attributes: Collection[str] = ()) -> Role:
    """By the folder's special-use attributes, in lower case, or else by its name."""
    for attribute, role in _SPECIAL_USES.items():
        if attribute in attributes:
            return role
    name = unicodedata.normalize("NFC", name).lower()
    if name == "inbox":
        return Role.INBOX
    name = re.sub(f"^{_PARENT_OF_ALL}", "", name)

    def has_level(pattern: str) -> bool:
        return any(re.fullmatch(pattern, level) for level in re.split(r"[./]", name))

    if re.fullmatch(_JUNK, name):
        return Role.JUNK
    if re.search(_TRASH, name):
        return Role.TRASH
    if re.search(_ABOUT_SPAM, name) or has_level(_JUNK) or has_level(_NO_RECEIVED_MAIL):
        return Role.IGNORED
    if has_level(_SENT):
        return Role.SENT
    if re.fullmatch(_ALL, name):
        return Role.ALL
    return Role.ARCHIVE if has_level(_ARCHIVE) else Role.PERSONAL


def infer_label(role: Role, flags: Flag) -> str | None:
    """The label implied by a message's folder and flags.

    It does not hold for spam that `is_own_verdict`, nor for a copy in All Mail of inbox mail.
    """
    if role in (Role.SENT, Role.TRASH, Role.IGNORED) or flags & (Flag.DELETED | Flag.DRAFT):
        return None
    # Delivery agents set $NotJunk too, so it is no evidence of ham unless it was seen to be added.
    if get_stated_label(flags) == SPAM:
        return SPAM
    if role is Role.JUNK:
        return None if flags & (Flag.MOVED | Flag.NOT_JUNK) else SPAM
    if role is Role.KEPT or Flag.ANSWERED in flags:
        return HAM
    if Flag.MOVED in flags:
        return HAM if role in (Role.INBOX, Role.ARCHIVE) else None
    return HAM if Flag.SEEN in flags else None


def get_stated_label(flags: Flag) -> str | None:
    """The user's verdict by keyword. Both keywords at once say nothing (RFC 9051, 2.3.2)."""
    is_junk = Flag.JUNK in flags and Flag.MOVED not in flags
    if is_junk == (Flag.NOT_JUNK in flags):
        return None
    return SPAM if is_junk else HAM


def is_mostly_spam(spam_flags: Sequence[bool]) -> bool:
    """Whether a folder of unknown role may be a trash or an old Junk, given a sample's verdicts."""
    return sum(spam_flags) > len(spam_flags) / 2


def has_spam_stamp(raw: bytes) -> bool:
    """Whether the header has a spam verdict in one of our formats, possibly a forged one."""
    return bool(re.search(_SPAM_STAMP, get_header_block(raw)))


def is_own_verdict(raw: bytes) -> bool:
    """Whether one of our commands stamped the message as spam, where no sender can write."""
    return has_spam_stamp(raw) and has_spam_stamp(get_local_header(raw))


def is_partial_download(raw: bytes) -> bool:
    """Whether this is a stub or a truncated copy of a message that is still on the server."""
    header = get_header_block(raw)
    if b"[placeholder] " in header and re.fullmatch(_MBSYNC_PLACEHOLDER, raw[len(header) :]):
        return True
    has_field = b"X-Mozilla-Status" in header or b"SC-Partially-Retrieved" in header
    return has_field and bool(re.search(_PARTIAL_FIELD, get_local_header(header)))


def get_local_header(raw: bytes) -> bytes:
    """The fields above the last network hop's Received field, which the sender cannot write."""
    return re.split(_NETWORK_HOP, get_header_block(raw), maxsplit=1)[0]


def parse_flags(names: Iterable[str]) -> Flag:
    """From IMAP's names for flags and keywords."""
    return Flag(sum({_FLAGS.get(name.lower(), 0) for name in names}))


def parse_maildir_flags(file_name: str, keywords: Mapping[str, str]) -> Flag:
    """`keywords` are those of the file's folder."""
    unique, _, letters = split_file_name(file_name)
    flags = parse_flags(_LETTERS.get(letter) or keywords.get(letter, "") for letter in letters)
    return flags | Flag.MOVED if MOVED_FIELD in unique else flags


def split_file_name(name: str) -> tuple[str, str, str]:
    """A Maildir file's unique name, the ":2," after it, and the letters of its flags."""
    info = _INFO.search(name)
    return (name[: info.start()], info[0], name[info.end() :]) if info else (name, "", "")


def parse_keywords(content: bytes) -> dict[str, str]:
    """The keyword for which each letter stands, from a folder's KEYWORDS_FILE."""
    entries = re.findall(r"(?m)^(\d\d?) (\S+)", os.fsdecode(content))
    return {chr(ord("a") + int(number)): keyword for number, keyword in entries}


def find_maildirs(root: str) -> list[str]:
    """The paths from `root` to the Maildirs in it. Each ends in "/", except the root's: ""."""
    found, visited = [], set()
    for directory, children, _ in os.walk(root, followlinks=True):
        if (real := os.path.realpath(directory)) in visited:
            children.clear()
            continue
        visited.add(real)
        if "cur" in children or "new" in children:
            relative_path = os.path.relpath(directory, root).replace(os.sep, "/")
            found.append("" if directory == root else relative_path + "/")
        children[:] = sorted(set(children) - {"cur", "new", "tmp", ".notmuch", ".git"})
    return found


def name_maildirs(paths: Collection[str]) -> dict[str, MaildirFolder]:
    """The account, name and role of each Maildir, in a Maildir++ or nested layout."""
    accounts = {""}
    for path in paths:
        parent, name = re.findall(r"(?s)\A(.*/|)([^/]*)/\Z", path or "/")[0]
        if name.upper() == INBOX or (name.startswith(".") and parent in paths):
            accounts.add(parent)
    # An inbox within another account, such as Trash/INBOX, is only one of its folders.
    accounts = {account for account in accounts if not _has_inbox_above(account, paths)}
    folders = {}
    for path in paths:
        account = max(filter(path.startswith, accounts), key=len)
        levels = path.removeprefix(account).split("/")[:-1]
        name = decode_folder_name("/".join(level.removeprefix(".") for level in levels)) or INBOX
        folders[path] = MaildirFolder(account, name, get_role(name))
    return folders


def _has_inbox_above(path: str, paths: Collection[str]) -> bool:
    above = [path[: slash.end()] for slash in re.finditer(r"^|/", path)][:-1]
    inboxes = ("", "INBOX/", "Inbox/", "inbox/")
    return any(parent + inbox in paths for parent in above for inbox in inboxes)


def decode_folder_name(name: str) -> str:
    """Decode IMAP's modified UTF-7. A name that is not valid in it, such as R&D, is literal."""
    if re.search(r"&[A-Za-z0-9+,]*-", name):
        from imapclient import imap_utf7

        with suppress(UnicodeError):
            return str(imap_utf7.decode(name.encode("ascii")))
    return name
