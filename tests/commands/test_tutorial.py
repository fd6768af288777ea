"""docs/tutorial.md, run block by block."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from samples import make_text

from spamfilter import SpamFilter

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


@pytest.mark.parametrize("corpus", ["generated", "sms"])
def test_the_tutorial_leads_from_a_csv_file_to_verdicts(corpus, request, tmp_path):
    if corpus == "sms":
        shutil.copy(request.getfixturevalue("corpora") / "sms" / "spam.csv", tmp_path)
    else:
        rows = [
            f"{label},{make_text(label, n, 8)}\n" for n in range(40) for label in ("ham", "spam")
        ]
        (tmp_path / "spam.csv").write_text("".join(["v1,v2\n", *rows]))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    interpreters = {"sh": ["sh", "-ec"], "python": [sys.executable, "-W", "error", "-c"]}
    blocks = re.findall(r"```(sh|python)\n(.*?)```", TUTORIAL.read_text("utf-8"), re.DOTALL)
    outputs = [
        subprocess.check_output(
            [*interpreters[name], code], cwd=tmp_path, env=environment, text=True
        )
        for name, code in blocks
    ]
    assert [line.split()[0] for line in outputs[-1].splitlines()] == ["spam", "ham"]
    assert "Cut-offs for bernoulli" in (tmp_path / "comparison.html").read_text("utf-8")
    for name in "sms.db", "tuned.db":
        with SpamFilter(tmp_path / name) as model:
            assert (model.cutoffs.spam, model.info().starter) == (0.5, False)
    with open(tmp_path / "verdicts.csv", encoding="utf-8", newline="") as file:
        verdicts = [row["verdict"] for row in csv.DictReader(file) if row["v1"] == "spam"]
    assert verdicts.count("spam") > 0.95 * len(verdicts)
