"""Time `spamfilter sort` on Maildirs made from the SpamAssassin corpus.

Needs the `test` extra, about 1 GB of disk and a quiet machine.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

from markdown_table import print_heading, print_row
from shared_corpora import unpack
from timing import SPAMFILTER, Command, compare

from spamfilter.sources import Reader

SIZES = (10_000, 100_000)
SHARES = {"": 0.5, ".Archive.2025": 0.3, ".Lists": 0.1, ".Sent": 0.05, ".Junk": 0.05}
SORT = f"{SPAMFILTER} sort Mail --model model.db"
JOBS = {
    "first run, learning everything": Command(f"{SORT} --history 1000000", "rm -f model.db*"),
    "first run": Command(SORT, "rm -f model.db*"),
    "nothing new": Command(SORT),
    "one new message": Command(SORT, "cp new.eml Mail/new/$(date +%s.%N)"),
}


def write_maildir(root: Path, mail: dict[str, list[bytes]], size: int) -> None:
    """The corpus is repeated, each time under other Message-IDs."""
    numbers = itertools.count()
    for name, share in SHARES.items():
        for part in "cur", "new", "tmp":
            (root / name / part).mkdir(parents=True)
        messages = itertools.cycle(mail["spam" if name == ".Junk" else "ham"])
        for raw, number in zip(
            itertools.islice(messages, int(size * share)), numbers, strict=False
        ):
            content = raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw
            path = root / name / "cur" / f"1700000000.{number}_1.host,U={number + 1}:2,S"
            path.write_bytes(b"Message-ID: <%d@example.org>\n%s" % (number, content))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, metavar="MESSAGES")
    args = parser.parse_args()
    mail: dict[str, list[bytes]] = {"spam": [], "ham": []}
    with tempfile.TemporaryDirectory() as name:
        for item in Reader().labelled(unpack("spamassassin", Path(name))):
            mail[item.label].append(item.content)
    print_heading("Messages", "Job", "Seconds", "Peak MB")
    for size in args.sizes:
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            (directory / "new.eml").write_bytes(mail["ham"][-1])
            write_maildir(directory / "Mail", mail, size)
            for job, command in JOBS.items():
                (timing,) = compare([command], directory, args.runs)
                print_row(f"{size:,}", job, f"{timing.seconds:.2f}", f"{timing.megabytes:.0f}")


if __name__ == "__main__":
    main()
