"""Paths to raw messages or texts, with labels: files, mail stores, archives and tables."""

from spamfilter._support.label_names import normalize_label, normalize_labels
from spamfilter.sources.item import Input, Item
from spamfilter.sources.reader import Reader

__all__ = ["Input", "Item", "Reader", "normalize_label", "normalize_labels"]
