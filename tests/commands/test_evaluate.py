import base64
import json
import random
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import make_examples, make_mail, make_text, write_tree
from sklearn.metrics import matthews_corrcoef, roc_auc_score

from spamfilter import SpamFilter
from spamfilter.evaluation.confusion import Confusion
from spamfilter.evaluation.cutoff_table import compute_cutoff_table
from spamfilter.evaluation.folds import make_stratified_folds
from spamfilter.evaluation.order import choose_learning_order, parse_arrival_time
from spamfilter.evaluation.ranking import Ranking
from spamfilter.settings import METHODS

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(1)>"


def write_table(path, rows):
    path.write_text("".join(f"{label}\t{words}\n" for words, label in rows))
    return path


def make_rows(numbers, labels=("ham", "spam")):
    return [(f"{make_text(label, n, 5)} {n}", label) for n in numbers for label in labels]


def read_scores(path):
    return [(line.split()[0], float(line.split()[1])) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("method", METHODS)
def test_online_runs_the_learner_that_train_stores(cli, tmp_path, method):
    corpus = make_rows(range(4), ["spam"]) + make_rows(range(4, 30))
    table = write_table(tmp_path / "c.tsv", corpus)
    cli("evaluate", table, "--online", "--method", method, "--scores", tmp_path / "scores")
    model, expected = SpamFilter(tmp_path / "model", method=method, starter=False), []
    for words, label in corpus:
        expected.append((label, pytest.approx(model.classify(words).score)))
        model.train(words, label)
    assert read_scores(tmp_path / "scores") == expected


def test_train_and_test_runs_the_learner_that_train_stores(cli, tmp_path, model_path):
    training, test = (
        write_tree(tmp_path / "a", range(30)),
        write_tree(tmp_path / "b", range(30, 35)),
    )
    cli("evaluate", training, "--test", test, "--scores", tmp_path / "scores")
    assert not model_path.exists()
    model = SpamFilter(starter=False)
    model.train_many(make_examples(range(30)))
    expected = [(label, model.classify(raw).score) for raw, label in make_examples(range(30, 35))]
    actual = sorted(read_scores(tmp_path / "scores"))
    assert actual == [(label, pytest.approx(score)) for label, score in sorted(expected)]


def test_every_row_counts_even_a_repeat(cli, tmp_path):
    training = write_table(tmp_path / "a.tsv", [("a b", "spam")] * 3 + [("a b", "ham")])
    test = write_table(tmp_path / "b.tsv", [("a b", "spam"), ("b a", "ham")])
    scores = tmp_path / "scores"
    cli("evaluate", training, "--test", test, "--method", "multinomial", "--scores", scores)
    assert read_scores(scores)[0] == ("spam", pytest.approx(np.log(3)))


@pytest.mark.parametrize("labels", [("ham", "spam"), ("ham", "news"), ("ham", "news", "spam")])
@pytest.mark.parametrize("protocol", [["--folds", 3], ["--online"]])
def test_figures_and_report(cli, tmp_path, labels, protocol):
    corpus = [*make_rows(range(45), labels), (f"{make_text('ham', 1)} {MARKUP}", labels[-1])]
    table, page = write_table(tmp_path / "c.tsv", corpus), tmp_path / "report.html"
    summary = json.loads(cli("evaluate", table, *protocol, "--json", "--report", page).stdout)
    assert summary["documents"] == len(corpus)
    assert 0.8 < summary["accuracy"] == 1 - summary["errors"] / len(corpus) < 1
    assert sum(summary["verdicts"]["ham"].values()) == 45
    low, high = summary["intervals"]["accuracy"]
    assert low < summary["accuracy"] <= high

    tags, shown, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = shown.append
    parser.feed(page.read_text())
    assert [tag for tag, _ in tags].count("svg") == 3 + ("spam" in labels)
    assert not any(tag in ("script", "img", "link") or "src" in rest for tag, rest in tags)
    assert MARKUP in "".join(shown)


def test_a_stored_model_is_judged_as_it_is(cli, tmp_path):
    directory, path = write_tree(tmp_path / "my mail", range(25, 35)), tmp_path / "inverted.db"
    model = SpamFilter(path, starter=False)
    model.train_many(
        (raw, "ham" if was == "spam" else "spam") for raw, was in make_examples(range(30))
    )
    before, scores, page = path.read_bytes(), tmp_path / "scores", tmp_path / "report.html"
    arguments = "evaluate", "--model", path, "--no-starter"
    summary = json.loads(
        cli(*arguments, directory, "--json", "--scores", scores, "--report", page).stdout
    )
    assert (summary["accuracy"], summary["already_learned"], summary["starter"]) == (0, 10, False)
    label, score, source = scores.read_text().splitlines()[0].split(" ", 2)
    assert (label, source) == ("ham", str(directory / "ham" / "0025.eml"))
    assert float(score) == pytest.approx(model.classify(make_mail("ham", 25)).score)
    assert "already learned 10" in page.read_text()
    assert "accuracy: 0/10" in cli(*arguments, "--ham", directory / "ham").stdout
    assert path.read_bytes() == before


@pytest.mark.parametrize("labels", [("ham", "news"), ("ham", "news", "spam")])
def test_a_stored_model_with_other_labels(cli, tmp_path, labels):
    SpamFilter(tmp_path / "model").train_many(make_examples(range(25), labels))
    directory = write_tree(tmp_path / "c", range(30, 33), labels)
    arguments = "--model", tmp_path / "model", "--json", "--spam-cutoff", 1, "--ham-cutoff", 0
    assert json.loads(cli("evaluate", directory, *arguments).stdout)["accuracy"] == 1


def test_no_starter_judges_a_small_model_by_itself(cli, tmp_path):
    path, scores = tmp_path / "model", tmp_path / "scores"
    SpamFilter(path).train_many(make_examples(range(3)))
    directory, actual = write_tree(tmp_path / "c", [9]), []
    for starter, options in (True, []), (False, ["--no-starter"]):
        process = cli(
            "evaluate", directory, "--model", path, "--json", "--scores", scores, *options
        )
        assert json.loads(process.stdout)["starter"] is starter
        actual.append(dict(read_scores(scores))["spam"])
        expected = SpamFilter(path, starter=starter).classify(make_mail("spam", 9)).score
        assert actual[-1] == pytest.approx(expected)
    assert actual[0] != pytest.approx(actual[1])


def test_a_file_that_cannot_be_read_is_named_as_the_cause(cli, tmp_path):
    only_ham = write_table(tmp_path / "h.tsv", make_rows(range(3), ["ham"]))
    errors = cli("evaluate", only_ham, tmp_path / "absent.tsv", status=1).stderr
    assert "absent.tsv: No such file" in errors
    assert "what could be read has only ham" in errors


def test_online_mixes_mail_that_is_given_by_class(cli, tmp_path):
    directory, scores = write_tree(tmp_path / "c", range(5)), tmp_path / "scores"
    given = "--spam", directory / "spam", "--ham", directory / "ham"
    process = cli("evaluate", *given, "--online", "--scores", scores)
    assert [label for label, _ in read_scores(scores)] == ["spam", "ham"] * 5
    assert "mixed evenly" in process.stdout
    assert "the starter model is not used, since" in process.stdout


@pytest.mark.parametrize(
    ("times", "order", "name"),
    [
        ([5, 1, 3, 2, 6, 4], [1, 3, 2, 5, 0, 4], "by date"),
        ([3, 2, 1, 4, 5, 6], [2, 3, 1, 4, 0, 5], "mixed"),
        ([np.nan] * 6, [0, 3, 1, 4, 2, 5], "mixed"),
    ],
)
def test_learning_order(times, order, name):
    actual = choose_learning_order(np.array([0, 0, 0, 1, 1, 1]), times)
    assert (actual[0].tolist(), actual[1]) == (order, name)


def test_the_receiving_server_dates_a_message():
    forged = b"Date: 2 Jan 1970 00:00:00 +0000\r\n"
    received = b"Received: from a (x; y)\r\n by b;\r\n Thu, 1 Jan 1970 01:01:00 +0100\r\n"
    assert (parse_arrival_time(received + forged), parse_arrival_time(forged)) == (60, 86400)
    assert np.isnan(
        [parse_arrival_time(b"Date: soon\n"), parse_arrival_time(b"To: a\n\n" + forged)]
    ).all()


def test_impossible_requests_get_a_clear_error(cli, tmp_path):
    table = write_table(tmp_path / "c.tsv", make_rows(range(3)))
    only_ham = write_table(tmp_path / "h.tsv", make_rows(range(3), ["ham"]))
    assert "--folds" in cli("evaluate", table, "--folds", 7, status=1).stderr
    assert "destroy" in cli("evaluate", table, "--scores", table, status=1).stderr
    assert "no model" in cli("evaluate", table, "--model", "absent", status=1).stderr
    assert "not allowed" in cli("evaluate", table, "--model", "m", "--online", status=2).stderr
    assert "only ham" in cli("evaluate", only_ham, status=1).stderr
    for options in ["--compare", "--model", "m"], ["--group-duplicates", "--online"]:
        assert "not allowed" in cli("evaluate", table, *options, status=2).stderr
    assert "non-negative" in cli("evaluate", table, "--seed", -1, status=2).stderr


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans())))
def test_metrics_match_scikit_learn(pairs):
    scores, truth = np.array([*pairs, (1, True), (0, False)]).T
    roca = Ranking.of(scores, truth == 1).compute_one_minus_roca_percent()
    assert roca == pytest.approx(100 * (1 - roc_auc_score(truth, scores)))
    guesses = (scores > 0).astype(int)
    mcc = Confusion(["ham", "spam"], truth, guesses).mcc
    assert mcc == pytest.approx(matthews_corrcoef(truth, guesses))


