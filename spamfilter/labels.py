"""The two labels that get cut-offs and a calibrated probability, and the verdict between them."""

SPAM, HAM, UNSURE = "spam", "ham", "unsure"


class InferredLabel(str):
    """A label deduced from a message's folder or flags. It never overrules an explicit label."""

    __slots__ = ()
