import json
import subprocess
import sys

import pytest

ROW = "outlook=sunny,temperature=cool,humidity=high,windy=TRUE"


@pytest.fixture
def run_on_weather(cli, tables):
    def run(action, *args, **options):
        return cli("table", action, tables / "weather.nominal.arff", *args, **options)

    return run


def test_predict_as_json(run_on_weather):
    result = json.loads(run_on_weather("predict", "--row", ROW, "--alpha", 0, "--json").stdout)
    assert result["label"] == "no"
    assert result["joint"] == pytest.approx({"yes": 1 / 189, "no": 18 / 875})
    assert result["posterior"]["yes"] == pytest.approx(0.2046, abs=1e-4)


def test_explain_prints_factors_joints_and_posteriors(run_on_weather):
    words = " ".join(
        run_on_weather("predict", "--row", ROW, "--alpha", 0, "--explain").stdout.split()
    )
    assert "P(outlook=sunny | play) 0.2222 0.6 " in words
    assert words.endswith("joint 0.005291 0.020571 posterior 20.46% 79.54%")


def test_predict_rows_from_standard_input(run_on_weather):
    printed = run_on_weather(
        "predict", "--rows", "-", "--json", stdin="outlook\nsunny\novercast\n"
    ).stdout
    assert [json.loads(line)["label"] for line in printed.splitlines()] == ["no", "yes"]


def test_value_priors(run_on_weather):
    priors = "outlook: sunny=1/2, overcast=0.25, rainy=1/4"
    done = run_on_weather(
        "predict", "--row", "outlook=overcast", "--m", 4, "--priors", priors, "--json"
    )
    assert json.loads(done.stdout)["joint"]["no"] == pytest.approx(5 / 14 * 1 / 9)


def test_no_class_is_picked_when_all_are_impossible(cli, save_text):
    path = save_text("a,b,c\nx,p,yes\ny,q,no\n")
    done = cli("table", "predict", path, "--row", "a=x,b=q", "--alpha", 0, "--json", status=1)
    assert json.loads(done.stdout)["label"] is None
    assert "every class has probability zero" in done.stderr


@pytest.mark.parametrize("method", ["naive", "k2", "tan", "multinet"])
def test_evaluate(run_on_weather, method):
    result = json.loads(
        run_on_weather("evaluate", "--method", method, "--folds", 7, "--json").stdout
    )
    assert result["accuracy"] == (14 - result["errors"]) / 14
    assert sum(sum(row.values()) for row in result["confusion"].values()) == 14


def test_show(run_on_weather):
    words = " ".join(run_on_weather("show", "--structure", "outlook->temperature").stdout.split())
    assert "temperature play, outlook" in words
    assert "yes, rainy 0 2 1 3 | 0.1111 0.5556 0.3333" in words
    assert " K 21 AIC " in words


def test_a_tables_text_stays_text(cli, save_text):
    path = save_text('"a""];\\N&lt;",c\x1b[2J\nx,\x1b[31my\nx,\x1b[31my\n')
    assert '"c\\\\x1b[2J" -> "a\\"];\\\\N&amp;lt;";' in cli("table", "show", path, "--dot").stdout
    for action in (["show"], ["evaluate"], ["predict", "--row", "x", "--explain"]):
        assert "\x1b" not in cli("table", action[0], path, *action[1:]).stdout


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["predict"], 2, "--row --rows is required"),
        (["show", "--alpha", "-1"], 2, "must be from 0"),
        (["show", "--alpha", "nan"], 2, "must be from 0"),
        (["show", "--orders", 3], 1, "--orders does not apply to --method naive"),
        (["show", "--structure", "windy->outlook->windy"], 1, "has a cycle"),
        (["show", "--structure", "windy"], 1, "is not an edge"),
        (["show", "--m", 1, "--priors", "windy: true=0.9"], 1, "must sum to 1"),
        (["evaluate", "--folds", 15], 1, "--folds must be from 2"),
    ],
)
def test_a_bad_option_is_named(run_on_weather, args, status, message):
    assert message in run_on_weather(*args, status=status).stderr


def test_loading_the_commands_does_not_import_the_tables():
    script = """
import sys
import importlib, pkgutil, spamfilter.cli
for module in pkgutil.iter_modules(spamfilter.cli.__path__):
    importlib.import_module(f"spamfilter.cli.{module.name}")
sys.exit("spamfilter.tabular" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_evaluate_on_a_test_file(run_on_weather):
    rows = "Play,outlook\nno,sunny\nno,overcast\nyes,overcast\nmaybe,rainy\n?,rainy\n"
    done = run_on_weather("evaluate", "--test", "-", "--json", stdin=rows)
    result = json.loads(done.stdout)
    assert (result["documents"], result["errors"], result["folds"]) == (4, 2, None)
    assert result["confusion"]["no"] == {"yes": 1, "no": 1, "maybe": 0}
    assert "no training row has the class maybe" in done.stderr
    done = run_on_weather("evaluate", "--test", "-", stdin="outlook\nsunny\n", status=1)
    assert "needs the class, play" in done.stderr
