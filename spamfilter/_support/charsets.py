"""Bytes to text. Mail's charset label is too often wrong or missing to be trusted alone."""

import codecs
from contextlib import suppress
from functools import lru_cache

# Detectors know many rare charsets too, and see them in any stray "£" or "é".
_COMMON = (
    "cp1252 cp1251 koi8-r cp1253 cp1254 cp1255 cp1256 cp874 cp932 euc_jis_2004 cp949 gb18030 "
    "big5hkscs iso8859-7 iso8859-8"
).split()
# Detectors sometimes take French or Italian for these, which therefore overrule no Western label.
_EASTERN_EUROPEAN = ["cp1250", "cp1257", "iso8859-2", "iso8859-13"]
# Text in these charsets is often valid UTF-8 too, so only their label reveals them.
_LABEL_ONLY = ("utf-7", "utf-16", "iso2022", "hz")
# Senders use these labels for a superset.
_SUPERSETS = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
# Mailers put the Western label on anything, and it decodes anything, so it proves nothing.
_WESTERN = "cp1252"
_ASCII, _ESCAPE, _SAMPLE_BYTES = bytes(range(128)), 0x1B, 512


def detect_encoding(data: bytes) -> str:
    """The encoding of a file that starts with `data`; UTF-8 if chardet finds ASCII or no text."""
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    name = chardet.detect(data, encoding_era=era, max_bytes=len(data), compat_names=False)
    return name["encoding"] if name["encoding"] and name["encoding"] != "ascii" else "utf-8"


def decode(data: bytes, label: str = "") -> str:
    """The text of a part of a message whose declared charset is `label`. Never fails."""
    if not label and data.isascii() and _ESCAPE not in data:
        return data.decode()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    codec = _resolve_codec(label)
    if codec.startswith(_LABEL_ONLY) and (b"\0" in data or not codec.startswith("utf-16")):
        return data.decode(codec, "replace")
    if _ESCAPE in data and b"\x1b$B" in data:
        return data.decode(_resolve_codec("iso-2022-jp"), "replace")
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        return _decode_other_than_utf8(data, codec)


def to_utf8(data: bytes, label: str = "") -> bytes:
    """As `decode`, for a reader of UTF-8, which most mail already is."""
    if _resolve_codec(label) == "utf-8" and _ESCAPE not in data:
        with suppress(UnicodeDecodeError):
            data.decode()
            return data.removeprefix(codecs.BOM_UTF8)
    return decode(data, label).encode(errors="replace")


def _is_utf8(data: bytes) -> bool:
    """Legacy text seldom forms valid UTF-8, while cut or spliced UTF-8 has few bad bytes."""
    invalid = len(data) - len(data.decode("utf-8", "ignore").encode())
    return not invalid or invalid * 5 <= len(data.translate(None, _ASCII))


def _decode_other_than_utf8(data: bytes, codec: str) -> str:
    if _is_utf8(data):
        return data.decode("utf-8-sig", "replace")
    high_bytes = data.translate(None, _ASCII)
    if codec not in ("", _WESTERN, "utf-8") and not codec.startswith(_LABEL_ONLY):
        text = data.decode(codec, "replace")
        if text.count("\ufffd") <= 1 + len(high_bytes) // 20:
            return text
    start = max(data.find(high_bytes[:1]) - 32, 0)
    candidates = _COMMON + ([] if codec == _WESTERN else _EASTERN_EUROPEAN)
    return data.decode(_guess_codec(data[start : start + _SAMPLE_BYTES], candidates), "replace")


def _guess_codec(sample: bytes, candidates: list[str]) -> str:
    """Western if the sample has fewer than three distinct non-ASCII bytes."""
    if len(set(sample.translate(None, _ASCII))) < 3:
        return _WESTERN
    import chardet

    codec = chardet.detect(sample, include_encodings=candidates, compat_names=False)["encoding"]
    # The sample may end in half a character.
    return codec if codec and "\ufffd" not in sample.decode(codec, "replace")[:-1] else _WESTERN


@lru_cache(maxsize=256)
def _resolve_codec(label: str) -> str:
    """Python's name for a charset label, or "" if it names no text encoding."""
    import webencodings

    known = webencodings.lookup(label)
    # The web standard maps a few real mail charsets, such as ISO-2022-KR, to a placeholder.
    name = known.codec_info.name if known and known.name != "replacement" else label
    try:
        b"\xff".decode(name, "replace")
    except LookupError, ValueError:
        return ""
    name = codecs.lookup(name).name
    return _SUPERSETS.get(name, name)
