"""Text that must not be taken for mail."""


class PlainText(bytes):
    """UTF-8 that is all body, even where a line of it looks like a header."""

    __slots__ = ()