def test_spam_missed_allows_one_ham_in_a_thousand():
    scores = np.array([*range(1000), 997.5, 998.5, 998.6, 2000])
    assert Ranking.of(scores, np.arange(1004) >= 1000).compute_spam_missed_percent() == 25


@pytest.fixture
def overlapping_table(tmp_path):
    """Classes that share words, so that every method makes errors."""
    rng, words = random.Random(0), [f"word{chr(97 + n)}" for n in range(26)]
    corpus = [(" ".join(rng.sample(words[:22], 6)), "ham") for _ in range(320)]
    corpus += [(" ".join(rng.sample(words[4:], 6)), "spam") for _ in range(120)]
    rng.shuffle(corpus)
    return write_table(tmp_path / "overlapping.tsv", corpus)


def run_json(cli, *arguments):
    return json.loads(cli("evaluate", *arguments, "--json").stdout)


@pytest.mark.parametrize("protocol", [["--folds", 3], ["--online"]])
def test_each_printed_cutoff_reproduces_its_row(cli, overlapping_table, protocol):
    table = run_json(cli, overlapping_table, *protocol)["cutoffs"]
    assert [row["enough_ham"] for row in table] == [True, True, False, False]
    lines = cli("evaluate", overlapping_table, *protocol).stdout.splitlines()[-4:]
    assert lines[-1].endswith("too little ham: needs 3,000")
    for row, line in zip(table[::3], lines[::3], strict=True):
        cutoff = line.split()[1]
        verdicts = run_json(cli, overlapping_table, *protocol, "--spam-cutoff", cutoff)["verdicts"]
        assert verdicts["spam"]["spam"] / 120 == row["recall"] > 0
        rate = verdicts["ham"]["spam"] / 320
        assert rate == row["false_positive_rate"] <= row["target_false_positive_rate"]


