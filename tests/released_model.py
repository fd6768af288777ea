"""Make a fixture for test_released_formats.py. Run it with a released commit on PYTHONPATH.

The fixture is a line with the scores that the release gave to PROBES, and then the model file.
"""

import json
import lzma
import random
import sys
import tempfile
from pathlib import Path

from realistic import make_labelled_mail, make_message, make_prose

from spamfilter import SpamFilter

CORRECTED = make_prose("ham", random.Random(0), 40)
CALLS = [make_labelled_mail(range(30)), make_labelled_mail(range(30, 33)), [(CORRECTED, "spam")]]
# With some words of the other class, so that the verdicts are not all foregone.
PROBES = [
    make_message(label, number) + make_prose(other, random.Random(number), number % 30).encode()
    for number in range(900, 1050)
    for label, other in (("ham", "spam"), ("spam", "ham"))
]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        with SpamFilter(Path(directory, "model")) as model:
            for examples in CALLS:
                model.train_many(examples)
            scores = [round(result.score, 2) for result in model.classify_many(PROBES)]
        content = json.dumps(scores).encode() + b"\n" + Path(directory, "model").read_bytes()
    Path(sys.argv[1]).write_bytes(lzma.compress(content))
