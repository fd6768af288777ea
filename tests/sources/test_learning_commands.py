"""What `train` and `forget` do with the paths that they are given."""

import warnings
from argparse import ArgumentParser
from email.message import EmailMessage
from email.parser import BytesParser

from sources.stores import create_mail, create_mails, to_mbox, write, write_store

from spamfilter import ApproximateForgetWarning, SpamFilter
from spamfilter.cli.learning import configure_forget
from spamfilter.sources import Input, Reader

SPAM = create_mail("walrus offer", "Buy a walrus now.\n")


def create_forward(subject):
    note = EmailMessage()
    note["From"], note["Subject"] = "me@example.org", f"Fwd: {subject}"
    note.set_content("Please block this.")
    note.add_attachment(BytesParser(EmailMessage).parsebytes(SPAM))
    return note.as_bytes()


def get_labels(model_path, *messages):
    with SpamFilter(model_path) as model:
        return model.learned_labels(messages)


def test_a_forwarded_report_is_learned_and_forgotten_as_its_attachment(cli, model_path):
    report, other = create_forward("report"), create_forward("look at this")
    assert "attached message" in cli("train", "--spam", write("report.eml", report)).stderr
    cli("train", "--ham", write("other.eml", other))
    assert get_labels(model_path, SPAM, report, other) == ["spam", None, "ham"]
    cli("forget", "other.eml")
    assert get_labels(model_path, SPAM, other) == ["spam", None]
    assert "forgot 1 " in cli("forget", "report.eml").stdout
    assert get_labels(model_path, SPAM) == [None]


def test_partitions_unwrap_reports_too():
    inputs = [Input(write("box", to_mbox([create_forward("a"), create_mail()] * 3)), "spam")]
    partitions = Reader(unwraps_reports=True).split(inputs, partition_bytes=500)
    items = [item for partition in partitions for item in partition.read()[0]]
    assert items == list(Reader(unwraps_reports=True).read(inputs))
    assert items[0] == ("box#1!1", SPAM, "spam")


def test_wildcards_are_expanded_where_the_shell_did_not(cli):
    write_store("folder", create_mails("b.eml", "a.eml", "c.txt"), "[Gmail]")
    assert "learned 2 new" in cli("train", "--spam", "[Gmail]/*.eml").stdout
    lines = cli("classify", "[Gmail]/?.eml").stdout.splitlines()
    assert [line.split()[-1] for line in lines] == ["[Gmail]/a.eml", "[Gmail]/b.eml"]
    assert "*.mbox: No such file" in cli("forget", "*.mbox", status=1).stderr


def test_zero_and_one_stay_as_the_model_has_them(cli):
    write("a.csv", "text,label\na fine film,1\na dull film,0\n")
    write("b.csv", "text,label\na great play,1\na poor play,0\n")
    assert "0 as ham and 1 as spam" in cli("train", "a.csv", "--model", "mapped.db").stderr
    assert "has 1 0, 1 1" in cli("train", "a.csv", "--keep-labels").stdout
    assert "has 2 0, 2 1" in cli("train", "b.csv").stdout


def test_an_inferred_label_does_not_overrule_an_explicit_one(cli, model_path):
    write_store(
        "folder",
        {"cur/1:2,S": SPAM, "cur/2:2,S": create_mail(), ".Junk/cur/3:2,": create_mail("junk")},
    )
    cli("train", "--spam", "c/cur/1:2,S")
    cli("train", "c")
    assert get_labels(model_path, SPAM, create_mail(), create_mail("junk")) == [
        "spam",
        "ham",
        "spam",
    ]


def test_train_stores_the_cutoffs_and_the_starter_option(cli, model_path):
    options = ["--spam-cutoff", "0.7", "--ham-cutoff", "0.1", "--no-starter"]
    cli("train", "--spam", write("a.eml", SPAM), *options)
    cli("train", "--ham", write("b.eml", create_mail()))
    with SpamFilter(model_path) as model:
        info = model.info()
    assert (info.cutoffs.spam, info.cutoffs.ham, info.starter) == (0.7, 0.1, False)


def test_forget_prints_a_plain_note_if_it_is_approximate(monkeypatch, capsys, trained_model):
    def forget_many(model, messages):
        warnings.warn("the result is approximate", ApproximateForgetWarning, stacklevel=1)
        return len(list(messages))

    monkeypatch.setattr(SpamFilter, "forget_many", forget_many)
    configure_forget(parser := ArgumentParser())
    args = parser.parse_args([write("a.eml", SPAM), "--model", str(trained_model)])
    assert args.run(args) == 0
    assert capsys.readouterr().err == "spamfilter: the result is approximate\n"