PROBABILITIES = st.lists(st.floats(0, 1), min_size=1, max_size=50).map(np.array)


@given(PROBABILITIES, PROBABILITIES)
def test_a_cutoff_has_the_highest_recall_that_meets_its_target(ham, spam):
    for row in compute_cutoff_table(ham, spam):
        target = row["target_false_positive_rate"]
        recalls = [(spam >= c).mean() for c in [*spam, 1] if (ham >= c).mean() <= target]
        assert row["recall"] == max(recalls, default=None)
        assert row["spam_cutoff"] is None or (ham >= row["spam_cutoff"]).mean() <= target


def test_compare_equals_separate_runs_with_the_same_seed(cli, overlapping_table):
    arguments = overlapping_table, "--folds", 3
    summary = run_json(cli, *arguments, "--seed", 5, "--compare")
    for method in METHODS:
        alone = run_json(cli, *arguments, "--seed", 5, "--method", method)
        assert summary["methods"][method].items() <= alone.items()
    key = "one_minus_roca_percent"
    assert run_json(cli, *arguments)[key] != summary[key]
    pair = summary["differences"][-1]
    first, second = (summary["methods"][pair[side]] for side in ("method", "baseline"))
    assert pair[key] == pytest.approx(first[key] - second[key])
    low, high = pair["intervals"][key]
    assert low <= pair[key] <= high
    # The two textbook methods err on the same messages, which only a paired interval reflects.
    assert high - low < np.ptp(first["intervals"][key]) / 2


