"""Transfer encodings, read as leniently as mail clients read them."""

import binascii
import re

_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_NOT_BASE64 = bytes(range(256)).translate(None, _BASE64)
_MAX_PADDED_RUNS = 4096


def decode_body(body: bytes, encoding: bytes) -> bytes:
    encoding = encoding.lower()
    if b"quoted" in encoding:
        return decode_quoted_printable(body)
    if b"base64" not in encoding:
        return body
    # Words among the lines are a mailing list's footer, or a body that was never encoded.
    words = re.search(rb"\S \S", body) if b" " in body else None
    plain_from = body.rfind(b"\n", 0, words.start()) + 1 if words else len(body)
    if plain_from == len(body):
        return decode_base64(body)
    encoded, plain = body[:plain_from], body[plain_from:]
    if plain.count(b" ") * 20 < len(plain):
        return decode_base64(body)
    return decode_base64(encoded) + b"\n" + plain


def decode_base64(data: bytes) -> bytes:
    """Decode despite stray characters, padding in the middle or none at the end."""
    decoded = []
    for run in data.split(b"=", _MAX_PADDED_RUNS):
        digits = run.translate(None, _NOT_BASE64)
        whole = digits[:-1] if len(digits) % 4 == 1 else digits
        decoded.append(binascii.a2b_base64(whole + b"=="))
    return b"".join(decoded)


def decode_quoted_printable(data: bytes) -> bytes:
    return binascii.a2b_qp(data.replace(b"= \n", b"=\n"))
