import pytest

from spamfilter.mail import folders
from spamfilter.mail.folders import Flag, Role

NAMES = {
    Role.INBOX: "INBOX|Inbox",
    Role.JUNK: "Junk|INBOX.spam|Junk E-mail|Bulk Mail|[Gmail]/Spam|Courrier indésirable",
    Role.TRASH: "Deleted Messages|Éléments supprimés|Elementos eliminados|Verwijderde items"
    "|Posta eliminata|Удаленные|Kosz|Trash/Archive|[Gmail]/Bin|Gelo\u0308scht",
    Role.SENT: "Sent|INBOX.Sent Items|[Gmail]/Sent Mail|Sent/2025|Gesendete Elemente",
    Role.ARCHIVE: "Archive|Archive.2025|INBOX.Archive|Archives/2026|Archiv-2024",
    Role.ALL: "[Gmail]/All Mail|[Gmail].All Mail",
    Role.PERSONAL: "Work|Cabin|Kosztorys|Presentations|INBOX.Family",
    Role.IGNORED: "Drafts|Spam research|Lists/spam|Archive/Old junk|Calendar|INBOX.Unsure",
}


@pytest.mark.parametrize("role", NAMES)
def test_roles_by_name(role):
    names = NAMES[role].split("|")
    assert {name: folders.get_role(name) for name in names} == dict.fromkeys(names, role)


def test_attributes_come_before_names():
    assert folders.get_role("Archive", {"\\trash"}) is Role.TRASH


@pytest.mark.parametrize(
    ("role", "file_name", "label"),
    [
        (Role.INBOX, "1", None),
        (Role.INBOX, "1:2,S", "ham"),
        (Role.INBOX, "1:2,ST", None),
        (Role.INBOX, "1:2,Sa", "spam"),
        (Role.INBOX, "1:2,c", None),
        (Role.INBOX, "1,spamfilter=0:2,a", "ham"),
        (Role.PERSONAL, "1,S=20,U=3;2,S", "ham"),
        (Role.PERSONAL, "1,spamfilter=0:2,S", None),
        (Role.KEPT, "1", "ham"),
        (Role.TRASH, "1:2,RS", None),
        (Role.JUNK, "1", "spam"),
        (Role.JUNK, "1:2,b", None),
        (Role.INBOX, "1:2,b", None),
        (Role.JUNK, "1,spamfilter=0:2,a", None),
    ],
)
def test_labels(role, file_name, label):
    keywords = folders.parse_keywords(b"0 $Junk\n1 $NotJunk\n2 NonJunk\n")
    assert folders.infer_label(role, folders.parse_maildir_flags(file_name, keywords)) == label


def test_both_keywords_say_nothing():
    assert folders.get_stated_label(Flag.JUNK | Flag.NOT_JUNK) is None


@pytest.mark.parametrize(
    ("header", "is_ours"),
    [
        ("X-Spamfilter: spam; probability=1", True),
        ("X-Spamfilter: unsure; probability=0.6", False),
        ("X-Spam-Flag: YES", False),
        ("X-Bogosity: Spam, tests=bogofilter, spamicity=1, version=1.2.5-spamfilter", True),
        ("X-Spam-Status: Yes, score=9.1 required=5.0\r\nX-Spam-Flag: YES", True),
        ("X-Spam-Status: Yes, score=9.1 required=5.0 tests=SPAMFILTER_SPAM", True),
        ("X-Spam-Status: Yes, score=9.1 required=5.0\n\ttests=BAYES_99", False),
        ("X-Spamfilter: spam\nReceived: from a by mx with ESMTP", True),
        ("Received: from a by mx with ESMTP\nX-Spamfilter: spam", False),
        ("Received: by mx; 1 Feb 2020\nX-Spamfilter: spam", False),
        ("Received: from mx\n\tby store with LMTP\nX-Spamfilter: spam\nReceived: from a", True),
        ("Received: from a\nReceived: from mx by store with LMTP\nX-Spamfilter: spam", False),
        ("Received: from a (helo=x with LMTP) by mx with ESMTP\nX-Spamfilter: spam", False),
        ("Subject: a report\n\nX-Spamfilter: spam", False),
    ],
)
def test_own_verdicts(header, is_ours):
    assert folders.is_own_verdict(f"{header}\nTo: me\n\ntext".encode()) is is_ours


@pytest.mark.parametrize(
    ("header", "is_partial"),
    [
        ("X-Mozilla-Status: 0401\nReceived: from a", True),
        ("X-Mozilla-Status: 1001\nReceived: from a", False),
        ("SC-Partially-Retrieved: 17\nReceived: from a", True),
        ("Received: from a\nX-Mozilla-Status: 0400\nSC-Partially-Retrieved: 17", False),
        ("Subject: [placeholder] written by the sender", False),
    ],
)
def test_partial_downloads(header, is_partial):
    assert folders.is_partial_download(f"{header}\n\ntext".encode()) is is_partial


@pytest.mark.parametrize(
    "layout",
    [
        {"": "INBOX", ".Junk/": "Junk", ".B&APw-ro.2025/": "Büro.2025", ".R&D/": "R&D"},
        {"INBOX/": "INBOX", "Archives/2026/": "Archives/2026", "Trash/INBOX/": "Trash/INBOX"},
        {"Inbox/": "Inbox", "Lists/": "Lists", "Lists/.python/": "Lists/python"},
        {"a/INBOX/": "INBOX", "a/Junk/": "Junk", "b/": "INBOX", "b/.Sent/": "Sent"},
    ],
)
def test_layouts(tmp_path, layout):
    for path in layout:
        (tmp_path / path / "cur").mkdir(parents=True)
    (tmp_path / "loop").symlink_to(tmp_path)
    create_mails = folders.name_maildirs(folders.find_maildirs(str(tmp_path)))
    assert {path: folder.name for path, folder in create_mails.items()} == layout