@pytest.mark.parametrize("width", [375, 1280])
def test_the_comparison_report_is_private_and_has_every_method(
    cli, overlapping_table, open_page, tmp_path, width
):
    (path := tmp_path / "report.html").touch(0o644)
    output = cli("evaluate", overlapping_table, "--folds", 2, "--compare", "--report", path).stdout
    assert path.stat().st_mode & 0o777 == 0o600
    page = open_page(path, width)
    for title in "weighted minus bernoulli", "Cut-offs for multinomial", "too little ham":
        assert title in output
        assert title in page.inner_text("body")
    for title in "ROC", "Learning curve", "Calibration":
        legend = page.locator("section", has_text=title).last.locator("svg").text_content()
        assert all(method in legend for method in METHODS)
    assert all(each.locator("tr").count() > 3 for each in page.locator("article").all())


def test_copies_with_other_headers_are_duplicates(cli, tmp_path):
    directory = write_tree(tmp_path / "c", range(6))
    body = make_text("spam", 0).upper().replace(" ", "\n ").encode()
    header = b"From: x@y.example\nSubject: other\nContent-Transfer-Encoding: base64\n\n"
    (directory / "spam" / "copy.eml").write_bytes(header + base64.encodebytes(body))
    for name in "ab":
        (directory / "ham" / f"{name}.eml").write_text(f"From: a@b.example\nSubject: {name}\n\nok")
    assert run_json(cli, directory, "--folds", 15)["duplicates"] == 2
    assert run_json(cli, directory, "--folds", 14, "--group-duplicates")["duplicates"] == 0
    assert run_json(cli, directory, "--online")["duplicates"] == 1
    test = write_tree(tmp_path / "t", [5, 6])
    assert "2 of 4 test messages have a dup" in cli("evaluate", directory, "--test", test).stdout


@given(st.lists(st.integers(0, 30), min_size=3).filter(lambda groups: len(set(groups)) >= 3))
def test_grouped_folds_partition_the_rows_and_split_no_group(values):
    groups = np.array(values)
    splits = list(make_stratified_folds(groups % 2, 3, groups=groups))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(groups)))
    for training, test in splits:
        assert len(test)
        assert set(groups[training]).isdisjoint(groups[test])


def test_zero_and_one_are_ham_and_spam_unless_kept(cli, tmp_path):
    corpus = [
        (make_text(topic, n), label)
        for n in range(25)
        for label, topic in enumerate(["ham", "spam"])
    ]
    table = write_table(tmp_path / "c.tsv", corpus)
    process = cli("evaluate", table, "--folds", 2, "--json")
    assert "0 as ham and 1 as spam; --keep-labels" in process.stderr
    assert list(json.loads(process.stdout)["recall"]) == ["ham", "spam"]
    cli("train", table, "--keep-labels", "--model", tmp_path / "model")
    for options in ["--folds", 2, "--compare"], ["--model", tmp_path / "model"]:
        summary = run_json(cli, table, "--keep-labels", *options)
        assert summary["recall"] == {"0": 1, "1": 1}
        assert "cutoffs" not in summary
