"""The trainingSet/testSet text assignment, with its own prescribed preprocessing."""

import re
import string
import unicodedata
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spamfilter._support.arrays import Csr, Ints
from spamfilter._support.terminal import escape_unprintable
from spamfilter.errors import InputError
from spamfilter.features.matrix import Sparse
from spamfilter.naive_bayes.bernoulli import BernoulliNB
from spamfilter.table_io.decoding import decode_file

OUTPUTS = ("preprocessed_train.txt", "preprocessed_test.txt", "results.txt")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation + "‘’“”")
_LABELLED = re.compile(r"""(.*)[\t,;|]\s*["']? *([01])(?:\.0+)? *["']?[\s,;|]*|(.*)\s([01])\s*""")


class Sentences(NamedTuple):
    words: list[set[str]]
    labels: Ints
    notes: list[str]


def read_sentences(path: Path, encoding: str | None = None) -> Sentences:
    words, labels, notes = [], [], list[str]()
    text = "".join(decode_file([path.read_bytes()], encoding, notes))
    notes = [f"{path}: {note}" for note in notes]
    # Not `splitlines`, which also splits at U+0085, found inside the Latin-1 sentences.
    lines = re.split(r"\r\n?|\n", unicodedata.normalize("NFC", text))
    is_tab_separated = sum("\t" in line for line in lines) * 2 > sum(map(bool, lines))
    for number, line in enumerate(lines, 1):
        if not line.strip(string.whitespace + ",;|"):
            continue
        match = _LABELLED.fullmatch(line) if "\t" in line or not is_tab_separated else None
        if match:
            sentence = match[1] or match[3] or ""
            words.append(set(sentence.lower().translate(_NO_PUNCTUATION).split()))
            labels.append(int(match[2] or match[4]))
        elif labels or re.search(r"\t\s*-?\d+\s*$", line):
            raise InputError(f"{path}, line {number}: expected a sentence, a tab and 0 or 1")
        else:
            notes.append(f"{path}, line {number}: skipped as a heading, since it has no label")
    if not labels:
        raise InputError(f"{path} has no lines of a sentence, a tab and 0 or 1")
    return Sentences(words, np.array(labels), notes)


def extract_features(sentences: Sentences, vocabulary: list[str]) -> Csr:
    indexes_by_word = {word: column for column, word in enumerate(vocabulary)}
    rows = [
        sorted(indexes_by_word[word] for word in words & indexes_by_word.keys())
        for words in sentences.words
    ]
    columns = np.array([column for row in rows for column in row], np.intp)
    indptr = np.cumsum([0, *map(len, rows)])
    return Sparse(np.ones(len(columns), np.int32), columns, indptr).to_csr(len(vocabulary))


class Assignment:
    def __init__(self, training_path: Path, test_path: Path, encoding: str | None = None) -> None:
        self.paths = training_path, test_path
        self.sets = [read_sentences(path, encoding) for path in self.paths]
        self.vocabulary = sorted(set().union(*self.sets[0].words))
        if not self.vocabulary or len(set(self.sets[0].labels)) < 2:
            raise InputError(f"{training_path} needs words, and sentences of both labels")
        self.matrices = [extract_features(sentences, self.vocabulary) for sentences in self.sets]

    def count_correct(self) -> list[int]:
        """How many sentences of each file the Bernoulli model gets right."""
        model = BernoulliNB(alpha=1).fit(self.matrices[0], self.sets[0].labels)
        return [
            int((model.predict(matrix) == sentences.labels).sum())
            for matrix, sentences in zip(self.matrices, self.sets, strict=True)
        ]

    def format_results(self) -> str:
        lines = [f"Vocabulary: {len(self.vocabulary)} words"]
        for path, sentences, correct in zip(
            self.paths, self.sets, self.count_correct(), strict=True
        ):
            total = len(sentences.labels)
            lines.append(
                f"Trained on {self.paths[0]}, tested on {path}: "
                f"accuracy {correct}/{total} = {correct / total:.2%}"
            )
        return "".join(escape_unprintable(line) + "\n" for line in lines)

    def write(self, output_directory: Path) -> str:
        """Write the three output files, and return the text of the results."""
        targets = [output_directory / name for name in OUTPUTS]
        if {path.resolve() for path in targets} & {path.resolve() for path in self.paths}:
            raise InputError("an input has the name of an output; choose another --out directory")
        output_directory.mkdir(parents=True, exist_ok=True)
        for target, matrix, sentences in zip(targets, self.matrices, self.sets, strict=False):
            with target.open("wb") as file:
                file.write(",".join([*self.vocabulary, "classlabel\n"]).encode())
                for (start, end), label in zip(
                    pairwise(matrix.indptr), sentences.labels, strict=True
                ):
                    cells = np.frombuffer(bytearray(b"0," * len(self.vocabulary)), np.uint8)
                    cells[2 * matrix.indices[start:end]] = ord("1")
                    file.write(b"%s%d\n" % (cells.tobytes(), label))
        results = self.format_results()
        targets[-1].write_text(results, encoding="utf-8")
        return results
