"""Escaping of untrusted text for terminal output."""


def escape_unprintable(text: str) -> str:
    """`text` with control characters and undecodable bytes written as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
