"""What a file is, from its first bytes and its name."""

import re

from spamfilter.sources import mbox

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".jsonl", ".ndjson")
MESSAGE_SUFFIXES = (".eml", ".emlx")
MBOX_SUFFIXES = (".mbox", ".mbx")
DOVECOT_LZ4_MAGIC = b"Dovecot-LZ4\r*\x9b\xc5"
WIDE_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")  # UTF-16 and UTF-32
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lz4")

starts_with_header = re.compile(mbox.MAIL_HEADER).match

_MAGIC = {
    b"\x1f\x8b\x08": "gzip",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "LZ4",
    DOVECOT_LZ4_MAGIC: "Dovecot's LZ4",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
}
_OFFICE_MAGIC = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_OTHER_ARCHIVE_MAGIC = (b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", b"\x1f\x9d")
_ENCRYPTED_MAGIC = (b"age-encryption.org/", b"-----BEGIN AGE ENCRYPTED FILE", b"Salted__")
# ISO 2022 uses the last three.
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\f\r\x0e\x0f\x1b"))
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet")


def identify_format(name: str, head: bytes) -> str:
    """mail, mbox, emlx, msg, table, tar, zip, a compression or unknown. `name` is lower case."""
    if name.endswith(TABLE_SUFFIXES) and not is_binary(head):
        return "table"
    if head.startswith(b"From ") and _is_mbox_start(head):
        return "mbox"
    if starts_with_header(head):
        return "mail"
    if name.endswith(".msg") and head.startswith(_OFFICE_MAGIC):
        return "msg"
    if name.endswith(_SPREADSHEET_SUFFIXES) or head.startswith(b"PAR1\x15"):
        return "table"
    for magic, kind in _MAGIC.items():
        if head.startswith(magic):
            return kind
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return "bzip2"
    if is_binary(head) and (head[257:263] in (b"ustar\0", b"ustar ") or name.endswith(".tar")):
        return "tar"
    if name.endswith(TABLE_SUFFIXES):  # in UTF-16, or else the table reader rejects it
        return "table"
    count, newline, _ = head[:24].partition(b"\n")
    is_counted = newline and count.strip().isdigit()
    if is_counted and (name.endswith(".emlx") or b"<!DOCTYPE plist" in head):
        return "emlx"
    return "unknown"


def strip_compression_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(_COMPRESSED_SUFFIXES) else name


def get_mailbox_name(name: str) -> str:
    return strip_compression_suffix(name).removesuffix(".mbox").removesuffix(".mbx")


def is_binary(head: bytes) -> bool:
    """Text may hold a stray NUL or control character, but not several so early."""
    top = head[:1024]
    controls = len(top) - len(top.translate(None, _CONTROL_BYTES))
    return (
        top.count(0) > 1
        or controls > 2 + len(top) // 25
        or top.startswith((*_MAGIC, b"%PDF-", b"\xff\xd8\xff"))
    )


def find_irregular_mbox_start(head: bytes) -> int | None:
    """Where an mbox starts that has a byte order mark or empty lines on top, or CR line ends."""
    start = head[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"From ") and _is_mbox_start(
        start if b"\n" in start else start.replace(b"\r", b"\n")
    ):
        return head.index(b"From ")
    return None


def extract_emlx_message(data: bytes) -> tuple[bytes, bool]:
    """The message between Apple Mail's length line and property list, and whether it is whole."""
    count, _, rest = data.partition(b"\n")
    length = int(count)
    # A copy with other line endings no longer has the length that it states.
    plist = rest.rfind(b"<?xml")
    if plist >= 0 and b"<plist" in rest[plist:] and not rest[length:].lstrip().startswith(b"<?xml"):
        return rest[:plist], True
    return rest[:length], len(rest) >= length


def reject_unsupported_format(name: str, head: bytes) -> None:
    """For a format that holds mail but cannot be read, raise OSError with what to do instead."""
    if name.endswith((".pst", ".ost", ".olm")) or (head.startswith(b"!BDN") and b"\0" in head):
        raise OSError(
            "an Outlook mailbox cannot be read; export it to mbox with `readpst`, "
            "or import it into Thunderbird and name Thunderbird's mail folder"
        )
    if head.startswith(_OTHER_ARCHIVE_MAGIC):
        raise OSError("this kind of archive cannot be read; unpack it first")
    if head.startswith(b"CRYPTED\x03\x07"):
        raise OSError(
            "encrypted by Dovecot's mail_crypt plugin; export the mail with "
            "`doveadm -o plugin/mail_crypt_save_version=0 backup -u USER maildir:FOLDER`"
        )
    if head.startswith(b"2 M") and re.match(rb"2 M[0-9a-f]+ C[0-9a-f]+\n", head):
        raise OSError(
            "a Dovecot dbox store cannot be read; export the mail with "
            "`doveadm backup -u USER maildir:FOLDER:LAYOUT=fs`"
        )
    if head.startswith(_ENCRYPTED_MAGIC) or name.endswith((".gpg", ".pgp")):
        raise OSError("an encrypted file cannot be read; decrypt it first")


def _is_mbox_start(head: bytes) -> bool:
    # The first test avoids compiling the separator pattern for a single delivered message.
    return bool(starts_with_header(head, head.find(b"\n") + 1)) or mbox.starts_with_separator(head)
