"""Time `evaluate --compare` and the two reports, on a tenth of a corpus and on all of it.

Needs the `test` extra and the public corpora.
"""

import argparse
import tempfile
from pathlib import Path

from markdown_table import print_heading, print_row
from shared_corpora import unpack
from timing import SPAMFILTER, Command, compare, run

JOBS = [
    "evaluate {}",
    "evaluate {} --compare",
    "evaluate {} --report report.html",
    "evaluate {} --compare --report report.html",
    "classify {} --model model.db",
    "classify {} --model model.db --report report.html",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="how many to take the median of")
    run_count = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        corpus = unpack("spamassassin", directory)
        entries = (corpus / "index").read_text().splitlines(keepends=True)
        steps = {corpus / "tenth.index": 10, corpus / "all.index": 1}
        for path, step in steps.items():
            path.write_text("".join(entries[::step]))
        run(f"{SPAMFILTER} train spamassassin --model model.db", directory)
        sizes = (f"{len(entries[::step]):,} messages: seconds / MB" for step in steps.values())
        print_heading("Command", *sizes)
        for job in JOBS:
            lines = (job.format(path.relative_to(directory)) for path in steps)
            timings = compare(
                [Command(f"{SPAMFILTER} {line}") for line in lines], directory, run_count
            )
            cells = (f"{timing.seconds:.2f} / {timing.megabytes:.0f}" for timing in timings)
            print_row(f"`{job.replace(' {}', '')}`", *cells)


if __name__ == "__main__":
    main()
