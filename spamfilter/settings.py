"""What a model stores about how it reads and scores, and the defaults for verdicts."""

import math
import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from spamfilter.errors import InputError
from spamfilter.hyperparameters import DEFAULTS

METHODS = ("weighted", "multinomial", "bernoulli")
FEATURE_SETS = ("rich", "words")
SPAM_CUTOFF, HAM_CUTOFF = 0.99, 0.2
WAIT_SECONDS = 600
"""For another process to release the model."""
FEATURE_VERSION = 2
"""Of the rich features. A model keeps the version that it was first trained on."""


class Settings(NamedTuple):
    method: str
    alpha: float
    features: str
    stem: str | None
    headers: bool
    edition: int = FEATURE_VERSION
    """The feature version, under its stored name."""

    @classmethod
    def from_options(
        cls,
        method: str = "weighted",
        alpha: float | None = None,
        features: str | None = None,
        stem: str | None = None,
        headers: bool = True,
    ) -> Self:
        """Checked settings, with the method's own defaults for those not given."""
        if method not in METHODS:
            raise InputError(f"the method must be one of {', '.join(METHODS)}, got {method!r}")
        default_alpha, default_features = (
            (DEFAULTS.alpha, "rich") if method == "weighted" else (1.0, "words")
        )
        if features not in (None, *FEATURE_SETS):
            raise InputError(f"features must be one of {', '.join(FEATURE_SETS)}, got {features!r}")
        if alpha is not None and not (math.isfinite(alpha) and alpha >= 1e-12):
            raise InputError(f"alpha must be a positive number, at least 1e-12, got {alpha}")
        return cls(method, alpha or default_alpha, features or default_features, stem, headers)


class Cutoffs(NamedTuple):
    spam: float = SPAM_CUTOFF
    ham: float = HAM_CUTOFF

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """A missing cut-off has its default, which for ham is at most the spam cut-off."""
        spam = options.get("spam_cutoff", SPAM_CUTOFF)
        ham = options.get("ham_cutoff", min(HAM_CUTOFF, spam))
        if not 0 <= ham <= spam <= 1:
            raise InputError(
                "the cut-offs must satisfy 0 <= ham cut-off <= spam cut-off <= 1, "
                f"got {ham} and {spam}"
            )
        return cls(spam, ham)


def merge_options(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given cut-offs and starter setting overrule the stored ones, and any in conflict."""
    merged = {**stored, **given}
    if merged.get("ham_cutoff", 0) > merged.get("spam_cutoff", 1):
        return {k: v for k, v in merged.items() if k in given or not k.endswith("_cutoff")}
    return merged


def default_model_path() -> str:
    """$SPAMFILTER_MODEL, or else a file in the user's data directory."""
    if named := os.environ.get("SPAMFILTER_MODEL"):
        return named
    usual = {"darwin": "~/Library/Application Support", "win32": "~/AppData/Local"}
    directory = os.environ.get("XDG_DATA_HOME") or usual.get(sys.platform, "~/.local/share")
    return os.path.join(os.path.expanduser(directory), "spamfilter", "model.db")
