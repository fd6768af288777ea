"""The many ways of writing "spam" and "ham", as values and as the names of folders."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from spamfilter.labels import HAM, SPAM

_NAMES = {
    **dict.fromkeys(("spam", "junk", "phishing", "phish", "scam"), SPAM),
    **dict.fromkeys(("ham", "notspam", "nonspam", "nospam", "notjunk", "nonjunk"), HAM),
    **dict.fromkeys(("legit", "legitimate", "safe", "notphishing", "nonphishing", "notscam"), HAM),
}
# These mean spam or ham only in a set of labels that holds nothing else.
_BOOLEANS = {
    **dict.fromkeys(("1", "true", "yes", "y"), SPAM),
    **dict.fromkeys(("0", "-1", "false", "no", "n"), HAM),
}
# And these only beside a word for spam: "good" and "bad" may be about restaurants.
_OPPOSITES = dict.fromkeys(("good", "normal", "ok", "clean", "genuine", "benign", "inbox"), HAM)
# Words that may stand beside the class in a folder's name. Any other word makes it the name of
# a whole corpus, like "enron-spam".
_QUALIFIER = (
    r"easy|hard|train(ing)?|test(ing)?|e?mails?|e|messages?|msgs|inbox|gmail|mbox|mbx|sbd|old|new"
)


def normalize_label(label: str, keep_labels: bool = False) -> str:
    """One label in its standard form: "Not Spam", "0" and "false" are all ham."""
    return normalize_labels([label], keep_labels)[label]


def normalize_labels(labels: Iterable[str], keep_labels: bool = False) -> dict[str, str]:
    """The standard form of each label of one corpus. 1 is spam beside 0, but not beside 2."""
    labels = set(labels)
    return map_to_spam_or_ham(labels, keep_labels) or {
        label: clean_label(label) for label in labels
    }


def clean_label(label: str) -> str:
    # File names and JSON can hold lone surrogates, which could be neither stored nor printed.
    label = label.strip().lower().encode("utf-8", "replace").decode()
    return unicodedata.normalize("NFC", label)


def map_to_spam_or_ham(labels: Iterable[str], keep_labels: bool = False) -> dict[str, str]:
    """What each label means, if all are ways to say spam or ham; else nothing.

    With `keep_labels`, Boolean values such as 0 and 1 only get their standard spelling.
    """
    keys = {label: _compute_key(label) for label in labels}
    words = _NAMES | ({key: key for key in _BOOLEANS} if keep_labels else _BOOLEANS)
    if any(_NAMES.get(key) == SPAM for key in keys.values()):
        words |= _OPPOSITES
    if not all(key in words for key in keys.values()) or {"-1", "0"} <= set(keys.values()):
        return {}
    return {label: words[key] for label, key in keys.items()}


def describe_mapping(mapping: Mapping[str, str | None]) -> str | None:
    """A note for the user, if Boolean values such as 0 and 1 were read as ham and spam."""
    pairs = sorted({(_compute_key(value), str(label)) for value, label in mapping.items()})
    parts = [f"{key} as {label}" for key, label in pairs if _BOOLEANS.get(key) == label]
    return f"read the label {' and '.join(parts)}; --keep-labels keeps them" if parts else None


def is_class_name(value: str) -> bool:
    return _compute_key(value) in _NAMES


def is_label_word(value: str) -> bool:
    key = _compute_key(value)
    return key in _NAMES or key in _BOOLEANS


def find_class_in_name(name: str, *, strict: bool = True) -> str | None:
    """The class that a folder or mailbox is named for: `easy_ham`, `spam_2`, `.Junk E-mail`."""
    name = name.lower()
    if not ("am" in name or "junk" in name or "legit" in name or "phish" in name):
        return None
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<![a-z])(no[nt]?)[ _-]", r"\1", name))
    words = [word.removesuffix("s") if word in ("hams", "spams") else word for word in words]
    # Alone, a folder named "safe" may stand beside "unsafe", or hold what the user keeps safe.
    classes = {_NAMES[word] for word in words if word in _NAMES and word != "safe"}
    if strict and not all(word in _NAMES or re.fullmatch(_QUALIFIER, word) for word in words):
        return None
    return classes.pop() if len(classes) == 1 else None


def _compute_key(label: str) -> str:
    key = unicodedata.normalize("NFKC", clean_label(label)).strip("'\"").removesuffix(".")
    key = key.removeprefix("__label__")  # fastText's prefix, in a CSV column
    if key[-1:].isdigit() and re.fullmatch(r"[+-]?[01]([.,]0+)?(e\+?0+)?", key):
        return str(int(float(key.replace(",", "."))))
    key = key[:1] + key[1:].replace(" ", "").replace("_", "").replace("-", "")
    stem = key.removesuffix("mail").removesuffix("message").removesuffix("sms")
    return next((word for word in (stem, stem.removesuffix("e")) if word in _NAMES), key)
