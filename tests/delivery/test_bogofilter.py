"""spamfilter-bogofilter. The tests that take `each_program` also run on the real bogofilter."""

import mailbox
import os
import re
import select
import shutil
import subprocess

import pytest
from delivery.programs import BIN, DOCS, build_mbox, find_program, load_recipe, run
from samples import make_mail

from spamfilter import SpamFilter

SPAM, HAM = make_mail("spam", 100), make_mail("ham", 100)
MALFORMED = b"From a@example.org Mon Jan  1 00:00:00 2024\nTo: x\r\n\r\n\0\xff\r no line end"
FIELD = rb"X-Bogosity: (\w+), tests=bogofilter, spamicity=[01]\.\d{6}, version=\S+\n"
OUR_PATH = str(BIN / "spamfilter-bogofilter")


class Bogofilter:
    def __init__(self, path, directory):
        self.directory = directory
        self.command = [path, "-d", str(directory)]

    def __call__(self, *args, stdin=b"", status=0, **options):
        done = run(*self.command, *args, stdin=stdin, **options)
        assert (done.returncode, b"Traceback" in done.stderr) == (status, False), done.stderr
        return done.stdout

    def get_counts(self):
        """How many spam and ham it has learned."""
        if self.command[0] == OUR_PATH:
            with SpamFilter(self.directory / "model.db") as model:
                return tuple(model.info().messages.get(label, 0) for label in ("spam", "ham"))
        listing = run("bogoutil", "-w", self.directory, ".MSG_COUNT").stdout
        return tuple(map(int, listing.split()[-2:]))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A directory in which both programs are trained, as bogofilter's manual says."""
    folder = tmp_path_factory.mktemp("bogofilter")
    for path in filter(shutil.which, [OUR_PATH, "bogofilter"]):
        for label, flag in ("spam", "-s"), ("ham", "-n"):
            Bogofilter(path, folder)(
                flag, stdin=build_mbox(*(make_mail(label, n) for n in range(40)))
            )
    return folder


@pytest.fixture
def our_program(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spam").write_bytes(SPAM)
    (tmp_path / "ham").write_bytes(HAM)
    return Bogofilter(OUR_PATH, shutil.copytree(trained, tmp_path / "lists"))


@pytest.fixture(params=[OUR_PATH, "bogofilter"], ids=["ours", "real"])
def each_program(request, our_program):
    return Bogofilter(find_program(request.param), our_program.directory)


def test_claws_mail_gets_each_answer_in_one_read(each_program, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*each_program.command, "-T", "-b"], bufsize=0, **pipes) as process:
        for name, letter in [("spam", b"S"), ("ham", b"H")] * 3:
            path = bytes(tmp_path / name)
            process.stdin.write(path + b"\n")
            assert select.select([process.stdout], [], [], 60)[0]
            line = process.stdout.read(8192)
            assert re.fullmatch(rb"%s %s [\d.e-]+\n" % (re.escape(path), letter), line)
    assert process.returncode == 1


def test_claws_mail_learns(each_program):
    each_program("-s", "-I", "spam")
    assert each_program.get_counts() == (41, 40)
    each_program("-Sn", "-I", "spam")
    assert each_program.get_counts() == (40, 41)
    each_program("-Ns", "-b", stdin=b"spam\n")
    each_program("-s", "-b", stdin=b"ham\n")
    assert each_program.get_counts() == (42, 40)
    each_program("-Sn", "-b", stdin=b"ham\nspam\n")
    assert each_program.get_counts() == (40, 42)


def test_evolution(each_program):
    for raw, status in (SPAM, 0), (HAM, 1), (b"", 2):
        assert each_program("--unicode=yes", stdin=raw, status=status) == b""
    each_program("--register-spam", "--unicode=yes", stdin=SPAM)
    each_program("--register-ham", "--unicode=yes", stdin=HAM)
    assert each_program.get_counts() == (41, 41)


