"""The estimators among scikit-learn's tools, without scikit-learn, and as the manual shows them."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from samples import make_examples
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from spamfilter import BernoulliNB, MultinomialNB, TextClassifier, Vectorizer, WeightedNB

MANUAL = Path(__file__).parents[2] / "docs" / "estimators.md"
TABLE = pd.DataFrame(make_examples(range(15)), columns=["text", "label"]).sample(
    frac=1, random_state=0
)
MODELS = {
    "multinomialnb__alpha": make_pipeline(Vectorizer(min_df=2, stem="english"), MultinomialNB()),
    "vectorizer__min_df": make_pipeline(Vectorizer(pairs=True), BernoulliNB()),
    "logisticregression__alpha": make_pipeline(
        Vectorizer(), TfidfTransformer(), LogisticRegression()
    ),
    "weightednb__alpha": make_pipeline(Vectorizer(pairs=True), WeightedNB()),
    "alpha": TextClassifier(),
}


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


@pytest.mark.parametrize("scoring", [None, "roc_auc", "f1_macro"])
def test_cross_validation(model, scoring):
    scores = cross_val_score(model, TABLE.text, TABLE.label, cv=3, scoring=scoring)
    assert scores.min() >= 0.9


def test_cross_validation_with_metadata_routing(model):
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(model, TABLE.text, TABLE.label, cv=2).min() >= 0.9


@pytest.mark.parametrize("parameter", MODELS)
def test_a_grid_search(parameter):
    search = GridSearchCV(MODELS[parameter], {parameter: [2, 3]}, cv=2, error_score="raise")
    assert search.fit(TABLE.text, TABLE.label).score(TABLE.text, TABLE.label) == 1
    assert search.best_estimator_.get_params()[parameter] in (2, 3)
    assert re.search("Vectorizer|TextClassifier", estimator_html_repr(search))


def test_calibration(model):
    calibrated = CalibratedClassifierCV(model, cv=2).fit(TABLE.text, TABLE.label)
    assert calibrated.score(TABLE.text, TABLE.label) == 1


def test_a_saved_model_predicts_the_same(model, tmp_path):
    expected = model.fit(TABLE.text, TABLE.label).predict_proba(TABLE.text)
    joblib.dump(model, tmp_path / "model")
    for copy in pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", mmap_mode="r"):
        np.testing.assert_array_equal(copy.predict_proba(TABLE.text), expected)


def test_a_clone_is_not_fitted(model):
    with pytest.raises(NotFittedError):
        clone(model.fit(TABLE.text, TABLE.label)).predict(["a"])


def test_a_column_transformer_names_the_words():
    columns = make_column_transformer((Vectorizer(), "text")).fit(pd.DataFrame({"text": ["b a"]}))
    assert columns.get_feature_names_out().tolist() == ["vectorizer__a", "vectorizer__b"]


@pytest.mark.parametrize("transform", [None, "default", "pandas"])
def test_set_output(transform):
    pipeline = clone(make_pipeline(Vectorizer(), MultinomialNB()).set_output(transform=transform))
    assert pipeline.fit(TABLE.text, TABLE.label).score(TABLE.text, TABLE.label) == 1
    counts, expected = pipeline[0].transform(TABLE.text), Vectorizer().fit_transform(TABLE.text)
    if transform == "pandas":
        assert counts.index.equals(TABLE.index)
        assert counts.columns.tolist() == pipeline[0].get_feature_names_out().tolist()
        np.testing.assert_array_equal(counts.to_numpy(), expected.toarray())
    else:
        assert (counts != expected).nnz == 0


def test_text_classifier_closes_its_connections(tmp_path):
    program = """
import copy, gc, pickle, sqlite3, sys
from sklearn.model_selection import GridSearchCV
from spamfilter import TextClassifier
sys.unraisablehook = lambda event: print(event.exc_value)
connections, connect = [], sqlite3.connect
sqlite3.connect = lambda *a, **k: connections.append(connect(*a, **k)) or connections[-1]
texts, labels = ["win cash", "lunch today", "cash prize", "lunch soon"], [1, 0, 1, 0]
model = GridSearchCV(TextClassifier(), {"alpha": [0.1, 1]}, cv=2).fit(texts, labels).best_estimator_
model.cycle = model.fit(texts, labels)
pickle.loads(pickle.dumps(model)).partial_fit(["free"], [1]).save("model")
copy.copy(model), copy.deepcopy(model), gc.collect()
print(model.predict(["cash"]), len(connections) > 5)
del model
gc.collect()
connections.clear()
gc.collect()
"""
    assert run_python(program, tmp_path) == "[1] True\n"


def run_python(program, directory):
    command = [sys.executable, "-W", "error", "-c", program]
    return subprocess.run(
        command, cwd=directory, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def test_the_manuals_examples(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    assert f"# {run_python(''.join(blocks), tmp_path).splitlines()[0]}\n" in blocks[0]
    assert joblib.load(tmp_path / "pipeline.joblib").predict(["cash"]) == ["spam"]


def test_scikit_learn_is_not_needed(tmp_path):
    program = """
import sys
sys.modules["sklearn"] = sys.modules["pandas"] = None
from spamfilter import *
texts, labels = ["win cash", "lunch today"], [1, 0]
counts = Vectorizer(stop_words="english", stem="english").fit_transform(texts)
for model, X in (MultinomialNB(), counts), (BernoulliNB(), counts), (TextClassifier(), texts):
    try:
        model.predict(X)
    except ValueError as error:
        print("not fitted" in str(error), model.fit(X, labels).predict(X))
"""
    assert run_python(program, tmp_path) == "True [1 0]\n" * 3
