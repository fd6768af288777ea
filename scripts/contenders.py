"""spamfilter and bogofilter behind one interface, for the accuracy comparisons."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from shutil import copytree
from typing import NamedTuple

import numpy as np

from spamfilter import SpamFilter
from spamfilter.evaluation.ranking import Ranking
from spamfilter.hyperparameters import DEFAULTS, Hyperparameters

Example = tuple[bytes, str]


class Judged(NamedTuple):
    scores: np.ndarray
    verdicts: np.ndarray

    def compute_ranking_error(self, examples: Sequence[Example]) -> float:
        return Ranking.of(self.scores, is_spam(examples)).compute_one_minus_roca_percent()

    def get_share(self, verdict: str, among: np.ndarray | slice = slice(None)) -> float:
        return float((self.verdicts[among] == verdict).mean())


def is_spam(examples: Sequence[Example]) -> np.ndarray:
    return np.array([label == "spam" for _, label in examples])


class Ours:
    """Without the starter, which has seen the public corpora."""

    name = "spamfilter"

    def __init__(self, hyperparameters: Hyperparameters = DEFAULTS) -> None:
        self.model = SpamFilter(starter=False, hyperparameters=hyperparameters)

    def train(self, examples: Sequence[Example]) -> Ours:
        self.model.train_many(examples)
        return self

    def classify(self, examples: Sequence[Example]) -> Judged:
        results = list(self.model.classify_many(message for message, _ in examples))
        return Judged(np.array([r.score for r in results]), np.array([r.verdict for r in results]))

    def copy(self) -> Ours:
        return deepcopy(self)


class Bogofilter:
    """With its default settings."""

    name = "bogofilter"

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        self._directory = Path(self._scratch.name)

    def train(self, examples: Sequence[Example]) -> Bogofilter:
        for label, option in ("spam", "-s"), ("ham", "-n"):
            if some := [example for example in examples if example[1] == label]:
                self._run(option, some).check_returncode()
        return self

    def classify(self, examples: Sequence[Example]) -> Judged:
        if not (self._directory / "words").exists():
            return Judged(np.full(len(examples), 0.5), np.full(len(examples), "unsure"))
        lines = self._run("-TT", examples).stdout.splitlines()
        scores = np.array([float(line.split()[-1]) for line in lines])
        verdicts = np.select([scores >= 0.99, scores <= 0.45], ["spam", "ham"], "unsure")
        return Judged(scores, verdicts)

    def copy(self) -> Bogofilter:
        clone = Bogofilter()
        copytree(self._directory / "words", clone._directory / "words")
        return clone

    def _run(self, option: str, examples: Sequence[Example]) -> subprocess.CompletedProcess[str]:
        for number, (message, _) in enumerate(examples):
            # Without a blank line under an Enron subject, bogofilter would see no body.
            spaced = re.sub(
                rb"\A(Subject:.*\n)(?![\w-]+: .*\n[\w-]+: |Content-)", rb"\1\n", message
            )
            (self._directory / str(number)).write_bytes(spaced)
        paths = "".join(f"{number}\n" for number in range(len(examples)))
        command = ["bogofilter", "-d", "words", option, "-b"]
        return subprocess.run(
            command, input=paths, cwd=self._directory, capture_output=True, text=True, check=False
        )


CONTENDERS = [Ours, Bogofilter]