def test_kmail(each_program):
    assert each_program("-V").startswith(b"bogofilter version 1.")
    for raw, word in (SPAM, b"Spam"), (HAM, b"Ham"):
        output = each_program("-p", "-e", stdin=b"X-Bogosity: Unsure, tests=bogofilter\n" + raw)
        field = re.search(FIELD, output)
        assert (field[1], output.replace(field[0], b"")) == (word, raw)
        # KMail's own test for spam.
        assert bool(re.search(rb"(?i)(yes)|(spam\b)", field[0])) == (raw == SPAM)
    each_program("-s", stdin=SPAM)
    each_program("-n", stdin=HAM)
    assert each_program.get_counts() == (41, 41)


def test_sylpheed_unlearns_what_was_never_learned(each_program):
    each_program("-I", "spam", status=0)
    each_program("-I", "ham", status=1)
    each_program("-N", "-s", "-I", "spam")
    assert each_program.get_counts()[0] == 41
    each_program("-n", "-S", "-I", "ham")
    # bogofilter decrements counts that it never incremented.
    assert each_program.get_counts() == (
        (41, 41) if each_program.command[0] == OUR_PATH else (40, 40)
    )


def test_procmail_rules(each_program, tmp_path):
    command = {
        "/usr/local/bin/spamfilter-bogofilter": " ".join(each_program.command),
        "$HOME": tmp_path,
    }
    (tmp_path / "rules").write_text(load_recipe("~/.procmailrc, from bogofilter", command))
    for raw in SPAM, b"X-Bogosity: Spam, tests=bogofilter\n" + HAM:
        assert run("procmail", "-m", "rules", stdin=raw).returncode == 0
    inbox = mailbox.Maildir(tmp_path / "Maildir")
    for folder, label in (inbox, "ham"), (inbox.get_folder("Junk"), "spam"):
        assert [message["Message-ID"] for message in folder] == [f"<100@{label}-host.example>"]


@pytest.mark.parametrize(
    ("args", "pattern", "status"),
    [
        ("-T -I ham", rb"H [\d.e-]+\n", 1),
        ("-TT -I spam", rb"[01]\.\d{16}\n", 0),
        ("-v -I ham", FIELD, 1),
        ("-e -I ham", b"", 0),
        ("-B ham spam", b"", 0),
        ("-T -B spam ham", rb"spam S \S+\nham H \S+\n", 1),
        ("-B ham -v", b"ham " + FIELD, 1),
        ("-T -M -I mbox", rb"S \S+\nH \S+\n", 1),
        ("-TT -M -B mbox", rb"(mbox [01]\.\d{16}\n){2}", 1),
        ("-T -e -B mbox", rb"mbox \w \S+\n", 0),
        ("-T -B Maildir mh", rb"Maildir/cur/a S \S+\nmh/7 H \S+\n", 1),
        ("-T -b", b"", 0),
        ("-T -I missing", b"", 3),
        ("-T spam", b"", 3),
        ("-s -n -I spam", b"", 3),
        ("-s -u -I spam", b"", 3),
    ],
)
def test_output_and_status(each_program, tmp_path, args, pattern, status):
    (tmp_path / "mbox").write_bytes(build_mbox(SPAM, HAM))
    mailbox.Maildir("Maildir").add_folder("Junk").add(SPAM)
    os.mkdir("mh")
    for name, target in ("spam", "Maildir/cur/a"), ("ham", "mh/7"), ("spam", "mh/,8"):
        shutil.copy(name, target)
    done = run(*each_program.command, *args.split())
    assert done.returncode == status
    assert re.fullmatch(pattern, done.stdout)


def test_an_mbox_passes_through_whole(each_program):
    data = build_mbox(SPAM + b"\n>From here on\n", HAM)
    output = each_program("-p", "-M", stdin=data, status=1)
    assert re.findall(FIELD, output) == [b"Spam", b"Ham"]
    assert re.sub(FIELD, b"", output) == data


def test_verdicts_equal_classify_over_many_paths(our_program, tmp_path):
    messages = {
        f"{label} {n}": make_mail(label, n) for n in range(900) for label in ("spam", "ham")
    }
    folder = tmp_path / ("long name " * 9)  # so that the list takes several reads
    folder.mkdir()
    for name, raw in messages.items():
        (folder / name).write_bytes(raw)
    listing = "\r\n\n".join(str(folder / name) for name in messages).encode()
    lines = our_program("-TT", "-b", stdin=listing, status=1).decode().splitlines()
    paths, probabilities = zip(*(line.rsplit(" ", 1) for line in lines), strict=True)
    assert paths == tuple(str(folder / name) for name in messages)
    results = SpamFilter(our_program.directory / "model.db").classify_many(messages.values())
    assert list(map(float, probabilities)) == pytest.approx([r.probability for r in results])


def test_an_unreadable_path_is_answered_and_the_rest_go_on(our_program, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").write_bytes(SPAM)
    output = our_program("-T", "-B", "gone\nspam S 1", "notes", "ham", status=3)
    assert re.fullmatch(rb"gone\\x0aspam S 1 U 0.5\nnotes U 0.5\nham H \S+\n", output)
    our_program("-s", "-b", stdin=b"gone\nspam\n", status=3)
    assert our_program.get_counts() == (41, 40)


def test_only_what_was_learned_under_that_label_is_forgotten(our_program):
    our_program("-s", "-B", "spam", "spam")
    our_program("-N", "-I", "spam")
    our_program("-S", "-I", "ham")
    assert our_program.get_counts() == (41, 40)
    our_program("-S", "-I", "spam")
    assert our_program.get_counts() == (40, 40)


def test_verdicts_and_empty_messages_are_not_learned(our_program):
    our_program("-u", stdin=SPAM)
    our_program("-uep", stdin=HAM)
    our_program("-s", stdin=b"\n")
    assert our_program.get_counts() == (40, 40)


def test_a_stamped_message_is_the_same_message(our_program):
    stamped = our_program("-s", "-p", stdin=SPAM)
    assert re.sub(FIELD, b"", stamped) == SPAM
    our_program("-Sn", stdin=stamped)
    assert our_program.get_counts() == (40, 41)


def test_passthrough_keeps_every_other_byte(our_program):
    envelope, rest = MALFORMED.split(b"\n", 1)
    forged = b"x-bogosity : Ham,\r\n tests=bogofilter\r\n"
    first, field, others = our_program("-pe", stdin=envelope + b"\n" + forged + rest).split(
        b"\n", 2
    )
    assert (first, others) == (envelope, rest)
    assert re.fullmatch(rb"X-Bogosity: .*version=\S+\r", field)


@pytest.mark.parametrize("args", ["-l", "-t", "-o 0.9", "stray", "-B", "-d", "-d /nonexistent"])
def test_any_failure_passes_the_message_on(our_program, args):
    assert our_program("-ep", *args.split(), stdin=MALFORMED, status=3) == MALFORMED


def test_a_crash_is_not_a_verdict(our_program, tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError('broken')")
    broken = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert our_program(stdin=SPAM, status=3, env=broken) == b""
    assert our_program("-p", stdin=MALFORMED, status=3, env=broken) == MALFORMED
    for closed in "<&-", "-I ham >&-":
        assert run("sh", "-c", f"{' '.join(our_program.command)} -T {closed}").returncode == 3
    (our_program.directory / "model.db").write_bytes(b"damaged" * 1000)
    assert our_program("-p", "-e", stdin=MALFORMED, status=3) == MALFORMED


def test_nothing_is_spam_until_the_model_is_ready(model_path):
    raw = (DOCS.parent / "corpora/mail/spam/lottery.eml").read_bytes()
    assert run(OUR_PATH, "-T", stdin=raw).stdout.startswith(b"U ")
    assert run(OUR_PATH, "-S", stdin=raw).returncode == 0
    assert not model_path.parent.exists()
    assert run(OUR_PATH, "-s", stdin=raw).returncode == 0
    assert SpamFilter(model_path).info().messages == {"spam": 1}
    assert run(OUR_PATH, stdin=raw).returncode == 2


def test_the_environment_names_the_model(our_program, tmp_path, monkeypatch):
    monkeypatch.setenv("BOGOFILTER_DIR", str(our_program.directory))
    assert run(OUR_PATH, stdin=SPAM).returncode == 0
    monkeypatch.setenv("SPAMFILTER_MODEL", str(tmp_path / "other.db"))
    assert run(OUR_PATH, stdin=SPAM).returncode != 0
    our_program(stdin=SPAM)
